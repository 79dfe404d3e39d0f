"""`capture: append`: each file lands once. A known file with new content replaces what it gave."""

from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.extract.batch import overlaps
from whctl.extract.batch.arrivals import land_what_is_new
from whctl.extract.batch.compare import one_row_per_key
from whctl.extract.batch.corrections import compensate_for_withdrawn, withdraw, without_withdrawn
from whctl.extract.batch.counting import count_changes
from whctl.extract.batch.deletes import exclude_rejected, guard
from whctl.extract.batch.dropped_rows import delete_dropped
from whctl.extract.batch.fill import fill, filled_slots
from whctl.extract.batch.incoming import read_delivery
from whctl.extract.batch.rejects import record_rejects
from whctl.extract.batch.repeats import set_repeats_aside
from whctl.extract.batch.row_ids import assign_row_ids
from whctl.extract.extraction import Delivery, Extraction
from whctl.landing.batches import Batch, last_batch
from whctl.sources.base import (
    File,
    FileTable,
    Part,
    Resumable,
)


def capture(job: Extraction) -> None:
    if not isinstance(job.source, FileTable | Resumable):
        raise ConfigError(
            f"{job.table.label}: `capture: append` is for files and functions. Use `timestamp`, `compare` or `static`."
        )
    land_what_is_new(job, job.source, land)


def land(job: Extraction, part: Part, batch: Batch) -> None:
    """Lands one delivery. If its file has landed before, what that gave and this does not is withdrawn."""
    con = job.con
    with sql.dropping_temp_tables(con):
        is_only_read = bool(job.table.key) and batch.delivery_id == batch.id and not job.table.settings.overlap
        delivery = read_delivery(
            job, [part], one_row_per_key if job.table.settings.overlap else None, may_be_a_view=is_only_read
        )
        batch.counts.read, batch.cursor = delivery.rows_read, delivery.cursor
        job.archive.recall_delivery(con, job.table, batch.delivery_id)
        if job.table.settings.overlap:
            job.archive.recall_all(con, job.table)
            overlaps.date_by_rows(job, batch, delivery.rows)
        with job.landing(batch):
            _land_rows(job, batch, delivery)
            count_changes(job, batch)
            if isinstance(part, File):
                job.manifest.note(part, batch.delivery_id)


def _land_rows(job: Extraction, batch: Batch, delivery: Delivery) -> None:
    con, table = job.con, job.table
    is_this_file = f"_batch_id in (select batch_id from _whctl.batches where delivery_id = {batch.delivery_id})"
    landed = f"(from {without_withdrawn(job)} where {is_this_file})"
    first = last_batch(con, table, "batch_id = ?", batch.delivery_id)
    # The same row in another file, or in another delivery of the same content, is another row.
    digest = (first or batch).digest
    earlier = "select count(*) from _whctl.batches where table_id = ? and digest = ? and batch_id < ?"
    salt = f"{digest}/{sql.value(con, earlier, table.id, digest, batch.delivery_id)}"
    record_rejects(job, batch, delivery, scope=str(batch.delivery_id))
    if first and job.schema.unfilled:
        if not table.key:
            delivery = assign_row_ids(job, delivery, landed, filled_slots(job), salt)
        fill(job, batch, delivery.rows, filled_slots(job) if table.key else job.log.key, f"log.{is_this_file}")
    if not table.key and table.settings.overlap:
        known = overlaps.repeatable(job, batch, delivery.rows, landed)
        delivery = assign_row_ids(job, delivery, known, filled_slots(job), salt)
    elif not table.key:
        delivery = assign_row_ids(job, delivery, landed, [column.slot for column in table.columns], salt)
    elif table.settings.overlap:
        overlaps.check_keys(job, batch, delivery.rows)
    _withdraw_what_differs(job, batch, delivery, sql.temp_table(con, "landed", f"from {landed}"))
    if not table.key:  # its deletes come first, so that an edited row outlasts the one that it replaces
        compensate_for_withdrawn(job, batch)
    if table.settings.overlap and not first:
        set_repeats_aside(job, batch, delivery.rows)
    dated = f"select *, coalesce(_stamp, {batch.as_of_sql}) as _changed_at from {delivery.rows}"
    job.append_in_order(dated, delivery, batch)
    compensate_for_withdrawn(job, batch)
    if table.settings.overlap:
        delete_dropped(job, batch)


def _withdraw_what_differs(job: Extraction, batch: Batch, delivery: Delivery, landed: str) -> None:
    """Compares the delivery with the rows that its file `landed` before, key by key.

    It drops the unchanged keys from the delivery, and withdraws the landed rows of the others.
    """
    con, incoming = job.con, delivery.rows
    key, row = sql.listed(job.log.key), f"row({sql.listed(job.log.slots)}, _op)"
    absent = sql.temp_table(con, "absent", f"from {job.log.latest(landed)} anti join {incoming} using ({key})")
    before = last_batch(con, job.table, "delivery_id = ?", batch.delivery_id)
    unexplained = exclude_rejected(job, batch, delivery.bad, absent, before)
    if not before:
        return
    guard(
        job,
        removed=sql.count(con, absent) + unexplained,
        live=sql.value(con, f"select count(distinct row({key})) from {landed}"),
        advice=" If each version of this file is a new delivery, set `overwritten: true`.",
    )
    unchanged = sql.temp_table(
        con,
        "unchanged",
        f"""select {key}
        from (select {key}, list({row} order by _seq) as _rows from {landed} group by all) as was
        join (select {key}, list({row} order by _row) as _rows from {incoming} group by all) as now using ({key})
        where was._rows is not distinct from now._rows""",
    )
    con.execute(f"delete from {incoming} using {unchanged} where {sql.same(job.log.key, incoming, unchanged)}")
    differing = f"select {key} from {incoming} union all select {key} from {absent}"
    withdraw(job, batch, f"{landed} semi join ({differing}) using ({key})")
