"""The period that a `window` replaces. Landed rows from before it are not taken for deletes."""

from datetime import datetime, time

from whctl.common import sql
from whctl.common.zones import clock_at, instant_of
from whctl.config.settings import duration
from whctl.extract.batch.fill import filled_slots
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch


def start_before(job: Extraction, moment: datetime) -> datetime:
    """Returns the start of the day that is `window:` before the moment."""
    table = job.table
    assert table.period and table.settings.window
    day = datetime.combine((clock_at(moment, table.project_timezone) - duration(table.settings.window)).date(), time())
    return day if table.period.type.kind == "date" else instant_of(day, table.project_timezone)


def start_of_delivered(job: Extraction, batch: Batch, incoming: str) -> datetime:
    """Returns where a file's period starts. With no `window:`, that is at its earliest row."""
    assert job.table.period
    if job.table.settings.window:
        return start_before(job, batch.as_of)
    earliest: datetime | None = sql.value(
        job.con, f"select cast(min({job.table.period.slot}) as timestamp) from {incoming}"
    )
    return earliest or datetime.max


def leave_out_earlier(job: Extraction, previous: str, incoming: str) -> None:
    """Removes from `previous` the rows from before the period that `incoming` lacks, so that they are not deleted."""
    assert job.table.period
    match = job.log.key if job.table.key else filled_slots(job)
    job.con.execute(f"""
        delete from {previous} as previous where {job.table.period.slot} < timestamp '{job.since}'
            and not exists (from {incoming} as incoming where {sql.same(match, "incoming", "previous")})""")
