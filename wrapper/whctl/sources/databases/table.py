"""A database as a source: reads a declared table whole, filtered, or as a stream of changes."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date
from functools import cached_property

from whctl.common import sql
from whctl.config.tables import Column, Table
from whctl.sources.base import OP, Cursor, Filterable, Part, Query, Source, Streamable
from whctl.sources.databases.database import Database
from whctl.sources.header import Header
from whctl.sources.raw import Raw
from whctl.sources.values.reading import FAULTY


class DatabaseSource(Source):
    def __init__(self, database: Database) -> None:
        self.database = database

    def table(self, table: Table) -> "DatabaseTable":
        return DatabaseTable(self.database, table)

    def consistent_reads(self) -> AbstractContextManager[None]:
        return self.database.consistent_reads()

    def release(self, table: Table, cursors: Sequence[Cursor]) -> None:
        self.database.stream(table).release(cursors)

    def close(self) -> None:
        self.database.close()


class DatabaseTable(Filterable, Streamable):
    def __init__(self, database: Database, table: Table) -> None:
        super().__init__(table)
        self.database, self.relation = database, database.find(table.settings.from_ or table.name)

    @cached_property
    def stored(self) -> dict[str, str]:
        """The source's columns, each with its type."""
        return self.database.columns(self.relation)

    @cached_property
    def names(self) -> dict[Column, str]:
        """The source's name for each column that it has."""
        header, columns = Header(list(self.stored)), self.table.source_columns
        indexes = zip(columns, header.indexes(columns), strict=True)
        return {column: header.names[index] for column, index in indexes if index is not None}

    def value(self, column: Column) -> tuple[str, str, Column]:
        """Returns a column's quoted name, its stored type and the column: the arguments of `Database.cell`."""
        return self.database.name(self.names[column]), self.stored[self.names[column]], column

    def cells(self, columns: Sequence[Column]) -> str:
        return ", ".join(self.database.cell(*self.value(c)) if c in self.names else "null" for c in columns)

    def signature(self) -> str | None:
        return self.database.signature(self.relation)

    def stored_types(self) -> dict[str, str]:
        return self.stored

    def stored_names(self) -> dict[Column, str]:
        return self.names

    def parts(self) -> list[Part]:
        return [self._where("")]

    def stamped(self, stamps: Collection[str]) -> Part:
        assert self.table.changed_at
        return self._where(self.database.is_among(*self.value(self.table.changed_at), stamps))

    def since(self, day: date) -> Part:
        assert self.table.period
        value, stored, _ = self.value(self.table.period)
        return self._where(self.database.is_since(value, stored, day))

    def consistent_reads(self) -> AbstractContextManager[None]:
        return self.database.consistent_reads()

    def start_stream(self) -> Cursor:
        return self.database.stream(self.table).start(self) | {"definition": self._definition()}

    def changes(self, cursor: Cursor) -> Part:
        def fetch(con: sql.Connection, _: Sequence[Column]) -> Raw:
            raw, table = self.database.stream(self.table).read(con, self, cursor), self.table
            # A bad value must not stop a delete.
            if blanked := ", ".join(f"{column.slot} = null" for column in table.columns if column not in table.key):
                con.execute(f"update {raw.relation} set {blanked} where {OP.slot} = 'd'")
            return replace(self._respelled(con, raw, table.columns), cursor=cursor | raw.cursor)

        return Query(fetch)

    def needs_full_extract(self, cursor: Cursor) -> bool:
        stream = self.database.stream(self.table)
        return cursor["definition"] != self._definition() or stream.has_missed_changes(self, cursor)

    def _definition(self) -> str:
        return hashlib.sha256(self.database.definition(self.relation).encode()).hexdigest()

    def _where(self, condition: str) -> Part:
        """Returns the rows that meet a condition in the database's own SQL, or all of them if it is empty."""

        def fetch(con: sql.Connection, columns: Sequence[Column]) -> Raw:
            query = f"select {self.cells(columns)} from {self.relation.quoted}"
            typed = [column for column in columns if column in self._exact]
            raw = self.database.fetch(con, columns, f"{query} where {condition}" if condition else query, typed)
            return replace(self._respelled(con, raw, columns), typed=[column.slot for column in typed])

        return Query(fetch)

    @cached_property
    def _exact(self) -> set[Column]:
        return {column for column, name in self.names.items() if self.database.always_fits(self.stored[name], column)}

    def has_unique_key(self) -> bool:
        """Whether the source keeps the key unique, and reading it cannot make two keys one."""
        key = {self.names[column] for column in self.table.key if column in self._exact}
        return (
            bool(key)
            and not self.relation.unlike_a_table
            and any(unique <= key for unique in self.database.unique_keys(self.relation))
        )

    def _respelled(self, con: sql.Connection, raw: Raw, columns: Sequence[Column]) -> Raw:
        """Rewrites the cells that the database spells in its own way, so that `whctl.sources.values` can read them."""
        marked = self.database.marks_cells
        for column in (column for column in columns if column in self.names):
            plain = self.database.plain(column.slot, self.stored[self.names[column]], column)
            if plain != column.slot and sql.value(
                con, f"update {raw.relation} set {column.slot} = {plain} where {column.slot} <> {plain}"
            ):
                marked = marked or FAULTY in plain
        return replace(raw, stored=True, marked=marked)
