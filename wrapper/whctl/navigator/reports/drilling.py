"""Drills across: summarises each fact on its own, and lines the results up on conformed attributes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import sqlglot
from sqlglot import exp

from whctl.catalog.graph import Graph
from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.names import suggestion
from whctl.navigator.joins import conjuncts
from whctl.navigator.reports.attributes import Attribute, Attributes
from whctl.navigator.reports.comparing import shift_for
from whctl.navigator.reports.measures import Figure, Measures, Term, terms_of
from whctl.navigator.reports.periods import with_periods
from whctl.navigator.reports.summaries import Summary, used_by

TOTAL_FOR = "total_for"
_NAMES_IN_ORDER = {
    "day_name": "Mon Tue Wed Thu Fri Sat Sun",
    "month_name": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec",
}


@dataclass(frozen=True)
class Request:
    measures: Sequence[str]
    by: Sequence[str] = ()
    filters: Sequence[str] = ()
    sort: Sequence[str] = ()
    top: int | None = None
    has_subtotals: bool = False
    compare: str | None = None
    """`period` or `year`."""


def report_sql(catalog: Graph, standards: Mapping[str, Any], request: Request) -> str:
    return _Report(catalog, standards, request).sql()


class _Report:
    def __init__(self, catalog: Graph, standards: Mapping[str, Any], request: Request) -> None:
        self.request, self.figures = request, Measures(catalog, standards).figures(request.measures)
        self.terms = list(dict.fromkeys(term for figure in self.figures.values() for term in terms_of(figure)))
        self.attributes = Attributes(catalog, list(dict.fromkeys(term.fact for term in self.terms)))
        self.groups = self.attributes.labelled(request.by)
        self.by = {label: attribute for group in self.groups for label, attribute in group.items()}
        parsed = (with_periods(_condition(text), self.attributes.is_calendar) for text in request.filters)
        self.filters = [part for condition in parsed for part in conjuncts(condition)]
        used = list(self.by.values()), used_by(self.attributes, self.filters)
        self.shift = shift_for(request.compare, *used) if request.compare else None
        self.levels = list(range(len(self.groups), -1 if request.has_subtotals else len(self.groups) - 1, -1))
        """How many of the groups each kind of row keeps. A total is summarised from the fact, since not every figure adds up."""
        if (request.top or request.has_subtotals) and not self.by:
            raise ConfigError("--top and --subtotals need at least one --by.")

    def sql(self) -> str:
        results = dict(self._results())
        if same := sorted(results.keys() & {*self.by, *[TOTAL_FOR] * self.request.has_subtotals}):
            raise ConfigError(
                f"Two columns would be named {same[0]}. Put its fact in front of the measure, as in FACT.{same[0]}."
            )
        labels = list(map(sql.name, self.by))
        keys = [*labels, *["_level"] * self.request.has_subtotals]
        columns = sql.listed([*keys, *(f"{value} as {sql.name(name)}" for name, value in results.items())])
        parts = "\n\n    union all\n\n".join(self._summaries())
        lined_up = f"select {columns}\nfrom (\n{parts}\n)" + (f"\ngroup by {sql.listed(keys)}" if keys else "")
        order = self._order(list(results))
        if self.request.has_subtotals:
            return self._with_subtotals(lined_up, list(map(sql.name, results)), order)
        top = f"\nlimit {self.request.top}" if self.request.top else ""
        return f"select * from (\n{lined_up}\n)\norder by {sql.listed(order)}{top}" if self.by else lined_up

    def _results(self) -> Iterator[tuple[str, str]]:
        for name, figure in self.figures.items():
            yield name, (now := self._value(figure, is_earlier=False))
            if self.shift:
                yield f"{name}_previous", (before := self._value(figure, is_earlier=True))
                yield f"{name}_change", f"{now} - {before}"

    def _value(self, figure: Figure, *, is_earlier: bool) -> str:
        """Only one summary has a term for a group, so max() picks it, and keeps a group that the others lack."""
        if isinstance(figure, Term):
            found = f"max({self._name(figure, is_earlier)})"
            return f"coalesce({found}, 0)" if figure.kind in ("rows", "members") and not is_earlier else found
        numerator, denominator = (
            self._value(each, is_earlier=is_earlier) for each in (figure.numerator, figure.denominator)
        )
        return f"({numerator} / nullif({denominator}, 0))"

    def _name(self, term: Term, is_earlier: bool) -> str:
        words = [*["previous"] * is_earlier, term.kind, term.name, f"of {term.fact.name}"]
        return sql.name(" ".join(filter(None, words)))

    def _summaries(self) -> Iterator[str]:
        """A balance needs other rows than a sum does, and a count of members may join a bridge that would multiply one."""
        times = [False, True] if self.shift else [False]
        together: dict[object, list[Term]] = {}
        for term in self.terms:
            together.setdefault((term.fact, term.kind == "balance", term.kind == "members" and term.name), []).append(
                term
            )
        for level, is_earlier, own in product(self.levels, times, together.values()):
            kept = {label: attribute for group in self.groups[:level] for label, attribute in group.items()}
            columns: dict[str, Attribute | Term | str] = {sql.name(label): kept.get(label, "null") for label in self.by}
            columns |= {"_level": str(level)} if self.request.has_subtotals else {}
            for term, time in product(self.terms, times):
                columns[self._name(term, time)] = term if term in own and time == is_earlier else "null"
            yield Summary(
                self.attributes, own[0].fact, list(kept.values()), self.filters, self.shift if is_earlier else None
            ).query(columns)

    def _order(self, results: list[str]) -> list[str]:
        """With --top, it is by the first measure unless --sort says otherwise. Attributes settle any tie."""
        known = {name.strip().lower(): sql.name(name) for name in results} | {
            label: self._sorted(label) for label in self.by
        }
        terms = []
        for given in self.request.sort or [f"-{results[0]}"] * bool(self.request.top):
            text = given.strip().lower()
            name = text.removeprefix("-").removesuffix(" desc").removesuffix(" asc").strip()
            if name not in known:
                raise ConfigError(
                    f"--sort takes a column of the report, and {name} is not one. {suggestion(name, known, most=3)}"
                )
            terms.append(
                f"{known[name]} {'desc' if text.startswith('-') or text.endswith(' desc') else 'asc'} nulls last"
            )
        return [*terms, *map(self._sorted, self.by)]

    def _sorted(self, label: str) -> str:
        """The names of days and months sort as the calendar has them."""
        attribute = self.by[label]
        if attribute.is_of_calendar and attribute.column in _NAMES_IN_ORDER:
            return f"strpos('{_NAMES_IN_ORDER[attribute.column]}', substr({sql.name(label)}, 1, 3))"
        return sql.name(label)

    def _with_subtotals(self, lined_up: str, results: list[str], order: list[str]) -> str:
        """Each total follows the rows that it covers, and covers them all, whatever --top leaves out."""
        finest, outer = len(self.groups), [label for group in self.groups[:-1] for label in group]
        kept = (
            ", ".join(label for group in self.groups[:level] for label in group) or "all" for level in range(finest)
        )
        total_for = (
            f"case _level {' '.join(f'when {level} then {sql.text(text)}' for level, text in enumerate(kept))} end"
        )
        place = f"row_number() over (partition by {sql.listed([*map(sql.name, outer), '_level'])} order by {sql.listed(order)})"
        nesting = [
            term
            for level, group in enumerate(self.groups)
            for term in (f"_level <= {level}", *map(self._sorted, group))
        ]
        return (
            f"select {sql.listed([*map(sql.name, self.by), f'{total_for} as {TOTAL_FOR}', *results])}\n"
            f"from (select *, {place} as _place from (\n{lined_up}\n))\n"
            + (f"where _place <= {self.request.top}\n" if self.request.top else "")
            + f"order by {sql.listed([*nesting[: -len(self.groups[-1])], '_place'])}"
        )


def _condition(text: str) -> exp.Expr:
    try:
        parsed = sqlglot.condition(text, dialect="duckdb")
    except sqlglot.errors.SqlglotError:
        raise ConfigError(f"--where {text} is not a SQL condition. Write it like: \"region = 'West'\".") from None
    if parsed.find(exp.Query):
        raise ConfigError("--where takes a condition on attributes, with no subquery.")
    return parsed
