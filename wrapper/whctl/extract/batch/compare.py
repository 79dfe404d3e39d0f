"""Lands the difference between a full extract and the extract before it in time."""

from whctl.common import sql
from whctl.extract.batch.corrections import compensate_for_withdrawn, withdraw, without_withdrawn
from whctl.extract.batch.deletes import exclude_rejected, guard
from whctl.extract.batch.fill import fill, fill_fixed_rows, filled_slots
from whctl.extract.batch.incoming import mark_bad
from whctl.extract.batch.periods import leave_out_earlier
from whctl.extract.batch.rejects import record_rejects
from whctl.extract.batch.row_ids import assign_row_ids
from whctl.extract.extraction import Delivery, Extraction
from whctl.landing.batches import Batch, last_batch


def one_row_per_key(job: Extraction, incoming: str) -> None:
    """Drops exact repeats, and marks as bad every row of a key that has conflicting values."""
    if not job.table.key or job.source.has_unique_key():
        return
    con, key = job.con, sql.listed(job.log.key)
    repeated = sql.temp_table(
        con,
        "repeated",
        f"""select _row, count(distinct ({sql.listed(job.log.slots)}, _op)) over same_key > 1 as conflicts,
            _row > min(_row) over same_key as is_repeat
        from {incoming} semi join (
            select {key} from {incoming} where _reason is null group by all having count(*) > 1
        ) as keys using ({key})
        where _reason is null
        window same_key as (partition by {key})""",
    )
    if sql.count(con, repeated):
        among = f"_row in (select _row from {repeated} where {{}})".format
        mark_bad(con, incoming, among("conflicts"), "its key has other values in another row")
        con.execute(f"delete from {incoming} where {among('is_repeat and not conflicts')}")


def load_previous(job: Extraction, batch: Batch, delivery: Delivery | None = None) -> str:
    """Returns a table of each key's last change, as the extracts up to this one's date showed it.

    Under a `window`, it lacks the rows from before the period that the delivery does not have.
    """
    # The landing may hold only each key's last change, and for a stream not even that. A late or re-read extract
    # needs the whole log.
    is_late = last_batch(job.con, job.table, "is_full and as_of >= ?", batch.as_of)
    if job.read_again or job.table.technique.is_streamed or is_late:
        job.archive.recall_all(job.con, job.table)
    shown = f"""(
        from {without_withdrawn(job)}
        where _changed_at <= {batch.as_of_sql} and _batch_id not in ({_batches_after(job, batch)}))"""
    previous = sql.temp_table(job.con, "previous", f"from {job.log.latest(shown)}")
    if job.since and delivery:
        leave_out_earlier(job, previous, delivery.rows)
    return previous


def land_full_extract(
    job: Extraction, batch: Batch, delivery: Delivery, previous: str, scope: str, listed: str | None = None
) -> None:
    """Lands what differs from `previous`. If the delivery leaves out rows known to be unchanged, `listed` has their keys."""
    con, log = job.con, job.log
    record_rejects(job, batch, delivery, scope)
    if fill_fixed_rows(job, batch, delivery.rows):
        previous = load_previous(job, batch, delivery)
    if job.filled_keys:
        if not job.table.key:
            delivery = assign_row_ids(job, delivery, _live(previous), filled_slots(job))
        _fill_new_columns(job, batch, delivery.rows, job.filled_keys)
        previous = load_previous(job, batch, delivery)
    if not job.table.key:
        delivery = assign_row_ids(job, delivery, _live(previous), [column.slot for column in job.table.columns])
    before = last_batch(con, job.table, "is_full and as_of <= ?", batch.as_of)
    changes = _find_changes(job, batch, delivery.rows, previous, corrected=f"(from {previous} limit 0)")
    absent = _find_absent(job, batch, delivery.rows, previous, listed)
    unexplained, counts = exclude_rejected(job, batch, delivery.bad, absent, before), batch.counts
    [(counts.new, counts.changed, counts.deleted, never_live, live)] = con.execute(f"""
        select count(*) filter (not _was_live and _op = 'upsert'), count(*) filter (_was_live and _op = 'upsert'),
            count(*) filter (_op = 'delete') + (select count(*) from {absent}), count(*) filter (not _was_live and _op = 'delete'),
            (select count(*) from {_live(previous)})
        from {changes}""").fetchall()
    # With no key, an edited row is a delete and a new row, and that is no loss.
    guard(job, counts.deleted - never_live + unexplained - (0 if job.table.key else counts.new), live)
    if before and batch.files and (before.as_of == batch.as_of if batch.is_dated else before.digest == batch.digest):
        corrected = _withdraw_corrected(job, batch, previous, changes, absent)
        previous = load_previous(job, batch, delivery)
        changes = _find_changes(job, batch, delivery.rows, previous, corrected)
        absent = _find_absent(job, batch, delivery.rows, previous, listed)
    deletes = f"""
        select {sql.listed(log.slots)}, 'delete' as _op, {batch.as_of_sql} as _changed_at,
            {log.next_seq() - 1} + row_number() over (order by {sql.listed(log.key)}) as _seq
        from {absent}"""
    log.append(deletes, batch.id)
    job.append_in_order(f"from {changes}", delivery, batch)
    compensate_for_withdrawn(job, batch)
    if sql.value(con, f"select exists ({_batches_after(job, batch)})"):
        _restore_at_next_extract(job, batch)
        compensate_for_withdrawn(job, batch)


