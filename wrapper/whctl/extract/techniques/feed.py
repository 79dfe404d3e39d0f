"""`capture: feed`: the source writes its own change events, in any order, perhaps more than once."""

from functools import partial

from whctl.common import sql
from whctl.config.debezium import SEQUENCE, UNAVAILABLE
from whctl.extract.batch import repeated_hour
from whctl.extract.batch.arrivals import land_what_is_new
from whctl.extract.batch.counting import count_changes
from whctl.extract.batch.fill import fill, filled_slots
from whctl.extract.batch.incoming import mark_bad, read_delivery
from whctl.extract.batch.log_order import Memory, date_in_log_order, remembered, with_same_table
from whctl.extract.batch.rejects import record_rejects
from whctl.extract.extraction import Delivery, Extraction
from whctl.landing import row_provenance
from whctl.landing.batches import Batch, new_batch
from whctl.landing.landed_schema import cannot_continue, note_rewritten
from whctl.sources.base import File, FileTable, Part, Resumable

_UPSERTS = "'insert', 'update', 'upsert', 'i', 'u'"
_DELETES = "'delete', 'd'"


def capture(job: Extraction) -> None:
    if isinstance(job.source, FileTable | Resumable):
        land_what_is_new(job, job.source, land)
    else:
        for part in job.source.parts():
            land(job, part, new_batch(job.con, None, None, job.as_of, is_full=False))


def land(job: Extraction, part: Part, batch: Batch) -> None:
    """Lands the events of one delivery that have not landed before."""
    con, table = job.con, job.table
    with sql.dropping_temp_tables(con):
        known = remembered(job)
        delivery = read_delivery(job, [part], partial(check_events, known=known))
        batch.counts.read, batch.cursor = delivery.rows_read, delivery.cursor
        were_rejected = sql.value(con, "select count(*) from _whctl.rejects where table_id = ? and is_open", table.id)
        with job.landing(batch):
            if known:
                batch.cursor = with_same_table(known, delivery.cursor)
            record_rejects(job, batch, delivery, scope=str(batch.delivery_id) if batch.digest else "")
            fill(job, batch, delivery.rows, filled_slots(job))
            is_known = isinstance(part, File) and job.manifest.has_same_content(part)
            if _land_new_events(job, batch, delivery) > were_rejected and is_known:
                raise cannot_continue(table, f"another reading of {batch.files}")
            count_changes(job, batch)
            _correct_repeated_hour(job, delivery.rows)
            if isinstance(part, File):
                job.manifest.note(part, batch.delivery_id)


def check_events(job: Extraction, incoming: str, known: Memory) -> None:
    """Sets each event's `_op`, and marks as bad those that lack an operation, a time or a sequence, or that conflict."""
    con, table = job.con, job.table
    assert table.op
    op = f"lower(trim({table.op.slot}))"
    is_unknown = f"{op} is null or {op} not in ({_UPSERTS}, {_DELETES})"
    mark_bad(con, incoming, is_unknown, "not insert, update, upsert or delete", table.op)
    mark_bad(con, incoming, "_stamp is null", "an event needs its time", table.changed_at)
    con.execute(f"update {incoming} set _op = 'delete' where {op} in ({_DELETES})")
    if repeated_hour.is_ambiguous(table, job.schema):
        repeated_hour.as_landed(con, table, incoming)
    if UNAVAILABLE in table.extras:
        date_in_log_order(job, incoming, known)
        _carry_unavailable(job, incoming)
    if table.sequence:
        mark_bad(con, incoming, f"{table.sequence.slot} is null", "an event needs its sequence number", table.sequence)
        position, content = sql.listed([*job.log.key, "_changed_at", "_seq"]), _content(job)
        conflicting = f"""
            with mine as (select * from ({_events(incoming, table.sequence.slot)}) where _reason is null),
            everything as (
                select {position}, _row, {content} as _content from mine
                union all
                select {position}, -1, {content} from {job.log.rows} semi join mine using ({position})
            )
            select _row from everything
            qualify _content is distinct from first(_content) over (partition by {position} order by _row)"""
        reason = "another event has the same key, time and sequence, with other values"
        mark_bad(con, incoming, f"_row in ({conflicting})", reason)


def _correct_repeated_hour(job: Extraction, incoming: str) -> None:
    con, table = job.con, job.table
    if repeated_hour.is_ambiguous(table, job.schema) and (
        misplaced := repeated_hour.find_misplaced(con, table, incoming)
    ):
        job.archive.recall_all(con, table)
        repeated_hour.move_misplaced(con, table, misplaced)
        note_rewritten(con, table.id, job.schema)


