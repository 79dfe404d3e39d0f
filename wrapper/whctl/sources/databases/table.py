"""Reads a declared table of a database, whole or filtered."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

from whctl.common import sql
from whctl.config.tables import Column, Table
from whctl.sources.base import Filterable, Part, Query
from whctl.sources.databases.database import Condition, Database
from whctl.sources.header import Header
from whctl.sources.raw import Raw
from whctl.sources.values.reading import FAULTY


class DatabaseTable(Filterable):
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

    def cells(self, columns: Sequence[Column]) -> dict[Column, str | None]:
        return {column: self.database.cell(*self.value(column)) if column in self.names else None for column in columns}

    @property
    def key_names(self) -> list[str]:
        """The source's names for the columns of the declared key."""
        return [self.names.get(column, column.name) for column in self.table.key]

    def signature(self) -> str | None:
        return self.database.signature(self.relation)

    def stored_types(self) -> dict[str, str]:
        return self.stored

    def stored_names(self) -> dict[Column, str]:
        return self.names

    def parts(self) -> list[Part]:
        return [self._where(None)]

    def stamped(self, stamps: Collection[str]) -> Part:
        assert self.table.changed_at
        return self._where(self.database.is_among(*self.value(self.table.changed_at), stamps))

    def since(self, day: date) -> Part:
        assert self.table.period
        value, stored, _ = self.value(self.table.period)
        return self._where(self.database.is_since(value, stored, day))

    def _where(self, condition: Condition) -> Part:
        def fetch(con: sql.Connection, columns: Sequence[Column]) -> Raw:
            typed = [column for column in columns if column in self._exact]
            raw = self.database.read_table(con, self.relation, self.cells(columns), condition, typed)
            return replace(self.respelled(con, raw, columns), typed=[column.slot for column in typed])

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

    def respelled(self, con: sql.Connection, raw: Raw, columns: Sequence[Column]) -> Raw:
        """Rewrites the cells that the database spells in its own way, so that `whctl.sources.values` can read them."""
        marked = self.database.marks_cells
        for column in (column for column in columns if column in self.names):
            plain = self.database.plain(column.slot, self.stored[self.names[column]], column)
            if plain != column.slot and sql.value(
                con, f"update {raw.relation} set {column.slot} = {plain} where {column.slot} <> {plain}"
            ):
                marked = marked or FAULTY in plain
        return replace(raw, stored=True, marked=marked)
