"""Makes a built warehouse fit to publish: nothing in it needs another file, and nothing is left of removed models."""

from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import duckdb

from whctl import sql
from whctl.build.dbt_run import Relation
from whctl.build.kit_tables import create_kit_tables


def make_self_contained(warehouse: Path, landing: Path, relations: Sequence[Relation]) -> None:
    dependent = _views_over_other_files(warehouse)
    with chdir(landing.parent), sql.connect(warehouse) as con:
        create_kit_tables(con)
        _drop_removed(con, relations)
        con.execute("delete from _whctl.published")
        for relation in relations:
            con.execute(
                "insert into _whctl.published values (?, ?, ?, null)", [relation.node, relation.schema, relation.name]
            )
        _forget_removed(con)
        con.execute(f"attach {sql.text(str(landing))} as landing (read_only)")
        _take_out(con, dependent)
        con.execute("checkpoint")


def restore_views(con: sql.Connection) -> None:
    """Puts back the views that publishing took out, so that dbt can run one model or test without its parents."""
    waiting = con.execute("select node, shelved_view from _whctl.published where shelved_view is not null").fetchall()
    if not waiting:
        return
    con.execute("update _whctl.published set shelved_view = null")
    # A view can be created only after those it reads. One that never can is stale, and dbt will build it anew.
    while (left := [view for view in waiting if not _runs(con, view[1])]) != waiting:
        waiting = left


def _drop_removed(con: sql.Connection, relations: Sequence[Relation]) -> None:
    """Snapshots stay: one with a stock strategy is the only copy of its history."""
    current = {(relation.schema.lower(), relation.name.lower()) for relation in relations}
    earlier = con.execute("""
        select schema_name, name, if(table_type = 'VIEW', 'view', 'table')
        from _whctl.published join information_schema.tables on table_schema = schema_name and table_name = name
        where node not like 'snapshot.%' and table_catalog = current_database()""").fetchall()
    for schema, name, kind in earlier:
        if (schema.lower(), name.lower()) not in current:
            con.execute(f"drop {kind} {_qualified(con, schema, name)}")


def _forget_removed(con: sql.Connection) -> None:
    """A snapshot outlives its declaration, and so must the record of the keys that it has used."""
    is_removed = "node not like 'snapshot.%' and node not in (select node from _whctl.published)"
    for records in ("progress", "fact_years", "stars"):
        con.execute(f"delete from _whctl.{records} where {is_removed}")
    summaries = con.execute(f"""
        select table_name from (select *, split_part(table_name, '#', 1) as node from duckdb_tables())
        where schema_name = '_whctl' and contains(table_name, '#') and {is_removed}""").fetchall()
    for (name,) in summaries:
        con.execute(f"drop table {_qualified(con, '_whctl', name)}")


def _views_over_other_files(warehouse: Path) -> list[tuple[str, str, str]]:
    """Each one's schema, name and SQL."""
    with sql.connect(warehouse, read_only=True) as con:
        con.execute("set enable_external_access = false")
        views = con.execute("select schema_name, view_name, sql from duckdb_views() where not internal").fetchall()
        return [view for view in views if not _runs(con, f"describe from {_qualified(con, view[0], view[1])}")]


def _take_out(con: sql.Connection, dependent: list[tuple[str, str, str]]) -> None:
    """One in `main` becomes a table. The others are shelved."""
    for schema, name, _ in dependent:
        view = _qualified(con, schema, name)
        if schema == "main" and _runs(con, f"create temp table snapshot_of_view as from {view}"):
            con.execute(f"drop view {view}; create table {view} as from snapshot_of_view; drop table snapshot_of_view")
    for schema, name, text in dependent:
        if sql.value(con, "select count(*) from duckdb_views() where schema_name = ? and view_name = ?", schema, name):
            con.execute(f"drop view {_qualified(con, schema, name)}")
            con.execute(
                "update _whctl.published set shelved_view = ? where schema_name = ? and name = ?", [text, schema, name]
            )


def _qualified(con: sql.Connection, schema: str, name: str) -> str:
    return sql.name(sql.value(con, "select current_database()"), schema, name)


def _runs(con: sql.Connection, statement: str) -> bool:
    try:
        con.execute(statement).fetchall()
    except (duckdb.CatalogException, duckdb.BinderException, duckdb.PermissionException, duckdb.IOException):
        return False
    return True
