"""Extracts a project's tables. One table's failure does not keep the others from landing."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import duckdb

from whctl import sql
from whctl.capture import append, feed, full_extracts, timestamp
from whctl.capture.extraction import Extraction, naming
from whctl.capture.hook import run_hook
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.errors import ConfigError, SourceError, WhctlError
from whctl.landing import layout
from whctl.landing.batches import Counts, utc_now
from whctl.landing.conform import conform
from whctl.landing.ledger import Ledger
from whctl.landing.log import Log
from whctl.landing.store import open_landing
from whctl.landing.summary import save_summary
from whctl.progress import Progress

_TECHNIQUES: dict[str, Callable[[Extraction], None]] = {
    "compare": full_extracts.capture,
    "static": full_extracts.capture,
    "timestamp": timestamp.capture,
    "append": append.capture,
    "feed": feed.capture,
}


@dataclass(frozen=True)
class ExtractOptions:
    as_of: datetime | None = None
    full: bool = False
    accept_deletes: Collection[str] = ()
    accept_rejects: Collection[str] = ()
    restart: Collection[str] = ()


@dataclass
class Extracted:
    label: str
    counts: Counts
    error: WhctlError | None = None


def extract(
    project: Project, tables: Sequence[Table], chosen: Sequence[Table], options: ExtractOptions, progress: Progress
) -> list[Extracted]:
    """Extracts the `chosen` among the project's `tables`. The caller holds the project's lock."""
    run_hook(project, progress)
    with open_landing(project, read_only=False) as con:
        # The machine's clock may have been set back since the last extraction.
        last = sql.value(con, "select max(checked_at) from _whctl.tables")
        now = max(utc_now(), last or datetime.min)
        declared_ids = {table.id for table in tables}
        try:
            return [_extract_table(con, table, declared_ids, options, now, progress) for table in chosen]
        finally:
            save_summary(con, project)


def raise_failures(results: Sequence[Extracted]) -> None:
    errors = [result.error for result in results if result.error]
    if errors:
        kind = ConfigError if any(isinstance(error, ConfigError) for error in errors) else SourceError
        raise kind("\n".join(map(str, errors)))


def _extract_table(
    con: sql.Connection,
    table: Table,
    declared_ids: Collection[str],
    options: ExtractOptions,
    now: datetime,
    progress: Progress,
) -> Extracted:
    progress.step(f"Extracting {table.label}")
    job: Extraction | None = None
    error: WhctlError | None = None
    try:
        job = Extraction(
            con=con,
            table=table,
            log=Log(con, table),
            layout=conform(con, table, declared_ids, restart=table.label in options.restart),
            ledger=Ledger(con, table),
            progress=progress,
            as_of=options.as_of or now,
            read_again=options.full or layout.extracted_with(con).get(table.id) != table.fingerprint(),
            accept_deletes=table.label in options.accept_deletes,
            accept_rejects=table.label in options.accept_rejects,
        )
        with naming(None):
            _TECHNIQUES[table.settings.capture](job)
        layout.mark_extracted(con, table, job.layout, now)
    except ConfigError as mistake:
        error = mistake
    except (SourceError, duckdb.OperationalError, duckdb.DataError) as failure:
        error = SourceError(f"{table.label}: {failure}")
    for (scratch,) in con.execute("select table_name from duckdb_tables() where temporary").fetchall():
        con.execute(f"drop table {sql.name('temp', scratch)}")
    return Extracted(table.label, job.counts if job else Counts(), error)
