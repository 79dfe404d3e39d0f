"""Counts the new, changed and deleted rows of a batch that has landed."""

from whctl.common import sql
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch

_BITS_PER_ROW = 16
"""Integer keys whose range is under this many per row are counted in a bitmap, which takes a sixth of the time."""


def count_changes(job: Extraction, batch: Batch) -> None:
    """Counts a batch's rows: a key's first upsert is new, and any other is a change."""
    con, log, key, first = job.con, job.log, sql.listed(job.log.key), job.log.key[0]
    upserts = f"select {key} from {log.rows} where _op = 'upsert'"
    mine = f"({upserts} and _batch_id = {batch.id})"
    [(landed, low, high, kind)] = con.execute(
        f"select count(*), min({first})::varchar, max({first})::varchar, typeof(min({first})) from {mine}"
    ).fetchall()
    is_a_row = f"{job.table.item_position.slot} > 0" if job.table.item_position else "true"
    batch.counts.deleted = sql.count(con, f"{log.rows} where _batch_id = {batch.id} and _op = 'delete' and {is_a_row}")
    keys = f"select count(*) from (select distinct {key} from {mine})"
    if landed and key == first and kind in ("INTEGER", "BIGINT") and int(high) - int(low) < _BITS_PER_ROW * landed:
        keys = f"select bit_count(bitstring_agg({key}, cast({low} as {kind}), cast({high} as {kind}))) from {mine}"
    batch.counts.new = sql.value(con, keys)
    # Keys mostly rise, so this range filter lets DuckDB skip nearly all of the log by its min/max statistics.
    near = f"({upserts} and _batch_id < {batch.id} and {first} between cast(? as {kind}) and cast(? as {kind}))"
    if landed and sql.value(con, f"select 1 from {near} limit 1", low, high):
        known = f"select distinct {key} from {near} as earlier semi join {mine} as mine using ({key})"
        batch.counts.new -= sql.value(con, f"select count(*) from ({known})", low, high)
    batch.counts.changed = landed - batch.counts.new
    if batch.counts.changed and job.table.settings.overlap:  # a row that an overlapping file only repeats is no change
        mine, earlier = (f"(from {log.rows} where _op = 'upsert' and _batch_id {sign} {batch.id})" for sign in "=<")
        repeats = f"(from {mine} as mine semi join {log.latest(earlier)} as earlier on {sql.same(log.slots, 'mine', 'earlier')})"
        batch.counts.changed -= sql.count(con, repeats)
