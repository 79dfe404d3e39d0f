"""Reads a delivery into two temporary tables: its good rows in `incoming`, and the others in `bad`.

`incoming` has the columns' slots and:

- `_row`: the row's place in the delivery, from 0
- `_stamp`: its `changed_at` as an instant, if the table has one
- `_op`: `delete` when the source's own soft-delete condition holds, else `upsert`

A third, `runs`, has the file and line of each row of a file that is not on the line after the row before.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import duckdb

from whctl import sql
from whctl.capture.extraction import Extraction, naming
from whctl.capture.totals import check_trailer, drop_totals
from whctl.config.tables import Column, Table
from whctl.errors import ConfigError, SourceError
from whctl.landing.log import stamp_instant
from whctl.readers.files import SourceFile
from whctl.readers.formats import read_file
from whctl.readers.raw import Raw
from whctl.spool import spool
from whctl.values.convert import ALREADY_TYPED, convert
from whctl.values.reading import FAULTY, NATIVE

_ENDS_IN_A_ZONE = re.compile(r"(?i)(z|utc|gmt|:[\d.]+ ?[+-]\d\d(:?\d\d)?)$")
_MOST_ROWS_ALTERED = 20_000_000
"""Adding columns is far cheaper than copying the rows, but DuckDB cannot move all of an added column to disk."""

Part = SourceFile | Callable[[], Raw]
"""A file, or what makes `raw` in some other way."""
Check = Callable[[Extraction], None]
"""Gives a `_reason` to rows of `incoming` that a technique cannot take."""


def read_delivery(
    job: Extraction, parts: Sequence[Part], check: Check | None = None, *, may_be_a_view: bool = False
) -> int:
    """Returns the number of rows read, good and bad. A caller that will not change `incoming` can spare it a copy."""
    con, table = job.con, job.table
    if sql.value(con, "select count(*) from duckdb_views() where temporary and view_name = 'incoming'"):
        con.execute("drop view incoming")
    is_view = False
    con.execute("create or replace temp table runs (first_row bigint, file varchar, first_line bigint, has_lines bool)")
    with ExitStack() as cleanup:
        offset = 0
        for part in parts:
            file = part.name if isinstance(part, SourceFile) else None
            with naming(file):
                raw = _read_part(job, part, cleanup)
                _note_runs(con, raw, file, offset)
            rows = sql.value(con, "select count(*) from raw")
            if is_view := may_be_a_view and len(parts) == 1 and bool(raw.as_written):
                con.execute(
                    f"drop table if exists temp.incoming; create temp view incoming as {_as_incoming(con, table, raw, 0)}"
                )
            else:
                _add_to_incoming(con, table, raw, rows, offset, is_first=part is parts[0])
            if not raw.as_written:
                _keep_bad_records(con, table.read_columns, offset)
            offset += rows
        if not is_view:
            con.execute("drop table raw; drop table if exists typed")
        job.archive.recall_incoming(con, table)
        if check:
            check(job)
        rows_read: int = sql.value(con, "select count(*) from incoming")
        _set_aside(job)
        if isinstance(parts[0], SourceFile) and sql.value(con, "select count(*) from bad"):
            _find_places(con)
    return rows_read


def mark_bad(con: sql.Connection, condition: str, reason: str, column: Column | None = None) -> None:
    text = f"cast({column.slot} as varchar)" if column else "null"
    con.execute(
        f"update incoming set _reason = ?, _column = ?, _text = {text} where _reason is null and ({condition})",
        [reason, column.name if column else None],
    )


def stamp_of(table: Table) -> str:
    stamp = table.changed_at
    return stamp_instant(stamp, stamp.slot, table.project_timezone) if stamp else "cast(null as timestamp)"


def _read_part(job: Extraction, part: Part, cleanup: ExitStack) -> Raw:
    con, table, columns = job.con, job.table, job.table.read_columns
    if not isinstance(part, SourceFile):
        raw = part()
    else:
        job.on_news()
        job.progress.step(f"Reading {table.label}: {part.name}")
        raw = read_file(con, part.path, table, columns, cleanup)
        if part.has_changed():
            raise SourceError("it changed while it was being read. Run this again once it is complete.")
    _note_offsets(job, raw)
    if raw.as_written:
        return raw
    convert(con, table, columns, raw)
    raw.warnings += drop_totals(con, columns, raw)
    check_trailer(con, columns, raw.trailer)
    for column in table.key:
        con.execute(
            f"update typed set _reason = 'the key is missing', _column = ? where _reason is null and {column.slot} is null",
            [column.name],
        )
    for warning in raw.warnings:
        job.warn(warning, part.name if isinstance(part, SourceFile) else None)
    return raw


def _add_to_incoming(con: sql.Connection, table: Table, raw: Raw, rows: int, offset: int, *, is_first: bool) -> None:
    if is_first and not (raw.as_written or table.settings.deleted_when) and rows <= _MOST_ROWS_ALTERED:
        con.execute("drop table if exists temp.incoming; alter table typed rename to incoming")
        for name, (kind, value) in _added(con, table, "typed").items():
            con.execute(
                f"alter table incoming add column {name} {kind} default {'null' if name == '_stamp' else value}"
            )
        if table.changed_at:
            con.execute(f"alter table incoming alter _stamp type timestamp using {stamp_of(table)}")
        return
    whole = _as_incoming(con, table, raw, offset)
    con.execute(f"{'create or replace temp table incoming as' if is_first else 'insert into incoming'} {whole}")


def _as_incoming(con: sql.Connection, table: Table, raw: Raw, offset: int) -> str:
    typed = f"({ALREADY_TYPED}) as typed" if raw.as_written else "typed"
    values = ", ".join(
        f"cast({value} as {kind}) as {name}" for name, (kind, value) in _added(con, table, typed).items()
    )
    return f"select typed.* replace (_row + {offset} as _row), {values} from {typed}"


def _added(con: sql.Connection, table: Table, typed: str) -> dict[str, tuple[str, str]]:
    return {
        "_record": ("varchar", "null"),
        "_stamp": ("timestamp", stamp_of(table)),
        "_op": ("varchar", _operation(con, table, typed)),
    }


def _note_offsets(job: Extraction, raw: Raw) -> None:
    """A time that came with its own zone must stay as it is if the declared zone is later changed."""
    for column in job.table.columns:
        if column.type.kind == "timestamp" and column.name not in job.layout.with_offsets:
            text = f"cast({column.slot} as varchar)"
            # A sequence can move a time in the hour that clocks repeat, which it must not do to even one with a zone.
            is_ordered = job.table.sequence and column is job.table.changed_at
            order = f"order by regexp_matches({text}, {sql.text(_ENDS_IN_A_ZONE.pattern)}) desc" if is_ordered else ""
            first = f"select {text} from {{}} where {column.slot} is not null {order} limit 1".format
            cell = sql.value(job.con, first("raw"))
            if cell and raw.as_written:
                cell = sql.value(job.con, first(f"({raw.as_written})"))
            if (column.date_format or "").startswith("unix") or _ENDS_IN_A_ZONE.search(cell or ""):
                job.layout.with_offsets.append(column.name)


def _operation(con: sql.Connection, table: Table, typed: str) -> str:
    if not table.settings.deleted_when:
        return "'upsert'"
    named = ", ".join(f"typed.{column.slot} as {sql.name(column.name)}" for column in table.columns)
    operation = (
        f"(select case when (\n{table.settings.deleted_when}\n) then 'delete' else 'upsert' end from (select {named}))"
    )
    try:
        con.sql(f"select {operation} from {typed} limit 0")
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise ConfigError(
            f"{table.label}: `deleted_when:` must be a SQL condition on declared columns. {cause}"
        ) from None
    return operation


def _keep_bad_records(con: sql.Connection, columns: Sequence[Column], offset: int) -> None:
    cells = ", ".join(f"translate(cast(raw.{column.slot} as varchar), '{NATIVE}{FAULTY}', '')" for column in columns)
    con.execute(f"""
        update incoming set _record = coalesce(raw._text, cast(to_json([{cells}]) as varchar))
        from raw where incoming._reason is not null and raw.rowid + {offset} = incoming._row""")


def _set_aside(job: Extraction) -> None:
    values = ", ".join(f"cast({column.slot} as varchar)" for column in job.table.read_columns)
    job.con.execute(f"""
        create or replace temp table bad as
        select *, row_number() over (partition by _record order by _row) as _occurrence, cast(null as varchar) as _file
        from (
            select * replace (coalesce(_record, cast(to_json([{values}]) as varchar)) as _record)
            from incoming where _reason is not null
        )""")
    if sql.value(job.con, "select count(*) from bad"):
        job.con.execute("delete from incoming where _reason is not null")


def _note_runs(con: sql.Connection, raw: Raw, file: str | None, offset: int) -> None:
    if raw.runs:
        spool(con, "starts", {"_row": "bigint", "_line": "bigint"}, raw.runs())
    elif file:
        con.execute("""
            create or replace temp table starts as
            select rowid as _row, _line from raw qualify _line - 1 is distinct from lag(_line) over (order by rowid)""")
    else:
        return
    con.execute("insert into runs select _row + ?, ?, _line, ? from starts", [offset, file, raw.has_lines])


def _find_places(con: sql.Connection) -> None:
    con.execute("""
        update bad set _file = found.file, _line = coalesce(_line, found.line)
        from (select _row, file, first_line + _row - first_row as line from bad asof join runs on _row >= first_row) as found
        where found._row = bad._row""")
