"""Lets a query read `live.<source>.<table>`: a declared table, as its source has it now."""

from collections.abc import Sequence
from contextlib import ExitStack

import sqlglot
from sqlglot import exp

from whctl import sql
from whctl.capture import schedule
from whctl.config.names import suggestion
from whctl.config.project import Project
from whctl.config.sources import load_tables
from whctl.config.tables import Table
from whctl.databases.connections import is_database, open_database
from whctl.databases.database import Database
from whctl.databases.table import DatabaseTable
from whctl.errors import ConfigError, SourceError
from whctl.landing.batches import utc_now
from whctl.progress import Progress, counted
from whctl.values.convert import convert


def attach_live(con: sql.Connection, project: Project, query: str, progress: Progress) -> None:
    """Reads each table that the query names, whole, into memory. Those of one server come from one snapshot."""
    if not (wanted := _named(project, query)):
        return
    con.execute("attach ':memory:' as live (read_write)")
    with ExitStack() as cleanup:
        databases: dict[str, Database] = {}
        for table in wanted:
            if not is_database(table.url, table.source):
                raise ConfigError(f"live.{table.label}: only a database can be read live.")
            if not schedule.is_open(table, utc_now()):
                raise SourceError(f"live.{table.label}: it may be read only in the hours {table.settings.hours}.")
            if table.source not in databases:
                databases[table.source] = cleanup.enter_context(open_database(table.url, table.root, table.source))
            _load(con, DatabaseTable(databases[table.source], table), progress)


def _named(project: Project, query: str) -> Sequence[Table]:
    try:
        found = [table for tree in sqlglot.parse(query, "duckdb") if tree for table in tree.find_all(exp.Table)]
    except (sqlglot.errors.SqlglotError, RecursionError):
        return []
    names = sorted({f"{table.db}.{table.name}".lower() for table in found if table.catalog.lower() == "live"})
    declared = {table.id: table for table in load_tables(project)} if names else {}
    if unknown := [name for name in names if name not in declared]:
        raise ConfigError(f"No table `{unknown[0]}` is declared. {suggestion(unknown[0], declared)}")
    return [declared[name] for name in names]


def _load(con: sql.Connection, source: DatabaseTable, progress: Progress) -> None:
    table = source.table
    progress.step(f"Reading {table.label}")
    convert(con, table, table.columns, source.read(con, table.columns))
    if bad := sql.value(con, "select count(_reason) from typed"):
        progress.warn(f"live.{table.label}: left out {counted(bad, 'row')} that would be rejected.")
    columns = ", ".join(f"{column.slot} as {sql.name(column.name)}" for column in table.columns)
    con.execute(f"""
        create schema if not exists {sql.name("live", table.source)};
        create table {sql.name("live", table.source, table.name)} as
        from (select {columns} from typed where _reason is null) where (\n{table.settings.deleted_when or "false"}\n) is not true""")
    for scratch in ("raw", "typed", "cells", "readings"):  # they would hide the warehouse's tables of these names
        con.execute(f"drop table if exists temp.{scratch}")
