"""Finds what is new in a source whose deliveries keep arriving, even if its files were renamed."""

import os
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from whctl.common import sql
from whctl.common.errors import MissingColumnsError
from whctl.extract.batch.deletes import refuse_empty_start
from whctl.extract.batch.undone import is_left_out
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch, last_batch, last_cursor, new_batch
from whctl.sources.base import File, FileTable, Part, Resumable

Land = Callable[[Extraction, Part, Batch], None]


def land_what_is_new(job: Extraction, source: FileTable | Resumable, land: Land) -> None:
    """Calls `land` for each delivery that has not landed: each new or changed file, or the rows after the last cursor."""
    if isinstance(source, FileTable):
        _land_files(job, source, land)
    else:
        batch = new_batch(job.con, None, uuid.uuid4().hex, job.as_of, is_full=False)
        land(job, source.after(last_cursor(job.con, job.table)), batch)


def _land_files(job: Extraction, source: FileTable, land: Land) -> None:
    """Lands each file as a batch. One that reads a known file again has that file's `delivery_id`."""
    manifest, files = job.manifest, source.parts()
    if not files and not manifest.entries:
        raise source.nothing_found()
    ready = []
    for file in files:
        if not manifest.is_untouched(file) and file.is_being_written():
            job.warn("still being written, so left for the next run.", file.name)
        else:
            ready.append(file)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # hashes the files in parallel, and each caches its digest
        list(pool.map(manifest.digest, [file for file in ready if not manifest.is_untouched(file)]))
    refuse_empty_start(job, ready)
    with sql.transaction(job.con):
        _follow_renames(job, ready, {file.name for file in files})
    with job.reading_ahead([file for file in ready if job.read_again or not manifest.has_same_content(file)]):
        for file in ready:
            _land_file(job, file, land)


def _land_file(job: Extraction, file: File, land: Land) -> None:
    manifest = job.manifest
    known = manifest.entries.get(file.name)
    delivery_id, is_same = known.delivery_id if known else None, manifest.has_same_content(file)
    if is_same and not (job.read_again and delivery_id):
        manifest.note(file, delivery_id)
        return
    is_next_delivery = job.table.settings.overwritten and known and not is_same
    if is_next_delivery:
        delivery_id = None
    elif not delivery_id and (original := _original_of(job, file)):
        if sql.value(job.con, "select rows_read from _whctl.batches where batch_id = ?", original.id):
            job.warn(f"has the same content as {original.files} had, so it is not loaded again.", file.name)
        manifest.note(file)
        return
    batch = new_batch(
        job.con, file.name, manifest.digest(file), file.dated or job.as_of, is_full=False, is_dated=bool(file.dated)
    )
    if first := last_batch(job.con, job.table, "batch_id = ?", delivery_id):
        batch.delivery_id, batch.as_of, batch.is_dated = first.id, first.as_of, first.is_dated
    elif is_next_delivery and known:
        batch.follows = known.delivery_id
    if is_left_out(job, batch):
        return
    try:
        land(job, file, batch)
    except MissingColumnsError:
        if not is_same:  # a file that was landed before a column was declared need not have it
            raise


def _original_of(job: Extraction, file: File) -> Batch | None:
    """Returns the batch of which this file is a copy, if any.

    In a keyed table whose rows are dated by their file, the same content under another date is not a copy, since it
    says that those values hold again.
    """
    digest = job.manifest.digest(file)
    if file.dated and job.table.key and job.table.technique.dates_rows_by_file:
        return last_batch(job.con, job.table, "digest = ? and (as_of = ? or not is_dated)", digest, file.dated)
    return last_batch(job.con, job.table, "digest = ?", digest)


def _follow_renames(job: Extraction, files: Sequence[File], listed: set[str]) -> None:
    """Moves a renamed file's manifest entry to its new name, so that a correction there still replaces its delivery."""
    manifest = job.manifest
    owners = {entry.digest: (name, entry) for name, entry in manifest.entries.items() if entry.delivery_id}
    moves = []
    for file in files:
        if not manifest.has_same_content(file) and (digest := manifest.digest(file)) in owners:
            old_name, entry = owners[digest]
            same_inode = entry.signature.partition(":")[0] == file.signature.partition(":")[0]
            if same_inode or (old_name not in listed and file.name not in manifest.entries and _original_of(job, file)):
                moves.append((old_name, file, owners.pop(digest)[1].delivery_id))
    for old_name, _, _ in moves:
        manifest.forget(old_name)
    for _, file, delivery_id in moves:
        manifest.note(file, delivery_id)
    for file in files:  # gzipped or unpacked in place, and perhaps edited too
        twin = file.name.removesuffix(".gz") if file.name.endswith(".gz") else f"{file.name}.gz"
        if twin in manifest.entries and twin not in listed and file.name not in manifest.entries:
            manifest.rename(twin, file.name)
