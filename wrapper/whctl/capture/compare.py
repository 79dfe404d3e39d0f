"""Lands the difference between a full extract, in `incoming`, and the extract before it in time."""

from whctl import sql
from whctl.capture.deletes import guard, spare_rejected
from whctl.capture.extraction import Extraction
from whctl.capture.fill import fill, fill_once_mended, filled_slots
from whctl.capture.incoming import mark_bad
from whctl.capture.periods import leave_out_earlier
from whctl.capture.rejects import record_rejects
from whctl.capture.row_ids import assign_row_ids
from whctl.capture.withdrawing import make_up_for_withdrawn, standing, withdraw
from whctl.databases.table import DatabaseTable
from whctl.landing.batches import Batch, last_batch


def one_row_per_key(job: Extraction) -> None:
    """Drops exact repeats, and marks as bad every row of a key that has conflicting values."""
    if not job.table.key or (isinstance(job.source, DatabaseTable) and job.source.has_sure_key()):
        return
    con, key = job.con, sql.listed(job.log.key)
    con.execute(f"""
        create or replace temp table repeated as
        select _row, count(distinct ({sql.listed(job.log.slots)}, _op)) over same_key > 1 as conflicts,
            _row > min(_row) over same_key as is_repeat
        from incoming semi join (
            select {key} from incoming where _reason is null group by all having count(*) > 1
        ) as keys using ({key})
        where _reason is null
        window same_key as (partition by {key})""")
    if sql.value(con, "select count(*) from repeated"):
        mark_bad(con, "_row in (select _row from repeated where conflicts)", "its key has other values in another row")
        con.execute("delete from incoming where _row in (select _row from repeated where is_repeat and not conflicts)")


def load_previous(job: Extraction, batch: Batch) -> None:
    """`previous` is each key's last change, as the extracts up to this one's date showed it."""
    # Only an extract that is late or read again needs more than each key's last change, and a stream keeps not even that.
    if job.read_again or job.table.is_streamed or last_batch(job.con, job.table, "is_full and as_of >= ?", batch.as_of):
        job.archive.recall_all(job.con, job.table)
    shown = f"""(
        from {standing(job)}
        where _changed_at <= {batch.as_of_sql} and _batch_id not in ({_batches_after(job, batch)}))"""
    job.con.execute(f"create or replace temp table previous as from {job.log.latest(shown)}")
    if job.since:
        leave_out_earlier(job)


def land_full_extract(job: Extraction, batch: Batch, scope: str, present: str = "incoming") -> None:
    """`present` has every key in the source. `incoming` may leave out rows that are known to be unchanged."""
    con, log = job.con, job.log
    record_rejects(job, batch, scope)
    if fill_once_mended(job, batch):
        load_previous(job, batch)
    if job.layout.unfilled:
        _fill_new_columns(job, batch)
    if not job.table.key:
        assign_row_ids(job, "(from previous where _op = 'upsert')", [column.slot for column in job.table.columns])
    before = last_batch(con, job.table, "is_full and as_of <= ?", batch.as_of)
    con.execute("create or replace temp table corrected as from previous limit 0")
    changes = _find_changes(job, batch, present)
    unexplained, counts = spare_rejected(job, batch, before), batch.counts
    [(counts.new, counts.changed, counts.deleted, never_live, live)] = con.execute(f"""
        select count(*) filter (not _was_live and _op = 'upsert'), count(*) filter (_was_live and _op = 'upsert'),
            count(*) filter (_op = 'delete') + (select count(*) from absent), count(*) filter (not _was_live and _op = 'delete'),
            (select count(*) from previous where _op = 'upsert')
        from {changes}""").fetchall()
    # With no key, an edited row is a delete and a new row, and that is no loss.
    guard(job, counts.deleted - never_live + unexplained - (0 if job.table.key else counts.new), live)
    if before and batch.files and (before.as_of == batch.as_of if batch.is_dated else before.digest == batch.digest):
        _take_back_corrected(job, batch, changes)
        changes = _find_changes(job, batch, present)
    deletes = f"""
        select {sql.listed(log.slots)}, 'delete' as _op, {batch.as_of_sql} as _changed_at,
            {log.next_seq() - 1} + row_number() over (order by {sql.listed(log.key)}) as _seq
        from absent"""
    log.append(deletes, batch.id)
    job.append_incoming(f"from {changes}", batch)
    make_up_for_withdrawn(job, batch)
    if sql.value(con, f"select exists ({_batches_after(job, batch)})"):
        _keep_later_extracts_true(job, batch)
        make_up_for_withdrawn(job, batch)


