"""`capture: append`: each file lands once. A known file with new content replaces what it gave."""

from whctl import sql
from whctl.capture.arrivals import land_each_arrival, next_call
from whctl.capture.deletes import guard, spare_rejected
from whctl.capture.extraction import Extraction
from whctl.capture.fill import fill, filled_slots
from whctl.capture.incoming import Part, read_delivery
from whctl.capture.rejects import record_rejects
from whctl.capture.row_ids import assign_row_ids
from whctl.capture.withdrawing import make_up_for_withdrawn, standing, withdraw
from whctl.errors import ConfigError
from whctl.landing.batches import Batch, last_batch
from whctl.readers.files import SourceFile
from whctl.readers.function import Function

_BITS_PER_ROW = 16
"""Whole numbers this close together are counted in a bitmap, in a sixth of the time."""


def capture(job: Extraction) -> None:
    if isinstance(job.source, Function):
        land(job, *next_call(job, job.source))
    elif job.source:
        raise ConfigError(
            f"{job.table.label}: `capture: append` is for files and functions. Use `timestamp`, `compare` or `static`."
        )
    else:
        land_each_arrival(job, land)


def count_changes(job: Extraction, batch: Batch) -> None:
    """Counts a batch's rows: a key's first upsert is new, and any other is a change."""
    con, log, key, first = job.con, job.log, sql.listed(job.log.key), job.log.key[0]
    upserts = f"select {key} from {log.rows} where _op = 'upsert'"
    mine = f"({upserts} and _batch_id = {batch.id})"
    [(landed, low, high, kind)] = con.execute(
        f"select count(*), min({first})::varchar, max({first})::varchar, typeof(min({first})) from {mine}"
    ).fetchall()
    batch.counts.deleted = sql.value(
        con, f"select count(*) from {log.rows} where _batch_id = {batch.id} and _op = 'delete'"
    )
    keys = f"select count(*) from (select distinct {key} from {mine})"
    if landed and key == first and kind in ("INTEGER", "BIGINT") and int(high) - int(low) < _BITS_PER_ROW * landed:
        keys = f"select bit_count(bitstring_agg({key}, cast({low} as {kind}), cast({high} as {kind}))) from {mine}"
    batch.counts.new = sql.value(con, keys)
    # Keys mostly rise, and then DuckDB can tell from its ranges that next to none of the log is worth reading.
    near = f"({upserts} and _batch_id < {batch.id} and {first} between cast(? as {kind}) and cast(? as {kind}))"
    if landed and sql.value(con, f"select 1 from {near} limit 1", low, high):
        known = f"select distinct {key} from {near} as earlier semi join {mine} as mine using ({key})"
        batch.counts.new -= sql.value(con, f"select count(*) from ({known})", low, high)
    batch.counts.changed = landed - batch.counts.new


def land(job: Extraction, part: Part, batch: Batch) -> None:
    con, log = job.con, job.log
    batch.counts.read = read_delivery(job, [part], may_be_a_view=bool(job.table.key) and batch.delivery_id == batch.id)
    job.archive.recall_delivery(con, job.table, batch.delivery_id)
    delivery = f"select batch_id from _whctl.batches where delivery_id = {batch.delivery_id}"
    gave = f"(from {standing(job)} where _batch_id in ({delivery}))"
    first = last_batch(con, job.table, "batch_id = ?", batch.delivery_id)
    # The same row in another file, or in another delivery of the same content, is another row.
    digest = (first or batch).digest
    earlier = "select count(*) from _whctl.batches where table_id = ? and digest = ? and batch_id < ?"
    salt = f"{digest}/{sql.value(con, earlier, job.table.id, digest, batch.delivery_id)}"
    with job.landing(batch):
        record_rejects(job, batch, scope=str(batch.delivery_id))
        if first and job.layout.unfilled:
            if not job.table.key:
                assign_row_ids(job, gave, filled_slots(job), salt)
            fill(job, batch, filled_slots(job) if job.table.key else log.key, f"log._batch_id in ({delivery})")
        if not job.table.key:
            assign_row_ids(job, gave, [column.slot for column in job.table.columns], salt)
        _withdraw_what_differs(job, batch, gave)
        if not job.table.key:  # its deletes come first, so that an edited row outlasts the one that it replaces
            make_up_for_withdrawn(job, batch)
        dated = f"coalesce(_stamp, {batch.as_of_sql}) as _changed_at"
        job.append_incoming(f"select *, {dated} from incoming", batch)
        make_up_for_withdrawn(job, batch)
        count_changes(job, batch)
        if isinstance(part, SourceFile):
            job.ledger.note(part, batch.delivery_id)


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

        delete from incoming using unchanged where {sql.same(job.log.key, "incoming", "unchanged")}""")
    withdraw(
        job, batch, f"gave semi join (select {key} from incoming union all select {key} from absent) using ({key})"
    )
