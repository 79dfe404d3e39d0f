"""`capture: window`: the source gives all its rows since a date, and they replace that period."""

from datetime import timedelta

from whctl.common.errors import ConfigError
from whctl.extract.batch.periods import start_before
from whctl.extract.extraction import Extraction
from whctl.extract.techniques import full_extracts
from whctl.landing.batches import last_batch, new_batch
from whctl.sources.base import FileTable, Filterable

_ANY_TIME_ZONE = timedelta(days=2)


def capture(job: Extraction) -> None:
    source, table = job.source, job.table
    if isinstance(source, FileTable):
        return full_extracts.capture(job)
    if not isinstance(source, Filterable) or not table.settings.window:
        raise ConfigError(f"{table.label}: `capture: window` reads files, or a database with a `window:` such as 30d.")
    assert table.period
    # Counted back from the last extraction, so that a pause between runs leaves no gap.
    last = last_batch(job.con, table, "is_full")
    job.since, parts = start_before(job, min(last.as_of, job.as_of)) if last else None, source.parts()
    if job.since and not job.read_again and not table.period.date_format:
        parts = [source.since(job.since.date() - _ANY_TIME_ZONE)]
    full_extracts.compare(job, new_batch(job.con, None, None, job.as_of, is_full=True), parts, scope="")
