"""The tables of a published warehouse's schema `main`, with their types, keys and descriptions."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import duckdb

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Aggregate, Bridge, Fact, Keyed, Match, Node
from whctl.common import sql
from whctl.serving.types import Type, from_duckdb

SCHEMA = "main"
_UNCOLLATED = Type("text"), "decode(encode({}))"
_OF_A_ZONE = re.compile(
    r"(?i)time ?zone|timestamptz|to_timestamp|\b(?:now|today|current_(?:date|time\w*|local\w*)|localtime\w*)\b|%z"
)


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
    needs_utc: bool = False
    """It is a view whose rows may depend on the time zone, and they were built and tested in UTC."""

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
    definitions = """select view_name, sql, true from duckdb_views() where {0}
        union all select table_name, sql, false from duckdb_tables() where {0}"""
    defined = con.execute(definitions.format("database_name = $1 and not internal"), [database]).fetchall()
    has_collations, zoned = any(re.search(r"(?i)\bcollate\b", text) for _, text, _ in defined), _zoned_views(defined)
    tables = {}
    for name, rows, columns in found:
        own = [
            Column(
                column,
                *(
                    _UNCOLLATED
                    if has_collations and kind.startswith("VARCHAR") and "[" not in kind
                    else from_duckdb(kind)
                ),
                text or comment or "",
                is_personal,
            )
            for column, kind, comment in columns
            for text, is_personal in [described.get((name.lower(), column.lower()), ("", None))]
        ]
        tables[name] = Table(
            name, own, described.get((name.lower(), None), ("",))[0], rows or 0, needs_utc=name.lower() in zoned
        )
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


def _zoned_views(defined: list[tuple[str, str, bool]]) -> set[str]:
    """Finds the views that mention a time with a zone, or a table or view that does. Each has a name, SQL, and whether it is a view."""
    zoned = {name.lower() for name, text, _ in defined if _OF_A_ZONE.search(text)}
    views = {name.lower(): text.lower() for name, text, is_view in defined if is_view}
    while more := {
        name
        for name in views.keys() - zoned
        for other in zoned
        if re.search(rf"(?<!\w){re.escape(other)}(?!\w)", views[name])
    }:
        zoned |= more
    return zoned & views.keys()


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
