"""Which columns of each table are erased for a forgotten person, and which rows are theirs.

The landing stores this, since extraction must apply it without dbt. A column that was once erased stays so, whatever is
declared later.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from whctl.common import sql
from whctl.config.names import folded
from whctl.config.tables import Table
from whctl.landing.landed_schema import LandedSchema

Treatment = Literal["blank", "fill", "pseudonym", "reference", "keep"]
"""What becomes of a personal column. It is made null; given a stand-in, since it must not be null; given its pseudonym, since
it is a key; given that when the row that it refers to is forgotten; or left, since a total is made from it."""

VALUE = "_value"
"""Stands for a column in a link's expressions."""


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Link(_Stored):
    """Columns of one table that hold the key of a row in another."""

    table: str
    columns: list[str]
    parent: str
    parent_columns: list[str]
    expressions: list[str]
    parent_expressions: list[str]
    """What staging makes of each column before the two are compared."""
    belongs_to_parent: bool = False
    """The row's personal data is about the parent, as an order's address is about its customer."""
    owns_parent: bool = False
    """The parent's personal data is about this row, as an address's is about the only customer who has it."""
    only: list[str] | None = None
    """If the row has several parties, the personal columns that are about this one."""

    @property
    def ends(self) -> tuple[object, ...]:
        return self.table, tuple(self.columns), self.parent, tuple(self.parent_columns)


class TableRules(_Stored):
    label: str
    types: dict[str, str]
    """Of every column that it has had. A column with pseudonyms keeps the type that those were made in."""
    key: list[str]
    former_names: dict[str, list[str]] = {}
    """Each column's names in the source and in earlier declarations, folded."""
    treatments: dict[str, Treatment] = {}
    is_dimension: bool = False
    """Each row is a member of a dimension, or a record that is matched."""

    @classmethod
    def declared(cls, table: Table) -> Self:
        return cls(
            label=table.label,
            types={column.name: column.type.sql for column in table.columns},
            key=[column.name for column in table.key],
            former_names={c.name: sorted({*map(folded, (c.name, *c.source_names))}) for c in table.columns},
            treatments={column.name: "blank" for column in table.columns if column.is_personal},
        )

    @classmethod
    def landed(cls, schema: LandedSchema) -> Self:
        """Describes a table that is no longer declared."""
        return cls(
            label=".".join(schema.place),
            types=schema.types,
            key=schema.key,
            former_names={name: sorted({*map(folded, (name, *names))}) for name, names in schema.source_names.items()},
            treatments={name: "blank" for name in schema.personal if name in schema.types},
        )

    @property
    def name(self) -> str:
        return self.label.partition(".")[2]

    @property
    def erased(self) -> list[str]:
        """The columns that are erased when the row itself is about a forgotten person."""
        return [name for name, way in self.treatments.items() if way in ("blank", "fill", "pseudonym")]

    def is_hidden(self, column: str) -> bool:
        """Whether a forgotten person's value of this column must not be stored."""
        return self.treatments.get(column, "keep") != "keep"

    def has_pseudonyms(self, column: str) -> bool:
        return self.treatments.get(column) in ("pseudonym", "reference")

    def find_columns(self, names: Iterable[str]) -> dict[str, str]:
        """Returns, for each of its columns that is among these names, perhaps under a former one, the name that it has there."""
        names = list(names)
        found = {column: name for column in self.types for name in names if name.lower() == column.lower()}
        for name in names:
            now = (
                column for column, former in self.former_names.items() if folded(name) in former and column not in found
            )
            if name not in found.values() and (column := next(now, None)):
                found[column] = name
        return found


class Rules(_Stored):
    tables: dict[str, TableRules] = {}
    links: list[Link] = []

    def links_from(self, table_id: str) -> list[Link]:
        return [link for link in self.links if link.table == table_id]

    def identities(self, table_id: str) -> list[list[str]]:
        """Lists the sets of columns by which a table's rows are known: its key, and any others that are referred to."""
        found = [self.tables[table_id].key, *(link.parent_columns for link in self.links if link.parent == table_id)]
        return [list(columns) for columns in dict.fromkeys(map(tuple, found)) if columns]

    def renamed(self, tables: Mapping[str, str], columns: Mapping[str, Mapping[str, str]]) -> "Rules":
        """Returns the rules under new names. `columns` has each table's, by its old id."""

        def new(table_id: str, names: Sequence[str]) -> list[str]:
            return [columns.get(table_id, {}).get(name, name) for name in names]

        def table_of(table_id: str, old: TableRules) -> TableRules:
            by_name = {
                field: dict(zip(new(table_id, list(given)), given.values(), strict=True))
                for field, given in old.model_dump(include={"types", "former_names", "treatments"}).items()
            }
            return old.model_copy(update=by_name | {"key": new(table_id, old.key)})

        def link_of(old: Link) -> Link:
            names = {
                "table": tables.get(old.table, old.table),
                "parent": tables.get(old.parent, old.parent),
                "columns": new(old.table, old.columns),
                "parent_columns": new(old.parent, old.parent_columns),
                "only": old.only and new(old.table, old.only),
            }
            return old.model_copy(update=names)

        return Rules(
            tables={tables.get(name, name): table_of(name, old) for name, old in self.tables.items()},
            links=list(map(link_of, self.links)),
        )


def read_rules(con: sql.Connection) -> Rules | None:
    """Returns None if nobody has been forgotten."""
    text = sql.value(con, "select rules from landing._whctl.erasure_rules")
    return Rules.model_validate_json(text) if text else None


def save_rules(con: sql.Connection, rules: Rules) -> None:
    con.execute("delete from _whctl.erasure_rules")
    con.execute("insert into _whctl.erasure_rules values (?)", [rules.model_dump_json()])
