"""Extracts a project's tables, with its sources side by side. One table's failure does not keep the others from landing."""

import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from contextlib import chdir, closing, redirect_stdout, suppress
from dataclasses import replace
from datetime import datetime
from functools import cache

import duckdb

from whctl import sql
from whctl.capture import schedule
from whctl.capture.hook import importing_beside, run_hook
from whctl.capture.one_table import Extracted, ExtractOptions, extract_table
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.databases.connections import is_database, open_database
from whctl.databases.database import Database
from whctl.errors import ConfigError, DroppedError, MemoryBoundError, SourceError, WhctlError
from whctl.landing import layout
from whctl.landing.batches import last_cursor, utc_now
from whctl.landing.store import open_landing
from whctl.landing.summary import save_summary
from whctl.progress import Progress
from whctl.readers.function import is_script

_RETRY_AFTER_SECONDS = (1, 3, 9)
_TABLES_AT_ONCE = 4
_MEGABYTES_PER_THREAD = 330


def extract(
    project: Project, tables: Sequence[Table], chosen: Sequence[Table], options: ExtractOptions, progress: Progress
) -> list[Extracted]:
    """Extracts the `chosen` among the project's `tables`. The caller holds the project's lock."""
    needs = schedule.prerequisites(tables)
    run_hook(project, progress)
    scripts = [table.root / table.url for table in chosen if is_script(table)]
    with (
        open_landing(project, read_only=False) as con,
        chdir(project.root),
        redirect_stdout(sys.stderr),
        importing_beside(scripts),
    ):
        try:
            return _Run(con, tables, chosen, needs, options, progress).all_sources()
        finally:
            save_summary(con, project)


def _bound_memory(con: sql.Connection) -> str:
    """Past the bound, DuckDB moves working tables to disk. Returns its own limit, which is most of the machine's memory."""
    default, threads = con.execute("select current_setting('memory_limit'), current_setting('threads')").fetchall()[0]
    wanted = max(2, threads) * _MEGABYTES_PER_THREAD
    if sql.value(con, "select parse_formatted_bytes(?)", default) > wanted * 10**6:
        con.execute(f"set memory_limit = '{wanted}MB'")
    return str(default)


def raise_failures(results: Sequence[Extracted]) -> None:
    errors = [result.error for result in results if result.error]
    if errors:
        kind = ConfigError if any(isinstance(error, ConfigError) for error in errors) else SourceError
        raise kind("\n".join(dict.fromkeys(map(str, errors))))


