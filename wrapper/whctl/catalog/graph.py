"""A project's nodes, and what each is made from."""

from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter
from typing import TypeVar

from whctl.catalog.nodes import History, Input, Log, Match, Node, Survivors

N = TypeVar("N", bound=Node)


class Graph:
    def __init__(
        self, nodes: Iterable[Node], database: str = "", landed_keys: Mapping[str, list[str]] | None = None
    ) -> None:
        """`database` is the warehouse's, in lower case. `landed_keys` has each change log's key, by its table's id."""
        self.database, self.landed_keys = database, landed_keys or {}
        self.by_id = {node.id: node for node in sorted(nodes, key=lambda node: node.name)}
        self.by_name = {node.name: node for node in self.by_id.values()}
        order = TopologicalSorter({node.id: node.parents for node in self.by_id.values()})
        self.nodes = [self.by_id[each] for each in order.static_order() if each in self.by_id]
        """Parents first."""

    def named(self, name: str, kind: type[N]) -> N:
        """Returns a node that is known to be there, and of that class."""
        node = self.by_name[name]
        assert isinstance(node, kind)
        return node

    def get(self, name: str, kind: type[N]) -> N | None:
        return node if isinstance(node := self.by_name.get(name), kind) else None

    def of_kind(self, kind: type[N]) -> list[N]:
        return [node for node in self.nodes if isinstance(node, kind)]

    def find(self, *parts: str) -> Node | None:
        """Returns the node that a table's name in SQL stands for. The name may lack its database, or its schema too."""
        database, schema, name = ("", "", *(part.lower() for part in parts))[-3:]
        is_main = not schema or (schema == self.database and not database)
        wanted = [database or self.database, "main" if is_main else schema, name]
        for node in self.nodes:
            if [node.relation[0].lower() or self.database, *map(str.lower, node.relation[1:])] == wanted:
                return node
        return None

    def parents(self, node: Node) -> list[Node]:
        return [self.by_id[parent] for parent in node.parents if parent in self.by_id]

    def ancestors(self, node: Node) -> list[Node]:
        """Lists all that the node is made from, the nearest first."""
        found = self.parents(node)
        for ancestor in found:
            found += [parent for parent in self.parents(ancestor) if parent not in found]
        return found

    def ancestor_names(self, node: Node) -> set[str]:
        return {ancestor.name for ancestor in self.ancestors(node)}

    def is_landed(self, node: Node) -> bool:
        return node.type == "source" and node.name.lower() in self.landed_keys

    def origins(self, node: Node) -> list[Node]:
        """Lists the nearest logs, landed or made by the kit, whose `_batch_id` and `_seq` the node's rows carry."""
        if self.is_landed(node) or isinstance(node, Log):
            return [node]
        return [] if node.kind else self.origins_behind(node)

    def origins_behind(self, node: Node) -> list[Node]:
        return list(dict.fromkeys(origin for parent in self.parents(node) for origin in self.origins(parent)))

    def key(self, node: Node) -> list[str]:
        """Returns the natural key of a log or a history."""
        match node:
            case History():
                return node.resolved.key
            case Survivors():
                return [self.named(node.match, Match).id_column]
            case Log():
                return node.key
        return self.landed_keys[node.name.lower()] or ["_row_id"]

    def inputs(self, log: Log) -> list[Input]:
        return self.named(log.match, Match).sources if isinstance(log, Survivors) else log.inputs
