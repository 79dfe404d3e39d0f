"""A stream gives a table's changes in order, from a cursor on. It is a database's log, or a table that triggers fill."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from whctl.common import sql
from whctl.common.errors import LostChangesError, SourceError
from whctl.config.tables import Column, Table
from whctl.sources.base import OP, Cursor, Part, Query, Streamable
from whctl.sources.databases.database import NativeDatabase
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.raw import Raw
from whctl.sources.values.reading import FAULTY

INSTALL = "Run `whctl capture install`."
NOT_RECORDED = FAULTY + "not recorded"
"""The cell that a stream gives for a column which a change was recorded without."""


class Backlog(NamedTuple):
    """How much the source is holding for a stream."""

    text: str
    is_problem: bool = False


class Stream(ABC):
    def __init__(self, database: NativeDatabase) -> None:
        self.database = database
        self.expected: list[Table] = []
        """The tables that are going to be read from it."""

    @abstractmethod
    def is_installed(self, table: DatabaseTable) -> bool:
        """Whether the source has anything that `install` made for this table."""

    @abstractmethod
    def install(self, tables: Sequence[DatabaseTable]) -> list[str]:
        """Returns the SQL that sets up the stream, or brings it up to date."""

    @abstractmethod
    def remove(self, tables: Sequence[DatabaseTable], *, is_last: bool) -> list[str]:
        """Returns the SQL that takes these tables out of the stream.

        `is_last` when no other table of the source uses it.
        """

    @abstractmethod
    def start(self, table: DatabaseTable) -> Cursor:
        """Returns the cursor that follows a full extract made now. It refuses a set-up that would lose changes."""

    @abstractmethod
    def read(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        """Reads the changes after the cursor, up to the database's snapshot: the table's columns, and the `STREAM_COLUMNS`.

        The result's `cursor` has only the fields to update. It sets `is_doubtful` if the table must be compared whole.
        """

    def release(self, cursors: Sequence[Cursor]) -> None:  # noqa: B027  most streams hold nothing for whctl
        """Lets the source discard the changes that all of these cursors have passed."""

    @abstractmethod
    def backlog(self, tables: Sequence[DatabaseTable]) -> Backlog: ...

    def require_followable(self, table: DatabaseTable) -> None:
        """Refuses a table whose changes cannot all be captured, such as a view or one with no unique key.

        Changes are matched to rows by the key, so the source itself must keep it unique.
        """
        if table.relation.unlike_a_table:
            raise SourceError(
                f"it is {table.relation.unlike_a_table}, whose changes cannot all be followed. Use `timestamp` or `compare`."
            )
        key = set(table.key_names)
        if not any(unique and unique <= key for unique in self.database.unique_keys(table.relation)):
            raise SourceError(
                f"the source has no primary key or unique index on {', '.join(sorted(key))} that is checked at once, "
                "so a change could not be matched to one row. Add one, or use `timestamp` or `compare`."
            )
        self.database.require_whole_table(table.relation)


class StreamedTable(DatabaseTable, Streamable):
    def __init__(self, stream: Stream, table: Table) -> None:
        super().__init__(stream.database, table)
        self.stream = stream

    def consistent_reads(self) -> AbstractContextManager[None]:
        return self.database.consistent_reads()

    def start_stream(self) -> Cursor:
        return self.stream.start(self) | {"definition": self._definition()}

    def changes(self, cursor: Cursor, new_columns: Collection[str]) -> Part:
        def fetch(con: sql.Connection, _: Sequence[Column]) -> Raw:
            raw, table = self.stream.read(con, self, cursor), self.table
            # A bad value must not stop a delete.
            if blanked := ", ".join(f"{column.slot} = null" for column in table.columns if column not in table.key):
                con.execute(f"update {raw.relation} set {blanked} where {OP.slot} = 'd'")
            self._require_recorded(con, raw, new_columns)
            return replace(self.respelled(con, raw, table.columns), cursor=cursor | raw.cursor)

        return Query(fetch)

    def needs_full_extract(self, cursor: Cursor) -> bool:
        return bool(cursor.get("is_doubtful")) or cursor["definition"] != self._definition()

    def _require_recorded(self, con: sql.Connection, raw: Raw, new_columns: Collection[str]) -> None:
        marks = f"({sql.text(NOT_RECORDED)}, hex({sql.text(NOT_RECORDED)}))"
        lacking = [
            column.name
            for column in self.names
            if sql.value(con, f"update {raw.relation} set {column.slot} = null where {column.slot} in {marks}")
            and column.name not in new_columns
        ]
        if lacking:
            raise LostChangesError(f"some were recorded without {', '.join(lacking)}")

    def _definition(self) -> str:
        return hashlib.sha256(self.stream.database.definition(self.relation).encode()).hexdigest()
