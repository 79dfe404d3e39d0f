"""Reads a declared table from its database."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from whctl import sql
from whctl.config.tables import Column, Table
from whctl.databases.database import Database
from whctl.readers.header import Header
from whctl.readers.raw import Raw
from whctl.values.reading import FAULTY


class DatabaseTable:
    def __init__(self, database: Database, table: Table) -> None:
        self.database, self.table = database, table
        self.relation = database.find(table.settings.from_ or table.name)

    @cached_property
    def stored(self) -> dict[str, str]:
        """The source's columns, each with its type."""
        return self.database.columns(self.relation)

    @cached_property
    def names(self) -> dict[Column, str]:
        """The source's name for each column that it has."""
        header, columns = Header(list(self.stored)), self.table.source_columns
        places = zip(columns, header.places(columns), strict=True)
        return {column: header.names[place] for column, place in places if place is not None}

    def value(self, column: Column) -> tuple[str, str, Column]:
        """The arguments by which a database knows one of the table's values."""
        return self.database.name(self.names[column]), self.stored[self.names[column]], column

    def cells(self, columns: Sequence[Column]) -> str:
        return ", ".join(self.database.cell(*self.value(c)) if c in self.names else "null" for c in columns)

    def signature(self) -> str | None:
        return self.database.signature(self.relation)

    def read(self, con: sql.Connection, columns: Sequence[Column], where: str = "") -> Raw:
        query = f"select {self.cells(columns)} from {self.relation.quoted}"
        typed = [column for column in columns if column in self._exact]
        self.database.fetch(con, columns, f"{query} where {where}" if where else query, typed)
        return replace(self.respelled(con, columns), typed=[column.slot for column in typed])

    @cached_property
    def _exact(self) -> set[Column]:
        return {column for column, name in self.names.items() if self.database.always_fits(self.stored[name], column)}

    def has_sure_key(self) -> bool:
        """Whether the source keeps the key unique, and reading it cannot make two keys one."""
        key = {self.names[column] for column in self.table.key if column in self._exact}
        return (
            bool(key)
            and not self.relation.unlike_a_table
            and any(unique <= key for unique in self.database.unique_keys(self.relation))
        )

    def stamped(self, stamps: Collection[str]) -> str:
        """A condition that may leave out rows whose `changed_at` is not one of these."""
        assert self.table.changed_at
        return self.database.is_among(*self.value(self.table.changed_at), stamps)

    def respelled(self, con: sql.Connection, columns: Sequence[Column]) -> Raw:
        """Finishes a `raw` that was fetched from this table, or from a stream of its changes."""
        marked = self.database.marks_cells
        for column in (column for column in columns if column in self.names):
            plain = self.database.plain(column.slot, self.stored[self.names[column]], column)
            if plain != column.slot and sql.value(
                con, f"update raw set {column.slot} = {plain} where {column.slot} <> {plain}"
            ):
                marked = marked or FAULTY in plain
        return Raw(stored=True, marked=marked)