def _live(previous: str) -> str:
    return f"(from {previous} where _op = 'upsert')"


def _find_absent(job: Extraction, batch: Batch, incoming: str, previous: str, listed: str | None) -> str:
    """Returns a table of the live rows that the source no longer has."""
    key = sql.listed(job.log.key)
    # A row that was listed but not fetched may have been restamped in between, so it is no delete.
    present = f"(select {key} from {incoming} union all select {key} from {listed})" if listed else incoming
    held = f"select key from _whctl.holds where batch_id = {batch.id} and key is not null"
    return sql.temp_table(
        job.con,
        "absent",
        f"""from (from {_live(previous)} as live anti join {present} as present using ({key})) as missing
        where {job.log.key_text("missing")} not in ({held})""",
    )


def _find_changes(job: Extraction, batch: Batch, incoming: str, previous: str, corrected: str) -> str:
    """Returns a relation of the incoming rows that differ. One that replaces a `corrected` row takes over its date."""
    log, at = job.log, batch.as_of_sql
    changes = f"""
        select {sql.listed(log.slots, "incoming")}, incoming._op, incoming._row,
            previous._op is not distinct from 'upsert' as _was_live,
            case when _stamp <= {at} and _stamp > coalesce(previous._changed_at, '-infinity') then _stamp
                else {at if batch.is_dated else f"coalesce(corrected._changed_at, {at})"} end as _changed_at
        from {incoming} as incoming
        left join {previous} as previous on {sql.same(log.key, "incoming", "previous")}
        left join {corrected} as corrected on {sql.same(log.key, "incoming", "corrected")}
        where incoming._op is distinct from previous._op
            or (incoming._op = 'upsert' and not ({sql.same(log.slots, "incoming", "previous")}))"""
    # On a first load they are all the rows, which are not worth copying.
    return sql.temp_table(job.con, "changes", changes) if sql.count(job.con, previous) else f"({changes})"


def _withdraw_corrected(job: Extraction, batch: Batch, previous: str, changes: str, absent: str) -> str:
    """Withdraws the rows that a second reading of one extract contradicts, and returns a table of them.

    A dated file was edited, or the same file reads otherwise under a new declaration. Either way, they were never true.
    """
    key = sql.listed(job.log.key)
    same_date = f"_batch_id in (select batch_id from _whctl.batches where as_of = {batch.as_of_sql})"
    corrected = sql.temp_table(
        job.con,
        "corrected",
        f"""from {previous} semi join (select {key} from {changes} union all select {key} from {absent}) as differing using ({key})
        where {same_date if batch.is_dated else "true"}""",
    )
    withdraw(job, batch, corrected)
    return corrected


def _batches_after(job: Extraction, batch: Batch) -> str:
    return f"""select batch_id from _whctl.batches
        where table_id = {sql.text(job.table.id)} and is_full and as_of > {batch.as_of_sql}"""


def _fill_new_columns(job: Extraction, batch: Batch, incoming: str, filled: str) -> None:
    """Fills newly declared columns in the landed rows.

    The first extract that has a key fills all of that key's past. Each later one fills from its own date on.
    """
    key = job.log.key
    from_now = f"select batch_id from _whctl.batches where as_of >= {batch.as_of_sql}"
    is_first = f"not exists (from {filled} as filled where {sql.same(key, 'filled', 'incoming')})"
    which = f"{is_first} or log._changed_at >= {batch.as_of_sql} or log._batch_id in ({from_now})"
    fill(job, batch, incoming, key, which)
    job.con.execute(f"insert into {filled} select {sql.listed(key)} from {incoming} as incoming where {is_first}")


def _restore_at_next_extract(job: Extraction, batch: Batch) -> None:
    """Ends a late extract's changes at the date of the next extract, by landing the earlier values again there.

    The next extract landed nothing for the keys that it found unchanged, so the late values would otherwise outlast it.
    """
    con, log, key = job.con, job.log, sql.listed(job.log.key)
    due = sql.temp_table(
        con,
        "due",
        f"""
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
        group by all""",
    )
    shown = f"""(
        select log.*, due._due from {log.rows} as log
        join {due} as due using ({key})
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
