"""`capture: feed`: the source writes its own change events, in any order, perhaps more than once."""

from whctl import sql
from whctl.capture import repeated_hour
from whctl.capture.append import count_changes
from whctl.capture.arrivals import land_each_arrival, next_call
from whctl.capture.extraction import Extraction
from whctl.capture.fill import fill, filled_slots
from whctl.capture.incoming import Part, mark_bad, read_delivery
from whctl.capture.rejects import record_rejects
from whctl.config.debezium import SEQUENCE, UNAVAILABLE
from whctl.landing import places
from whctl.landing.batches import Batch, new_batch
from whctl.landing.layout import cannot_continue, note_rewritten
from whctl.readers.files import SourceFile
from whctl.readers.function import Function

_UPSERTS = "'insert', 'update', 'upsert', 'i', 'u'"
_DELETES = "'delete', 'd'"


def capture(job: Extraction) -> None:
    if isinstance(source := job.source, Function):
        land(job, *next_call(job, source))
    elif source:
        batch = new_batch(job.con, None, None, job.as_of, is_full=False)
        land(job, lambda: source.read(job.con, job.table.source_columns), batch)
    else:
        land_each_arrival(job, land)


def land(job: Extraction, part: Part, batch: Batch) -> None:
    batch.counts.read = read_delivery(job, [part], check_events)
    were_rejected = sql.value(
        job.con, "select count(*) from _whctl.rejects where table_id = ? and is_open", job.table.id
    )
    with job.landing(batch):
        record_rejects(job, batch, scope=str(batch.delivery_id) if batch.digest else "")
        fill(job, batch, filled_slots(job))
        is_known = isinstance(part, SourceFile) and job.ledger.has_same_content(part)
        if _land_new_events(job, batch) > were_rejected and is_known:
            raise cannot_continue(job.table, f"another reading of {batch.files}")
        count_changes(job, batch)
        if repeated_hour.is_ambiguous(job.table, job.layout) and repeated_hour.find_misplaced(
            job.con, job.table, "incoming"
        ):
            job.archive.recall_all(job.con, job.table)
            repeated_hour.move_misplaced(job.con, job.table)
            note_rewritten(job.con, job.table.id, job.layout)
        if isinstance(part, SourceFile):
            job.ledger.note(part, batch.delivery_id)


def check_events(job: Extraction) -> None:
    con, table = job.con, job.table
    assert table.op
    op = f"lower(trim({table.op.slot}))"
    mark_bad(
        con, f"{op} is null or {op} not in ({_UPSERTS}, {_DELETES})", "not insert, update, upsert or delete", table.op
    )
    mark_bad(con, "_stamp is null", "an event needs its time", table.changed_at)
    con.execute(f"update incoming set _op = 'delete' where {op} in ({_DELETES})")
    if repeated_hour.is_ambiguous(table, job.layout):
        repeated_hour.as_landed(con, table)
    if UNAVAILABLE in table.extras:
        _carry_unavailable(job)
    if table.sequence:
        mark_bad(con, f"{table.sequence.slot} is null", "an event needs its sequence number", table.sequence)
        place, content = [*job.log.key, "_changed_at", "_seq"], _content(job)
        conflicting = f"""
            with mine as (select * from ({_events(job, table.sequence.slot)}) where _reason is null),
            everything as (
                select {sql.listed(place)}, _row, {content} as _content from mine
                union all
                select {sql.listed(place)}, -1, {content} from {job.log.rows} semi join mine using ({sql.listed(place)})
            )
            select _row from everything
            qualify _content is distinct from first(_content) over (partition by {sql.listed(place)} order by _row)"""
        mark_bad(
            con, f"_row in ({conflicting})", "another event has the same key, time and sequence, with other values"
        )


def _carry_unavailable(job: Extraction) -> None:
    """A value that the source left out, as unchanged, is that of the key's event before."""
    con, key = job.con, sql.listed(job.log.key)
    for column in job.table.columns:
        slot, is_left_out = column.slot, f"contains({UNAVAILABLE.slot}, '{column.slot},')"
        if not sql.value(con, f"select exists (from incoming where {is_left_out})"):
            continue
        con.execute(f"""
            create or replace temp table carried as
            select _row, last(_known ignore nulls) over (partition by {key} order by _changed_at, _seq, _row) as _known
            from (
                select {key}, _changed_at, _seq, _row, if({is_left_out}, null, [{slot}]) as _known
                from ({_events(job, SEQUENCE.slot)}) where _op = 'upsert' and _reason is null
                union all
                select {key}, _changed_at, _seq, -1, [{slot}] from {job.log.rows} semi join incoming using ({key})
            );
            update incoming set {slot} = _known[1] from carried where carried._row = incoming._row and {is_left_out}""")
        unknown = f"_op = 'upsert' and {is_left_out} and _row in (select _row from carried where _known is null)"
        mark_bad(con, unknown, "the event leaves this value out, and no earlier one gave it", column)


def _events(job: Extraction, seq: str) -> str:
    return f"select *, _stamp as _changed_at, {seq} as _seq from incoming"


def _content(job: Extraction) -> str:
    """What an event says. A delete says the same whatever values it carries, and a column being filled is ignored."""
    slots = [slot for slot in filled_slots(job) if job.table.op and slot != job.table.op.slot]
    return f"if(_op = 'upsert', row({sql.listed(slots)}), null)"


def _land_new_events(job: Extraction, batch: Batch) -> int:
    log, sequence, base = job.log, job.table.sequence, job.log.next_seq()
    seq = sequence.slot if sequence else f"{base} + _row"
    landed = log.append(_new_events(job, seq), batch.id)
    if landed and batch.files and sequence:
        place = sql.listed([*log.key, "_changed_at", "_seq"])
        mine = f"(from {log.rows} where _batch_id = {batch.id})"
        events = (
            f"select _seq, min(_row) as _row from {mine} join ({_events(job, seq)}) using ({place}) group by {place}"
        )
        places.record_by_sequence(job.con, batch.id, events)
    elif landed and batch.files:
        places.record_in_order(log, batch.id, base, landed)
    return landed


def _new_events(job: Extraction, seq: str) -> str:
    log, table, key = job.log, job.table, sql.listed(job.log.key)
    identity = [*log.key, "_changed_at", "_seq" if table.sequence else "_content"]
    alike = f"partition by {sql.listed(identity)}"
    place = alike if table.sequence else f"partition by {key}, _changed_at"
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
                from ({_events(job, seq)})
                qualify ({_content(job)}, 1) is distinct from lag(({_content(job)}, 1)) over ({place} order by _row)
            )
        ),
        landed as (
            select {shared}, {_content(job)} as _content, row_number() over ({alike} order by _seq) as _nth
            from {log.rows} semi join events using ({key})
        ),
        -- With no sequence, one that comes again after another at the same instant is a return, not a duplicate.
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
