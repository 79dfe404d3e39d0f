"""The tables and views of a DuckDB warehouse, and which node made each."""

from whctl.common import sql

BY_A_HOOK = "hook"
"""Stands in `_whctl.published` for the node of a table that a hook or a test made."""

Location = tuple[str, str]
"""A schema and a name, in lower case."""


def relations_in(con: sql.Connection) -> dict[Location, str]:
    found = con.execute("""
        select lower(schema_name), lower(table_name), 'table' from duckdb_tables() where not temporary
        union all
        select lower(schema_name), lower(view_name), 'view' from duckdb_views() where not internal and not temporary""")
    return {(schema, name): kind for schema, name, kind in found.fetchall()}


def recorded_nodes(con: sql.Connection) -> dict[Location, str]:
    """Returns the node that last made each relation. A history that was removed under format 2 is known only by its progress."""
    found = con.execute("""
        select lower(schema_name), lower(table_name), node, -1 as position from _whctl.progress
        join duckdb_columns() on node = concat('snapshot.', split_part(node, '.', 2), '.', table_name)
        where column_name = 'dbt_scd_id' and data_type = 'BIGINT' and state not like '%"relation"%'
        union all
        select lower(schema_name), lower(name), node, rowid from _whctl.published
        order by position""")
    return {(schema, name): node for schema, name, node, _ in found.fetchall()}
