"""A SQLite file. It is opened read-only, and is not kept locked between reads, since that would block its writers."""

import json
import re
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.stat import signature
from whctl.config.tables import Column
from whctl.sources.databases.database import LOCK_WAIT_SECONDS, ForeignKey, NativeDatabase, Relation
from whctl.sources.raw import Raw
from whctl.sources.values.reading import NATIVE, NOT_TEXT

_COARSEST_CLOCK_SECONDS = 2
_SHADOW = re.compile("_(data|idx|content|docsize|config|segments|segdir|stat|node|parent|rowid)$")


class Sqlite(NativeDatabase):
    marks_cells = True

    def __init__(self, path: Path, url: str) -> None:
        if not path.is_file():
            raise SourceError(
                f"there is no database at {url}. In a declaration, a relative path starts at the project."
            )
        self.path, self.shown = path.resolve(), url
        with self._explained():
            self._con = sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True, timeout=LOCK_WAIT_SECONDS)

    @contextmanager
    def _explained(self, verb: str = "read") -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SourceError(f"cannot {verb} {self.shown}: {error}.") from None

    def close(self) -> None:
        self._con.close()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._explained():
            return self._con.execute(query).fetchall()

    def change(self, statements: Sequence[str]) -> None:
        with self._explained("change"), closing(sqlite3.connect(self.path, timeout=LOCK_WAIT_SECONDS)) as con:
            for statement in statements:
                con.execute(statement)

    @contextmanager
    def consistent_reads(self) -> Iterator[None]:
        if self._con.in_transaction:
            yield
            return
        self.rows("begin")
        try:
            yield
        finally:
            self._con.rollback()

    def signature(self, relation: Relation) -> str | None:
        log = self.path.with_name(self.path.name + "-wal")
        files = [path.stat() for path in (self.path, log) if path.exists() and path.stat().st_size]
        if relation.unlike_a_table or any(time.time() - stat.st_ctime < _COARSEST_CLOCK_SECONDS for stat in files):
            return None
        return " ".join(map(signature, files))

    def _list_relations(self) -> dict[str, Relation]:
        entries = self.rows("""
            select name, type, sql from sqlite_master
            where type in ('table', 'view') and name not like 'sqlite\\_%' escape '\\' order by name""")
        virtual = tuple(f"{name}_" for name, _, text in entries if re.match(r"(?i)create\s+virtual", text))
        relations = {}
        for name, kind, _ in entries:
            is_virtual = f"{name}_" in virtual or (name.startswith(virtual) and _SHADOW.search(name))
            unlike = "a view" if kind == "view" else "a virtual table, or part of one" if is_virtual else None
            relations[name] = Relation("main", name, sql.name(name), unlike)
        return relations

    def columns(self, relation: Relation) -> dict[str, str]:
        return dict(
            self.rows(f"select name, lower(type) from pragma_table_xinfo({sql.text(relation.name)}) where hidden <> 1")
        )

    def definition(self, relation: Relation) -> str:
        return str(
            self.value(f"select sql from sqlite_master where type = 'table' and name = {sql.text(relation.name)}")
        )

    def primary_key(self, relation: Relation) -> list[str]:
        return [
            row[0]
            for row in self.rows(f"select name from pragma_table_info({sql.text(relation.name)}) where pk order by pk")
        ]

    def unique_keys(self, relation: Relation) -> list[set[str]]:
        indexed = self.rows(f"""
            select json_group_array(part.name)
            from pragma_index_list({sql.text(relation.name)}) as list, pragma_index_info(list.name) as part
            where list."unique" and not list.partial group by list.name""")
        return [set(self.primary_key(relation)), *(set(json.loads(names)) for (names,) in indexed)]

    def foreign_keys(self, relation: Relation) -> list[ForeignKey]:
        parents = {name.lower(): parent for name, parent in self.relations.items()}
        rows = self.rows(
            f'select id, "table", "from", "to" from pragma_foreign_key_list({sql.text(relation.name)}) order by id, seq'
        )
        groups = [list(group) for _, group in groupby(rows, key=lambda row: row[0])]
        return [
            ForeignKey([p[2] for p in parts], parents.get(parts[0][1].lower()), [p[3] for p in parts])
            for parts in groups
        ]

    def update_triggers(self, relation: Relation) -> list[str]:
        triggers = self.rows(
            f"select sql from sqlite_master where type = 'trigger' and tbl_name = {sql.text(relation.name)}"
        )
        return [text for (text,) in triggers if re.search(r"(?i)\bupdate\s+on\b", text) and "_whctl_" not in text]

    def cell(self, value: str, stored: str, column: Column) -> str:
        if column.type.kind == "blob":
            return f"iif({value} is null, null, hex({value}))"
        if column.type.is_number and column.decimal == ",":
            return f"iif(typeof({value}) = 'real', '{NATIVE}' || quote({value}), {value})"
        return value

    def is_among(self, value: str, stored: str, column: Column, cells: Collection[str]) -> str:
        listed = f"select value from json_each({sql.text(json.dumps(list(cells)))})"
        return f"typeof({value}) not in ('text', 'integer') or cast({value} as text) in ({listed})"

    def is_since(self, value: str, stored: str, day: date) -> str:
        """Returns a condition that leaves out only ISO dates before that day, since a column can hold any format."""
        return (
            f"({value} glob '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*' and cast({value} as text) < '{day}') is not 1"
        )

    def fetch(self, con: sql.Connection, columns: Sequence[Column], query: str, typed: Collection[Column] = ()) -> Raw:
        with self._explained():
            return Raw().with_rows(con, columns, self._con.execute(query), default=_blob_as_text)


def _blob_as_text(blob: bytes) -> str:
    try:
        return blob.decode()
    except UnicodeDecodeError:
        return NOT_TEXT
