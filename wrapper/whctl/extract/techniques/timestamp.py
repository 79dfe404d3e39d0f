"""`capture: timestamp`: reads every key and stamp, and then only the rows that may have changed.

No cursor or lookback window is trusted, so deletes and rows committed late are found like any other change.
"""

from contextlib import ExitStack

from whctl.common import sql
from whctl.extract.batch.compare import land_full_extract, load_previous, one_row_per_key
from whctl.extract.batch.incoming import read_delivery, stamp_of
from whctl.extract.extraction import Extraction
from whctl.extract.techniques import full_extracts
from whctl.landing.batches import last_batch, new_batch
from whctl.sources.base import (
    Filterable,
)
from whctl.sources.values.convert import convert

_MOST_STAMPS = 200_000


def capture(job: Extraction) -> None:
    source = job.source
    if job.read_again or not isinstance(source, Filterable):  # any other source has to be read whole in any case
        return full_extracts.capture(job)
    batch = new_batch(job.con, None, source.signature(), job.as_of, is_full=True)
    if full_extracts.record_if_unchanged(job, batch):
        return
    previous = load_previous(job, batch)
    listed = _list_keys(job, previous)
    stamps = job.con.execute(
        f"select distinct _written from {listed} where not _unchanged limit {_MOST_STAMPS}"
    ).fetchall()
    changed = [written for (written,) in stamps if written is not None]
    parts = [source.stamped(changed)] if len(stamps) < _MOST_STAMPS else source.parts()
    delivery = read_delivery(job, parts, one_row_per_key)
    batch.counts.read = sql.count(job.con, listed)
    with job.landing(batch):
        land_full_extract(job, batch, delivery, previous, scope="", listed=listed)


def _list_keys(job: Extraction, previous: str) -> str:
    """Returns a table of the source's keys, each with its stamp as `_written`, and whether it is surely `_unchanged`."""
    con, table = job.con, job.table
    assert table.changed_at
    stamp, columns = table.changed_at.slot, list(dict.fromkeys([*table.key, table.changed_at]))
    [whole] = job.source.parts()
    with ExitStack() as cleanup:
        raw = whole.read(con, columns, cleanup)
        typed = convert(con, table, columns, raw)
    job.protection.protect_rows(typed, columns)
    # A row stamped at the newest time seen so far may have been written again within the same tick of the clock.
    newest = f"select max({stamp}) from {previous} where {stamp_of(table)} = _changed_at"
    # A rejected row is read again whatever its stamp, or its reject would be closed as if it had been fixed.
    last = last_batch(con, table, "is_full")
    held = f"select key from _whctl.holds where batch_id = {last.read_in if last else -1} and key is not null"
    is_held = f"{job.log.key_text('typed')} in ({held})" if sql.value(con, f"select exists ({held})") else "false"
    listed = sql.temp_table(
        con,
        "listed",
        f"""
        select {sql.listed(job.log.key, "typed")}, raw.{stamp} as _written,
            (typed.{stamp} = previous.{stamp} and typed.{stamp} < ({newest}) and previous._op = 'upsert' and not {is_held}
                and count(*) over (partition by {sql.listed(job.log.key, "typed")}) = 1) is true as _unchanged
        from {typed} as typed
        join {raw.relation} as raw on raw.rowid = typed._row
        left join {previous} as previous on {sql.same(job.log.key, "typed", "previous")}""",
    )
    con.execute(f"drop table {raw.relation}; drop table {typed}")
    return listed
