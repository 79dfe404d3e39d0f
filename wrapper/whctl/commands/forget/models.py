"""What the models say of the source tables: which refer to which, and which personal columns cannot simply be blanked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from whctl.catalog.nodes import Bridge, Cleansed, Dimension, Fact, History, Keyed, Log, Match, Mini, Node, Role
from whctl.catalog.views import can_run
from whctl.common import sql
from whctl.config.types import data_type
from whctl.lineage.columns import Lineages
from whctl.lineage.keys import LandedKey, landed_keys
from whctl.lineage.project import names
from whctl.privacy.forgotten import filled_in
from whctl.privacy.rules import VALUE, Link, Rules, Treatment

Columns = tuple[Node, Sequence[str]]


@dataclass
class Modelled:
    lineages: Lineages
    links: list[Link] = field(default_factory=list)
    unfollowed: list[Link] = field(default_factory=list)
    """References whose values staging changes in a way that cannot be repeated on the landing."""

    def __post_init__(self) -> None:
        self.graph = self.lineages.graph
        for referring, referred in self._references():
            self._add_links(referring, referred)

    def keys(self, node: Node, columns: Sequence[str]) -> list[list[LandedKey]]:
        """Lists the ways in which one landed table gives these columns. A column that none gives, such as a constant, is left out."""
        traced = [found for column in columns if (found := landed_keys(self.lineages, node, column))]
        return [list(keys) for keys in product(*traced) if len({key.table for key in keys}) == 1]

    def is_repeatable(self, key: LandedKey) -> bool:
        """Whether staging's SQL for a key is known, and can run on the landing, which has none of the project's own functions."""
        if not key.is_exact or key.expression == VALUE:
            return key.is_exact
        [column] = (column for column in self.graph.tables[key.table].columns if column.name == key.column)
        with sql.connect(Path(":memory:")) as con:
            return can_run(con, f"select {filled_in(key.expression, f'cast(null as {column.type.sql})')}")

    def adjust(self, rules: Rules, earlier: Rules) -> None:
        """Marks the dimensions' tables, and the personal columns that are keys, are required, or make up a total.

        A column that the `earlier` rules have blanked stays so, or those people's rows would seem to change.
        """
        self._settled = {(name, column) for name, table in earlier.tables.items() for column in table.treatments}
        for node in self.graph.nodes:
            for column in _required(node):
                self._treat(rules, node, column, "fill")
        for node in self.graph.of_kind(Fact):
            for column in names([*node.measures, *filter(None, [node.occurred_at])]):
                self._treat(rules, node, column, "keep")
        for node, columns, is_member in self._keys():
            for key in (key for column in columns for key in landed_keys(self.lineages, node, column)):
                table = rules.tables[key.table]
                table.is_dimension |= is_member and key.column in table.key
                if table.treatments.get(key.column) in ("blank", "fill", "keep"):
                    table.treatments[key.column] = "pseudonym"

    def _treat(self, rules: Rules, node: Node, column: str, way: Treatment) -> None:
        for table_id, name in self.lineages.of(node, column.lower()).personal:
            table = rules.tables[table_id]
            kind = data_type(table.types[name])
            is_its_value = kind.is_number or (
                kind.is_moment and isinstance(node, Fact) and column in names(node.occurred_at)
            )
            fits = kind.kind == "text" if way == "fill" else is_its_value
            if fits and table.treatments.get(name) == "blank" and (table_id, name) not in self._settled:
                table.treatments[name] = way

    def _keys(self) -> Iterator[tuple[Node, list[str], bool]]:
        """Yields each model's key, and whether it is that of a dimension's members."""
        members = {node.snapshot for node in self.graph.of_kind(Dimension)}
        for node in self.graph.nodes:
            if isinstance(node, Match):
                yield from ((self.graph.by_name[system.model], system.key, True) for system in node.sources)
            elif isinstance(node, Log):
                yield node, node.key, False
            elif isinstance(node, Fact):
                yield node, node.grain, False
            else:
                yield node, node.code.unique_key, node.name in members

    def _references(self) -> Iterator[tuple[Columns, Columns]]:
        graph = self.graph
        for node in graph.nodes:
            for column, other, key in node.code.relationships:
                is_surrogate = node.type == "model" and self.lineages.step(node, column.lower()).is_lookup
                if other in graph.by_id and not is_surrogate:
                    yield (node, [column]), (graph.by_id[other], [key])
            if isinstance(node, Log) and node.inputs:
                for lookup in (each for each in node.inputs[1:] if each.on):
                    yield (node, lookup.on), (graph.by_name[lookup.model], lookup.key)
            if isinstance(node, Fact | Keyed):
                holder = graph.by_name[node.snapshot] if isinstance(node, Dimension | Bridge) else node
                for role in node.dimensions.values():
                    referring = graph.by_name[node.dimensions[role.via].to] if role.via else holder
                    yield from (((referring, role.on or key), (to, key)) for to, key in self._referred(role))

    def _referred(self, role: Role) -> Iterator[Columns]:
        target = self.graph.by_name[role.to]
        if role.source:
            for match in (node for node in self.graph.ancestors(target) if isinstance(node, Match)):
                yield from (
                    (self.graph.by_name[each.model], each.key) for each in match.sources if each.name == role.source
                )
        elif isinstance(target, Dimension | Mini) and (history := self.graph.get(target.snapshot, History)):
            yield history, history.code.unique_key

    def _add_links(self, referring: Columns, referred: Columns) -> None:
        traced = [
            [landed_keys(self.lineages, node, name) for name in columns] for node, columns in (referring, referred)
        ]
        pairs = [(own, theirs) for own, theirs in zip(*traced, strict=False) if own and theirs]
        if not pairs:
            return
        ways = [
            [keys for keys in product(*side) if len({key.table for key in keys}) == 1]
            for side in zip(*pairs, strict=True)
        ]
        is_union = len({keys[0].table for keys in ways[1]}) > 1
        for own, theirs in product(*ways):
            is_itself = [(key.table, key.column) for key in own] == [(key.table, key.column) for key in theirs]
            if is_itself or (is_union and own[0].table.partition(".")[0] != theirs[0].table.partition(".")[0]):
                continue
            link = Link(
                table=own[0].table,
                columns=[key.column for key in own],
                parent=theirs[0].table,
                parent_columns=[key.column for key in theirs],
                expressions=[key.expression for key in own],
                parent_expressions=[key.expression for key in theirs],
            )
            (self.links if all(map(self.is_repeatable, (*own, *theirs))) else self.unfollowed).append(link)


def _required(node: Node) -> Iterator[str]:
    yield from node.code.required
    if isinstance(node, Cleansed):
        for rule in (rule for rule in node.steps["rules"].values() if isinstance(rule, dict) and rule.get("required")):
            yield from names(rule.get("column"))
