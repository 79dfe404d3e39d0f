"""Keeps each published load open for as long as a transaction reads it."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import duckdb

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.stat import database_signature
from whctl.config.project import Project
from whctl.config.sources import load_tables
from whctl.navigator import Navigator
from whctl.serving.catalog.database import Catalog
from whctl.serving.errors import SqlError
from whctl.serving.results import Planned
from whctl.serving.tables import Table, read_tables
from whctl.serving.translation.macros import MACROS, define_macros

_MOST_PLANS = 500
_MOST_SPARE_CURSORS = 8


@dataclass
class Visible:
    """What one kind of user sees of a load."""

    tables: dict[str, Table]
    hidden: dict[str, list[str]]
    database: str

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.tables, self.database)


class Load:
    """The warehouse file as it was when opened. A refresh puts another in its place, and never writes to this one."""

    def __init__(self, project: Project, memory: str) -> None:
        self.signature, self.readers = database_signature(project.warehouse), 0
        self.navigator, self._database = Navigator(project.warehouse), project.warehouse.stem
        con = self.navigator.con
        self.navigator.trust(MACROS)
        self.navigator.aggregates  # noqa: B018 - read now, so that every thread shares it
        tables = read_tables(con, self._database, self.navigator.catalog)
        self.visible = {True: Visible(tables, {}, self._database), False: _without_personal(tables, project)}
        self._lock, self._spare = threading.Lock(), list[tuple[sql.Connection, str]]()
        self._plans = OrderedDict[Hashable, Planned]()
        # The translation already names no file. With these, a mistake in it still could not reach one.
        con.execute(f"""
            set memory_limit = {sql.text(memory)}; set temp_directory = '';
            set enable_external_access = false; set disabled_filesystems = 'LocalFileSystem';
            set allowed_configs = ['TimeZone', 'search_path', 'schema']; set lock_configuration = true""")

    @contextmanager
    def cursor(self, time_zone: str) -> Iterator[sql.Connection]:
        with self._lock:
            cursor, zone = self._spare.pop() if self._spare else (self.navigator.con.cursor(), "")
        is_reusable = False
        try:
            if not zone:
                cursor.execute(f"use {sql.name(self._database)}")
                define_macros(cursor)
            if zone != time_zone:
                cursor.execute(f"set session TimeZone = {sql.text(time_zone)}")
            yield cursor
            is_reusable = len(self._spare) < _MOST_SPARE_CURSORS
        finally:
            self._spare.append((cursor, time_zone)) if is_reusable else cursor.close()

    def recall(self, key: Hashable) -> Planned | None:
        with self._lock:
            if found := self._plans.get(key):
                self._plans.move_to_end(key)
            return found

    def remember(self, key: Hashable, planned: Planned) -> None:
        with self._lock:
            self._plans[key] = planned
            if len(self._plans) > _MOST_PLANS:
                self._plans.popitem(last=False)


class Loads:
    def __init__(self, project: Project, memory: str) -> None:
        self.project, self.memory, self._lock = project, memory, threading.Lock()
        self._newest: Load | None = Load(project, memory)

    def acquire(self, load: Load | None = None) -> Load:
        """Returns that load, or else the newest. It stays open until it is released."""
        with self._lock:
            if not load:
                self._retire_if_replaced()
                try:
                    load = self._newest = self._newest or Load(self.project, self.memory)
                except (WhctlError, duckdb.Error) as error:
                    raise SqlError("57P03", f"the warehouse cannot be opened: {error}") from None
            load.readers += 1
            return load

    def release(self, load: Load) -> None:
        with self._lock:
            load.readers -= 1
            if not load.readers and load is not self._newest:
                load.navigator.con.close()

    def let_go_of_replaced(self) -> None:
        """Frees the disk space of a file that a refresh has replaced, even if nobody asks for the new one."""
        if self._lock.acquire(blocking=False):
            try:
                self._retire_if_replaced()
            finally:
                self._lock.release()

    def _retire_if_replaced(self) -> None:
        try:
            signature = database_signature(self.project.warehouse)
        except OSError:
            signature = ""
        if (old := self._newest) and old.signature != signature:
            self._newest = None
            if not old.readers:
                old.navigator.con.close()


def _without_personal(tables: dict[str, Table], project: Project) -> Visible:
    """A column of which nothing is recorded, as after plain dbt, counts as personal if the project has any that is."""
    is_unknown_personal = False
    if any(column.is_personal is None for table in tables.values() for column in table.columns):
        try:
            is_unknown_personal = any(column.is_personal for table in load_tables(project) for column in table.columns)
        except WhctlError:
            is_unknown_personal = True
    hidden = {
        name: [
            each.name
            for each in table.columns
            if (is_unknown_personal if each.is_personal is None else each.is_personal)
        ]
        for name, table in tables.items()
    }
    shown = {
        name: replace(
            table,
            columns=columns,
            key=table.key if set(table.key).isdisjoint(hidden[name]) else [],
            references={
                column: (parent, key)
                for column, (parent, key) in table.references.items()
                if column not in hidden[name] and key not in hidden[parent]
            },
        )
        for name, table in tables.items()
        if (columns := [column for column in table.columns if column.name not in hidden[name]])
    }
    return Visible(shown, hidden, project.warehouse.stem)
