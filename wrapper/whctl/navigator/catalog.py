"""The stars in a warehouse, from the records that the kit commits with them. Every name is in lower case."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from whctl import sql


@dataclass(eq=False)
class Star:
    """A dimension, a fact or an aggregate."""

    name: str
    schema: str
    relation: str
    declared: dict[str, Any]
    rows: int
    columns: dict[str, str]
    """Each with its type."""
    is_fresh: bool = True
    """Nothing that it was built from has been built again since."""

    @property
    def kind(self) -> str:
        return str(self.declared["kind"])

    @property
    def sql(self) -> str:
        return sql.name(self.schema, self.relation)

    @property
    def key(self) -> str:
        return str(self.declared["key"]).lower()

    @cached_property
    def keys(self) -> dict[str, str]:
        """A fact's keys, each with the name of the model that it points to."""
        return {key.lower(): to for key, to in self.declared.get("keys", {}).items()}

    @cached_property
    def hierarchies(self) -> list[list[list[str]]]:
        """A dimension's hierarchies, each a list of levels from the finest up, each a list of columns."""
        return [
            [[name.lower() for name in ([level] if isinstance(level, str) else level)] for level in levels]
            for levels in self.declared.get("hierarchies", {}).values()
        ]


@dataclass
class Catalog:
    database: str
    stars: dict[str, Star] = field(default_factory=dict)
    """By model."""

    def of_kind(self, kind: str) -> list[Star]:
        return [star for star in self.stars.values() if star.kind == kind]

    def find(self, *parts: str) -> Star | None:
        """The star that a table's name in SQL stands for."""
        database, schema, relation = ("", "", *(part.lower() for part in parts))[-3:]
        wanted = ("main" if not schema or (schema == self.database and not database) else schema, relation)
        is_here = database in ("", self.database)
        return next((star for star in self.stars.values() if is_here and (star.schema, star.relation) == wanted), None)


def read_catalog(con: sql.Connection) -> Catalog:
    catalog = Catalog(sql.value(con, "select lower(current_database())"))
    columns: dict[tuple[str, str], dict[str, str]] = {}
    for schema, table, column, kind in con.execute("""
        select lower(schema_name), lower(table_name), lower(column_name), lower(data_type) from duckdb_columns()
        where database_name = current_database() and not internal order by column_index""").fetchall():
        columns.setdefault((schema, table), {})[column] = kind
    if ("_whctl", "stars") not in columns:
        return catalog
    records = con.execute("""
        select node, stamp, inputs, name, lower(schema_name), lower(relation), star, row_count
        from _whctl.stars order by name""").fetchall()
    stamps, inputs = (
        {node: stamp for node, stamp, *_ in records},
        {node: json.loads(read) for node, _, read, *_ in records},
    )

    def is_fresh(node: str) -> bool:
        return all(stamps.get(other) == stamp and is_fresh(other) for other, stamp in inputs[node].items())

    for node, _, _, name, schema, relation, declared, rows in records:
        if (schema, relation) in columns:
            catalog.stars[name] = Star(
                name, schema, relation, json.loads(declared), rows, columns[schema, relation], is_fresh(node)
            )
    return catalog
