"""Reads sources side by side, and tries again after a dropped connection or too little memory."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime

import duckdb

from whctl.common import sql
from whctl.common.errors import DroppedError, MemoryBoundError, WhctlError
from whctl.common.progress import Progress
from whctl.config.tables import Table
from whctl.extract.runner.connection import SourceConnection
from whctl.extract.runner.one_table import Extracted, ExtractOptions, extract_table
from whctl.extract.runner.scheduler import Scheduler
from whctl.extract.runner.unread_files import mention_unread
from whctl.landing.replay import cursor_after_replay
from whctl.sources.base import Source

_RETRY_AFTER_SECONDS = (1, 3, 9)
_TABLES_AT_ONCE = 4
_MEGABYTES_PER_THREAD = 330


class Workers:
    """Runs one thread for each source. All take their tables in one shared order, so that they cannot deadlock."""

    def __init__(
        self,
        con: sql.Connection,
        tables: Sequence[Table],
        chosen: Sequence[Table],
        options: ExtractOptions,
        progress: Progress,
    ) -> None:
        self.con, self.tables, self.chosen, self.options, self.progress = con, tables, chosen, options, progress
        self.scheduler = Scheduler(con, tables, chosen, options)
        self.results, self.tried = self.scheduler.results, self.scheduler.tried
        self.all_memory = _bound_memory(con)
        self.room, self.stopping = threading.Semaphore(_TABLES_AT_ONCE), threading.Event()

    def all_sources(self) -> list[Extracted]:
        order, sources = list(self.scheduler.needs), dict[str, list[Table]]()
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
        """Extracts one source's tables.

        After a dropped connection, or a table that was replaced since the snapshot, it reads them all again from a new one.
        Only then are they locked first, since a lock that lasts makes the application's TRUNCATE or ALTER wait.
        """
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
        """Extracts the tables through one connection. Returns the failure that calls for another attempt, if any."""
        with closing(SourceConnection(own, self.scheduler.earliest, lock=is_retry)) as connection:
            for table in own:
                result = self.results[table.label]
                if self.scheduler.may_run(table) and not self.stopping.is_set():
                    source = connection.open()
                    if isinstance(source, WhctlError):
                        result.error = source
                    else:
                        self._extract(con, table, source, connection.now, options)
                    if isinstance(result.error, DroppedError) and not is_last and (is_retry or connection.source):
                        return result.error
                self.tried[table.label].set()
            if connection.source:
                mention_unread(con, connection.source, own[0], self.tables, self.progress)
            if connection.source and options.may_release:
                self._release(con, connection.source, own[0].source)
        return None

    def _extract(
        self, con: sql.Connection, table: Table, source: Source, now: datetime, options: ExtractOptions
    ) -> None:
        """Extracts one table. If that runs out of memory, it lifts the bound and tries once more."""
        result, declared_ids = self.results[table.label], {table.id for table in self.tables}
        for _ in range(2):
            with self.room:
                found = extract_table(con, table, source, declared_ids, options, now, self.progress)
            result.counts, result.error = result.counts + found.counts, found.error
            if not isinstance(found.error, MemoryBoundError):
                return
            con.execute(f"set memory_limit = {sql.text(self.all_memory)}")

    def _release(self, con: sql.Connection, source: Source, name: str) -> None:
        """Lets the source discard the log that was read. That is safe only once every cursor is committed."""
        logged = [table for table in self.tables if table.source == name and table.technique.reads_log]
        if cursors := [cursor for table in logged if (cursor := cursor_after_replay(con, table))]:
            try:
                source.release(logged[0], cursors)
            except WhctlError as error:
                self.progress.warn(f"{name}: the log that was read is still held, until the next extraction: {error}")


def _bound_memory(con: sql.Connection) -> str:
    """Lowers DuckDB's memory limit for extraction, so that large working tables spill to disk.

    Returns the earlier limit: the user's, or most of the machine's memory.
    """
    default, threads = con.execute("select current_setting('memory_limit'), current_setting('threads')").fetchall()[0]
    wanted = max(2, threads) * _MEGABYTES_PER_THREAD
    if sql.value(con, "select parse_formatted_bytes(?)", default) > wanted * 10**6:
        con.execute(f"set memory_limit = '{wanted}MB'")
    return sql.memory_limit() or str(default)
