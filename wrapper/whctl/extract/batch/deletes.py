"""Decides which absent rows are deletes, and guards against too many."""

from collections.abc import Sequence

from whctl.common import sql
from whctl.common.errors import SourceError, naming
from whctl.common.progress import counted
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch, last_batch
from whctl.sources.base import File

_TOLERATED_SHARE = 0.2
_FEWEST_REFUSED = 10


def exclude_rejected(job: Extraction, batch: Batch, bad: str, absent: str, before: Batch | None) -> int:
    """Removes from `absent` the rows that are missing only because they were rejected, and records their keys.

    Returns how many more rows were removed than there are bad rows. `guard` counts that excess as deletes, since the
    rejects cannot explain it.
    """
    con, log = job.con, job.log
    if not (bad_rows := sql.count(con, bad)):
        return 0
    has_key = " and ".join(f"bad.{column.slot} is not null" for column in job.table.key) or "false"
    compared = [column.slot for column in job.table.columns if column is not job.table.changed_at]
    agrees = " and ".join(f"(bad.{slot} is null or bad.{slot} = absent.{slot})" for slot in compared) or "true"
    mentions_key = " and ".join(f"contains(bad._written, cast(absent.{slot} as varchar))" for slot in log.key)
    if job.table.key:
        con.execute(
            f"insert into _whctl.holds select distinct {batch.id}, {log.key_text('bad')}, null from {bad} as bad where {has_key}"
        )
    # A bad row with no readable key is matched, by its other values, to the rows that went missing when it first came.
    con.execute(f"""
        insert into _whctl.holds
        with earlier as (select * from _whctl.holds where batch_id = {before.read_in if before else -1})
        select distinct {batch.id}, earlier.key, earlier.record from {bad} as bad join earlier on earlier.record = bad._record
        union
        select {batch.id}, {log.key_text("absent")}, bad._record
        from (from {bad} as bad anti join earlier on earlier.record = bad._record where not ({has_key})) as bad
        left join {absent} as absent on {agrees}
        qualify rank() over (partition by bad._record order by {mentions_key} desc) = 1""")
    spared = sql.value(
        con,
        f"delete from {absent} as absent where {log.key_text('absent')} in (select key from _whctl.holds where batch_id = {batch.id})",
    )
    return max(0, int(spared - bad_rows))


def guard(job: Extraction, removed: int, live: int, advice: str = "") -> None:
    """Refuses a batch that would delete too many of the live rows, as an empty or truncated extract would."""
    too_many = removed >= live or (removed >= _FEWEST_REFUSED and removed > _TOLERATED_SHARE * live)
    if removed > 0 and too_many and not job.accept_deletes:
        raise SourceError(
            f"refused, because it would delete {removed:,} of {counted(live, 'row')} ({removed / live:.0%}). "
            f"If it is empty or cut short, fix the source. If the rows are really gone, pass --accept-deletes "
            f"{job.table.label}.{advice}"
        )


def refuse_empty_start(job: Extraction, files: Sequence[File]) -> None:
    """Refuses to start a table from files that are empty, where `guard` has no rows to protect."""
    if not files or job.accept_deletes or last_batch(job.con, job.table, "true"):
        return
    for file in files:
        with naming(file.name):
            if not file.is_empty():
                return
    raise SourceError(
        f"{files[0].name} is empty, without even a header, and nothing has landed yet. Have it delivered again. "
        f"If the table really has no rows, pass --accept-deletes {job.table.label}."
    )
