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
from whctl.sources.databases.change_table import ChangeTable, unread
from whctl.sources.databases.database import Relation
from whctl.sources.databases.streams import INSTALL, Backlog, Stream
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

    @abstractmethod
    def _triggers(self, table: DatabaseTable) -> dict[str, bool]:
        """Returns the names of the enabled triggers in the table's schema, each with whether it is on this table."""

    @abstractmethod
    def _copied(self, table: DatabaseTable) -> set[str]:
        """Returns the columns that the triggers copy, as this release would have them copied."""

    @abstractmethod
    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]: ...

    @abstractmethod
    def _remove(self, table: DatabaseTable) -> list[str]: ...

    @abstractmethod
    def _fetch(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        """Reads the changes that the cursor has not passed, in order."""

    def _together(self, tables: Sequence[DatabaseTable], statements: list[str]) -> list[str]:
        """Wraps the statements for these tables in one transaction, if the database has those for DDL."""
        return statements

    def _position(self, table: DatabaseTable, rows: ChangeTable, cursor: Cursor, last: int) -> Cursor:
        """Returns the database's own fields of the next cursor, such as its gaps. `cursor` is empty at the start."""
        return {}

    def _unread(self, cursor: Cursor) -> str:
        return unread(cursor)

    def _trimmed(self, table: DatabaseTable) -> int:
        return int(self.database.value(f"select coalesce(sum(row_count), 0) from {self.tally(table).quoted}"))

    def changes(self, table: DatabaseTable) -> Relation:
        """Returns the table's change table. A long name is cut, and ends in a hash."""
        name, schema = table.relation.name, table.relation.schema
        if len(name.encode()) > _LONGEST_NAME:
            name = name.encode()[: _LONGEST_NAME - 9].decode(errors="ignore") + "_" + _digest(name, 8)
        return Relation(schema, PREFIX + name, self.database.name(schema, PREFIX + name))

    def tally(self, table: DatabaseTable) -> Relation:
        """Returns the table in which a trigger on the change table counts the rows that are deleted from that."""
        schema, name = table.relation.schema, f"{self.changes(table).name}#trimmed"
        return Relation(schema, name, self.database.name(schema, name))

    def is_installed(self, table: DatabaseTable) -> bool:
        return bool(self.database.columns(self.changes(table)))

    def install(self, tables: Sequence[DatabaseTable]) -> list[str]:
        due = [table for table in tables if not self._token(table) or self._copied(table) != set(table.names.values())]
        statements = []
        for table in due:
            token = self._token(table) or self._key_digest(table) + secrets.token_hex(3)
            statements += self._install(
                table, {op: f"{self.name_prefix}{self.changes(table).name}_{token}_{op}" for op in self.events}
            )
        return self._together(due, statements) if due else []

    def remove(self, tables: Sequence[DatabaseTable], *, is_last: bool) -> list[str]:
        due = [table for table in tables if self.is_installed(table) or self.own_triggers(table)]
        return self._together(due, [statement for table in due for statement in self._remove(table)]) if due else []

    def start(self, table: DatabaseTable) -> Cursor:
        token = self._checked_token(table)
        rows = ChangeTable(self.database, self.changes(table), self._trimmed(table))
        reached = rows.position({})
        return {"token": token, "rows": self._count(table)} | reached | self._position(table, rows, {}, reached["last"])

    def read(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        if self._checked_token(table) != cursor["token"]:
            raise LostChangesError("its triggers were installed anew")
        raw = self._fetch(con, table, cursor)
        rows = ChangeTable(self.database, self.changes(table), self._trimmed(table))
        reached = rows.advance(cursor, self._unread(cursor))
        reached |= self._position(table, rows, cursor, reached["last"])
        reached["rows"] = cursor["rows"] + sql.value(
            con, f"select count(*) filter ({OP.slot} = 'i') - count(*) filter ({OP.slot} = 'd') from {raw.relation}"
        )
        # MySQL's TRUNCATE and SQLite's REPLACE remove rows without firing a trigger.
        if not self.sees_every_delete and self._count(table) != reached["rows"]:
            reached["is_doubtful"] = True
        return replace(raw, cursor=reached)

    def backlog(self, tables: Sequence[DatabaseTable]) -> Backlog:
        rows = sum(int(self.database.value(f"select count(*) from {self.changes(table).quoted}")) for table in tables)
        return Backlog(f"its change tables hold {counted(rows, 'row')}")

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

    def _count(self, table: DatabaseTable) -> int:
        return (
            0 if self.sees_every_delete else int(self.database.value(f"select count(*) from {table.relation.quoted}"))
        )

    def _key_digest(self, table: DatabaseTable) -> str:
        return _digest(repr(sorted(table.key_names)), 4)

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
        if lacking := set(table.names.values()) - self._copied(table):
            raise SourceError(
                f"its triggers do not copy {', '.join(sorted(lacking))}, or were made for other types or by an earlier whctl. {INSTALL}"
            )
        return token


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
