"""Trigger capture on MySQL and MariaDB. Their DDL has no transactions, so each step of `install` leaves the application safe."""

import hashlib
import secrets
from bisect import bisect_left
from collections.abc import Sequence
from datetime import timedelta

from whctl.common import sql
from whctl.sources.base import STREAM_COLUMNS, Cursor
from whctl.sources.databases.change_table import ChangeTable, within
from whctl.sources.databases.mysql.database import BINARY, Server
from whctl.sources.databases.streams import NOT_RECORDED
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.databases.triggers import EVENTS, PREFIX, Triggers
from whctl.sources.raw import Raw

_RECENT = timedelta(minutes=10)
"""A gap before a row that is younger than this may be a number that is taken but not yet written."""
_NO_SUCH_COLUMN, _NO_SUCH_TABLE = 1054, 1146
_NOT_RECORDED = f"_utf8mb4 x'{NOT_RECORDED.encode().hex()}'"


class MysqlTriggers(Triggers):
    """Triggers that store values as text or bytes, and handle a missing column, so that no ALTER can make a write fail.

    Each column of the change table has a comment: a digest of how its values are copied, and a token that is new whenever the
    column is. A cursor keeps those tokens, and so knows a column that the changes after it may lack.
    """

    database: Server

    def _triggers(self, table: DatabaseTable) -> dict[str, bool]:
        is_on_table = self.database.is_table(table.relation, "event_object_schema", "event_object_table")
        return dict(
            self.database.rows(
                f"select trigger_name, {is_on_table} from information_schema.triggers where trigger_schema = database()"
            )
        )

    def _copies(self, table: DatabaseTable) -> dict[str, tuple[str, str]]:
        """Returns the digest and the token of each copied column of the change table. Format 2's have neither."""
        found = self.database.rows(f"""select column_name, cast(column_comment as char) from information_schema.columns
            where {self.database.is_table(self.changes(table))}""")
        return {name: comment.partition(" ")[::2] for name, comment in found if not name.startswith(PREFIX)}

    def _digest(self, table: DatabaseTable, name: str) -> str:
        stored = table.stored.get(name, "")
        return hashlib.sha256(f"{self.database.as_text('', stored)} {_holder(stored)}".encode()).hexdigest()[:8]

    def _copied(self, table: DatabaseTable) -> set[str]:
        """Lists the copy of a column that has changed its type under no name, so that `install` makes it anew."""
        return {
            name if digest == self._digest(table, name) else "" for name, (digest, _) in self._copies(table).items()
        }

    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]:
        changes, target = self.changes(table).quoted, table.relation.quoted
        columns = ", ".join(self._column_changes(table))
        return [
            *self._create_tables(table),
            # The triggers run as this user, so these fail now where they would otherwise fail the application's writes.
            f"do (select 1 from (select {sql.listed(map(self.database.name, table.names.values()))} from {target} limit 0) as tried)",
            f"insert into {changes} (_whctl_op, _whctl_at) select 'i', now() from dual where false",
            *self._drop_triggers(table, on_table=False),
            f"lock tables {target} write, {changes} write",
            *self._drop_triggers(table, on_table=True),
            *([f"alter table {changes} {columns}"] if columns else []),
            *(
                f"create trigger {self.database.name(table.relation.schema, name)} after {EVENTS[op]} on {target} "
                f"for each row begin\n  {self._body(table, op)}\nend"
                for op, name in names.items()
            ),
            "unlock tables",
        ]

    def _create_tables(self, table: DatabaseTable) -> list[str]:
        """Returns the SQL that makes the change table and its tally. It also tries each privilege before a trigger is dropped."""
        changes, tally, schema = self.changes(table), self.tally(table).quoted, table.relation.schema
        counter, trial, there = f"{changes.name}#counts", f"{changes.name}#trial", self._triggers(table)
        on_changes = {
            counter: f"after delete on {changes.quoted} for each row\n  update {tally} set row_count = row_count + 1",
            trial: f"before update on {changes.quoted} for each row begin end",
        }
        return [
            *([] if self.is_installed(table) else [f"drop table if exists {tally}, {changes.quoted}"]),
            f"create table if not exists {changes.quoted} (_whctl_id bigint auto_increment primary key, _whctl_op char(1) not null,\n"
            "  _whctl_at datetime(6) not null) engine = InnoDB character set utf8mb4",
            f"alter table {changes.quoted} comment 'Changes for whctl to read'",
            # Its foreign key keeps the change table from being truncated, which no trigger could count.
            f"create table if not exists {tally} (id int primary key, row_count bigint not null, never_set bigint,\n"
            f"  foreign key (never_set) references {changes.quoted} (_whctl_id)) engine = InnoDB",
            f"insert ignore into {tally} (id, row_count) values (1, 0)",
            f"update {tally} set row_count = row_count where false",
            *(
                f"create trigger {self.database.name(schema, name)} {body}"
                for name, body in on_changes.items()
                if name not in there
            ),
            f"drop trigger {self.database.name(schema, trial)}",
        ]

    def _column_changes(self, table: DatabaseTable) -> list[str]:
        copies, clauses = self._copies(table), []
        for name in table.names.values():
            quoted, holder, digest = self.database.name(name), _holder(table.stored[name]), self._digest(table, name)
            was = copies.pop(name, None)
            if was == ("", "") and holder != "longblob":  # format 2 copied the same text, but bytes in hex
                clauses.append(f"modify column {quoted} {holder} comment '{digest}'")
            elif not was or was[0] != digest:
                clauses += [f"drop column {quoted}"] * bool(was)
                clauses.append(f"add column {quoted} {holder} comment '{digest} {secrets.token_hex(3)}'")
        return [*(f"drop column {self.database.name(name)}" for name in copies), *clauses]

    def _body(self, table: DatabaseTable, op: str) -> str:
        """Returns a trigger's statements. It inserts with VALUES, since INSERT … SELECT would lock the whole change table."""
        every, key, declared, copies = list(table.names.values()), table.key_names, [], []
        for row, names in {"old": [] if op == "i" else key, "new": [] if op == "d" else every}.items():
            for name in names:
                variable, stored = f"{row}_{every.index(name)}", table.stored[name]
                value = self.database.as_text(f"{row}.{self.database.name(name)}", stored)
                declared.append(f"declare {variable} {_holder(stored)};")
                copies.append(
                    f"begin declare exit handler for {_NO_SUCH_COLUMN} set {variable} = {_NOT_RECORDED}; set {variable} = {value}; end;"
                )

        def insert(event: str, row: str, names: Sequence[str]) -> str:
            columns, values = map(self.database.name, names), (f"{row}_{every.index(name)}" for name in names)
            return (
                f"insert into {self.changes(table).quoted} (_whctl_op, _whctl_at, {sql.listed(columns)})"
                f" values ({event}, utc_timestamp(6), {sql.listed(values)});"
            )

        moved = " or ".join(f"not (cast(old_{n} as binary) <=> cast(new_{n} as binary))" for n in map(every.index, key))
        inserts = {
            "i": [insert("'i'", "new", every)],
            "u": [
                f"if {moved} then",
                insert("'d'", "old", key),
                "end if;",
                insert(f"if({moved}, 'i', 'u')", "new", every),
            ],
            "d": [insert("'d'", "old", key)],
        }
        return "\n  ".join([*declared, f"declare exit handler for {_NO_SUCH_TABLE} begin end;", *copies, *inserts[op]])

    def _remove(self, table: DatabaseTable) -> list[str]:
        return [
            *self._drop_triggers(table),
            f"drop table if exists {self.tally(table).quoted}, {self.changes(table).quoted}",
        ]

    def _drop_triggers(self, table: DatabaseTable, on_table: bool | None = None) -> list[str]:
        is_on_table = self._triggers(table)
        names = [name for name in self.own_triggers(table) if on_table in (None, is_on_table[name])]
        return [f"drop trigger {self.database.name(table.relation.schema, name)}" for name in names]

    def _together(self, tables: Sequence[DatabaseTable], statements: list[str]) -> list[str]:
        """Sets the session up. A trigger keeps the sql_mode that it was made under, and in a strict one a warning would fail the write."""
        return ["set session sql_mode = '', lock_wait_timeout = 1", *statements]

    def _position(self, table: DatabaseTable, rows: ChangeTable, cursor: Cursor, last: int) -> Cursor:
        """Keeps the gaps that are recent, or in which an open transaction has written."""
        recent = self.database.value("select utc_timestamp()") - _RECENT
        gaps = [(first, end, bool(at and at > recent)) for first, end, at in rows.gaps(cursor, last)]
        old = within(gap for gap in gaps if not gap[2])
        uncommitted = self.database.session.uncommitted_rows(
            f"select _whctl_id from {rows.rows} where {old} order by 1"
        )
        written = [number for (number,) in uncommitted]
        return {
            "gaps": [
                [first, end]
                for first, end, is_recent in gaps
                if is_recent or bisect_left(written, first) < bisect_left(written, end + 1)
            ],
            "copies": {name: token for name, (_, token) in self._copies(table).items()},
        }

    def _fetch(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        known, columns = cursor.get("copies", {}), table.table.columns
        copies = {
            name: self.database.name(name) if token == known.get(name, "") else _NOT_RECORDED
            for name, (_, token) in self._copies(table).items()
        }
        cells = sql.listed(copies[table.names[column]] if column in table.names else "null" for column in columns)
        query = f"""select {cells}, _whctl_op, concat(_whctl_at, '+00')
            from {self.changes(table).quoted} where {self._unread(cursor)} order by _whctl_id"""
        return self.database.fetch(con, [*columns, *STREAM_COLUMNS], query)


def _holder(stored: str) -> str:
    """Returns the type in which a trigger keeps a value."""
    return "longblob" if BINARY.match(stored) else "longtext character set utf8mb4"
