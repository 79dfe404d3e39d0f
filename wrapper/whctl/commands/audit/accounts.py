"""An account lists the row counts and sums at each stage, and explains the differences between stages."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from whctl.common import sql
from whctl.engines.sql_runner import SqlRunner

MOST_KEYS = 1000


@dataclass(frozen=True)
class Figures:
    rows: int
    sums: Mapping[str, Any] = field(default_factory=dict)
    """A measure that is not known here is left out."""

    def __add__(self, other: "Figures") -> "Figures":
        sums = {name: _add(total, other.sums[name]) for name, total in self.sums.items() if name in other.sums}
        return Figures(self.rows + other.rows, sums)

    def __neg__(self) -> "Figures":
        return Figures(-self.rows, {name: 0 - total for name, total in self.sums.items()})

    def __sub__(self, other: "Figures") -> "Figures":
        return self + -other

    def __bool__(self) -> bool:
        return bool(self.rows) or any(self.sums.values())


def figures_of(runner: SqlRunner, rows: str, measures: Mapping[str, str]) -> Figures:
    """Returns the row count and sums of a relation. `measures` maps each name to the SQL to sum."""
    sums = "".join(f", coalesce(sum({value}), 0)" for value in measures.values())
    [(count, *totals)] = runner.rows(f"select count(*){sums} from {rows} as source")
    return Figures(count, dict(zip(measures, totals, strict=True)))


def measures_in(columns: Iterable[str], measures: Iterable[str]) -> dict[str, str]:
    known = {column.lower() for column in columns}
    return {name: sql.name(name) for name in measures if name.lower() in known}


def are_close(one: Any, other: Any) -> bool:
    """Compares two values, floats with a tolerance, since a sum of floats depends on the order of its terms."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-6) or (math.isnan(one) and math.isnan(other))
    return bool(one == other)


@dataclass
class Line:
    kind: str
    """`stage`, `explained`, `unexplained` or `note`."""
    stage: str
    what: str
    figures: Figures | None = None


@dataclass
class Problem:
    stage: str
    what: str
    way_out: str
    count: int = 0
    keys: list[str] = field(default_factory=list)


@dataclass
class Account:
    name: str
    lines: list[Line] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    stage_totals: dict[str, Figures] = field(default_factory=dict)
    """The figures at the source, in the landing, in the warehouse and in the aggregates."""
    expected: Figures | None = None
    """The running total of the lines so far."""

    def start(self, stage: str, what: str, figures: Figures) -> None:
        """Adds a stage's line, and adds its figures to the running total."""
        self.lines.append(Line("stage", stage, what, figures))
        self.expected = figures if self.expected is None else self.expected + figures

    def explain(self, what: str, figures: Figures, *, always: bool = False) -> None:
        if figures or always:
            self.lines.append(Line("explained", "", what, figures))
            self.expected = None if self.expected is None else self.expected + figures

    def gap(self, figures: Figures) -> Figures:
        """Returns the part of these figures that the lines so far leave unexplained."""
        return figures - (figures if self.expected is None else self.expected)

    def has_gap(self, figures: Figures) -> bool:
        """Returns whether the row count or an exact sum is unexplained.

        Float sums are ignored, since large floats that cancel can leave any remainder. Their rows were compared one by
        one.
        """
        gap = self.gap(figures)
        return bool(gap.rows) or any(total for total in gap.sums.values() if not isinstance(total, float))

    def restate(self, stage: str, what: str, sums: Mapping[str, Any]) -> None:
        """Starts a stage with the same row count, and with the sums as that stage computes them."""
        assert self.expected is not None
        rows, self.expected = self.expected.rows, None
        self.start(stage, what, Figures(rows, sums))

    def reach(self, stage: str, what: str, figures: Figures, way_out: str) -> None:
        """Records the figures found at a stage, and a problem if the lines so far do not explain them."""
        if self.has_gap(figures):
            self.lines.append(Line("unexplained", "", "unexplained", self.gap(figures)))
            if not self.problems:
                self.problems.append(Problem(stage, f"the figures of {what} do not add up", way_out))
        self.expected = None
        self.start(stage, what, figures)

    def note(self, what: str) -> None:
        self.lines.append(Line("note", "", what))

    @property
    def verdict(self) -> str:
        kinds, stages = {line.kind for line in self.lines}, list(self.stage_totals.values())
        if self.problems or "note" in kinds:
            return "FAILS" if self.problems else "see note"
        return "explained" if "explained" in kinds or any(stages[0] - other for other in stages) else "agrees"


def _add(one: Any, other: Any) -> Any:
    """Adds two sums. Floats that cancel but for a rounding error give exactly zero."""
    if not isinstance(one, float) and not isinstance(other, float):
        return one + other
    return 0.0 if are_close(float(one), -float(other)) else float(one) + float(other)
