"""The source-to-target mapping: each column of each mart, with its lineage and its type of history."""

from dataclasses import dataclass, replace

from whctl.catalog.nodes import (
    Bridge,
    Dimension,
    Fact,
    History,
    Mini,
    Node,
    PeriodicSnapshot,
)
from whctl.commands.docs.environment import Environment
from whctl.commands.docs.history import history_of
from whctl.commands.docs.marts import Contents, Relation
from whctl.commands.docs.personal import sensitivity
from whctl.lineage.columns import Lineage, Lineages
from whctl.lineage.project import CompiledProject

_KINDS = {
    "fact": "fact",
    "dimension": "dimension",
    "junk": "junk dimension",
    "mini": "mini-dimension",
    "calendar": "calendar",
    "bridge": "bridge",
    "match": "cross-reference",
    "derived": "derived dimension",
    "aggregate": "aggregate",
}


@dataclass(frozen=True)
class MappedColumn:
    name: str
    type: str
    lineage: Lineage
    history: str = ""
    description: str = ""
    personal: str = ""
    """`personal`, `hashed`, `may be personal`, or nothing."""


@dataclass(frozen=True)
class Mart:
    name: str
    kind: str
    columns: list[MappedColumn]
    model: str = ""
    description: str = ""
    filter: str = ""
    """The condition that the kit was given for its rows."""


def map_marts(contents: Contents, lineages: Lineages | None, environment: Environment) -> list[Mart]:
    """Returns the mapping of every mart, facts first. Without `lineages`, the columns are listed with no lineage."""
    marts = [_mart(relation, lineages, environment) for relation in contents.marts]
    order = [*_KINDS.values(), "table"]
    return sorted(marts, key=lambda mart: order.index(mart.kind))


def _mart(relation: Relation, lineages: Lineages | None, environment: Environment) -> Mart:
    node = _node(relation, lineages.graph) if lineages else None
    if not (lineages and node):
        unknown = Lineage(gaps=["no model of the project builds it" if lineages else "the project does not compile"])
        columns = [MappedColumn(name, kind, unknown) for name, kind in relation.columns.items()]
        return Mart(relation.name, "table", columns, relation.name)
    described = {name.lower(): fact.get("description", "") for name, fact in lineages.graph.standard_facts.items()}
    described = described if node.kind == "fact" else {}
    described |= {name.lower(): text for name, text in node.code.column_descriptions.items() if text}
    columns = []
    for name, kind in relation.columns.items():
        lineage = lineages.of(node, name.lower())
        lineage = replace(lineage, rules=list(map(environment.rule, lineage.rules)))
        history = history_of(lineages.graph, node, name.lower())
        description = environment.description(str(described.get(name.lower(), "")))
        columns.append(
            MappedColumn(name, kind, lineage, history, description, sensitivity(lineages, node, name.lower()))
        )
    where = environment.code(node.name, _filter(lineages.graph, node) or "")
    if environment.by_others and where and not isinstance(node, Fact):  # it is set in a snapshot's YAML
        where = environment.description(where)
    return Mart(
        relation.name,
        _KINDS.get(node.kind, "table"),
        columns,
        node.name,
        environment.description(node.code.description),
        where,
    )


def _node(relation: Relation, graph: CompiledProject) -> Node | None:
    """Finds the model that made a relation. Plain dbt leaves no record of that, so its tables are found by name."""
    node = graph.by_id.get(relation.node) if relation.node else graph.find(relation.name)
    return node if node and node.type == "model" else None


def _filter(graph: CompiledProject, node: Node) -> str | None:
    if isinstance(node, Dimension | Mini | Bridge):
        history = graph.get(node.snapshot, History)
        return history.types.where if history and history.types else None
    if isinstance(node, PeriodicSnapshot) and node.summarised:
        return node.summarised.where
    return node.where if isinstance(node, Fact) else None
