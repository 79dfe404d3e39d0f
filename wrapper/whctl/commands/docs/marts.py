"""What the published warehouse holds, by its own records."""

from dataclasses import dataclass

from whctl.catalog.graph import Graph
from whctl.catalog.stars import read_stars
from whctl.common import sql


@dataclass(frozen=True)
class Relation:
    name: str
    node: str | None
    columns: dict[str, str]
    """Each column's type, by its name as stored."""


@dataclass(frozen=True)
class Contents:
    catalog: Graph
    marts: list[Relation]


def read_contents(con: sql.Connection) -> Contents:
    """Reads the stars and marts. A mart is any table or view in `main`, or a published model outside `staging`."""
    has_records = sql.value(con, "from duckdb_tables() where schema_name = '_whctl' and table_name = 'published'")
    records = (
        con.execute("select lower(schema_name), lower(name), node from _whctl.published").fetchall()
        if has_records
        else []
    )
    nodes = {(schema, name): node for schema, name, node in records}
    found = con.execute("""
        select schema_name, table_name, list([column_name, lower(data_type)] order by column_index) from duckdb_columns()
        where database_name = current_database() and not internal group by all order by all""").fetchall()
    marts = []
    for schema, name, columns in found:
        node = nodes.get((schema.lower(), name.lower()))
        if (node.startswith("model.") and schema != "staging") if node else schema == "main":
            marts.append(Relation(name if schema == "main" else f"{schema}.{name}", node, dict(columns)))
    return Contents(read_stars(con), marts)
