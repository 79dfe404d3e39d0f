"""Trigger capture on SQLite. It has one writer at a time, so changes are numbered with no gaps, in the order of their commits."""

from collections.abc import Sequence

from whctl.common import sql
from whctl.sources.base import STREAM_COLUMNS, Cursor
from whctl.sources.databases.streams import NOT_RECORDED
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.databases.triggers import EVENTS, PREFIX, Triggers
from whctl.sources.raw import Raw

_READS_THE_ROW = "where _whctl_id = last_insert_rowid()"


class SqliteTriggers(Triggers):
    """Triggers that leave the application free to drop a column.

    SQLite refuses to drop one that a trigger names. So each copies the row with a subquery in an UPDATE of the change table,
    where a name that the table has lost stands for the change table's own column, and so for its default.
    """

    def _triggers(self, table: DatabaseTable) -> dict[str, bool]:
        is_on_table = f"tbl_name = {sql.text(table.relation.name)} collate nocase"
        return dict(self.database.rows(f"select name, {is_on_table} from sqlite_master where type = 'trigger'"))

    def _kept(self, table: DatabaseTable) -> set[str]:
        return {name for name in self.database.columns(self.changes(table)) if not name.startswith(PREFIX)}

    def _copied(self, table: DatabaseTable) -> set[str]:
        """Looks in the triggers' own text, since SQLite rewrites that when a column is renamed."""
        names = sql.listed(map(sql.text, self.own_triggers(table)))
        text = self.database.value(f"select sql from sqlite_master where name in ({names}) and name like '%i'") or ""
        return {name for name in self._kept(table) if sql.name(name) in text.partition(") = (select ")[2]}

    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]:
        changes, kept, declared = sql.name(self.changes(table).name), self._kept(table), list(table.names.values())
        copied, key = sql.listed(map(sql.name, declared)), [sql.name(name) for name in table.key_names]
        moved = " or ".join(f"old.{name} is not new.{name} collate binary" for name in key)

        def stored(row: str) -> str:
            same = " and ".join(
                f"stored.{name} is {row}.{name} and stored.{name} is {row}.{name} collate binary" for name in key
            )
            return f"from {sql.name(table.relation.name)} as stored where {same}"

        # Another trigger may have fired first and changed the row again, so it is read as it stands.
        def record(op: str) -> str:
            return (
                f"\n  insert into {changes} (_whctl_op) select {op} {stored('new')};"
                f"\n  update {changes} set ({copied}) = (select {copied} {stored('new')})\n    {_READS_THE_ROW} and changes() > 0;"
            )

        gone = (
            f"\n  insert into {changes} (_whctl_op, {sql.listed(key)}) select 'd', {sql.listed(key, 'old')}"
            f" where not exists (select 1 {stored('old')});"
        )
        bodies = {"i": record("'i'"), "u": gone + record(f"case when {moved} then 'i' else 'u' end"), "d": gone}
        return [
            f"create table if not exists {changes} (_whctl_id integer primary key autoincrement, _whctl_op text not null,\n"
            "  _whctl_at text not null default (strftime('%Y-%m-%d %H:%M:%fZ', 'now')))",
            *self._drop_triggers(table),
            *(f"alter table {changes} drop column {sql.name(name)}" for name in sorted(kept - set(declared))),
            *(
                f"alter table {changes} add column {sql.name(name)} default {sql.text(NOT_RECORDED)}"
                for name in declared
                if name not in kept
            ),
            *(
                f"create trigger {sql.name(name)} after {EVENTS[op]} on {table.relation.quoted} begin{bodies[op]}\nend"
                for op, name in names.items()
            ),
        ]

    def _remove(self, table: DatabaseTable) -> list[str]:
        return [*self._drop_triggers(table), f"drop table if exists {self.changes(table).quoted}"]

    def _drop_triggers(self, table: DatabaseTable) -> list[str]:
        return [f"drop trigger {sql.name(name)}" for name in self.own_triggers(table)]

    def _together(self, tables: Sequence[DatabaseTable], statements: list[str]) -> list[str]:
        return ["begin immediate", *statements, "commit"]

    def _trimmed(self, table: DatabaseTable) -> int:
        """Needs no tally, since the highest number is how many rows were ever written."""
        changes = self.changes(table)
        highest = f"coalesce((select seq from sqlite_sequence where name = {sql.text(changes.name)}), 0)"
        return int(
            self.database.value(f"select max({highest}, coalesce(max(_whctl_id), 0)) - count(*) from {changes.quoted}")
        )

    def _fetch(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        columns = table.table.columns
        cells = sql.listed(cell or "null" for cell in table.cells(columns).values())
        rows = f"{self.changes(table).quoted} where {self._unread(cursor)} order by _whctl_id"
        return self.database.fetch(
            con, [*columns, *STREAM_COLUMNS], f"select {cells}, _whctl_op, _whctl_at from {rows}"
        )
