"""What whctl needs of any database. An open server connection shows one snapshot of all its tables."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.names import folded, suggestion
from whctl.config.tables import Column
from whctl.sources.raw import Raw

CONNECT_SECONDS = 10
LOCK_WAIT_SECONDS = 30

Condition = Any
"""A filter on rows, in a form that the database's own `read_table` takes. None lets all rows through."""


@dataclass(frozen=True)
class Relation:
    schema: str
    name: str
    quoted: str
    unlike_a_table: str | None = None
    """What it is instead, such as `a view`."""


@dataclass(frozen=True)
class ForeignKey:
    columns: list[str]
    parent: Relation | None
    parent_columns: list[str | None]
    """The columns referred to. None stands for the primary key's column in that position."""


class Database(ABC):
    """What profiling, and the techniques that compare extracts, need."""

    shown: str
    """Its URL as it was declared, with no secret in it."""
    marks_cells = False
    """Whether a fetched cell may start with a mark from `whctl.sources.values.reading`."""

    def name(self, *parts: str) -> str:
        return sql.name(*parts)

    @cached_property
    def relations(self) -> dict[str, Relation]:
        """The tables and views, by the name that `from:` gives."""
        return self._list_relations()

    def find(self, wanted: str) -> Relation:
        known = self.relations
        names = [wanted] if wanted in known else [name for name in known if folded(name) == folded(wanted)]
        if len(names) != 1:
            raise SourceError(f"{self.shown} has no table {wanted}. {suggestion(wanted, known)}")
        return known[names[0]]

    @contextmanager
    def consistent_reads(self) -> Iterator[None]:
        """Makes every read in the block see the same state. A server's reads always do."""
        yield

    def lock(self, relations: Collection[Relation]) -> None:  # noqa: B027  most databases cannot
        """Takes a new snapshot, and keeps these tables from being truncated or replaced for as long as it lasts."""

    def signature(self, relation: Relation) -> str | None:
        """Returns a text that stays the same only while the table does, or None when the database cannot tell."""
        return None

    def always_fits(self, stored: str, column: Column) -> bool:
        """Whether every value of the stored type is one of the declared type, and so can be fetched as that."""
        return False

    def update_triggers(self, relation: Relation) -> list[str]:
        """Returns the SQL of each trigger that is known to run on every update."""
        return []

    def cell(self, value: str, stored: str, column: Column) -> str:
        """Returns the database's own SQL that fetches a value of the type `stored`."""
        return value

    def plain(self, cell: str, stored: str, column: Column) -> str:
        """Returns DuckDB SQL that rewrites a fetched cell in the form that `whctl.sources.values` reads."""
        return cell

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _list_relations(self) -> dict[str, Relation]: ...

    @abstractmethod
    def columns(self, relation: Relation) -> dict[str, str]:
        """Returns each column's type in lower case, by the column's name."""

    @abstractmethod
    def primary_key(self, relation: Relation) -> list[str]: ...

    @abstractmethod
    def unique_keys(self, relation: Relation) -> list[set[str]]:
        """Returns the unique keys that hold for every row, at every moment of a statement."""

    @abstractmethod
    def foreign_keys(self, relation: Relation) -> list[ForeignKey]: ...

    @abstractmethod
    def is_among(self, value: str, stored: str, column: Column, cells: Collection[str]) -> Condition:
        """Returns a condition that holds at least where the value is null, or is fetched as one of `cells`."""

    @abstractmethod
    def is_since(self, value: str, stored: str, day: date) -> Condition:
        """Returns a condition that holds at least where the value is null, or on that day or later."""

    @abstractmethod
    def read_table(
        self,
        con: sql.Connection,
        relation: Relation,
        cells: Mapping[Column, str | None],
        condition: Condition,
        typed: Collection[Column],
    ) -> Raw:
        """Reads the rows that meet the condition into a temporary table, as they were at the snapshot.

        `cells` has what `cell` gave for each column, or None for one that the table lacks. The `typed` columns can be read
        as their declared types.
        """


class NativeDatabase(Database):
    """A database whose SQL whctl writes itself. Only such a one can have streams."""

    def text(self, value: str) -> str:
        return sql.text(value)

    def value(self, query: str) -> Any:
        return next((row[0] for row in self.rows(query)), None)

    def is_since(self, value: str, stored: str, day: date) -> Condition:
        return f"{value} is null or {value} >= '{day}'" if stored.startswith(("date", "timestamp")) else None

    def read_table(
        self,
        con: sql.Connection,
        relation: Relation,
        cells: Mapping[Column, str | None],
        condition: Condition,
        typed: Collection[Column],
    ) -> Raw:
        query = f"select {sql.listed(cell or 'null' for cell in cells.values())} from {relation.quoted}"
        return self.fetch(con, list(cells), f"{query} where {condition}" if condition else query, typed)

    def script(self, statements: Sequence[str]) -> str:
        """Writes statements as the database's own client takes them."""
        return "".join(f"{statement};\n" for statement in statements)

    @abstractmethod
    def rows(self, query: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def fetch(self, con: sql.Connection, columns: Sequence[Column], query: str, typed: Collection[Column] = ()) -> Raw:
        """Reads a query of cells into a temporary table."""

    @abstractmethod
    def change(self, statements: Sequence[str]) -> None:
        """Ends the snapshot, and runs these. Only `whctl capture` calls it."""

    @abstractmethod
    def definition(self, relation: Relation) -> str:
        """Returns a text that changes with any ALTER that could have changed the table's values.

        Neither a log nor a trigger shows such a change.
        """

    def require_whole_table(self, relation: Relation) -> None:
        """Refuses a table whose rows can change with no sign in the log or a trigger."""
