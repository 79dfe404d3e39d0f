"""`capture: log` and `trigger`: one full extract of the table, and from then on each change in order."""

from dataclasses import replace

from whctl.common import sql
from whctl.common.errors import ConfigError, LostChangesError
from whctl.common.progress import counted
from whctl.extract.batch.counting import count_changes
from whctl.extract.batch.fill import fill_fixed_rows, filled_slots
from whctl.extract.batch.incoming import read_delivery
from whctl.extract.batch.rejects import is_open_reject_of, record_rejects
from whctl.extract.batch.unchanged import carry_unchanged
from whctl.extract.extraction import Delivery, Extraction
from whctl.extract.techniques import full_extracts
from whctl.landing.batches import last_cursor, new_batch, utc_now
from whctl.sources.base import AT, OP, STREAM_COLUMNS, UNCHANGED, Cursor, Part, Streamable


def capture(job: Extraction) -> None:
    source, table = job.source, job.table
    if not isinstance(source, Streamable):
        raise ConfigError(f"{table.label}: `capture: {table.technique.name}` is for databases.")
    with source.consistent_reads():
        if cursor := last_cursor(job.con, table):
            job.as_of = max(job.as_of, utc_now())
            try:
                cursor = _land_changes(job, source.changes(cursor, job.schema.unfilled))
            except LostChangesError as loss:
                if not job.is_full:
                    raise LostChangesError(
                        f"some of its changes cannot be read: {loss}. Resynchronise with `whctl refresh --full {table.label}`, "
                        "which keeps its history and lands what differs now."
                    ) from None
                job.warn(f"resynchronised, without the states in between: {loss}.")
        if job.read_again or not cursor or source.needs_full_extract(cursor):
            batch = new_batch(job.con, None, None, job.as_of, is_full=True)
            batch.cursor = source.start_stream()
            full_extracts.compare(job, batch, source.parts(), scope="")


def _land_changes(job: Extraction, changes: Part) -> Cursor:
    """Lands the changes as one batch, and returns the cursor after them."""
    con, truncates = job.con, sql.temp_name("truncates")
    batch = new_batch(con, None, None, job.as_of, is_full=False)

    def prepare(_: Extraction, incoming: str) -> None:
        con.execute(f"""
            create temp table {truncates} as select _row, {AT.slot} from {incoming} where {OP.slot} = 't';
            delete from {incoming} where {OP.slot} = 't'""")
        if sql.count(con, truncates):
            job.archive.recall_all(con, job.table)
        carry_unchanged(job, incoming)

    delivery = read_delivery(replace(job, table=replace(job.table, extras=STREAM_COLUMNS)), [changes], prepare)
    batch.counts.read, batch.cursor = delivery.rows_read, delivery.cursor
    with job.landing(batch):
        record_rejects(job, batch, delivery, scope=f"changes {batch.id}")
        if batch.counts.read or sql.count(con, truncates):
            _close_fixed_rejects(job, delivery)
            if unknown := sql.value(con, f"delete from {delivery.rows} where {UNCHANGED.slot} is not null"):
                job.warn(
                    f"the log leaves a large value out of {counted(unknown, 'update')}, so the table is compared whole."
                )
                batch.cursor["is_doubtful"] = True
            fill_fixed_rows(job, batch, delivery.rows)
            job.log.append(_changes(job, delivery.rows, truncates, batch.as_of_sql), batch.id)
            count_changes(job, batch)
    return dict(batch.cursor)


def _close_fixed_rejects(job: Extraction, delivery: Delivery) -> None:
    """Closes the rejects of keys that have since come with a good row."""
    log = job.log
    job.con.execute(f"""
        update _whctl.rejects set is_open = false
        where exists (
            from {delivery.rows} as incoming
            where {is_open_reject_of(job.table, "incoming")}
                and not exists (from {delivery.bad} as bad where {sql.same(log.key, "bad", "incoming")} and bad._row > incoming._row))""")


def _changes(job: Extraction, incoming: str, truncates: str, now: str) -> str:
    """Returns a query of the events that alter a landed column.

    A key's `_changed_at` never decreases, so a wrong clock cannot reorder its events.
    """
    log, key, slots = job.log, sql.listed(job.log.key), sql.listed(job.log.slots)
    touched = f"(from {log.rows} semi join {incoming} using ({key}))"
    landed = log.latest(log.rows if sql.count(job.con, truncates) else touched)
    compared = f"row({sql.listed(filled_slots(job))})"
    values = ", ".join(slot if slot in log.key else f"_known.{slot} as {slot}" for slot in log.slots)
    return f"""
        with states as (
            select {slots}, _op, -1 as _row, _changed_at as _at, _changed_at as _stamp, true as _has_values from {landed}
            union all by name
            select {slots}, if({OP.slot} = 'd', 'delete', _op) as _op, _row, least({AT.slot}, {now}) as _at, _stamp,
                {OP.slot} <> 'd' as _has_values
            from {incoming}
        ),
        events as (
            from states
            union all by name
            select {key}, 'delete' as _op, truncates._row, least({AT.slot}, {now}) as _at, false as _has_values
            from {truncates} as truncates join (select {key}, min(_row) as _first from states group by all) on _first < truncates._row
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
