"""`capture: append`: each file lands once. A known file with new content replaces what it gave."""

from whctl import sql
from whctl.capture.arrivals import land_each_arrival
from whctl.capture.deletes import guard, spare_rejected
from whctl.capture.extraction import Extraction
from whctl.capture.fill import fill, filled_slots
from whctl.capture.incoming import read_delivery
from whctl.capture.rejects import record_rejects
from whctl.capture.row_ids import assign_row_ids
from whctl.errors import ConfigError
from whctl.landing.batches import Batch, last_batch
from whctl.readers.files import SourceFile
from whctl.readers.sources import database_table


def capture(job: Extraction) -> None:
    if database_table(job.table):
        raise ConfigError(f"{job.table.label}: `capture: append` is for files. Use `timestamp`, `compare` or `static`.")
    land_each_arrival(job, _land)


def count_changes(job: Extraction, batch: Batch) -> None:
    """Counts a batch's rows: a key's first upsert is new, and any other is a change."""
    log, key = job.log, sql.listed(job.log.key)
    [(upserts, batch.counts.deleted, batch.counts.new)] = job.con.execute(f"""
        with mine as (select {key}, _op from {log.rows} where _batch_id = {batch.id})
        select count(*) filter (_op = 'upsert'), count(*) filter (_op = 'delete'), (
            select count(*) from (
                select distinct {key} from mine
                anti join (from {log.rows} where _batch_id < {batch.id} and _op = 'upsert') as earlier using ({key})
                where _op = 'upsert'))
        from mine""").fetchall()
    batch.counts.changed = upserts - batch.counts.new


def _land(job: Extraction, file: SourceFile, batch: Batch) -> None:
    con, log = job.con, job.log
    batch.counts.read = read_delivery(job, [file])
    delivery = f"select batch_id from _whctl.batches where delivery_id = {batch.delivery_id}"
    gave = f"(from {log.rows} where _batch_id in ({delivery}) and _seq not in ({_withdrawn(job)}))"
    first = last_batch(con, job.table, "batch_id = ?", batch.delivery_id)
    salt = str((first or batch).digest)  # the same row in another file is another row
    with job.landing(batch):
        record_rejects(job, batch, scope=str(batch.delivery_id))
        if first and job.layout.unfilled:
            if not job.table.key:
                assign_row_ids(job, gave, filled_slots(job), salt)
            fill(job, filled_slots(job) if job.table.key else log.key, f"log._batch_id in ({delivery})")
        if not job.table.key:
            assign_row_ids(job, gave, [column.slot for column in job.table.columns], salt)
        _withdraw_what_differs(job, batch, gave)
        dated = f"coalesce(_stamp, {batch.as_of_sql}) as _changed_at"
        log.append(f"select *, {dated}, {log.next_seq()} + _row as _seq from incoming", batch.id)
        if first or sql.value(con, f"select exists ({_withdrawn(job)})"):
            _make_up_for_withdrawn(job, batch)
        count_changes(job, batch)
        job.ledger.note(file, batch.delivery_id)


def _withdrawn(job: Extraction) -> str:
    return f"select seq from _whctl.withdrawn where table_id = {sql.text(job.table.id)}"


def _withdraw_what_differs(job: Extraction, batch: Batch, gave: str) -> None:
    """Leaves in `incoming` only the keys whose rows differ from what the file gave, and withdraws what it gave."""
    con, key, row = job.con, sql.listed(job.log.key), f"row({sql.listed(job.log.slots)}, _op)"
    con.execute(f"""
        create or replace temp table gave as from {gave};
        create or replace temp table absent as from {job.log.latest("gave")} anti join incoming using ({key})""")
    before = last_batch(con, job.table, "delivery_id = ?", batch.delivery_id)
    unexplained = spare_rejected(job, batch, before)
    if not before:
        return
    guard(
        job,
        removed=sql.value(con, "select count(*) from absent") + unexplained,
        live=sql.value(con, f"select count(distinct row({key})) from gave"),
        advice=" If each version of this file is a new delivery, set `overwritten: true`.",
    )
    con.execute(f"""
        create or replace temp table unchanged as
        select {key}
        from (select {key}, list({row} order by _seq) as _rows from gave group by all) as was
        join (select {key}, list({row} order by _row) as _rows from incoming group by all) as now using ({key})
        where was._rows is not distinct from now._rows;

        delete from incoming using unchanged where {sql.same(job.log.key, "incoming", "unchanged")};

        insert into _whctl.withdrawn
        select {sql.text(job.table.id)}, _seq
        from gave semi join (select {key} from incoming union all select {key} from absent) as replaced using ({key})""")


def _make_up_for_withdrawn(job: Extraction, batch: Batch) -> None:
    """The log only grows. So at each time where it disagrees with what the files now give, land what they give."""
    log, key, first_seq = job.log, sql.listed(job.log.key), job.log.next_seq()
    values = ", ".join(f"if(given._op is null, landed.{slot}, given.{slot}) as {slot}" for slot in log.slots)
    restated = f"""
        with touched as (select {key} from {log.rows} where _batch_id = {batch.id} union select {key} from gave),
        changes as (
            select log.*, coalesce(delivery_id, {batch.delivery_id}) as _delivery
            from {log.rows} as log semi join touched using ({key}) left join _whctl.batches on batch_id = _batch_id
        ),
        landed as (from changes qualify row_number() over (partition by {key}, _changed_at order by _seq desc) = 1),
        given as (
            from changes where _seq not in ({_withdrawn(job)})
            qualify row_number() over (partition by {key}, _changed_at order by _delivery desc, _seq desc) = 1
        )
        select {values}, coalesce(given._op, 'delete') as _op, landed._changed_at,
            {first_seq - 1} + row_number() over (order by landed._seq) as _seq
        from landed
        asof left join given on {sql.same(log.key, "landed", "given")} and landed._changed_at >= given._changed_at
        where landed._op <> coalesce(given._op, 'delete')
            or (landed._op = 'upsert' and not ({sql.same(log.slots, "landed", "given")}))"""
    count = log.append(restated, batch.id)
    job.con.execute(
        "insert into _whctl.withdrawn select ?, range from range(?, ?)", [job.table.id, first_seq, first_seq + count]
    )
