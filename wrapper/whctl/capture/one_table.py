"""Extracts one table, by its technique."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime

import duckdb

from whctl import sql
from whctl.capture import append, feed, full_extracts, stream, timestamp, window
from whctl.capture.drift import check_drift
from whctl.capture.extraction import Extraction, naming
from whctl.capture.redelivery import redeliver
from whctl.capture.repeated_hour import place_all
from whctl.capture.undone import accept_undone
from whctl.config.tables import Table
from whctl.databases.database import Database
from whctl.databases.table import DatabaseTable
from whctl.errors import ConfigError, DroppedError, MemoryBoundError, SourceError, WhctlError
from whctl.landing import layout
from whctl.landing.archive import Archive
from whctl.landing.batches import Counts
from whctl.landing.conform import conform
from whctl.landing.ledger import Ledger
from whctl.landing.log import Log
from whctl.landing.replay import replay
from whctl.progress import Progress
from whctl.readers.function import Function, is_script

_TECHNIQUES: dict[str, Callable[[Extraction], None]] = {
    "compare": full_extracts.capture,
    "static": full_extracts.capture,
    "timestamp": timestamp.capture,
    "window": window.capture,
    "append": append.capture,
    "feed": feed.capture,
    "trigger": stream.capture,
    "log": stream.capture,
}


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
    """Whether a source may be told to discard the log that was read. Only one landing can say so."""
    archive: Archive = field(default_factory=Archive)
    on_news: Callable[[], None] = lambda: None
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
    database: Database | None,
    declared_ids: Collection[str],
    options: ExtractOptions,
    now: datetime,
    progress: Progress,
) -> Extracted:
    progress.step(f"Extracting {table.label}")
    job: Extraction | None = None
    error: WhctlError | None = None
    replayed = Counts()
    try:
        replayed = replay(con, table, declared_ids)
        if replayed.read:
            with sql.transaction(con):
                place_all(con, table)
        if table.label in options.accept_undone:
            accept_undone(con, table.id)
        options.archive.before_conforming(con, table, declared_ids, restart=table.label in options.restart)
        job = Extraction(
            con=con,
            table=table,
            log=Log(con, table),
            source=DatabaseTable(database, table) if database else Function(table) if is_script(table) else None,
            layout=conform(con, table, declared_ids, restart=table.label in options.restart),
            ledger=Ledger(con, table),
            progress=progress,
            as_of=options.as_of or now,
            read_again=options.full or layout.extracted_with(con).get(table.id) != table.fingerprint(),
            is_full=options.full,
            archive=options.archive,
            on_news=options.on_news,
            accept_deletes=table.label in options.accept_deletes,
            accept_rejects=table.label in options.accept_rejects,
        )
        job.read_again |= job.layout.must_read_again
        if isinstance(job.source, DatabaseTable):
            check_drift(job, job.source)
        with naming(None):
            redeliver(job)
            _TECHNIQUES[table.settings.capture](job)
        if job.is_checked:
            layout.mark_extracted(con, table, job.layout, now)
    except ConfigError as mistake:
        error = mistake
    except duckdb.OutOfMemoryException as failure:
        error = MemoryBoundError(f"{table.label}: {str(failure).splitlines()[0]}")
    except (SourceError, duckdb.OperationalError, duckdb.DataError) as failure:
        error = (DroppedError if isinstance(failure, DroppedError) else SourceError)(f"{table.label}: {failure}")
    for (scratch,) in con.execute("select view_name from duckdb_views() where temporary and not internal").fetchall():
        con.execute(f"drop view {sql.name('temp', scratch)}")
    for (scratch,) in con.execute("select table_name from duckdb_tables() where temporary").fetchall():
        con.execute(f"drop table {sql.name('temp', scratch)}")
    return Extracted(table.label, replayed + (job.counts if job else Counts()), error)
