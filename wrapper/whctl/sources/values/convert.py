"""Converts the cells that a reader found to the declared types."""

from collections.abc import Collection, Iterator, Sequence

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.spool import Row, spool
from whctl.config.tables import Column, Table
from whctl.sources.raw import Raw
from whctl.sources.values.cells import is_as_printed, plain_value, read_cell
from whctl.sources.values.conventions import Convention, Evidence, settle
from whctl.sources.values.reading import FAULTY, NATIVE

_PAGE = 100_000
_COULD_BE_THOUSANDS = r"'-?[1-9]\d{0,2}\.\d{3}'"


def convert(con: sql.Connection, table: Table, columns: Sequence[Column], raw: Raw) -> str:
    """Returns a new table of the columns' slots and `_row`, from 0. A bad row has a `_reason`, a `_column` and a `_text`."""
    if raw.as_written:
        return sql.temp_table(con, "typed", already_typed(raw))
    values = ", ".join(f"{_first_try(column, table, raw)} as {column.slot}" for column in columns)
    typed = sql.temp_table(
        con,
        "typed",
        f"""select {values}, rowid as _row, _line, _problem as _reason, cast(null as varchar) as _column, _text
        from {raw.relation} as raw""",
    )
    cells = f"{raw.relation} as raw"
    unread = _counts(con, cells, [f"count({_cell(column, raw)})" for column in columns])
    for index, read in enumerate(_counts(con, typed, [f"count({column.slot})" for column in columns])):
        unread[index] -= read
    dotted = {column: has_dot for column in columns if (has_dot := _has_doubtful_dot(column, raw))}
    has_dots = dict(zip(dotted, _counts(con, cells, [f"count_if({it})" for it in dotted.values()]), strict=True))
    # Columns with odd cells go first, since a decimal comma in one casts doubt on the dots in the others.
    for count, column in sorted(zip(unread, columns, strict=True), key=lambda pair: not pair[0]):
        if column.slot not in raw.typed and (count or (has_dots.get(column) and _dots_may_group(column, raw))):
            _read_the_rest(con, table, column, raw, typed)
    return typed


def already_typed(raw: Raw) -> str:
    """Returns a query of what `convert` would give, for rows that the reader has converted (see `Raw.as_written`)."""
    no_problems = "null::bigint as _line, null::text as _reason, null::text as _column, null::text as _text"
    return f"select *, rowid as _row, {no_problems} from {raw.relation}"


def plain_rows(table: Table, columns: Sequence[Column], raw: Raw, cells: str, zoned: Collection[Column] = ()) -> str:
    """Returns a query of the values that `convert` would find in `cells`.

    It fails at a row that is not plainly written. The timestamps of the `zoned` columns must have an offset, and no others.
    """
    casts = [f"try_cast({_cell(column, raw)} as {column.type.sql}) as {column.slot}_cast" for column in columns]
    values = []
    for column in columns:
        cell, cast = _cell(column, raw), f"{column.slot}_cast"
        value = _first_try(column, table, raw, cast)
        if column.type.kind == "timestamp":
            value = f"if({'not' * (column in zoned)} {has_offset(cell)}, null, {value})"
            if column not in zoned and not _looks_like_iso(column):  # most cells, which need no search for an offset
                is_local = f"strlen({cell}) = 19 and {is_as_printed(cell, cast)}"
                value = f"if({is_local}, {sql.rezone(cast, table.timezone, 'UTC')}, {value})"
        otherwise = "error('no key')" if column in table.key else f"if({cell} is null, null, error('not plain'))"
        if column.type.kind != "text" or column in table.key:
            value = f"coalesce({value}, {otherwise})"
        if _dots_may_group(column, raw) and (has_dot := _has_doubtful_dot(column, raw)):
            value = f"if({has_dot}, error('may be thousands'), {value})"
            if column.type.kind != "float" and column.type.scale != 3 and column.decimal != ",":
                value = f"if({is_as_printed(cell, cast)}, {cast}, {value})"  # which has no such dot, and is most cells
        values.append(f"cast({value} as {column.type.sql}) as {column.slot}")
    return f"select {', '.join(values)} from (select *, {', '.join(casts)} from ({cells}) as raw) as raw"


def has_offset(cell: str) -> str:
    """Returns the condition that a plainly written timestamp has an offset."""
    return f"if(strlen({cell}) = 19 and {cell} like '%:__', false, regexp_matches(substr({cell}, 17), '[Z+-]'))"


def _has_doubtful_dot(column: Column, raw: Raw) -> str | None:
    """Returns the condition that a cell's dot could separate thousands, or None where no cell's could."""
    if not column.type.is_number or column.slot in raw.typed or (raw.stored and not column.decimal):
        return None
    has_dot = f"contains(raw.{column.slot}, '.')"
    return has_dot if column.decimal == "," else f"if({has_dot}, raw.{column.slot} like '%.___', false)"


def _counts(con: sql.Connection, table: str, aggregates: list[str]) -> list[int]:
    return list(con.execute(f"select {', '.join(aggregates)} from {table}").fetchall()[0]) if aggregates else []


def _dots_may_group(column: Column, raw: Raw) -> bool:
    """Whether 1.500 may mean 1500 in this column.

    It is normally a fraction, but not if the file or the column has decimal commas, or the type has no room for three
    decimal places.
    """
    return raw.dot_may_group or column.decimal == "," or (column.type.kind != "float" and column.type.scale < 3)


def _cell(column: Column, raw: Raw) -> str:
    if not column.missing or column.slot in raw.typed:
        return f"raw.{column.slot}"
    spellings = ", ".join(map(sql.text, column.missing))
    return f"case when ltrim(raw.{column.slot}, '{NATIVE}') not in ({spellings}) then raw.{column.slot} end"


