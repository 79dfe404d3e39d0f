"""Finds what a table's values follow: the things that it refers to, or the rows before them in time."""

from whctl.commands.init.profiling.inventory import Periods, TableProfile, relation
from whctl.common import sql

_FEWEST_TELLING = 5


def find_determined(con: sql.Connection, table: TableProfile) -> None:
    """Notes for each number and date the references within which it nearly never varies, as a price does within its product."""
    columns = [each for each in table.kept if (each.type.is_number or each.type.is_moment) and each not in table.linked]
    for reference in table.references if columns else ():
        slots = [table.slot(column) for column in reference.columns]
        constant = sql.listed(f"min({slot}) = max({slot}) as {slot}" for slot in map(table.slot, columns))
        groups = f"select {constant} from {relation(table)} where {slots[0]} is not null group by {sql.listed(slots)} having count(*) > 1"
        shares = sql.listed(
            f"count({slot}) >= {_FEWEST_TELLING} and avg({slot}::int) >= 0.95" for slot in map(table.slot, columns)
        )
        [found] = con.execute(f"select {shares} from ({groups})").fetchall()
        for column in (column for column, is_constant in zip(columns, found, strict=True) if is_constant):
            column.determined_by.append(reference.parent)


def find_periods(con: sql.Connection, table: TableProfile) -> None:
    """Notes whether the key dates each member's rows, and which column, if any, ends each where the next begins."""
    member = next((each for each in table.references if table.key[: len(each.columns)] == each.columns), None)
    dates = [column for column in table.key if column.type.is_moment]
    if not member or len(dates) != 1:
        return
    own, starts = sql.listed(map(table.slot, member.columns)), table.slot(dates[0])
    if sql.value(con, f"select count(*) > count(distinct row({own}, {starts})) from {relation(table)}"):
        return
    table.periods = Periods(dates[0])
    rows = f"(select *, lead({starts}) over (partition by {own} order by {starts}) as _next from {relation(table)})"
    for column in (column for column in table.kept if column.type.is_moment and column is not dates[0]):
        ends = table.slot(column)
        is_chained = f"avg(coalesce(date_diff('day', {ends}, _next) between 0 and 1, false)::int) filter (_next is not null) >= 0.8"
        is_later = f"coalesce(bool_and({ends} >= {starts}), true)"
        if sql.value(con, f"select coalesce({is_chained}, count({ends}) < count(*)) and {is_later} from {rows}"):
            table.periods = Periods(dates[0], column)
            return
