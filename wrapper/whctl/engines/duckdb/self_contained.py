"""Makes a built warehouse fit to publish: nothing in it needs another file."""

from collections.abc import Sequence

import duckdb

from whctl.catalog.nodes import Node
from whctl.catalog.views import can_run, qualified
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.storage import is_damage

View = tuple[str, str, str]
"""Its schema, name and SQL."""


def views_to_take_out(con: sql.Connection) -> list[View]:
    """Lists the views that read another file, and the calendar's, which are quicker as tables.

    The connection can open no other file afterwards.
    """
    con.execute("set enable_external_access = false")
    calendar = con.execute("select schema_name, relation from _whctl.stars where schema_name = 'main'").fetchall()
    views = con.execute("select schema_name, view_name, sql from duckdb_views() where not internal").fetchall()
    return [
        view for view in views if view[:2] in calendar or not can_run(con, f"describe from {qualified(con, *view[:2])}")
    ]


def take_out(con: sql.Connection, views: list[View], nodes: Sequence[Node]) -> None:
    """Drops the views. One in `main` becomes a table of its rows, so the landing must be attached."""
    models = {(node.relation[1], node.relation[2]): node.name for node in nodes}
    for schema, name in (view[:2] for view in views if view[0] == "main"):
        view = qualified(con, schema, name)
        try:
            with sql.transaction(con):
                con.execute(f"create temp table frozen as from {view}; drop view {view}")
                con.execute(f"create table {view} as from frozen; drop table frozen")
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.IOException) as error:
            if (schema, name) in models or is_damage(error):
                raise WhctlError(
                    f"Model {models.get((schema, name), name)} failed when its rows were read. {error}"
                ) from None
    for schema, name, text in views:
        if sql.value(con, "select count(*) from duckdb_views() where schema_name = ? and view_name = ?", schema, name):
            con.execute(f"drop view {qualified(con, schema, name)}")
        con.execute(
            "update _whctl.published set shelved_view = ? where schema_name = ? and name = ?", [text, schema, name]
        )
