"""Sums a fact's rows and measures by month, and the differences between two of its states by cause."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Context, Decimal

from whctl.changes.pairing import NOW, WAS, Differences
from whctl.changes.shapes import Shape, Side, is_float
from whctl.common import sql

ROWS = "rows"
"""The figure that counts a fact's rows."""

_EXACT = Context(prec=80)
_FLOAT_DIGITS = Context(prec=13)
"""A sum of floats depends on the order of its terms, beyond these."""
_FLOAT_ERROR = Decimal("1e-10")


def figure_name(measure: str) -> str:
    return f"sum({measure})" if measure == ROWS else measure


@dataclass(frozen=True)
class Figure:
    """A total, or a change in one."""

    model: str
    name: str
    period: str | None
    cause: str | None
    attributes: tuple[str | None, ...]
    amount: Decimal


@dataclass(frozen=True)
class Attribute:
    """A column to break figures down by, as it was in one state: a fact's own, or that of the dimension behind a key."""

    column: str | None
    """None if that state lacks it."""
    key: str | None = None
    dimension: Side | None = None

    def of(self, prefix: str, alias: str) -> tuple[str, str]:
        """Returns the SQL of its value for a row whose columns have this prefix, and the join that this needs."""
        if not self.column:
            return "cast(null as varchar)", ""
        if not (self.key and self.dimension):
            return f"cast(fact.{sql.name(prefix + self.column)} as varchar)", ""
        on = f"{alias}.{sql.name(self.dimension.shape.grain[0])} = fact.{sql.name(prefix + self.key)}"
        return (
            f"cast({alias}.{sql.name(self.column)} as varchar)",
            f"left join {self.dimension.rows} as {alias} on {on}",
        )


def totals(
    con: sql.Connection, side: Side, attributes: Sequence[Attribute] = (), cause: str | None = None
) -> list[Figure]:
    return list(_summed(con, side.shape, side.rows, "", sql.text(cause) if cause else "null", attributes))


def by_cause(
    con: sql.Connection,
    found: Differences,
    last_day: date | None,
    before: Sequence[Attribute] = (),
    after: Sequence[Attribute] = (),
) -> list[Figure]:
    """Returns what the differences take out of the figures and put in, under the same code."""
    cause = found.cause(last_day)
    taken = _summed(con, found.before, f"(from {found.table} where _was_there)", WAS, cause, before)
    given = _summed(con, found.after, f"(from {found.table} where _is_there)", NOW, cause, after)
    return net(given, taken)


def net(added: Iterable[Figure], taken: Iterable[Figure]) -> list[Figure]:
    """Returns the first figures less the second, without those that come to nothing."""
    sums: dict[Figure, Decimal] = {}
    for sign, figures in ((1, added), (-1, taken)):
        for figure in figures:
            place = replace(figure, amount=Decimal())
            sums[place] = _EXACT.fma(sign, figure.amount, sums.get(place, 0))
    return [replace(place, amount=amount) for place, amount in sums.items() if amount]


def are_different(shape: Shape, one: Sequence[Figure], other: Sequence[Figure]) -> list[Figure]:
    """Returns one set of totals less another, but for differences that are only the error of summing floats."""
    errors = {
        figure_name(name): _FLOAT_ERROR
        * max((abs(figure.amount) for figure in one if figure.name == figure_name(name)), default=0)
        for name in shape.measures
        if is_float(shape.columns[name])
    }
    return [figure for figure in net(one, other) if abs(figure.amount) > errors.get(figure.name, 0)]


def _summed(
    con: sql.Connection, shape: Shape, rows: str, prefix: str, cause: str, attributes: Sequence[Attribute]
) -> Iterator[Figure]:
    looked_up = [attribute.of(prefix, f"dimension_{index}") for index, attribute in enumerate(attributes)]
    sums = [
        f"fsum({column}) filter (isfinite({column}))" if is_float(shape.columns[name]) else f"sum({column})"
        for name in shape.measures
        for column in [f"fact.{sql.name(prefix + name)}"]
    ]
    groups = ["fact._cause", *(value for value, _ in looked_up)]
    names = [f"group_{index}" for index in range(len(groups))]
    adding = ["sum", *("fsum" if is_float(shape.columns[name]) else "sum" for name in shape.measures)]
    # Summing by day first takes a quarter of the time, since finding a day's month is slow.
    query = f"""
        select date_trunc('month', day), {sql.listed([*names, *(f"{add}(sum_{n})" for n, add in enumerate(adding))])}
        from (
            select {sql.listed(["fact._day", *groups, "count(*)", *sums])}
            from (select *, {shape.day_of(prefix)} as _day, {cause} as _cause from {rows}) as fact
            {" ".join(join for _, join in looked_up)}
            group by {sql.listed(map(str, range(1, len(groups) + 2)))}
        ) as days ({sql.listed(["day", *names, *(f"sum_{n}" for n in range(len(adding)))])})
        group by {sql.listed(map(str, range(1, len(groups) + 2)))}"""
    for month, its_cause, *rest in con.execute(query).fetchall():
        values, period = tuple(rest[: len(attributes)]), month and f"{month.year:04}-{month.month:02}"
        for name, amount in zip([ROWS, *map(figure_name, shape.measures)], rest[len(attributes) :], strict=True):
            exact = _FLOAT_DIGITS.create_decimal(repr(amount)) if isinstance(amount, float) else Decimal(amount or 0)
            yield Figure(shape.name, name, period, its_cause, values, exact)
