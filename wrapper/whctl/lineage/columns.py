"""Follows a column back, model by model, to the fields of the sources."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from whctl.catalog.nodes import (
    Aggregate,
    Cleansed,
    Fact,
    History,
    Keyed,
    Log,
    Match,
    Node,
)
from whctl.config.tables import Table
from whctl.lineage.kit_cleansing import cleansed_columns
from whctl.lineage.kit_conforming import corrected_column, log_column, match_column
from whctl.lineage.kit_dimensions import dimension_column, snapshot_column
from whctl.lineage.kit_facts import aggregate_column, fact_column
from whctl.lineage.project import CompiledProject, is_bare
from whctl.lineage.steps import Rule, Step, Steps

_LOG_COLUMNS = {
    "_op": "whether the change is a delete",
    "_changed_at": "the time of the change",
    "_batch_id": "the number of the batch",
    "_seq": "the number of the change",
    "_row_id": "an id that whctl gives the row",
}


Personal = set[tuple[str, str]]
"""Personal columns of the sources, each with its table's id."""


@dataclass(frozen=True)
class Origin:
    source: str
    """The table or the files, as the source names them."""
    field: str
    landing: str = ""
    type: str = ""


@dataclass
class Lineage:
    origins: dict[Origin, list[tuple[str, str]]] = field(default_factory=dict)
    """For each origin, the models that it passes through, with its column's name in each."""
    rules: list[Rule] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    personal: Personal = field(default_factory=set)
    """Those that its values are made from."""


class Lineages:
    def __init__(
        self, graph: CompiledProject, also_personal: Mapping[tuple[Node, str], Personal] | None = None
    ) -> None:
        """`also_personal` has what a column holds although its model's SQL does not put it there."""
        self.graph, self.steps, self._also_personal = graph, Steps(graph), also_personal or {}
        self._known: dict[tuple[Node, str], Lineage] = {}

    def of(self, node: Node, column: str) -> Lineage:
        if (node, column) not in self._known:
            self._known[node, column] = Lineage()  # an incremental model may read itself
            is_end = node.type in ("source", "seed")
            self._known[node, column] = (
                _origin(node, self.graph.tables.get(node.name.lower()), column)
                if is_end
                else self._follow(node, column)
            )
        return self._known[node, column]

    def may_be_personal(self, node: Node, column: str) -> Personal:
        """Returns the personal columns behind a column. If it cannot be traced, that is all of those behind its model."""
        lineage = self.of(node, column)
        if not lineage.gaps:
            return lineage.personal
        tables = (
            self.graph.tables.get(each.name.lower()) for each in self.graph.ancestors(node) if each.type == "source"
        )
        return lineage.personal | {
            (table.id, each.name) for table in tables if table for each in table.columns if each.is_personal
        }

    def step(self, node: Node, column: str) -> Step:
        if not node.kind or isinstance(node, History):
            if "corrected" in node.code.macros:
                return corrected_column(self.steps, node, column)
            added = snapshot_column(self.steps, node, column) if node.type == "snapshot" else None
            return added or self.steps.compiled(node, column)
        if unbuilt := [parent.name for parent in self.graph.parents(node) if not parent.columns]:
            return Step(gaps=[f"{node.name} reads {unbuilt[0]}, which has not been built"])  # so its macro gave a stub
        step = self._by_kit(node, column)
        if step and not is_bare(node) and not isinstance(node, Log):
            return step.then(node, "The model has SQL of its own around the macro, which may change this.")
        return step or self.steps.carried(node, column)

    def _by_kit(self, node: Node, column: str) -> Step | None:
        match node:
            case Fact():
                return fact_column(self.steps, node, column)
            case Aggregate():
                return aggregate_column(self.steps, node, column)
            case Match():
                return match_column(self.graph, node, column)
            case Keyed():
                return dimension_column(self.steps, node, column)
            case Cleansed():
                return cleansed_columns(self.graph, node).get(column)
            case Log():
                return log_column(self.steps, node, column)
        return None

    def _follow(self, node: Node, column: str) -> Lineage:
        if node.columns and column not in node.columns:
            return Lineage(gaps=[f"{node.name} has no column {column}"])
        step, found = self.step(node, column), Lineage(personal=set(self._also_personal.get((node, column), ())))
        for parent, name in dict.fromkeys(step.inputs):
            before = self.of(parent, name)
            here = [] if parent is node or parent.type in ("source", "seed") else [(parent.name, name)]
            for origin, way in before.origins.items():
                found.origins[origin] = list(dict.fromkeys([*found.origins.get(origin, []), *way, *here]))
            found.rules += before.rules
            found.gaps += before.gaps
            found.personal |= set() if step.is_lookup else before.personal
        found.rules = list(dict.fromkeys(found.rules + step.rules))
        found.gaps = list(dict.fromkeys(found.gaps + step.gaps))
        return found


def _origin(node: Node, table: Table | None, column: str) -> Lineage:
    if node.columns and column not in node.columns:
        return Lineage(gaps=[f"{node.name} has no column {column}"])
    if not table:
        return Lineage({Origin(f"{node.type} {node.name}", column, type=node.columns.get(column, "")): []})
    declared = next((one for one in table.columns if one.name.lower() == column), None)
    field = " or ".join(declared.source_names) if declared else f"({_LOG_COLUMNS.get(column, 'no longer declared')})"
    source = f"{table.source}: {table.settings.from_ or table.name}"
    landing = f"{node.name}.{declared.name if declared else column}"
    personal = {(table.id, declared.name)} if declared and declared.is_personal else set()
    return Lineage({Origin(source, field, landing, node.columns.get(column, "")): []}, personal=personal)
