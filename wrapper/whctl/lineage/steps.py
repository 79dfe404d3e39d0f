"""One step of a column's lineage: what a model makes it from, and by which rules."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from whctl.catalog.nodes import (
    Calendar,
    Node,
)
from whctl.lineage.project import CompiledProject, is_bare, names
from whctl.lineage.tracing import Query, Traced, Tracer

READ_FROM = "Read from the calendar"


@dataclass(frozen=True)
class Rule:
    model: str
    words: str
    code: str = ""

    def __str__(self) -> str:
        return f"{self.model}: {' '.join(filter(None, [self.words, self.code]))}"


@dataclass
class Step:
    inputs: list[tuple[Node, str]] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    is_copy: bool = False
    is_lookup: bool = False
    """It is a surrogate key, which the inputs choose but which says nothing of their values."""

    def then(self, node: Node, words: str, code: str = "") -> "Step":
        return Step(self.inputs, [*self.rules, Rule(node.name, words, code)], self.gaps, is_lookup=self.is_lookup)


def made(node: Node, words: str, of: Node | None = None, columns: Iterable[str] | str = (), code: str = "") -> Step:
    return Step([(of or node, column) for column in names(columns)], [Rule(node.name, words, code)])


def listed(items: Iterable[object], last: str = "and") -> str:
    *others, final = [str(item) for item in items] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


class Steps:
    """Reads steps from SQL."""

    def __init__(self, graph: CompiledProject) -> None:
        self.graph = graph
        calendars = {(graph.database, *map(str.lower, node.relation[1:])) for node in graph.of_kind(Calendar)}
        self._tracer = Tracer(graph.columns, graph.database, calendars)
        self._queries: dict[Node, Query] = {}

    def compiled(self, node: Node, column: str) -> Step:
        if node.code.language != "sql":
            return Step(gaps=[f"{node.name} is written in Python"])
        if node not in self._queries:
            self._queries[node] = self._tracer.read(node.query or "")
        index = list(node.columns).index(column) if column in node.columns else None
        return self._step(node, self._queries[node].trace(column, index))

    def carried(self, node: Node, column: str) -> Step:
        """Traces a column through a macro of the kit.

        The macro's own SQL is not shown, as it is no rule of the user's.
        """
        step = self.compiled(node, column)
        return Step(step.inputs, [], step.gaps, is_copy=True) if is_bare(node) else step

    def expression(self, node: Node, words: str, of: Node, code: str) -> Step:
        """Traces a SQL expression that `node` declares on the columns of `of`."""
        query = self._tracer.read(f"select (\n{code}\n) as _value from {of.sql}")
        step = self._step(node, query.trace("_value"))
        return Step(step.inputs, [Rule(node.name, words, code)], step.gaps)

    def _step(self, node: Node, traced: Traced) -> Step:
        step = Step(
            rules=[
                *(Rule(node.name, f"{READ_FROM} {calendar}, by {column}.") for calendar, column in traced.lookups),
                *(Rule(node.name, "", formula) for formula in traced.formulas),
            ],
            gaps=[f"in {node.name}, {gap}" for gap in traced.gaps],
            is_copy=not (traced.formulas or traced.lookups),
        )
        for address, column in traced.inputs:
            if parent := self.graph.find(*address):
                step.inputs.append((parent, column))
            else:
                step.gaps.append(f"{node.name} reads {'.'.join(address[1:])}, which is no source, seed or model")
        return step
