"""Finds what a table's values follow: the things that it refers to, or the rows before them in time."""

from whctl.commands.init.profiling import words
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
    """Notes whether a date tells each member's rows apart, and which column, if any, ends each row."""
    member = next((each for each in table.references if table.key[: len(each.columns)] == each.columns), None)
    dates = [column for column in table.key if column.type.is_moment]
    if not member and len(table.references) == len(table.key) == 1:  # the rows have ids of their own
        member = table.references[0]
        dates = [c for c in table.kept if c.type.is_moment and words.is_effective(c.name) and not words.is_end(c.name)]
    if not member or len(dates) != 1:
        return
    own, starts = sql.listed(map(table.slot, member.columns)), table.slot(dates[0])
    if sql.value(con, f"select count(*) > count(distinct row({own}, {starts})) from {relation(table)}"):
        return
    table.periods = Periods(dates[0])
    rows = f"(select *, lead({starts}) over (partition by {own} order by {starts}) as _next from {relation(table)})"
    others = [column for column in table.kept if column.type.is_moment and column is not dates[0]]
    for column in sorted(others, key=lambda column: not words.is_end(column.name)):
        ends = table.slot(column)
        gap = f"date_diff('day', {ends}, _next)"
        [(is_later, is_chained, is_whole_days, is_inclusive)] = con.execute(f"""
            select coalesce(bool_and({ends} >= {starts}), true),
                coalesce(avg(coalesce({gap} between 0 and 1, false)::int) filter (_next is not null) >= 0.8, count({ends}) < count(*)),
                coalesce(bool_and({ends} = date_trunc('day', {ends})), {column.type.kind == "date"}),
                count(*) filter ({gap} = 1) >= count(*) filter ({gap} = 0)
            from {rows}""").fetchall()
        if words.is_end(column.name) or (is_later and is_chained):
            table.periods = Periods(dates[0], column, is_whole_days and is_inclusive)
            return