def _carry_unavailable(job: Extraction, incoming: str) -> None:
    """Fills each value that the source left out as unchanged, from the key's previous event."""
    con, key = job.con, sql.listed(job.log.key)
    for column in job.table.columns:
        slot, is_left_out = column.slot, f"contains({UNAVAILABLE.slot}, '{column.slot},')"
        if not sql.value(con, f"select exists (from {incoming} where {is_left_out})"):
            continue
        carried = sql.temp_table(
            con,
            "carried",
            f"""select _row, last(_known ignore nulls) over (partition by {key} order by _changed_at, _seq, _row) as _known
            from (
                select {key}, _changed_at, _seq, _row, if({is_left_out}, null, [{slot}]) as _known
                from ({_events(incoming, SEQUENCE.slot)}) where _op = 'upsert' and _reason is null
                union all
                select {key}, _changed_at, _seq, -1, [{slot}] from {job.log.rows} semi join {incoming} using ({key})
            )""",
        )
        con.execute(
            f"update {incoming} set {slot} = _known[1] from {carried} where {carried}._row = {incoming}._row and {is_left_out}"
        )
        unknown = f"_op = 'upsert' and {is_left_out} and _row in (select _row from {carried} where _known is null)"
        mark_bad(con, incoming, unknown, "the event leaves this value out, and no earlier one gave it", column)


def _events(incoming: str, seq: str) -> str:
    return f"select *, _stamp as _changed_at, {seq} as _seq from {incoming}"


def _content(job: Extraction) -> str:
    """Returns the SQL of the values by which events are compared.

    A delete's values are ignored, and so is a column that is being filled.
    """
    slots = [slot for slot in filled_slots(job) if job.table.op and slot != job.table.op.slot]
    return f"if(_op = 'upsert', row({sql.listed(slots)}), null)"


def _land_new_events(job: Extraction, batch: Batch, delivery: Delivery) -> int:
    log, sequence, base = job.log, job.table.sequence, job.log.next_seq()
    events = _events(delivery.rows, sequence.slot if sequence else f"{base} + _row")
    landed = log.append(_new_events(job, events), batch.id)
    if landed and batch.files and sequence:
        position = sql.listed([*log.key, "_changed_at", "_seq"])
        mine = f"(from {log.rows} where _batch_id = {batch.id})"
        rows = f"select _seq, min(_row) as _row from {mine} join ({events}) using ({position}) group by {position}"
        row_provenance.record_by_sequence(job.con, delivery.lines, batch.id, rows)
    elif landed and batch.files:
        row_provenance.record_in_order(log, delivery.lines, batch.id, base, landed)
    return landed


def _new_events(job: Extraction, events: str) -> str:
    """Returns a query of the events that the log lacks."""
    log, table, key = job.log, job.table, sql.listed(job.log.key)
    identity = [*log.key, "_changed_at", "_seq" if table.sequence else "_content"]
    alike = f"partition by {sql.listed(identity)}"
    same_instant = alike if table.sequence else f"partition by {key}, _changed_at"
    own = {column.slot for column in (*table.key, table.changed_at, table.op, table.sequence) if column}
    values = ", ".join(
        slot if slot in own else f"if(_op = 'delete' and _last is not null, _last.{slot}, {slot}) as {slot}"
        for slot in log.slots
    )
    shared = f"{sql.listed(log.slots)}, _op, _changed_at, _seq"
    return f"""
        with events as (
            select {shared}, {_content(job)} as _content, row_number() over ({alike} order by _row) as _nth
            from (
                from ({events})
                qualify ({_content(job)}, 1) is distinct from lag(({_content(job)}, 1)) over ({same_instant} order by _row)
            )
        ),
        landed as (
            select {shared}, {_content(job)} as _content, row_number() over ({alike} order by _seq) as _nth
            from {log.rows} semi join events using ({key})
        ),
        -- With no sequence, the second A of A, B, A at one instant is a new event, not a duplicate.
        unseen as (from events anti join landed on {sql.same([*identity, "_nth"], "events", "landed")}),
        deleted as (select {key} from unseen where _op = 'delete'),
        -- A delete carries the row's last known values.
        deletes as (
            select *, last(if(_op = 'upsert', struct_pack({sql.listed(log.slots)}), null) ignore nulls)
                over (partition by {key} order by _changed_at, _seq) as _last
            from (select {shared}, true as _is_new from unseen union all select {shared}, false from landed)
            semi join deleted using ({key})
        )
        select {shared} from unseen where _op = 'upsert'
        union all
        select {values}, _op, _changed_at, _seq from deletes where _is_new and _op = 'delete'"""
