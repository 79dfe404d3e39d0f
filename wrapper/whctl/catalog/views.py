"""Puts back the views that were taken out of a DuckDB warehouse when it was published."""

import duckdb

from whctl.common import sql


def restore_views(con: sql.Connection) -> None:
    """Puts back the views that publishing took out, so that dbt can run one model or test without its parents."""
    saved = con.execute("select schema_name, name, shelved_view from _whctl.published where shelved_view is not null")
    waiting = [
        f"drop table if exists {qualified(con, schema, name)}; {text}" for schema, name, text in saved.fetchall()
    ]
    if waiting and can_run(con, ";".join(waiting)):
        waiting = []
    # A view can be created only after those it reads. One that never can is stale, and dbt will build it anew.
    while (left := [statements for statements in waiting if not can_run(con, statements)]) != waiting:
        waiting = left
    con.execute("update _whctl.published set shelved_view = null where shelved_view is not null")


def qualified(con: sql.Connection, schema: str, name: str) -> str:
    return sql.name(sql.value(con, "select current_database()"), schema, name)


def can_run(con: sql.Connection, statement: str) -> bool:
    try:
        with sql.transaction(con):
            con.execute(statement).fetchall()
    except (duckdb.CatalogException, duckdb.BinderException, duckdb.PermissionException, duckdb.IOException):
        return False
    return True
