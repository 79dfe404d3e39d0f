"""Trigger capture on MySQL and MariaDB.

Changes are numbered as they are written, not as they commit. So the cursor keeps the gaps in the numbers that may yet
be filled.
"""

from bisect import bisect_left
from collections.abc import Iterable
from typing import TYPE_CHECKING

from whctl.common import sql
from whctl.sources.base import AT, OP, Cursor
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.databases.triggers import EVENTS, Triggers
from whctl.sources.raw import Raw

if TYPE_CHECKING:
    from whctl.sources.databases.mysql.database import Server

_RECENT = "_whctl_at > utc_timestamp() - interval 10 minute"
"""The condition that a change is recent. A gap before one may be a number that is taken but not yet written."""


class MysqlTriggers(Triggers):
    """Triggers that store values as text, so that widening a column's type cannot make the table's writes fail."""

    database: "Server"

    def _triggers(self, table: DatabaseTable) -> dict[str, bool]:
        is_on_table = self.database.is_table(table.relation, "event_object_schema", "event_object_table")
        return dict(
            self.database.rows(
                f"select trigger_name, {is_on_table} from information_schema.triggers where trigger_schema = database()"
            )
        )

    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]:
        name, changes, copied = self.database.name, self.changes(table).quoted, self.copied(table)
        kept = self.database.columns(self.changes(table))

        def cell(row: str, column: str) -> str:
            return self.database.as_text(f"{row}.{name(column)}", table.stored[column])

        key = [table.names[column] for column in table.table.key]
        moved = " or ".join(f"not (cast({cell('old', k)} as binary) <=> cast({cell('new', k)} as binary))" for k in key)

        def values(op: str, row: str) -> str:
            return f"select {op}, utc_timestamp(6), {sql.listed(cell(row, column) for column in copied)} from dual"

        def trigger(trigger_name: str, event: str, rows: str) -> str:
            return (
                f"create trigger {name(table.relation.schema, trigger_name)} after {event} on {table.relation.quoted} for each row\n"
                f"  insert into {changes} (_whctl_op, _whctl_at, {sql.listed(map(name, copied))})\n  {rows}"
            )

        left, arrived = values("'d'", "old"), values(f"if({moved}, 'i', 'u')", "new")
        rows = {"i": values("'i'", "new"), "u": f"{left} where {moved}\n  union all {arrived}", "d": left}
        return [
            f"create table if not exists {changes} (_whctl_id bigint auto_increment primary key, _whctl_op char(1) not null,\n"
            "  _whctl_at datetime(6) not null) engine = InnoDB character set utf8mb4",
            *(f"alter table {changes} add column {name(column)} longtext" for column in copied if column not in kept),
            *self._drop_triggers(table, on_table=False),
            f"lock tables {table.relation.quoted} write, {changes} write",
            *self._drop_triggers(table, on_table=True),
            *(trigger(trigger_name, EVENTS[op], rows[op]) for op, trigger_name in names.items()),
            "unlock tables",
        ]

    def _drop_triggers(self, table: DatabaseTable, on_table: bool | None = None) -> list[str]:
        is_on_table = self._triggers(table)
        names = [name for name in self.own_triggers(table) if on_table in (None, is_on_table[name])]
        return [f"drop trigger {self.database.name(table.relation.schema, name)}" for name in names]

    def _position(self, table: DatabaseTable, cursor: Cursor | None) -> Cursor:
        self.require_copied(table)
        changes, last = self.changes(table).quoted, cursor["last"] if cursor else 0
        passed = min((first - 1 for first, _ in cursor["gaps"]), default=last) if cursor else 0
        gaps = self.database.rows(f"""
            select previous + 1, _whctl_id - 1, {_RECENT}
            from (
                select _whctl_id, _whctl_at, coalesce(lag(_whctl_id) over (order by _whctl_id), {passed:d}) as previous
                from {changes} where _whctl_id > {passed:d}
            ) as numbered
            where _whctl_id > previous + 1""")
        gaps = [(int(first), int(end), is_recent) for first, end, is_recent in gaps]
        old = _within(gap[:2] for gap in gaps if not gap[2])
        written = [
            number
            for (number,) in self.database.uncommitted_rows(f"select _whctl_id from {changes} where {old} order by 1")
        ]
        return {
            "last": max(last, self.database.value(f"select max(_whctl_id) from {changes}") or 0),
            "gaps": [
                [first, end]
                for first, end, is_recent in gaps
                if is_recent or bisect_left(written, first) < bisect_left(written, end + 1)
            ],
        }

    def _fetch(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        self.require_copied(table)
        cells = sql.listed(
            self.database.name(table.names[c]) if c in table.names else "null" for c in table.table.columns
        )
        query = f"""select {cells}, _whctl_op, concat(_whctl_at, '+00') from {self.changes(table).quoted}
            where _whctl_id > {cursor["last"]:d} or {_within(cursor["gaps"])} order by _whctl_id"""
        return self.database.fetch(con, [*table.table.columns, OP, AT], query)


def _within(gaps: Iterable[tuple[int, ...]]) -> str:
    return " or ".join(f"_whctl_id between {first:d} and {end:d}" for first, end in gaps) or "false"
