"""Triggers write each change of a table to a change table beside it, which whctl then only reads."""

import hashlib
import re
import secrets
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from whctl.common import sql
from whctl.common.errors import LostChangesError, SourceError
from whctl.common.progress import counted
from whctl.sources.base import OP, Cursor
from whctl.sources.databases.database import Database, Relation
from whctl.sources.databases.streams import INSTALL, Stream
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.raw import Raw

PREFIX = "_whctl_"
EVENTS = {"i": "insert", "u": "update", "d": "delete"}

_LONGEST_NAME = 38


class Triggers(Stream):
    """A stream that triggers fill.

    Each trigger's name holds a token, which is new whenever the triggers were absent for a while and so may have missed
    changes.
    """

    events = EVENTS
    sees_every_delete = False
    name_prefix = ""

    def __init__(self, database: Database) -> None:
        self.database = database

    @abstractmethod
    def _triggers(self, table: DatabaseTable) -> dict[str, bool]:
        """Returns the names of the enabled triggers in the table's schema, each with whether it is on this table."""

    @abstractmethod
    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]: ...

    @abstractmethod
    def _drop_triggers(self, table: DatabaseTable) -> list[str]: ...

    @abstractmethod
    def _position(self, table: DatabaseTable, cursor: Cursor | None) -> Cursor:
        """Returns the cursor's fields that mark which rows of the change table are visible now."""

    @abstractmethod
    def _fetch(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        """Reads the changes that the cursor has not passed, in order."""

    def changes(self, table: DatabaseTable) -> Relation:
        """Returns the table's change table. A long name is cut, and ends in a hash."""
        name, schema = table.relation.name, table.relation.schema
        if len(name.encode()) > _LONGEST_NAME:
            name = name.encode()[: _LONGEST_NAME - 9].decode(errors="ignore") + "_" + _digest(name, 8)
        return Relation(schema, PREFIX + name, self.database.name(schema, PREFIX + name))

    def install(self, tables: Sequence[DatabaseTable]) -> list[str]:
        statements = []
        for table in tables:
            token = self._token(table) or self._key_digest(table) + secrets.token_hex(3)
            statements += self._install(
                table, {op: f"{self.name_prefix}{self.changes(table).name}_{token}_{op}" for op in self.events}
            )
        return statements

    def remove(self, tables: Sequence[DatabaseTable], *, is_last: bool) -> list[str]:
        return [
            statement
            for table in tables
            for statement in (*self._drop_triggers(table), f"drop table if exists {self.changes(table).quoted}")
        ]

    def start(self, table: DatabaseTable) -> Cursor:
        return {"token": self._checked_token(table), "rows": self._count(table)} | self._position(table, None)

    def read(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        if self._checked_token(table) != cursor["token"]:
            raise LostChangesError("its triggers were installed anew")
        raw = self._fetch(con, table, cursor)
        gained = sql.value(
            con, f"select count(*) filter ({OP.slot} = 'i') - count(*) filter ({OP.slot} = 'd') from {raw.relation}"
        )
        return replace(raw, cursor={"rows": cursor["rows"] + gained} | self._position(table, cursor))

    def has_missed_changes(self, table: DatabaseTable, cursor: Cursor) -> bool:
        """Whether the cursor is marked as doubtful, or the table's row count disagrees with the changes.

        MySQL's TRUNCATE and SQLite's REPLACE remove rows without firing a trigger.
        """
        return bool(cursor.get("is_doubtful")) or (not self.sees_every_delete and self._count(table) != cursor["rows"])

    def backlog(self, tables: Sequence[DatabaseTable]) -> str:
        rows = sum(int(self.database.value(f"select count(*) from {self.changes(table).quoted}")) for table in tables)
        return f"its change tables hold {counted(rows, 'row')}"

    def own_triggers(self, table: DatabaseTable) -> list[str]:
        """Lists whctl's triggers that are on this table or fill its change table.

        The two can differ, since a renamed table takes its triggers along.
        """
        return [
            name
            for name, is_on_table in self._triggers(table).items()
            if (found := re.fullmatch(f"{self.name_prefix}({PREFIX}.*)_[0-9a-f]{{10}}_[a-z]", name, re.DOTALL))
            and (is_on_table or found[1] == self.changes(table).name)
        ]

    def copied(self, table: DatabaseTable) -> list[str]:
        """Lists the columns for the triggers to copy: those declared, and those that the change table already has."""
        kept = self.database.columns(self.changes(table))
        return [name for name in table.stored if name in kept or name in table.names.values()]

    def require_copied(self, table: DatabaseTable) -> None:
        if lacking := set(table.names.values()) - self.database.columns(self.changes(table)).keys():
            raise SourceError(f"its triggers do not copy {', '.join(sorted(lacking))}. {INSTALL}")

    def _count(self, table: DatabaseTable) -> int:
        return (
            0 if self.sees_every_delete else int(self.database.value(f"select count(*) from {table.relation.quoted}"))
        )

    def _key_digest(self, table: DatabaseTable) -> str:
        return _digest(repr(sorted(table.names[column] for column in table.table.key)), 4)

    def _token(self, table: DatabaseTable) -> str | None:
        start = f"{self.name_prefix}{self.changes(table).name}_{self._key_digest(table)}"
        tokens = [
            name[-12:-2]
            for name, is_on_table in self._triggers(table).items()
            if is_on_table and name.startswith(start)
        ]
        return tokens[0] if tokens and tokens.count(tokens[0]) == len(self.events) else None

    def _checked_token(self, table: DatabaseTable) -> str:
        self.require_followable(table)
        if not (token := self._token(table)):
            raise SourceError(
                f"its triggers are missing, disabled, made for another key, or hidden from a MySQL user without TRIGGER. {INSTALL}"
            )
        return token


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
