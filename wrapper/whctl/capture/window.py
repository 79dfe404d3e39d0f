"""`capture: window`: the source gives all its rows since a date, and they replace that period."""

from datetime import timedelta

from whctl.capture import full_extracts
from whctl.capture.extraction import Extraction
from whctl.capture.periods import start_before
from whctl.databases.table import DatabaseTable
from whctl.errors import ConfigError
from whctl.landing.batches import last_batch, new_batch

_ANY_TIME_ZONE = timedelta(days=2)


def capture(job: Extraction) -> None:
    source, table = job.source, job.table
    if not source:
        return full_extracts.capture(job)
    if not isinstance(source, DatabaseTable) or not table.settings.window:
        raise ConfigError(f"{table.label}: `capture: window` reads files, or a database with a `window:` such as 30d.")
    assert table.period
    # Counted back from the last extraction, so that a pause leaves no hole.
    last = last_batch(job.con, table, "is_full")
    job.since, which = start_before(job, min(last.as_of, job.as_of)) if last else None, ""
    if job.since and not job.read_again and not table.period.date_format:
        value, stored, _ = source.value(table.period)
        which = source.database.is_since(value, stored, job.since.date() - _ANY_TIME_ZONE)
    batch = new_batch(job.con, None, None, job.as_of, is_full=True)
    full_extracts.compare(job, batch, [lambda: source.read(job.con, table.columns, which)], scope="")
