"""What extraction needs of any kind of source. `whctl.sources.kinds` lists the kinds.

A `Source` is an open connection. It gives a `SourceTable` for each declared table, and that lists the `Part`s to read.
The subclasses of `SourceTable` are optional capabilities, which some techniques need or make use of.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from datetime import date, datetime
from typing import Any, Self

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.tables import Column, Table
from whctl.config.types import data_type
from whctl.sources.raw import Raw

Cursor = dict[str, Any]
"""How far a stream has been landed. It is stored as JSON."""

OP = Column("operation", data_type("varchar"), "c_event", ())
"""A streamed change's operation: i(nsert), u(pdate), d(elete) or t(runcate).

A change of key is a delete and an insert.
"""
AT = Column("commit time", data_type("timestamp"), "c_committed", ())
UNCHANGED = Column("unchanged", data_type("varchar"), "c_unchanged", ())
"""In a stream, the slots that an update left as they were and the log leaves out, each followed by a comma."""
STREAM_COLUMNS = (OP, AT, UNCHANGED)


class Part(ABC):
    """Rows that are read in one go: a file, or the result of a query."""

    @abstractmethod
    def read(self, con: sql.Connection, columns: Sequence[Column], cleanup: ExitStack) -> Raw:
        """Reads the rows into a temporary table. `cleanup` stays open for as long as the result is in use.

        Match the `columns` to the source's own with `whctl.sources.header.Header`, which follows `from:` and `optional:`.
        Raise a driver's errors as `SourceError`, or as `DroppedError` if another attempt may succeed.
        """


class Query(Part):
    """A part with no name or date: what the source gives when it is asked."""

    def __init__(self, fetch: Callable[[sql.Connection, Sequence[Column]], Raw]) -> None:
        self._fetch = fetch

    def read(self, con: sql.Connection, columns: Sequence[Column], cleanup: ExitStack) -> Raw:
        return self._fetch(con, columns)


class File(Part):
    """A named part, whose content the landing remembers."""

    name: str
    dated: datetime | None
    """The date in its name, as an instant."""

    def read_ahead(self, con: sql.Connection, columns: Sequence[Column], into: str) -> Raw | None:
        """Gives what `read` would, in the table `into`, if that is quick and needs no Python for each row. Otherwise None."""
        return None

    @property
    @abstractmethod
    def signature(self) -> str:
        """A text that changes whenever the content may have, and is made without reading the file.

        What precedes its first `:` survives a rename.
        """

    @property
    @abstractmethod
    def digest(self) -> str:
        """A hash of what the file says: its unpacked content, and the partitions that it is in."""

    @property
    @abstractmethod
    def digest_of_bytes(self) -> str:
        """A hash of the file as it is stored, which is the digest that landings of formats 1 and 2 recorded."""

    @abstractmethod
    def is_empty(self) -> bool:
        """Whether it has nothing but blanks, so not even a header."""

    @abstractmethod
    def is_being_written(self) -> bool: ...


class SourceTable(ABC):
    """One declared table, at its source."""

    can_read_twice = True
    """False if a reading may cost money or have side effects."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @abstractmethod
    def parts(self) -> Sequence[Part]:
        """Lists all that the source holds for the table now."""

    def signature(self) -> str | None:
        """Returns a text that stays the same only while the rows do, or None if the source cannot tell."""
        return None

    def has_unique_key(self) -> bool:
        """Whether no two rows can have the same key, so that extraction need not check."""
        return False

    def stored_types(self) -> Mapping[str, str]:
        """Returns the type of each of the source's columns, declared or not, if it has types."""
        return {}

    def stored_names(self) -> Mapping[Column, str]:
        """Returns the name in `stored_types` of each declared column that is there."""
        return {}


class FileTable(SourceTable):
    """A table whose parts are files, which arrive, change and go one by one."""

    @abstractmethod
    def parts(self) -> Sequence[File]:
        """Lists the files in order of date, then name."""

    @property
    @abstractmethod
    def is_pattern(self) -> bool:
        """Whether `from:` can match several files."""

    @abstractmethod
    def nothing_found(self) -> SourceError: ...


class Resumable(SourceTable):
    """A table that can give just the rows that are new since a cursor of its own."""

    @abstractmethod
    def after(self, cursor: Any) -> Part:
        """Returns the rows after the cursor. Their `Raw` has the next cursor."""


class Filterable(SourceTable):
    """A table that can filter its rows at the source. Each filter may let more through than was asked for."""

    @abstractmethod
    def stamped(self, stamps: Collection[str]) -> Part:
        """Returns the rows whose `changed_at` is null, or is written as one of these."""

    @abstractmethod
    def since(self, day: date) -> Part:
        """Returns the rows whose `period` is null, or is on that day or later."""


class Streamable(SourceTable):
    """A table that can give each change in order, from a log or from triggers."""

    @abstractmethod
    def consistent_reads(self) -> AbstractContextManager[None]:
        """Makes every read in the block see the same state."""

    @abstractmethod
    def start_stream(self) -> Cursor:
        """Returns the cursor that follows a full extract made now."""

    @abstractmethod
    def changes(self, cursor: Cursor, new_columns: Collection[str]) -> Part:
        """Returns the changes after the cursor, with the `STREAM_COLUMNS`. Their `Raw` has the next cursor.

        The `new_columns` were declared since the cursor, so a change need not have them.
        """

    @abstractmethod
    def needs_full_extract(self, cursor: Cursor) -> bool:
        """Whether rows may have changed in a way that the stream does not show."""


class Source(ABC):
    """An open connection to a declared source."""

    if_unread = (
        "If that is a delivery, widen its table's `from:`. If it is a new table, `whctl add --from` proposes it."
    )
    """What to do about something new that no table reads."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def table(self, table: Table) -> SourceTable: ...

    def consistent_reads(self) -> AbstractContextManager[None]:
        """Makes every read in the block see the same state, if the source can."""
        return nullcontext()

    def expect(self, tables: Sequence[Table], *, lock: bool = False) -> None:  # noqa: B027  most sources need not know
        """Names the tables that are about to be read. With `lock`, it keeps them from being replaced meanwhile, if it can."""

    def unread(self, tables: Sequence[Table], known: Collection[str]) -> list[str] | None:
        """Lists the files or tables that none of these reads, or returns None if the source has neither.

        The `known` ones were listed before, and need no second look.
        """
        return None

    def release(self, table: Table, cursors: Sequence[Cursor]) -> None:  # noqa: B027  most sources hold nothing for whctl
        """Lets the source discard the changes that all of these cursors have passed, in this table's stream."""

    def close(self) -> None:  # noqa: B027  most sources hold nothing open
        """Ends the connection."""
