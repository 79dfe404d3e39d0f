"""Finds out whether a table's files repeat each other's rows, so that each row is counted once."""

from whctl.commands.init.profiling import file_names, words
from whctl.commands.init.profiling.inventory import ColumnProfile, TableProfile, relation
from whctl.common import sql
from whctl.config.names import unique_name
from whctl.sources.folders.partitions import partitions_of


def date_columns(table: TableProfile) -> list[ColumnProfile]:
    return [c for c in table.kept if c.type.is_moment and not words.is_stamp(c.name) and not c.name.startswith("last")]


def leave_out_what_exports_add(con: sql.Connection, table: TableProfile) -> None:
    """Leaves out a column that describes the export and not the row, since it would hide that a row is a repeat."""
    if not table.files or not table.settings.get("header", True) or table.key:
        return
    for column in table.kept:
        slot, rows = table.slot(column), relation(table)
        is_per_file = f"count(distinct {slot}) = 1" if column.type.is_moment else "false"
        if column.type.kind in ("integer", "text"):
            number = f"try_cast({slot} as bigint)"
            is_per_file = f"count(distinct {number}) = count(*) and min({number}) in (0, 1) and max({number}) - min({number}) < count(*)"
        if len(table.kept) < 2 or not sql.value(
            con, f"select bool_and(is_so) from (select {is_per_file} as is_so from {rows} group by _file)"
        ):
            continue
        others = [other for other in table.kept if other is not column]
        if column is table.columns[0] and column.source_name == "column_1" and not column.type.is_moment:
            column.left_out = "it has no heading, and only numbers the rows. `from: column_1` reads it"
        elif (
            set(date_columns(table)) - {column}
            and _is_sliding(con, table, others)
            and not _repeated(con, table, table.kept)
        ):
            column.left_out = "it differs from one export to the next for the same row, which would then count twice"


def count_once(con: sql.Connection, table: TableProfile) -> None:
    """For a table with no key, notes how its files relate, and drops the repeats."""
    if len(table.files) < 2:
        return
    rows, content = relation(table), sql.listed(table.slot(column) for column in table.kept)
    repeated = _repeated(con, table, table.kept)
    table.repeats_rows = 10 * repeated > sql.count(con, rows)
    if dates := date_columns(table):
        table.shares_days = _shares_days(con, table, dates[0], content)
        if table.shares_days and _number_from_names(con, table):
            return count_once(con, table)
    if table.repeats_rows or (dates and repeated and not table.shares_days):
        numbered = f"(select *, row_number() over (partition by {content}, _file) as _nth from {rows})"
        con.execute(
            f"create or replace table {rows} as select {content}, max(_file) as _file from {numbered} group by {content}, _nth"
        )


def _shares_days(con: sql.Connection, table: TableProfile, date: ColumnProfile, content: str) -> bool:
    """Whether two files of one partition have different rows for the same days."""
    partitions = sql.listed(
        sql.text(repr(partitions_of(file.name, table.settings.get("name_pattern")))) for file in table.files
    )
    days = f"""
        select *, count(*) over (partition by _file) as days, [{partitions}][_file + 1] as partition from (
            select _file, cast({table.slot(date)} as date) as day, list(distinct hash({content})) as contents
            from {relation(table)} group by 1, 2)"""
    unlike = """
        select 1 from days as a join days as b using (day, partition) where a._file < b._file
        group by a._file, b._file, a.days, b.days
        having count(*) >= least(3, a.days, b.days)
            and 2 * sum(len(list_intersect(a.contents, b.contents))) < sum(least(len(a.contents), len(b.contents)))"""
    return bool(sql.value(con, f"with days as ({days}) select exists ({unlike})"))


def _number_from_names(con: sql.Connection, table: TableProfile) -> bool:
    """Adds a column for the number that tells one day's files apart, such as an account's. Returns whether there is one."""
    name, paths = (
        unique_name("file_number", (column.name for column in table.columns)),
        [file.name for file in table.files],
    )
    if "name_pattern" in table.settings or not table.settings.get("header", True):
        return False
    if not (pattern := file_names.telling_number(paths, table.date_form, name)):
        return False
    table.settings["name_pattern"] = pattern
    table.columns.append(column := ColumnProfile(name, name, name))
    values = sql.listed(sql.text(partitions_of(path, pattern)[name] or "") for path in paths)
    con.execute(
        f"create or replace table {relation(table)} as select *, [{values}][_file + 1] as {table.slot(column)} from {relation(table)}"
    )
    return True


def _repeated(con: sql.Connection, table: TableProfile, columns: list[ColumnProfile]) -> int:
    """Counts the times that a file has a row that another has too."""
    content = sql.listed(table.slot(column) for column in columns)
    return int(
        sql.value(
            con, f"select count(distinct ({content}, _file)) - count(distinct row({content})) from {relation(table)}"
        )
    )


def _is_sliding(con: sql.Connection, table: TableProfile, columns: list[ColumnProfile]) -> bool:
    """Whether the files share many rows, but start on different days."""
    date = next(table.slot(column) for column in date_columns(table) if column in columns)
    starts = sql.value(
        con, f"select count(distinct first) from (select min({date}) as first from {relation(table)} group by _file)"
    )
    return bool(starts > 1) and 5 * _repeated(con, table, columns) > sql.count(con, relation(table))
