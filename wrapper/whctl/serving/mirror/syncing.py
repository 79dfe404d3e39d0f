"""Brings the mirror to the published load, in one transaction.

The mirror records each table's checksum. A refresh keeps the file that it replaces until the mirror has caught up, and a table
that has that checksum in the old file gets only the rows that differ from it.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import psycopg

from whctl.catalog.stars import read_stars
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import Progress
from whctl.common.stat import database_signature
from whctl.config.address import address_of
from whctl.config.project import Project
from whctl.serving.mirror.rows import Changes, changes_of, checksum, rows_of, send
from whctl.serving.mirror.structure import Structure
from whctl.serving.tables import SCHEMA, Table, read_tables
from whctl.sources.databases.postgres.session import connect

_OLD = "whctl_mirrored"
_MOST_CHECKED_KEYS = 10
"""The server reads a whole fact for each key that leaves a dimension. Past this many, the foreign keys are made anew instead."""
_START = f"""
    set local timezone = 'UTC'; set local datestyle = 'ISO, YMD'; set local intervalstyle = postgres; set local extra_float_digits = 3;
    set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0; set local lock_timeout = '30s';
    set local row_security = off;
    select pg_advisory_xact_lock(hashtext('whctl mirror'));
    do $$ begin
        if to_regnamespace('{SCHEMA}') is null then create schema {SCHEMA}; end if;
        if to_regnamespace('_whctl') is null then create schema _whctl; end if;
    end $$;
    create table if not exists _whctl.mirrored_load (landing_id text not null, signature text not null);
    create table if not exists _whctl.mirrored_tables (table_name text primary key, checksum text not null);
    create or replace function _whctl.note_edit() returns trigger language plpgsql security definer set search_path = pg_catalog as $$ begin
        update _whctl.mirrored_load set signature = '';
        update _whctl.mirrored_tables set checksum = '' where table_name = tg_table_name;
        return null;
    end $$"""
"""A trigger notes any edit to a mirrored table, so that the next refresh replaces its rows."""


def sync(project: Project, landing_id: str, progress: Progress, *, is_whole: bool) -> int | None:
    """Returns how many rows it sent, or None if the mirror had this load. `is_whole` sends every row."""
    signature = database_signature(project.warehouse)
    with _transaction(str(project.mirror)) as server:
        server.execute(_START)
        owner, held = server.execute("select * from _whctl.mirrored_load").fetchone() or (landing_id, "")
        if owner != landing_id:
            raise WhctlError(
                "it mirrors another landing. For this one to take it over, run there: delete from _whctl.mirrored_load"
            )
        if held == signature and not is_whole:
            return None
        progress.step("Updating the mirror")
        with (
            sql.connect(Path(":memory:")) as con,
            tempfile.TemporaryDirectory(prefix="mirroring-", dir=project.work) as scratch,
        ):
            con.execute(f"set temp_directory = {sql.text(scratch)}")
            sql.attach(con, project.warehouse, sql.name(project.warehouse.stem))
            con.execute(f"use {sql.name(project.warehouse.stem)}")
            if project.mirrored.exists() and not is_whole:
                with suppress(WhctlError):
                    sql.attach(con, project.mirrored, _OLD)
            sent = _Update(con, server, project.warehouse.stem, Path(scratch)).run(is_whole=is_whole)
        server.execute("delete from _whctl.mirrored_load")
        server.execute("insert into _whctl.mirrored_load values (%s, %s)", [landing_id, signature])
    return sent


@contextmanager
def _transaction(url: str) -> Iterator[psycopg.Connection[Any]]:
    address = address_of(url, "the var `mirror`")
    if address.scheme not in ("postgresql", "postgres"):
        raise ConfigError("the var `mirror` takes a URL that starts with postgresql://.")
    try:
        with connect(address) as server, server.transaction():
            yield server
    except (psycopg.Error, duckdb.Error) as error:
        # A detail may quote a row, except where it names what depends on a table.
        is_of_dependents = isinstance(error, psycopg.errors.DependentObjectsStillExist)
        message = " ".join(str(error).splitlines()[: 1 + is_of_dependents])
        for secret in address.secrets:
            message = message.replace(secret, "***")
        raise WhctlError(message) from None


class _Update:
    def __init__(self, con: sql.Connection, server: psycopg.Connection[Any], database: str, scratch: Path) -> None:
        self.con, self.server, self.database, self.scratch = con, server, database, scratch
        self.tables = {
            name: Structure(server, table) for name, table in read_tables(con, database, read_stars(con)).items()
        }
        self.held: dict[str, str] = dict(server.execute("select * from _whctl.mirrored_tables").fetchall())

    def run(self, *, is_whole: bool) -> int:
        sums = {name: checksum(self.con, there.table, self.database) for name, there in self.tables.items()}
        changes = {}
        for name, there in self.tables.items():
            if (columns := there.columns()) and name not in self.held:
                raise WhctlError(f"it has a table {SCHEMA}.{name} that whctl did not make. Drop or rename that.")
            is_kept = columns == there.wanted_columns() and not is_whole
            if not is_kept or sums[name] != self.held.get(name):
                changes[name] = (
                    self._changes(there.table) if is_kept else Changes(None, rows_of(there.table, self.database))
                )
        reset = {name for name, each in changes.items() if self._has_many_keys_gone(self.tables[name], each)}
        gone = [Structure(self.server, Table(name, [])) for name in self.held.keys() - self.tables.keys()]
        for there in (*self.tables.values(), *gone):
            linked = {there.table.name, *(parent for parent, _ in there.table.references.values())}
            there.drop_constraints("f", all_of_them=not reset.isdisjoint(linked))
        if gone:
            gone[0].run(f"drop table if exists {sql.listed(there.name for there in gone)}")
        sent = 0
        for name, there in self.tables.items():
            there.drop_constraints("p", all_of_them=False)
            if name in changes:
                there.alter_columns()
                sent += send(self.con, there, changes[name], rows_of(there.table, self.database), self.scratch)
                if not changes[name].removed:
                    there.run(f"analyze {there.name}")
        self.server.execute("set constraints all immediate")
        for kind in "pf":
            for there in self.tables.values():
                there.add_constraints(kind)
        for there in self.tables.values():
            there.comment()
        self.server.execute("delete from _whctl.mirrored_tables")
        self.server.cursor().executemany("insert into _whctl.mirrored_tables values (%s, %s)", list(sums.items()))
        return sent

    def _changes(self, table: Table) -> Changes:
        with suppress(duckdb.BinderException, duckdb.CatalogException):  # there is no old file, or it lacks the table
            is_stored = sql.value(
                self.con, "from duckdb_tables() where database_name = ? and table_name = ?", _OLD, table.name
            )
            if is_stored and checksum(self.con, table, _OLD) == self.held[table.name]:
                return changes_of(self.con, table, self.database, _OLD)
        return Changes(None, rows_of(table, self.database))

    def _has_many_keys_gone(self, there: Structure, changes: Changes) -> bool:
        if not changes.removed:
            return True
        key = sql.listed(map(sql.name, there.table.key))
        is_parent = any(
            there.table.name == parent for each in self.tables.values() for parent, _ in each.table.references.values()
        )
        gone = f"(select {key} from {changes.removed} except select {key} from {changes.added})"
        return is_parent and sql.count(self.con, gone) > _MOST_CHECKED_KEYS
