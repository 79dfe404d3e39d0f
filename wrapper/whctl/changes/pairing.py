"""Pairs the rows of two states of a table by their grain, and gives each difference its cause."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from whctl.changes.shapes import Shape, Side, is_number
from whctl.common import sql

WAS, NOW = "was.", "now."
"""What a column's name starts with, in a table of differences."""

CAUSES = ("new", "late", "corrected", "removed", "re-keyed", "code")


@dataclass(frozen=True)
class Differences:
    before: Shape
    after: Shape
    table: str
    """A row for each that was added, removed or changed, with both states of it, `_was_there` and `_is_there`."""
    grain: list[str]
    """What the rows were paired by. If that is nothing, a changed row is one that was removed and one that was added."""

    @property
    def shared(self) -> list[str]:
        return _shared(self.before, self.after)

    def differ(self, columns: Sequence[str]) -> str:
        return _differ(self.before, self.after, [name for name in columns if name in self.shared])

    def cause(self, last_day: date | None) -> str:
        """Returns the SQL of a row's cause, when the code is the same. `last_day` is the last that had been reported."""
        before, after = self.before, self.after
        months = (f"date_trunc('month', {shape.day_of(prefix)})" for shape, prefix in ((before, WAS), (after, NOW)))
        has_other_figures = f"{self.differ(after.measures)} or {' is distinct from '.join(months)}"
        return f"""case
            when not _was_there then if({f"{after.day_of(NOW)} < date '{last_day}'" if last_day else "false"}, 'late', 'new')
            when not _is_there then 'removed'
            when {has_other_figures} then 'corrected'
            when {self.differ(after.member_keys)}
                or not ({self.differ(self.shared)}) then 're-keyed'
            else 'corrected' end"""


def differences(con: sql.Connection, before: Side, after: Side, also: str = "false") -> Differences:
    """Compares the columns that both sides have. A pair that meets the condition `also` is kept even if they are equal."""
    was, now = before.shape, after.shape
    grain = now.grain if set(was.grain) == set(now.grain) else []
    found = Differences(was, now, _paired(con, before, after, grain, also), grain)
    if grain and not _is_one_to_one(con, found, before, after):  # a star's test may only warn of that
        return differences(con, replace(before, shape=replace(was, grain=[])), after, also)
    return found


def confined(con: sql.Connection, side: Side, keys: str, columns: Sequence[str]) -> Side:
    """Returns the side with only the rows that agree with one of the `keys` in these columns."""
    first, *_ = names = [sql.name(name) for name in columns]
    [(low, high, nulls)] = con.execute(
        f"select min({first})::varchar, max({first})::varchar, count(*) - count({first}) from {keys}"
    ).fetchall()
    kind = side.shape.columns[columns[0]]
    # Keys mostly rise, so this range lets DuckDB skip most of a large table.
    near = (
        "true"
        if nulls or low is None
        else f"{first} between cast({sql.text(low)} as {kind}) and cast({sql.text(high)} as {kind})"
    )
    rows = f"from (from {side.rows} where {near}) as own semi join {keys} as keys on {sql.same(names, 'own', 'keys')}"
    return replace(side, rows=sql.temp_table(con, "confined", rows))


def _shared(before: Shape, after: Shape) -> list[str]:
    return [name for name in after.columns if name in before.columns]


def _comparable(before: Shape, after: Shape, name: str, prefix: str) -> str:
    kinds = before.columns[name], after.columns[name]
    column = sql.name(prefix + name)
    return column if kinds[0] == kinds[1] or all(map(is_number, kinds)) else f"cast({column} as varchar)"


def _differ(before: Shape, after: Shape, columns: Sequence[str]) -> str:
    tests = (
        f"{_comparable(before, after, name, WAS)} is distinct from {_comparable(before, after, name, NOW)}"
        for name in columns
    )
    return f"({' or '.join(tests) or 'false'})"


def _paired(con: sql.Connection, before: Side, after: Side, grain: list[str], also: str) -> str:
    was, now, shared = before.shape, after.shape, _shared(before.shape, after.shape)
    matched = grain or shared

    def side(of: Side, prefix: str, mark: str) -> str:
        named = sql.listed(f"{sql.name(name)} as {sql.name(prefix + name)}" for name in of.shape.columns)
        alike = f"partition by {sql.listed(map(sql.name, shared))}" if shared else ""
        return f"(select {named}, {'1' if grain else f'row_number() over ({alike})'} as {mark} from {of.rows})"

    same = [
        f"{_comparable(was, now, name, WAS)} is not distinct from {_comparable(was, now, name, NOW)}"
        for name in matched
    ]
    return sql.temp_table(
        con,
        "differences",
        f"""select * exclude (_was, _is), _was is not null as _was_there, _is is not null as _is_there
        from {side(before, WAS, "_was")} full join {side(after, NOW, "_is")} on {" and ".join(same + ["_was = _is"] * (not grain))}
        where _was is null or _is is null or {_differ(was, now, shared)} or {also}""",
    )


def _is_one_to_one(con: sql.Connection, found: Differences, before: Side, after: Side) -> bool:
    """Whether the differences have each grain once on each side, and account for the change in the number of rows."""
    counts = [
        f"count(*) filter ({mark}), count(distinct row({sql.listed(sql.name(prefix + name) for name in found.grain)})) filter ({mark})"
        for prefix, mark in ((WAS, "_was_there"), (NOW, "_is_there"))
    ]
    [(was, was_once, now, now_once)] = con.execute(f"select {sql.listed(counts)} from {found.table}").fetchall()
    return bool(
        was == was_once and now == now_once and now - was == sql.count(con, after.rows) - sql.count(con, before.rows)
    )
