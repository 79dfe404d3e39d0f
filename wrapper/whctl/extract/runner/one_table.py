"""Extracts one table, by its technique."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime

import duckdb

from whctl.common import sql
from whctl.common.errors import ConfigError, DroppedError, MemoryBoundError, SourceError, WhctlError, naming
from whctl.common.progress import Progress
from whctl.config.tables import Table
from whctl.extract.batch.repeated_hour import correct_repeated_hours
from whctl.extract.batch.undone import accept_undone
from whctl.extract.extraction import Extraction
from whctl.extract.runner.drift import check_drift
from whctl.extract.runner.redelivery import redeliver
from whctl.extract.techniques import technique_module
from whctl.landing import landed_schema
from whctl.landing.archive import Archive
from whctl.landing.batches import Counts
from whctl.landing.replay import replay
from whctl.landing.schema_evolution import evolve_schema
from whctl.privacy.masking_history import mask_history, require_same_masks
from whctl.sources.base import (
    Source,
)


@dataclass(frozen=True)
class ExtractOptions:
    as_of: datetime | None = None
    full: bool = False
    accept_deletes: Collection[str] = ()
    accept_rejects: Collection[str] = ()
    restart: Collection[str] = ()
    ignore_schedule: bool = False
    accept_undone: Collection[str] = ()
    may_release: bool = True
    """Whether a source may be told to discard the log that was read. A secondary target must not tell it to."""
    archive: Archive = field(default_factory=Archive)
    on_changes: Callable[[], None] = lambda: None
    """Called, from any thread, whenever it looks as if something will be landed."""


@dataclass
class Extracted:
    label: str
    counts: Counts = field(default_factory=Counts)
    error: WhctlError | None = None
    skipped: str | None = None
    """Why it was not read."""


def extract_table(
    con: sql.Connection,
    table: Table,
    source: Source,
    declared_ids: Collection[str],
    options: ExtractOptions,
    now: datetime,
    progress: Progress,
) -> Extracted:
    """Lands the table's changes. An expected failure is returned, with the counts of the batches that landed before it."""
    progress.step(f"Extracting {table.label}")
    job: Extraction | None = None
    result, restart = Extracted(table.label), table.label in options.restart
    with sql.dropping_temp_tables(con):
        try:
            result.counts = replay(con, table, declared_ids)
            if result.counts.read:
                with sql.transaction(con):
                    correct_repeated_hours(con, table)
            if table.label in options.accept_undone:
                accept_undone(con, table.id)
            require_same_masks(con, table, None if restart else landed_schema.landed_schemas(con).get(table.id))
            options.archive.before_schema_change(con, table, declared_ids, restart=restart)
            at_source, schema = source.table(table), evolve_schema(con, table, declared_ids, restart=restart)
            mask_history(con, table, schema, options.archive)
            job = Extraction(
                con=con,
                table=table,
                source=at_source,
                schema=schema,
                progress=progress,
                as_of=options.as_of or now,
                read_again=options.full or landed_schema.extracted_with(con).get(table.id) != table.fingerprint(),
                is_full=options.full,
                archive=options.archive,
                on_changes=options.on_changes,
                accept_deletes=table.label in options.accept_deletes,
                accept_rejects=table.label in options.accept_rejects,
            )
            job.read_again |= job.schema.must_read_again
            check_drift(job)
            with naming(None):
                redeliver(job)
                technique_module(table).capture(job)
            if job.is_checked:
                landed_schema.mark_extracted(con, table, job.schema, now)
        except ConfigError as mistake:
            result.error = mistake
        except duckdb.OutOfMemoryException as failure:
            result.error = MemoryBoundError(f"{table.label}: {str(failure).splitlines()[0]}")
        except (SourceError, duckdb.OperationalError, duckdb.DataError) as failure:
            kind = DroppedError if isinstance(failure, DroppedError) else SourceError
            result.error = kind(f"{table.label}: {failure}")
    if result.error and table.masked:
        result.error.to_record = (
            f"{table.label}: its extraction failed. The message is not kept, since it has masked columns."
        )
    result.counts += job.counts if job else Counts()
    return result