class _Run:
    """A thread for each source goes through its tables in an order that all threads share, so no two wait for each other."""

    def __init__(
        self,
        con: sql.Connection,
        tables: Sequence[Table],
        chosen: Sequence[Table],
        needs: dict[str, list[str]],
        options: ExtractOptions,
        progress: Progress,
    ) -> None:
        self.con, self.tables, self.chosen, self.needs, self.options, self.progress = (
            con,
            tables,
            chosen,
            needs,
            options,
            progress,
        )
        checked = dict(
            con.execute("select table_id, checked_at from _whctl.tables where checked_at is not null").fetchall()
        )
        # The machine's clock may have been set back since the last extraction.
        self.earliest: datetime = max([utc_now(), *checked.values()])
        read_with = layout.extracted_with(con)
        self.last = {t.label: checked.get(t.id) for t in tables if read_with.get(t.id) == t.fingerprint()}
        self.all_memory = _bound_memory(con)
        self.results = {table.label: Extracted(table.label) for table in chosen}
        self.tried = {table.label: threading.Event() for table in chosen}
        self.room, self.stopping = threading.Semaphore(_TABLES_AT_ONCE), threading.Event()

    def all_sources(self) -> list[Extracted]:
        order, sources = list(self.needs), dict[str, list[Table]]()
        for table in sorted(self.chosen, key=lambda table: order.index(table.label)):
            sources.setdefault(table.source.lower(), []).append(table)
        workers = {Future[None](): (self.con.cursor(), own) for own in sources.values()}
        try:
            for done, work in workers.items():
                threading.Thread(target=self._work, args=(done, *work), daemon=True).start()
            for done in as_completed(workers):
                done.result()
        except BaseException:
            self.stopping.set()
            for con, _ in workers.values():
                with suppress(duckdb.Error):
                    con.interrupt()
            raise
        return list(self.results.values())

    def _work(self, done: Future[None], con: sql.Connection, own: list[Table]) -> None:
        try:
            with con:
                con.execute("set enable_progress_bar = false")
                self._source(con, own)
        except BaseException as error:
            self.stopping.set()
            done.set_exception(error)
        else:
            done.set_result(None)
        for table in own:
            self.tried[table.label].set()

    def _source(self, con: sql.Connection, own: list[Table]) -> None:
        """After a dropped connection, all its tables are read again, so that they come from one snapshot."""
        options = self.options
        for seconds in (*_RETRY_AFTER_SECONDS, None):
            dropped = self._attempt(con, own, options, is_retry=options is not self.options, is_last=seconds is None)
            if not dropped or seconds is None:
                return
            self.progress.warn(f"{dropped} Trying again in {seconds} s.")
            time.sleep(seconds)
            options = replace(
                options,
                restart=[t.label for t in own if t.label in options.restart and not self.tried[t.label].is_set()],
            )

    def _attempt(
        self, con: sql.Connection, own: list[Table], options: ExtractOptions, *, is_retry: bool, is_last: bool
    ) -> WhctlError | None:
        """Returns the failure that calls for another attempt."""
        with closing(_Visit(own[0], self.earliest)) as visit:
            for table in own:
                result = self.results[table.label]
                if self._may_run(table):
                    if failure := visit.open():
                        result.error = failure
                    else:
                        self._extract(con, table, visit, options)
                    if isinstance(result.error, DroppedError) and not is_last and (is_retry or not failure):
                        return result.error
                self.tried[table.label].set()
            if visit.database:
                self._release(con, visit.database, own[0].source)
        return None

    def _extract(self, con: sql.Connection, table: Table, visit: "_Visit", options: ExtractOptions) -> None:
        result, declared_ids = self.results[table.label], {table.id for table in self.tables}
        for _ in range(2):
            with self.room:
                found = extract_table(con, table, visit.database, declared_ids, options, visit.now, self.progress)
            result.counts, result.error = result.counts + found.counts, found.error
            if not isinstance(found.error, MemoryBoundError):
                return
            con.execute(f"set memory_limit = {sql.text(self.all_memory)}")

    def _may_run(self, table: Table) -> bool:
        result, now, options = self.results[table.label], max(self.earliest, utc_now()), self.options
        is_asked_for = options.full or table.label in (
            *options.restart,
            *options.accept_deletes,
            *options.accept_rejects,
        )
        if not (options.ignore_schedule or is_asked_for or schedule.is_due(table, self.last.get(table.label), now)):
            result.skipped = "not due"
            return False
        for label in self.needs[table.label]:
            if label in self.tried:
                self.tried[label].wait()
            other = self.results.get(label)
            if other and other.error:
                result.error = SourceError(f"{table.label}: not read, since it comes after {label}, which failed.")
            elif other.skipped not in (None, "not due") if other else label not in self.last:
                result.skipped = f"waits for {label}"
        if not (options.ignore_schedule or schedule.is_open(table, utc_now())):
            result.skipped = "out of hours"
        is_blocked = any(self.results[label].error for label in self.needs[table.label] if label in self.results)
        return not (is_blocked or result.skipped or self.stopping.is_set())

    def _release(self, con: sql.Connection, database: Database, source: str) -> None:
        """Only now, with every cursor committed, may the source discard its log."""
        logged = [table for table in self.tables if table.source == source and table.settings.capture == "log"]
        if cursors := [cursor for table in logged if (cursor := last_cursor(con, table))]:
            try:
                database.stream(logged[0]).release(cursors)
            except WhctlError as error:
                self.progress.warn(f"{source}: the log that was read is still held, until the next extraction: {error}")


class _Visit:
    """One connection to a source, made when the first of its tables is read."""

    def __init__(self, table: Table, earliest: datetime) -> None:
        self.table, self.now = table, earliest
        self.database: Database | None = None
        self.open = cache(self._open)

    def _open(self) -> WhctlError | None:
        table, self.now = self.table, max(self.now, utc_now())
        try:
            if is_database(table.url, table.source):
                self.database = open_database(table.url, table.root, table.source)
        except ConfigError as mistake:
            return mistake
        except SourceError as error:
            return type(error)(f"{table.source}: {error}")
        return None

    def close(self) -> None:
        if self.database:
            self.database.close()
