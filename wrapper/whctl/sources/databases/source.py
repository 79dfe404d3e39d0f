"""A database as a source."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, suppress

from whctl.common.errors import ConfigError, SourceError
from whctl.config.tables import Table
from whctl.sources.base import Cursor, Source
from whctl.sources.databases.database import Database
from whctl.sources.databases.streams import Stream, StreamedTable
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.databases.triggers import PREFIX


class DatabaseSource(Source):
    if_unread = "`whctl add --from` proposes a model for it."

    def __init__(self, database: Database, open_stream: Callable[[Table], Stream] | None = None) -> None:
        self.database, self._open_stream = database, open_stream
        self._streams: dict[str, Stream] = {}
        self._expected: Sequence[Table] = ()

    def stream(self, table: Table) -> Stream:
        """Returns the stream for this table's technique. All tables with that technique share it."""
        technique = table.technique
        if not self._open_stream:
            raise ConfigError(
                f"{table.label}: `capture: {technique.name}` is for PostgreSQL, MySQL, MariaDB and SQLite. Use `timestamp` or `compare`."
            )
        if technique.name not in self._streams:
            self._streams[technique.name] = self._open_stream(table)
            self._streams[technique.name].expected = [each for each in self._expected if each.technique == technique]
        return self._streams[technique.name]

    def table(self, table: Table) -> DatabaseTable:
        if table.technique.is_streamed:
            return StreamedTable(self.stream(table), table)
        return DatabaseTable(self.database, table)

    def expect(self, tables: Sequence[Table], *, lock: bool = False) -> None:
        self._expected, relations = tables, set()
        for table in tables if lock else ():
            with suppress(SourceError):  # a missing table is reported when it is read
                relations.add(DatabaseTable(self.database, table).relation)
        if relations:
            self.database.lock(relations)

    def unread(self, tables: Sequence[Table], known: Collection[str]) -> list[str]:
        read = set()
        for table in tables:
            with suppress(SourceError):
                read.add(DatabaseTable(self.database, table).relation)
        relations = self.database.relations.items()
        return sorted(
            name
            for name, each in relations
            if not (each in read or each.unlike_a_table or each.name.startswith(PREFIX))
        )

    def consistent_reads(self) -> AbstractContextManager[None]:
        return self.database.consistent_reads()

    def release(self, table: Table, cursors: Sequence[Cursor]) -> None:
        self.stream(table).release(cursors)

    def close(self) -> None:
        self.database.close()
