"""`capture: compare` and `static`: the source gives the whole table, once or as a series of dated files."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from whctl.common import sql
from whctl.common.errors import MissingColumnsError, SourceError
from whctl.common.zones import clock_at
from whctl.extract.batch.compare import land_full_extract, load_previous, one_row_per_key
from whctl.extract.batch.deletes import refuse_empty_start
from whctl.extract.batch.incoming import read_delivery
from whctl.extract.batch.periods import start_of_delivered
from whctl.extract.batch.undone import is_left_out
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch, last_batch, new_batch
from whctl.sources.base import File, FileTable, Part


def capture(job: Extraction) -> None:
    source = job.source
    if not isinstance(source, FileTable):
        batch = new_batch(job.con, None, source.signature(), job.as_of, is_full=True)
        if not record_if_unchanged(job, batch):
            compare(job, batch, source.parts(), scope="")
        return
    if not (files := list(source.parts())):
        raise source.nothing_found()
    undated = [file.name for file in files if not file.dated]
    if not (job.table.technique.has_series and source.is_pattern) or len(undated) == len(files):
        _capture_current(job, files)
    elif undated:
        raise SourceError(
            f"{undated[0]} has no date in its name, though other files of the series do. "
            "Rename it to hold a date such as 2025-01-31, or narrow `from:`."
        )
    else:
        for date, parts in groupby(files, key=lambda file: file.dated):
            assert date
            _capture_dated(job, date, list(parts))


def record_if_unchanged(job: Extraction, batch: Batch, files: Sequence[File] = ()) -> bool:
    """Records an empty batch if the extract has the same digest as the one before it, and returns whether it did.

    Its date matters even so, since the changes of an extract that arrives late last only until then.
    """
    before = last_batch(job.con, job.table, "is_full and as_of <= ?", batch.as_of)
    if job.read_again or not before or not batch.digest or before.digest != batch.digest:
        return False
    batch.read_in = before.read_in
    with job.landing(batch):
        _note(job, files)
    return True


def _capture_current(job: Extraction, files: list[File]) -> None:
    if unfinished := _unfinished(job, files):
        raise SourceError(f"{unfinished} is still being written. Run this again once it is complete.")
    refuse_empty_start(job, files)
    batch = _batch(job, files, None)
    if is_left_out(job, batch):
        job.is_checked = False
    elif not record_if_unchanged(job, batch, files):
        compare(job, batch, files, scope="")


def _capture_dated(job: Extraction, date: datetime, files: list[File]) -> None:
    if unfinished := _unfinished(job, files):
        return job.warn("still being written, so left for the next run.", unfinished)
    refuse_empty_start(job, files)
    landed = last_batch(job.con, job.table, "as_of = ?", date)
    is_renamed = landed and landed.digest == digest_of(job, files)
    is_known = is_renamed or all(map(job.manifest.has_same_content, files))
    is_overtaken = job.table.period and last_batch(job.con, job.table, "as_of > ?", date)
    if is_known and (is_overtaken or not job.read_again):
        return _note(job, files)
    batch = _batch(job, files, date)
    if is_left_out(job, batch):
        return
    if is_overtaken:
        raise SourceError(
            f"{files[0].name} is older than a window that has landed, so it cannot replace its period. "
            f"Move it away, or load the whole series again with --restart {job.table.label}."
        )
    if is_known and landed and landed.digest != batch.digest:
        return  # some of its parts were moved away
    try:
        compare(job, batch, files, scope_of(job, batch))
    except MissingColumnsError:
        if not is_known:  # a file that was landed before a column was declared need not have it
            raise


def _unfinished(job: Extraction, files: list[File]) -> str | None:
    return next((file.name for file in files if not job.manifest.is_untouched(file) and file.is_being_written()), None)


def digest_of(job: Extraction, files: Sequence[File]) -> str:
    return hashlib.sha256(" ".join(map(job.manifest.digest, files)).encode()).hexdigest()


def scope_of(job: Extraction, batch: Batch) -> str:
    """Returns what must be read again for a reject to be fixed: the extract's date, or "" for the whole table."""
    return f"{clock_at(batch.as_of, job.table.project_timezone):%F %T}" if batch.is_dated else ""


def _batch(job: Extraction, files: list[File], date: datetime | None) -> Batch:
    names = ", ".join(file.name for file in files)
    return new_batch(job.con, names, digest_of(job, files), date or job.as_of, is_full=True, is_dated=bool(date))


def compare(job: Extraction, batch: Batch, parts: Sequence[Part], scope: str) -> None:
    """Reads the parts as one full extract, and lands what differs from the extract before."""
    with sql.dropping_temp_tables(job.con):
        delivery = read_delivery(job, parts, one_row_per_key)
        batch.counts.read = delivery.rows_read
        if job.table.period and batch.files:
            job.since = start_of_delivered(job, batch, delivery.rows)
        previous = load_previous(job, batch, delivery)
        with job.landing(batch):
            land_full_extract(job, batch, delivery, previous, scope)
            _note(job, [part for part in parts if isinstance(part, File)])


def _note(job: Extraction, files: Sequence[File]) -> None:
    for file in files:
        job.manifest.note(file)