def _find_changes(job: Extraction, batch: Batch, present: str) -> str:
    """Makes `absent`, the live rows that the source no longer has. Returns its rows that differ."""
    log, key, at = job.log, sql.listed(job.log.key), batch.as_of_sql
    held = f"select key from _whctl.holds where batch_id = {batch.id} and key is not null"
    job.con.execute(f"""
        create or replace temp table absent as
        from (from previous anti join {present} as present using ({key}) where previous._op = 'upsert') as missing
        where {log.key_text("missing")} not in ({held})""")
    changes = f"""
        select {sql.listed(log.slots, "incoming")}, incoming._op, incoming._row,
            previous._op is not distinct from 'upsert' as _was_live,
            case when _stamp <= {at} and _stamp > coalesce(previous._changed_at, '-infinity') then _stamp
                else {at if batch.is_dated else f"coalesce(corrected._changed_at, {at})"} end as _changed_at
        from incoming
        left join previous on {sql.same(log.key, "incoming", "previous")}
        left join corrected on {sql.same(log.key, "incoming", "corrected")}
        where incoming._op is distinct from previous._op
            or (incoming._op = 'upsert' and not ({sql.same(log.slots, "incoming", "previous")}))"""
    if not sql.value(job.con, "select count(*) from previous"):
        return f"({changes})"  # on a first load they are all the rows, which are not worth copying
    job.con.execute(f"create or replace temp table changes as {changes}")
    return "changes"


def _take_back_corrected(job: Extraction, batch: Batch, changes: str) -> None:
    """A dated file was edited, or the same file reads otherwise under a new declaration. What differs was never true."""
    key = sql.listed(job.log.key)
    same_date = f"_batch_id in (select batch_id from _whctl.batches where as_of = {batch.as_of_sql})"
    job.con.execute(f"""
        insert into corrected
        from previous semi join (select {key} from {changes} union all select {key} from absent) as differing using ({key})
        where {same_date if batch.is_dated else "true"}""")
    withdraw(job, batch, "corrected")
    load_previous(job, batch)


def _batches_after(job: Extraction, batch: Batch) -> str:
    return f"""select batch_id from _whctl.batches
        where table_id = {sql.text(job.table.id)} and is_full and as_of > {batch.as_of_sql}"""


def _fill_new_columns(job: Extraction, batch: Batch) -> None:
    """The first extract that has a key fills all of its past. Each later one fills from its own date on."""
    con, log = job.con, job.log
    if not job.table.key:
        assign_row_ids(job, "(from previous where _op = 'upsert')", filled_slots(job))
    con.execute(f"create temp table if not exists filled as select {sql.listed(log.key)} from incoming limit 0")
    from_now = f"select batch_id from _whctl.batches where as_of >= {batch.as_of_sql}"
    is_first = f"not exists (from filled where {sql.same(log.key, 'filled', 'incoming')})"
    fill(job, batch, log.key, f"{is_first} or log._changed_at >= {batch.as_of_sql} or log._batch_id in ({from_now})")
    con.execute(f"insert into filled select {sql.listed(log.key)} from incoming where {is_first}")
    load_previous(job, batch)


def _keep_later_extracts_true(job: Extraction, batch: Batch) -> None:
    """A late extract's changes last only until the next extract, which landed nothing for a key it found unchanged."""
    con, log, key = job.con, job.log, sql.listed(job.log.key)
    con.execute(f"""
        create or replace temp table due as
        with later as (
            select as_of, arg_max(read_in, batch_id) as read_in from _whctl.batches
            where batch_id in ({_batches_after(job, batch)}) group by as_of
        ),
        holds as (select key, as_of from _whctl.holds join later on holds.batch_id = later.read_in),
        touched as (select {key}, {log.key_text("log")} as _key from {log.rows} as log where _batch_id = {batch.id})
        select {key}, (select min(as_of) from later) as _due from touched where _key not in (select key from holds where key is not null)
        union all
        -- An extract in which the key's row was rejected says nothing about it.
        select {key}, min(later.as_of)
        from (from touched where _key in (select key from holds)) cross join later
        where not exists (from holds where holds.key = _key and holds.as_of = later.as_of)
        group by all""")
    shown = f"""(
        select log.*, due._due from {log.rows} as log
        join due using ({key})
        left join _whctl.batches on batch_id = _batch_id
        where _changed_at <= _due and (as_of <= _due or _batch_id = {batch.id}))"""
    values = ", ".join(f"if(was._op is null, now.{slot}, was.{slot}) as {slot}" for slot in log.slots)
    restored = f"""
        select {values}, coalesce(was._op, 'delete') as _op, now._due as _changed_at,
            {log.next_seq() - 1} + row_number() over (order by {sql.listed(log.key, "now")}) as _seq
        from {log.latest(shown)} as now
        left join {log.latest(f"(from {shown} where _batch_id <> {batch.id})")} as was on {sql.same(log.key, "was", "now")}
        where now._op <> coalesce(was._op, 'delete') or (now._op = 'upsert' and not ({sql.same(log.slots, "was", "now")}))"""
    log.append(restored, batch.id)
