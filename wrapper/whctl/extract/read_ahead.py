"""Reads the next file while the last one's rows are landed, which is mostly work for one core."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import pairwise
from typing import Self

import duckdb

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.config.tables import Column
from whctl.sources.base import File, Part
from whctl.sources.raw import Raw


class ReadAhead:
    """A second connection reads into a database in memory, since it could not hand over a temporary table."""

    def __init__(self, con: sql.Connection, columns: Sequence[Column], files: Sequence[File]) -> None:
        """`files` are those that will probably be read, in order."""
        self.con, self.columns, self._database = con, columns, sql.temp_name("ahead")
        self._after: dict[Part, File] = dict(pairwise(files))
        self._next: tuple[File, Future[Raw | None]] | None = None
        self._tables: list[str] = []

    def __enter__(self) -> Self:
        self.con.execute(f"attach ':memory:' as {self._database}")
        self._other, self._thread = self.con.cursor(), ThreadPoolExecutor(1)
        self._other.execute("set enable_progress_bar = false")
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(duckdb.Error):  # the database may be closed, and the first error says why
            self._other.interrupt()
        self._thread.shutdown()
        with suppress(duckdb.Error), self._other:
            self._other.execute(f"detach {self._database}")

    def read(self, part: Part, cleanup: ExitStack) -> Raw:
        """Reads the part, unless that is done already. The rows of the part before it are then gone."""
        expected, early = (self._next[0], self._next[1].result()) if self._next else (None, None)
        raw, self._next = early if expected is part else None, None
        for table in self._tables:
            if not raw or table != raw.relation:
                self._other.execute(f"drop table if exists {table}")
        self._tables = [raw.relation] if raw else []
        raw = raw or part.read(self.con, self.columns, cleanup)
        if following := self._after.get(part):
            self._tables.append(into := f"{self._database}.{sql.temp_name('raw')}")
            self._next = following, self._thread.submit(self._try, following, into)
        return raw

    def _try(self, file: File, into: str) -> Raw | None:
        with suppress(WhctlError, OSError, duckdb.Error):  # the file is then read in its turn, which says what is wrong
            return file.read_ahead(self._other, self.columns, into)
        return None
