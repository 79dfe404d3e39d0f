"""Reads the records that the kit commits with each model's rows, whether a refresh or plain dbt built it."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Node, node_from
from whctl.common import sql

Address = tuple[str, ...]
"""A relation's database, schema and name, in lower case."""

_FROM_PROGRESS = ("types", "is_bare")


def read_columns(con: sql.Connection) -> dict[Address, dict[str, str]]:
    """Returns each relation's columns with their types, all in lower case."""
    found = con.execute("""
        select [lower(database_name), lower(schema_name), lower(table_name)],
            list([lower(column_name), lower(data_type)] order by column_index)
        from duckdb_columns() where not internal group by all""").fetchall()
    return {tuple(address): dict(typed) for address, typed in found}


def read_stars(con: sql.Connection, database: str | None = None) -> Graph:
    """Returns the dimensions, facts and aggregates in this or the current database, with their columns and row counts."""
    database, columns = database or str(sql.value(con, "select lower(current_database())")), read_columns(con)
    if (database, "_whctl", "stars") not in columns:
        return Graph([], database)
    records = con.execute(
        f"select node, stamp, inputs, name, schema_name, relation, star, row_count from {sql.name(database)}._whctl.stars"
    ).fetchall()
    stamps = {node: stamp for node, stamp, *_ in records}
    inputs = {node: json.loads(read) for node, _, read, *_ in records}

    def is_fresh(node: str) -> bool:
        return all(stamps.get(other) == stamp and is_fresh(other) for other, stamp in inputs[node].items())

    nodes = []
    for node, _, _, name, schema, table, star, rows in records:
        schema, table = schema.lower(), table.lower()
        if own := columns.get((database, schema, table)):
            fields = {"id": node, "name": name, "relation": ["", schema, table], "star": json.loads(star)}
            nodes.append(node_from(fields | {"columns": own, "rows": rows, "is_fresh": is_fresh(node)}))
    return Graph(nodes, database)


def resolved_by_kit(
    rows: Callable[[str], list[tuple[Any, ...]]], stars: str, progress: str
) -> dict[str, dict[str, Any]]:
    """Returns what the kit worked out while it built each node, by id. `rows` runs a query on the two named tables."""
    found = {node: json.loads(star) for node, star in rows(f"select node, star from {stars}")}
    for node, text in rows(f"select node, state from {progress}"):
        state = json.loads(text)
        found.setdefault(node, {}).update({key: state[key] for key in _FROM_PROGRESS if key in state})
    return found


def with_resolved(stored: Iterable[Mapping[str, Any]], resolved: Mapping[str, Mapping[str, Any]]) -> list[Node]:
    """Makes nodes from their stored form, each with what `resolved_by_kit` has for it."""
    return [
        node_from({**node, "star": node["star"] and {**node["star"], **resolved.get(node["id"], {})}})
        for node in stored
    ]


def removed_tables(con: sql.Connection, endings: str = "removed") -> list[str]:
    """Lists the tables of `_whctl` that hold the rows of removed models, or with other `endings`, their keys too."""
    found = con.execute(f"""select table_name from duckdb_tables()
        where database_name = current_database() and schema_name = '_whctl' and regexp_matches(table_name, '#({endings})$')""")
    return [name for (name,) in found.fetchall()]
