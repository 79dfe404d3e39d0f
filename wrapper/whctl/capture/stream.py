"""`capture: log` and `trigger`: one whole reading of the table, and from then on each change in turn."""

import hashlib
from dataclasses import replace

from whctl import sql
from whctl.capture import full_extracts
from whctl.capture.append import count_changes
from whctl.capture.extraction import Extraction
from whctl.capture.fill import fill_once_mended, filled_slots
from whctl.capture.incoming import read_delivery
from whctl.capture.rejects import record_rejects
from whctl.databases.streams import AT, OP, Cursor, Stream
from whctl.databases.table import DatabaseTable
from whctl.errors import ConfigError, LostChangesError
from whctl.landing.batches import last_cursor, new_batch, utc_now
from whctl.readers.raw import Raw


def capture(job: Extraction) -> None:
    source, table = job.source, job.table
    if not isinstance(source, DatabaseTable):
        raise ConfigError(f"{table.label}: `capture: {table.settings.capture}` is for databases.")
    stream = source.database.stream(table)
    with source.database.standing_still():
        if cursor := last_cursor(job.con, table):
            job.as_of = max(job.as_of, utc_now())
            try:
                cursor = _land_changes(job, source, stream, cursor)
            except LostChangesError as loss:
                if not job.is_full:
                    raise LostChangesError(
                        f"some of its changes cannot be read: {loss}. Resynchronise with `whctl refresh --full {table.label}`, "
                        "which keeps its history and lands what differs now."
                    ) from None
                job.warn(f"resynchronised, without the states in between: {loss}.")
        definition = hashlib.sha256(source.database.definition(source.relation).encode()).hexdigest()
        if (
            job.read_again
            or not cursor
            or cursor["definition"] != definition
            or stream.has_missed_changes(source, cursor)
        ):
            batch = new_batch(job.con, None, None, job.as_of, is_full=True)
            batch.cursor = stream.start(source) | {"definition": definition}
            full_extracts.compare(job, batch, [lambda: source.read(job.con, table.columns)], scope="")


def _land_changes(job: Extraction, source: DatabaseTable, stream: Stream, cursor: Cursor) -> Cursor:
    con, table = job.con, job.table
    batch = new_batch(con, None, None, job.as_of, is_full=False)

    def read() -> Raw:
        batch.cursor = cursor | stream.read(con, source, cursor)
        # A bad value must not stop a delete.
        if blanked := ", ".join(f"{column.slot} = null" for column in table.columns if column not in table.key):
            con.execute(f"update raw set {blanked} where {OP.slot} = 'd'")
        return source.respelled(con, table.columns)

    batch.counts.read = read_delivery(replace(job, table=replace(table, extras=(OP, AT))), [read], _set_truncates_aside)
    with job.landing(batch):
        record_rejects(job, batch, scope=f"changes {batch.id}")
        if batch.counts.read or sql.value(con, "select count(*) from truncates"):
            fill_once_mended(job, batch)
            job.log.append(_changes(job, batch.as_of_sql), batch.id)
            count_changes(job, batch)
            _close_mended_rejects(job)
    return dict(batch.cursor)


def _set_truncates_aside(job: Extraction) -> None:
    job.con.execute(f"""
        create or replace temp table truncates as select _row, {AT.slot} from incoming where {OP.slot} = 't';
        delete from incoming where {OP.slot} = 't'""")
    if sql.value(job.con, "select count(*) from truncates"):
        job.archive.recall_all(job.con, job.table)


def _close_mended_rejects(job: Extraction) -> None:
    """A reject's record lists its cells in the order of the columns, so its key can be read from it."""
    columns, log = job.table.columns, job.log
    its_key = " and ".join(
        f"try_cast(json_extract_string(record, {columns.index(c)}) as {c.type.sql}) = incoming.{c.slot}"
        for c in job.table.key
    )
    job.con.execute(f"""
        update _whctl.rejects set is_open = false
        where table_id = {sql.text(job.table.id)} and is_open and json_valid(record) and exists (
            from incoming
            where {its_key}
                and not exists (from bad where {sql.same(log.key, "bad", "incoming")} and bad._row > incoming._row))""")


def _changes(job: Extraction, now: str) -> str:
    """The events that alter a landed column. No clock can put them out of the order in which they came."""
    log, key, slots = job.log, sql.listed(job.log.key), sql.listed(job.log.slots)
    touched = f"(from {log.rows} semi join incoming using ({key}))"
    landed = log.latest(log.rows if sql.value(job.con, "select count(*) from truncates") else touched)
    compared = f"row({sql.listed(filled_slots(job))})"
    values = ", ".join(slot if slot in log.key else f"_known.{slot} as {slot}" for slot in log.slots)
    return f"""
        with states as (
            select {slots}, _op, -1 as _row, _changed_at as _at, _changed_at as _stamp, true as _has_values from {landed}
            union all by name
            select {slots}, if({OP.slot} = 'd', 'delete', _op) as _op, _row, least({AT.slot}, {now}) as _at, _stamp,
                {OP.slot} <> 'd' as _has_values
            from incoming
        ),
        events as (
            from states
            union all by name
            select {key}, 'delete' as _op, truncates._row, least({AT.slot}, {now}) as _at, false as _has_values
            from truncates join (select {key}, min(_row) as _first from states group by all) on _first < truncates._row
        ),
        followed as (
            select *, last(if(_has_values, struct_pack({slots}), null) ignore nulls) over in_order as _known,
                _op <> coalesce(lag(_op) over in_order, 'delete')
                    or (_op = 'upsert' and {compared} is distinct from lag({compared}) over in_order) as _differs,
                if(_stamp <= _at and _stamp > coalesce(max(_stamp) over earlier, '-infinity'), _stamp, _at) as _dated
            from events
            window in_order as (partition by {key} order by _row),
                earlier as (partition by {key} order by _row rows between unbounded preceding and 1 preceding)
        )
        select {values}, _op, max(_dated) over (partition by {key} order by _row) as _changed_at,
            {log.next_seq() - 1} + row_number() over (order by _row < 0, _row, {key}) as _seq
        from followed
        where _differs or _row < 0
        qualify _row >= 0"""
