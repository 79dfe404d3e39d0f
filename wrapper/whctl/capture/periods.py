"""The period that a `window` replaces. Landed rows from before it are not taken for deletes."""

from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

from whctl import sql
from whctl.capture.extraction import Extraction
from whctl.config.settings import duration
from whctl.landing.batches import Batch


def start_before(job: Extraction, moment: datetime) -> datetime:
    """The start of the day that is `window:` before the moment."""
    table = job.table
    assert table.period and table.settings.window
    zone = ZoneInfo(table.project_timezone)
    day = datetime.combine(
        (moment.replace(tzinfo=UTC).astimezone(zone) - duration(table.settings.window)).date(), time()
    )
    return day if table.period.type.kind == "date" else day.replace(tzinfo=zone).astimezone(UTC).replace(tzinfo=None)


def start_of_delivered(job: Extraction, batch: Batch) -> datetime:
    """With no `window:`, a file covers the time from its earliest row on."""
    assert job.table.period
    if job.table.settings.window:
        return start_before(job, batch.as_of)
    earliest: datetime | None = sql.value(
        job.con, f"select cast(min({job.table.period.slot}) as timestamp) from incoming"
    )
    return earliest or datetime.max


def leave_out_earlier(job: Extraction) -> None:
    """Takes out of `previous` the rows that the extract does not speak of."""
    assert job.table.period
    match = (
        job.log.key
        if job.table.key
        else [column.slot for column in job.table.columns if column.name not in job.layout.unfilled]
    )
    job.con.execute(f"""
        delete from previous where {job.table.period.slot} < timestamp '{job.since}'
            and not exists (from incoming where {sql.same(match, "incoming", "previous")})""")
