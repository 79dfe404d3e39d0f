"""Reads a source's parts into a `Delivery`: converts their values, and sets the bad rows aside."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import duckdb

from whctl.common import sql
from whctl.common.errors import ConfigError, naming
from whctl.common.spool import spool
from whctl.config.tables import Column, Table
from whctl.extract.batch.offsets import note_offsets
from whctl.extract.extraction import Delivery, Extraction
from whctl.landing.log import stamp_instant
from whctl.sources.base import File, Part
from whctl.sources.files.totals import check_trailer, drop_totals
from whctl.sources.raw import Raw
from whctl.sources.values.convert import already_typed, convert
from whctl.sources.values.reading import FAULTY, NATIVE

_MOST_ROWS_ALTERED = 20_000_000
"""Adding columns is far cheaper than copying the rows, but DuckDB cannot move all of an added column to disk."""

Check = Callable[[Extraction, str], None]
"""A technique's own check, which gives a `_reason` to each row of the relation that it cannot take."""


def read_delivery(
    job: Extraction, parts: Sequence[Part], check: Check | None = None, *, may_be_a_view: bool = False
) -> Delivery:
    """Reads the parts as one delivery. A caller that will not change its rows can avoid a copy with `may_be_a_view`."""
    con, table = job.con, job.table
    incoming, lines, offset = sql.temp_name("incoming"), sql.temp_name("lines"), 0
    con.execute(f"create temp table {lines} (first_row bigint, file varchar, first_line bigint, has_lines bool)")
    with ExitStack() as cleanup:
        for part in parts:
            file = part.name if isinstance(part, File) else None
            with naming(file):
                raw, typed = _read_part(job, part, file, cleanup)
                _note_lines(con, lines, raw, file, offset)
            rows = sql.count(con, raw.relation)
            if may_be_a_view and len(parts) == 1 and raw.as_written and not job.protection.changes_rows:
                con.execute(f"create temp view {incoming} as {_as_incoming(con, table, typed, 0)}")
            else:
                _add_part(con, table, incoming, raw, typed, offset, is_first=part is parts[0])
            offset += rows
        as_written = _written_records(job, incoming)
        job.protection.protect_records(incoming)
        forgotten = job.protection.protect_rows(incoming, are_masked=raw.is_landed)
        job.archive.recall_incoming(con, table, incoming)
        if check:
            check(job, incoming)
        rows_read = sql.count(con, incoming)
        bad = _set_aside(job, incoming, lines if file else None, as_written)
    return Delivery(incoming, bad, lines, rows_read, raw.cursor, forgotten)


def mark_bad(con: sql.Connection, incoming: str, condition: str, reason: str, column: Column | None = None) -> None:
    """Gives the reason to each good row that meets the condition."""
    text = f"cast({column.slot} as varchar)" if column else "null"
    con.execute(
        f"update {incoming} set _reason = ?, _column = ?, _text = {text} where _reason is null and ({condition})",
        [reason, column.name if column else None],
    )


def stamp_of(table: Table) -> str:
    """Returns the SQL of a row's `changed_at` as an instant."""
    stamp = table.changed_at
    return stamp_instant(stamp, stamp.slot, table.project_timezone) if stamp else "cast(null as timestamp)"


def _read_part(job: Extraction, part: Part, file: str | None, cleanup: ExitStack) -> tuple[Raw, str]:
    """Returns the part's cells, and the relation of its typed rows."""
    con, table, columns = job.con, job.table, job.table.read_columns
    if file:
        job.on_changes()
        job.progress.step(f"Reading {table.label}: {file}")
    raw = job.ahead.read(part, cleanup) if job.ahead else part.read(con, columns, cleanup)
    note_offsets(job, raw)
    if raw.as_written:
        return raw, f"({already_typed(raw)})"
    typed = convert(con, table, columns, raw)
    raw.warnings += drop_totals(con, columns, raw, typed)
    check_trailer(con, columns, raw.trailer, typed)
    for column in table.key:
        con.execute(
            f"update {typed} set _reason = 'the key is missing', _column = ? where _reason is null and {column.slot} is null",
            [column.name],
        )
    for warning in raw.warnings:
        job.warn(warning, file)
    return raw, typed


def _add_part(
    con: sql.Connection, table: Table, incoming: str, raw: Raw, typed: str, offset: int, *, is_first: bool
) -> None:
    """Moves a part's rows into `incoming`, and drops the part's own tables."""
    if (
        is_first
        and not (raw.as_written or table.settings.deleted_when or table.item_position)
        and sql.count(con, typed) <= _MOST_ROWS_ALTERED
    ):
        con.execute(f"alter table {typed} rename to {incoming}")
        for name, (kind, value) in _added(con, table, incoming).items():
            con.execute(
                f"alter table {incoming} add column {name} {kind} default {'null' if name == '_stamp' else value}"
            )
        if table.changed_at:
            con.execute(f"alter table {incoming} alter _stamp type timestamp using {stamp_of(table)}")
    else:
        into = f"create temp table {incoming} as" if is_first else f"insert into {incoming}"
        con.execute(f"{into} {_as_incoming(con, table, typed, offset)}")
    if not raw.as_written:
        _keep_bad_records(con, incoming, raw, table.read_columns, offset)
        con.execute(f"drop table if exists {typed}")
    con.execute(f"drop table {raw.relation}")