def _looks_like_iso(column: Column) -> bool:
    """Whether its dates look like ISO's, but have the day before the month."""
    return column.type.is_moment and (column.date_format or "").startswith("%Y-%d")


def _first_try(column: Column, table: Table, raw: Raw, cast: str | None = None) -> str:
    cell = _cell(column, raw)
    if column.slot in raw.typed:
        return sql.rezone(cell, table.timezone, "UTC") if column.type.kind == "timestamp" else cell
    if _looks_like_iso(column):
        return f"cast(null as {column.type.sql})"
    if raw.marked:
        cell = f"case when not starts_with({cell}, '{FAULTY}') then ltrim({cell}, '{NATIVE}') end"
    return plain_value(cell, column, table.timezone, cast)


def _read_the_rest(con: sql.Connection, table: Table, column: Column, raw: Raw, typed: str) -> None:
    """Parses each distinct cell that is not plainly written, once."""
    slot, cell = column.slot, _cell(column, raw)
    unread = f"typed.{slot} is null and {cell} is not null"
    readings = _parse_distinct(con, column, raw, typed, unread)
    convention = _convention(con, column, raw, typed, readings)
    if column.type.is_number and convention == "second":
        raw.dot_may_group = True
        # With a decimal comma, 1.234 is not what it plainly seemed.
        unread = f"({unread}) or (contains({cell}, '.') and not starts_with({cell}, '{NATIVE}'))"
        readings = _parse_distinct(con, column, raw, typed, unread)
    units = sql.value(con, f"select list(distinct unit order by unit) from {readings} where unit is not null") or []
    if len(units) > 1:
        raise SourceError(
            f"column {column.name} mixes currencies ({', '.join(units)}). "
            "Declare it varchar, and split the currency from the amount in staging."
        )
    setting = "`decimal:`" if column.type.is_number else "`date_format:`"
    chosen = convention or "case when first = second then first end"
    no_reading = f"not written like the column's other values (see {setting})" if convention else f"needs {setting}"
    con.execute(f"""
        update {typed} as typed
        set {slot} = found.value,
            _reason = coalesce(typed._reason, found.reason),
            _column = case when typed._reason is null and found.reason is not null then ? else typed._column end,
            _text = case when typed._reason is null and found.reason is not null then found.shown else typed._text end
        from {raw.relation} as raw, (
            select cell, value, case when not starts_with(cell, '{FAULTY}') then ltrim(cell, '{NATIVE}') else '' end as shown,
                case when plain is null then coalesce(reason, ?) when plain <> '' and value is null then ? end as reason
            from (select *, {plain_value("nullif(plain, '')", column, table.timezone)} as value
                  from (select *, {chosen} as plain from {readings}))
        ) as found
        where raw.rowid = typed._row and raw.{slot} = found.cell and ({unread})""",
        [column.name, no_reading, f"does not fit {column.type.sql}"],
    )  # fmt: skip
    con.execute(f"drop table {readings}")


def _parse_distinct(con: sql.Connection, column: Column, raw: Raw, typed: str, which: str) -> str:
    """Returns a new table of the distinct cells that meet the condition, each with its `Reading`."""
    cells = sql.temp_table(
        con,
        "cells",
        f"""select raw.{column.slot} as cell, count(*) as times, min(typed._row) as first_row
        from {raw.relation} as raw join {typed} as typed on raw.rowid = typed._row
        where {which}
        group by all""",
    )

    def rows() -> Iterator[Row]:
        for start in range(0, sql.count(con, cells), _PAGE):
            for found in con.execute(f"from {cells} where rowid >= {start} and rowid < {start + _PAGE}").fetchall():
                yield *found, *read_cell(found[0], column, stored=raw.stored)

    shape = {"cell": "varchar", "times": "bigint", "first_row": "bigint"}
    shape |= dict.fromkeys(("first", "second", "reason", "unit"), "varchar")
    readings = spool(con, sql.temp_name("readings"), shape, rows())
    con.execute(f"drop table {cells}")
    return readings


def _convention(con: sql.Connection, column: Column, raw: Raw, typed: str, readings: str) -> Convention | None:
    """Chooses the column's convention from its cells.

    It returns None for a database's text with no `decimal:`, since only some of its rows may have been fetched, and a
    vote among those could go either way.
    """
    if raw.stored and not (column.type.is_number and column.decimal):
        return None
    cells = f"select cell, times, first_row, first, second, unit is not null or contains(cell, ',') as is_odd from {readings}"
    if column.type.is_number:
        cells += f"""
            union all
            select raw.{column.slot}, 1, typed._row, 'fraction',
                case when regexp_full_match(raw.{column.slot}, {_COULD_BE_THOUSANDS}) then 'thousands' end,
                {_dots_may_group(column, raw)}
            from {raw.relation} as raw join {typed} as typed on raw.rowid = typed._row
            where typed.{column.slot} is not null
                and contains(raw.{column.slot}, '.') and not starts_with(raw.{column.slot}, '{NATIVE}')"""
    in_doubt = "is_odd" if column.type.is_number and not raw.dot_may_group else "true"
    only_first, only_second = "first is not null and second is null", "first is null and second is not null"
    evidence = con.execute(f"""
        select coalesce(sum(times) filter ({only_first}), 0), coalesce(sum(times) filter ({only_second}), 0),
            arg_min(cell, first_row) filter ({only_first}), arg_min(cell, first_row) filter ({only_second}),
            arg_min(cell, first_row) filter (first <> second and {in_doubt})
        from ({cells})""").fetchall()
    return settle(column, Evidence(*evidence[0]))
