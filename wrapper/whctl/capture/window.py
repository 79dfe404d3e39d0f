"""`capture: window`: the source gives all its rows since a date, and they replace that period."""

from datetime import timedelta

from whctl.capture import full_extracts
from whctl.capture.extraction import Extraction
from whctl.capture.periods import start_before
from whctl.databases.table import DatabaseTable
from whctl.errors import ConfigError
from whctl.landing.batches import last_batch, new_batch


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
    if job.since and not job.read_again:
        # Two days more cover any time zone. A SQLite column may hold numbers, which sort before any text.
        value, day = source.value(table.period)[0], (job.since - timedelta(days=2)).date()
        is_iso = table.period.date_format is None and any(
            word in source.value(table.period)[1] for word in ("date", "time")
        )
        which = f"{value} is null or {value} >= '{day}' or {value} < '1000-01-01'" if is_iso else ""
    batch = new_batch(job.con, None, None, job.as_of, is_full=True)
    full_extracts.compare(job, batch, [lambda: source.read(job.con, table.columns, which)], scope="")