def _as_incoming(con: sql.Connection, table: Table, typed: str, offset: int) -> str:
    values = ", ".join(
        f"cast({value} as {kind}) as {name}" for name, (kind, value) in _added(con, table, typed).items()
    )
    return f"select typed.* replace (_row + {offset} as _row), {values} from {typed} as typed"


def _added(con: sql.Connection, table: Table, typed: str) -> dict[str, tuple[str, str]]:
    """Returns the type and the SQL of each column that a delivery's rows have beyond the typed ones."""
    return {
        "_record": ("varchar", "null"),
        "_stamp": ("timestamp", stamp_of(table)),
        "_op": ("varchar", operation_of(con, table, typed)),
    }


def operation_of(con: sql.Connection, table: Table, typed: str) -> str:
    """Returns the SQL of a row's `_op`, having checked that `deleted_when` binds."""
    upsert = f"if(typed.{table.item_position.slot} = 0, 'delete', 'upsert')" if table.item_position else "'upsert'"
    if not table.settings.deleted_when:
        return upsert
    named = ", ".join(f"typed.{column.slot} as {sql.name(column.name)}" for column in table.columns)
    operation = (
        f"(select case when (\n{table.settings.deleted_when}\n) then 'delete' else {upsert} end from (select {named}))"
    )
    try:
        con.sql(f"select {operation} from {typed} as typed limit 0")
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise ConfigError(
            f"{table.label}: `deleted_when:` must be a SQL condition on declared columns. {cause}"
        ) from None
    return operation


def _keep_bad_records(con: sql.Connection, incoming: str, raw: Raw, columns: Sequence[Column], offset: int) -> None:
    """Gives each bad row the `_record` that the source wrote, while its cells are still at hand."""
    cells = ", ".join(f"translate(cast(raw.{column.slot} as varchar), '{NATIVE}{FAULTY}', '')" for column in columns)
    con.execute(f"""
        update {incoming} as incoming set _record = coalesce(raw._text, cast(to_json([{cells}]) as varchar))
        from {raw.relation} as raw where incoming._reason is not null and raw.rowid + {offset} = incoming._row""")


def _written_records(job: Extraction, incoming: str) -> str | None:
    """Returns a table of the bad rows' records as they are written, if they are about to be redacted."""
    if not (job.protection.withholds_lines or job.protection.forgotten):
        return None
    return sql.temp_table(job.con, "written", f"select _row, _record from {incoming} where _record is not null")


def _set_aside(job: Extraction, incoming: str, lines: str | None, written: str | None) -> str:
    """Moves the bad rows to a new table, and returns its name. With `lines`, each gets its file and line."""
    con, values = job.con, ", ".join(f"cast({column.slot} as varchar)" for column in job.table.read_columns)
    bad = sql.temp_table(
        con,
        "bad",
        f"""select *, row_number() over (partition by _record order by _row) as _occurrence, cast(null as varchar) as _file,
            _record as _written
        from (
            select * replace (coalesce(_record, cast(to_json([{values}]) as varchar)) as _record)
            from {incoming} where _reason is not null
        )""",
    )
    if sql.count(con, bad):
        con.execute(f"delete from {incoming} where _reason is not null")
        if written:
            con.execute(
                f"update {bad} as bad set _written = kept._record from {written} as kept where kept._row = bad._row"
            )
        if lines:
            con.execute(f"""
                update {bad} as bad set _file = found.file, _line = coalesce(_line, found.line)
                from (select _row, file, first_line + _row - first_row as line from {bad} asof join {lines} on _row >= first_row) as found
                where found._row = bad._row""")
    return bad


def _note_lines(con: sql.Connection, lines: str, raw: Raw, file: str | None, offset: int) -> None:
    """Adds to `lines` the first row of each run of the part's rows that are on consecutive lines."""
    if raw.runs:
        starts = spool(con, sql.temp_name("starts"), {"_row": "bigint", "_line": "bigint"}, raw.runs())
    elif file:
        starts = f"(select rowid as _row, _line from {raw.relation} qualify _line - 1 is distinct from lag(_line) over (order by rowid))"
    else:
        return
    con.execute(f"insert into {lines} select _row + ?, ?, _line, ? from {starts}", [offset, file, raw.has_lines])
