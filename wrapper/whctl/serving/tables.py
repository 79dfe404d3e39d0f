"""The tables of a published warehouse's schema `main`, with their types, keys and descriptions."""

from contextlib import suppress
from dataclasses import dataclass, field

import duckdb

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Aggregate, Bridge, Fact, Keyed, Match, Node
from whctl.common import sql
from whctl.serving.types import Type, from_duckdb

SCHEMA = "main"


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    conversion: str
    """The SQL that gives a stored value that type, with {} for the value."""
    description: str
    is_personal: bool | None
    """None if the last publish did not record it."""


@dataclass
class Table:
    name: str
    columns: list[Column]
    description: str = ""
    rows: int = 0
    key: list[str] = field(default_factory=list)
    references: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each foreign key, its table and column."""

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)


def read_tables(con: sql.Connection, database: str, stars: Graph) -> dict[str, Table]:
    described = {}
    with suppress(duckdb.CatalogException):  # an older whctl built it
        described = {row[:2]: row[2:] for row in con.execute(f"from {sql.name(database)}._whctl.columns").fetchall()}
    found = con.execute(
        f"""select table_name, any_value(estimated_size), list([column_name, data_type, columns.comment] order by column_index)
        from duckdb_columns() as columns left join duckdb_tables() using (database_name, schema_name, table_name)
        where database_name = ? and schema_name = '{SCHEMA}' and not columns.internal group by table_name order by table_name""",
        [database],
    ).fetchall()
    tables = {}
    for name, rows, columns in found:
        own = [
            Column(column, *from_duckdb(kind), text or comment or "", is_personal)
            for column, kind, comment in columns
            for text, is_personal in [described.get((name.lower(), column.lower()), ("", None))]
        ]
        tables[name] = Table(name, own, described.get((name.lower(), None), ("",))[0], rows or 0)
    by_place = {(SCHEMA, name.lower()): table for name, table in tables.items()}
    made = {
        star.name: (star, by_place[place])
        for star in stars.nodes
        if (place := (star.relation[1], star.relation[2])) in by_place
    }
    for star, table in made.values():
        key = [table.column(name) for name in _key(star)]
        table.key = [column.name for column in key if column] if all(key) else []
        has_null = " or ".join(f"{sql.name(name)} is null" for name in table.key) or "false"
        if sql.value(con, f"select 1 from {sql.name(database, SCHEMA, table.name)} where {has_null} limit 1"):
            table.key = []  # a primary key has none
    for star, table in made.values():
        for name, model in _references(star).items():
            column, parent = table.column(name), made[model][1] if model in made else None
            if column and parent and len(parent.key) == 1:
                table.references[column.name] = parent.name, parent.key[0]
    return tables


def _key(star: Node) -> list[str]:
    match star:
        case Bridge():
            return []
        case Keyed():
            return [star.key]
        case Fact():
            return [] if star.keep_superseded else star.grain
        case Aggregate():
            return [level.key for level in star.parts.levels]
        case Match():
            return ["source", "source_key"]
    return []


def _references(star: Node) -> dict[str, str]:
    match star:
        case Fact():
            return star.keys
        case Keyed():
            return {name: role.to for name, role in star.dimensions.items()}
        case Aggregate():
            return {level.key: level.to for level in star.parts.levels}
    return {}
