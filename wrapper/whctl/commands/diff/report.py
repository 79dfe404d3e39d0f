"""Changes in figures, as rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from whctl.changes.explaining import Step
from whctl.changes.figures import ROWS, Figure, figure_name, net
from whctl.changes.pairing import CAUSES
from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.common.rows import Rows
from whctl.config.names import suggestion

COLUMNS = ["model", "figure", "period", "cause", "change"]


@dataclass(frozen=True)
class Filter:
    """Each is empty if any will do."""

    figures: Sequence[str] = ()
    periods: Sequence[str] = ()
    causes: Sequence[str] = ()

    def accepts(self, name: str, period: str | None, cause: str | None) -> bool:
        pairs = ((self.figures, name), (self.periods, period), (self.causes, cause))
        return all(not wanted or given in wanted for wanted, given in pairs)


def require_figures(steps: Sequence[Step], wanted: Filter) -> None:
    """Refuses a figure that none of the facts has, which would otherwise seem not to have changed."""
    shapes = [
        state.shapes[step.fact] for step in steps for state in (step.before, step.after) if step.fact in state.shapes
    ]
    known = sorted({ROWS, *(figure_name(name) for shape in shapes for name in shape.measures)})
    for name in set(wanted.figures) - set(known):
        raise ConfigError(f"No fact has a measure {name} that adds up over time. {suggestion(name, known)}")


def figures_of(steps: Iterable[Step], wanted: Filter) -> list[Figure]:
    found = net((figure for step in steps for figure in step.figures()), [])
    kept = (figure for figure in found if wanted.accepts(figure.name, figure.period, figure.cause))
    return sorted(kept, key=lambda each: (*_place(each), CAUSES.index(each.cause or "code")))


def by_line(figures: Sequence[Figure], by: Sequence[str]) -> Rows:
    rows = [[each.model, each.name, each.period, each.cause, each.amount, *each.attributes] for each in figures]
    return Rows([*COLUMNS, *by], rows)


def by_cause(figures: Sequence[Figure], by: Sequence[str]) -> Rows:
    """Returns a row for each figure and month, with its whole change and a column for each cause."""
    causes = [cause for cause in CAUSES if any(figure.cause == cause for figure in figures)]
    lines: dict[tuple[object, ...], dict[str | None, Decimal]] = {}
    for each in figures:
        lines.setdefault((each.model, each.name, each.period, *each.attributes), {})[each.cause] = each.amount
    rows = [[*place, sum(amounts.values()), *map(amounts.get, causes)] for place, amounts in lines.items()]
    return Rows([*COLUMNS[:3], *by, "change", *causes], rows)


def re_keyed(steps: Iterable[Step]) -> dict[str, int]:
    """Counts each fact's rows that only point to other members, which changes no total."""
    counts = {
        step.fact: sql.count(step.after.con, f"{step.differences.table} where {step.cause_of_row()} = 're-keyed'")
        for step in steps
        if not step.cause and step.differences
    }
    return {fact: count for fact, count in counts.items() if count}


def _place(figure: Figure) -> tuple[object, ...]:
    return (
        figure.model,
        figure.name != ROWS,
        figure.name,
        figure.period or "",
        [value or "" for value in figure.attributes],
    )
