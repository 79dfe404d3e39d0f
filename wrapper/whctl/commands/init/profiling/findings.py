"""Measures each column, and points out what looks wrong."""

from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import ColumnProfile, TableProfile, relation
from whctl.commands.init.profiling.keys import count_orphans
from whctl.common import sql
from whctl.common.progress import counted

_DUMMY_DAYS = (
    "'0001-01-01', '1753-01-01', '1899-12-30', '1900-01-01', '1970-01-01', '2099-12-31', '2999-12-31', '9999-12-31'"
)
_DUMMY_TEXT = r"(?i)n/?a|null|unknown|tbd|x{3,}|\?+|-+|[09][-09 ]{4,}"


def measure(con: sql.Connection, table: TableProfile) -> None:
    table.rows = sql.value(con, f"select count(*) from {relation(table)}")
    for column in table.kept:
        slot = table.slot(column)
        [(column.nulls, column.distinct, column.least, column.middle, column.greatest)] = con.execute(f"""
            select count(*) - count({slot}), count(distinct {slot}), cast(min({slot}) as varchar),
                cast({f"quantile_disc({slot}, 0.5)" if column.type.is_moment else "null"} as varchar), cast(max({slot}) as varchar)
            from {relation(table)}""").fetchall()
        if column.type.kind == "text":
            column.longest = sql.value(con, f"select coalesce(max(length({slot})), 0) from {relation(table)}")
        if column.nulls:
            share = (
                "every row"
                if column.nulls == table.rows
                else f"{counted(column.nulls, 'row')} ({column.nulls / table.rows:.0%})"
            )
            column.remarks.append(f"missing in {share}")
        _find_dummies(con, table, column)
        if column.type.is_number and column not in table.linked and not words.is_key_like(column.name):
            _find_outliers(con, table, column)
    if links := [table.slot(column) for column in table.referring]:
        pairs = (
            f"select count(distinct row({sql.listed(links)})) filter ({' is not null and '.join(links)} is not null)"
        )
        table.links_are_unique = sql.value(con, f"{pairs} from {relation(table)}") == table.rows
    for reference in table.references:
        _, reference.orphans = count_orphans(con, table, reference)
        if reference.orphans:
            reference.columns[0].remarks.append(
                f"{counted(reference.orphans, 'row')} with no match in {reference.parent.name}"
            )


def _find_dummies(con: sql.Connection, table: TableProfile, column: ColumnProfile) -> None:
    slot = table.slot(column)
    if column.type.is_moment:
        is_dummy = f"cast({slot} as date) in ({_DUMMY_DAYS})"
    elif column.type.is_number:  # a run of nines that stands well apart from the other values
        nines = rf"regexp_full_match(cast({slot} as varchar), '-?9{{3,}}(\.(0+|9+0*))?')"
        is_dummy = f"{nines} and abs({slot}) > 2 * (select coalesce(max(abs({slot})), 0) from {relation(table)} where not {nines})"
    else:
        is_dummy = f"regexp_full_match(cast({slot} as varchar), {sql.text(_DUMMY_TEXT)})"
    found = con.execute(
        f"select cast({slot} as varchar), count(*) from {relation(table)} where {is_dummy} group by 1 order by 2 desc, 1 limit 3"
    )
    column.remarks += [f"likely dummy value {value} in {counted(rows, 'row')}" for value, rows in found.fetchall()]


def _find_outliers(con: sql.Connection, table: TableProfile, column: ColumnProfile) -> None:
    """Adds a remark on outliers. Business figures have long tails, so only values far beyond the middle 80% count."""
    [(rows, furthest)] = con.execute(f"""
        with numbers as (select {table.slot(column)} as value, cast(value as double) as size from {relation(table)})
        select count(*), cast(arg_max(value, abs(size - low)) as varchar)
        from numbers, (select quantile_disc(size, 0.1) as low, quantile_disc(size, 0.9) as high from numbers)
        where high > low and size not between low - 4 * (high - low) and high + 4 * (high - low)""").fetchall()
    if rows:
        column.remarks.append(f"{counted(rows, 'outlier')}, as far out as {furthest}")
