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
    left = set(con.execute("select schema_name, view_name from duckdb_views() where not internal").fetchall())
    with sql.transaction(con):
        for schema, name, _ in (view for view in views if view[:2] in left):
            con.execute(f"drop view {qualified(con, schema, name)}")
        con.execute(
            """update _whctl.published as published set shelved_view = given[3] from unnest(cast(? as varchar[][])) as taken (given)
            where published.schema_name = given[1] and published.name = given[2]""",
            [[list(view) for view in views]],
        )
