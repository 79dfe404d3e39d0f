"""A stream gives a table's changes in order, from a cursor on. It is a database's log, or a table that triggers fill."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.sources.base import Cursor
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.raw import Raw

INSTALL = "Run `whctl capture install`."


class Stream(ABC):
    @abstractmethod
    def install(self, tables: Sequence[DatabaseTable]) -> list[str]:
        """Returns the SQL that sets up the stream. It is safe to run twice."""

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
        """Reads the changes after the cursor, up to the database's snapshot: the table's columns, `OP` and `AT`.

        The result's `cursor` has only the fields to update.
        """

    def has_missed_changes(self, table: DatabaseTable, cursor: Cursor) -> bool:
        return False

    def release(self, cursors: Sequence[Cursor]) -> None:  # noqa: B027  most streams hold nothing for whctl
        """Lets the source discard the changes that all of these cursors have passed."""

    @abstractmethod
    def backlog(self, tables: Sequence[DatabaseTable]) -> str:
        """Describes how much the source is holding for this stream."""

    def require_followable(self, table: DatabaseTable) -> None:
        """Refuses a table whose changes cannot all be captured, such as a view or one with no unique key.

        Changes are matched to rows by the key, so the source itself must keep it unique.
        """
        if table.relation.unlike_a_table:
            raise SourceError(
                f"it is {table.relation.unlike_a_table}, whose changes cannot all be followed. Use `timestamp` or `compare`."
            )
        key = {table.names.get(column, column.name) for column in table.table.key}
        if not any(unique and unique <= key for unique in table.database.unique_keys(table.relation)):
            raise SourceError(
                f"the source has no primary key or unique index on {', '.join(sorted(key))} that is checked at once, "
                "so a change could not be matched to one row. Add one, or use `timestamp` or `compare`."
            )
        table.database.require_whole_table(table.relation)
