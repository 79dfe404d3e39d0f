"""Reads a table or view of a SQLite database, which is only ever opened read-only."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from whctl import sql
from whctl.config.names import folded, suggestion
from whctl.config.tables import Column, Table
from whctl.errors import SourceError
from whctl.readers.header import Header
from whctl.readers.raw import Raw, raw_from_rows
from whctl.stat import signature
from whctl.values.reading import NATIVE, NOT_TEXT

_LOCK_WAIT_SECONDS = 30
_COARSEST_CLOCK_SECONDS = 2


class SqliteTable:
    file = None

    def __init__(self, table: Table) -> None:
        self.table = table
        self.path = table.root / Path(table.expand(table.url).removeprefix("sqlite:///")).expanduser()

    def signature(self) -> str | None:
        """Stays the same only while the table does. None when the files' times cannot vouch for that."""
        with self._open() as (_, _, kind):
            pass
        log = self.path.resolve().with_name(self.path.resolve().name + "-wal")
        files = [path.stat() for path in (self.path, log) if path.exists() and path.stat().st_size]
        if kind == "view" or any(time.time() - stat.st_ctime < _COARSEST_CLOCK_SECONDS for stat in files):
            return None
        return " ".join(map(signature, files))

    def read(self, con: sql.Connection, columns: Sequence[Column], stamps: Collection[str] | None = None) -> Raw:
        """With `stamps`, rows whose `changed_at` is not one of them may be left out."""
        with self._open() as (source, name, _):
            header = Header([found[0] for found in source.execute(f"select * from {name} limit 0").description])
            cells = {
                column: "null" if place is None else sql.name(header.names[place])
                for column, place in zip(columns, header.places(columns), strict=True)
            }
            query = f"select {', '.join(_fetch(column, cell) for column, cell in cells.items())} from {name}"
            parameters = []
            if stamps is not None and self.table.changed_at:
                stamp = cells[self.table.changed_at]
                query += f""" where typeof({stamp}) not in ('text', 'integer')
                              or cast({stamp} as text) in (select value from json_each(?))"""
                parameters.append(json.dumps(list(stamps)))
            raw_from_rows(con, columns, source.execute(query, parameters), default=_blob_as_text)
        return Raw(stored=True, marked=True)

    @contextmanager
    def _open(self) -> Iterator[tuple[sqlite3.Connection, str, str]]:
        """The connection, the table's quoted name, and whether it is a `table` or a `view`."""
        with opened(self.path, self.table.url) as source:
            kinds = dict(source.execute("select name, type from sqlite_master where type in ('table', 'view')"))
            wanted = self.table.settings.from_ or self.table.name
            names = [wanted] if wanted in kinds else [name for name in kinds if folded(name) == folded(wanted)]
            if len(names) != 1:
                raise SourceError(f"{self.table.url} has no table {wanted}. {suggestion(wanted, kinds)}")
            yield source, sql.name(names[0]), kinds[names[0]]


@contextmanager
def opened(path: Path, url: str) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise SourceError(f"there is no database at {url}. In a declaration, a relative path starts at the project.")
    try:
        with closing(
            sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=_LOCK_WAIT_SECONDS)
        ) as source:
            yield source
    except sqlite3.Error as error:
        raise SourceError(f"cannot read {url}: {error}.") from None


def _fetch(column: Column, cell: str) -> str:
    if column.type.kind == "blob":
        return f"iif({cell} is null, null, hex({cell}))"
    if column.type.is_number and column.decimal == ",":
        return f"iif(typeof({cell}) = 'real', '{NATIVE}' || quote({cell}), {cell})"
    return cell


def _blob_as_text(blob: bytes) -> str:
    try:
        return blob.decode()
    except UnicodeDecodeError:
        return NOT_TEXT
