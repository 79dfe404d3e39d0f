"""Lets a query read `live.<source>.<table>`: a declared table, as its source has it now."""

from collections.abc import Sequence
from contextlib import ExitStack

import sqlglot
from sqlglot import exp

from whctl.common import sql
from whctl.common.errors import ConfigError, SourceError
from whctl.common.progress import Progress, counted
from whctl.config.names import suggestion
from whctl.config.project import Project
from whctl.config.sources import load_tables
from whctl.config.tables import Table
from whctl.extract.runner import schedule
from whctl.landing.batches import utc_now
from whctl.landing.store import open_landing
from whctl.privacy.incoming import Protection
from whctl.sources.base import Source, SourceTable
from whctl.sources.databases.source import DatabaseSource
from whctl.sources.kinds import open_source
from whctl.sources.values.convert import convert


def attach_live(con: sql.Connection, project: Project, query: str, progress: Progress) -> None:
    """Reads each table that the query names, whole, into memory. The tables of one source share a snapshot."""
    if not (wanted := _named(project, query)):
        return
    con.execute("attach ':memory:' as live (read_write)")
    with ExitStack() as cleanup:
        cleanup.enter_context(sql.dropping_temp_tables(con))
        if has_landing := project.landing.exists():  # it knows who is forgotten
            with open_landing(project, read_only=True):
                sql.attach(con, project.landing, "landing")
            cleanup.callback(con.execute, "detach landing")
        sources: dict[str, Source] = {}
        for table in wanted:
            if not schedule.is_open(table, utc_now()):
                raise SourceError(f"live.{table.label}: it may be read only in the hours {table.settings.hours}.")
            if table.source not in sources:
                sources[table.source] = cleanup.enter_context(open_source(table.url, table.root, table.source))
            if not isinstance(sources[table.source], DatabaseSource):
                raise ConfigError(f"live.{table.label}: only a database can be read live.")
            protection = Protection(con, table, has_landing=has_landing)
            _load(con, sources[table.source].table(table), protection, cleanup, progress)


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


def _load(
    con: sql.Connection, source: SourceTable, protection: Protection, cleanup: ExitStack, progress: Progress
) -> None:
    table = source.table
    progress.step(f"Reading {table.label}")
    [whole] = source.parts()
    typed = convert(con, table, table.columns, whole.read(con, table.columns, cleanup))
    protection.protect_rows(typed)
    if bad := sql.value(con, f"select count(_reason) from {typed}"):
        progress.warn(f"live.{table.label}: left out {counted(bad, 'row')} that would be rejected.")
    columns = ", ".join(f"{column.slot} as {sql.name(column.name)}" for column in table.columns)
    con.execute(f"""
        create schema if not exists {sql.name("live", table.source)};
        create table {sql.name("live", table.source, table.name)} as
        from (select {columns} from {typed} where _reason is null) where (\n{table.settings.deleted_when or "false"}\n) is not true""")
