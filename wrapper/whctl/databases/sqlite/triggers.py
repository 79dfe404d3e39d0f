"""SQLite has one writer at a time, so its changes are numbered in the order in which they commit."""

from whctl import sql
from whctl.databases.streams import Cursor
from whctl.databases.table import DatabaseTable
from whctl.databases.triggers import EVENTS, Triggers
from whctl.errors import LostChangesError


class SqliteTriggers(Triggers):
    def _trigger_names(self, table: DatabaseTable) -> list[str]:
        own = f"type = 'trigger' and tbl_name = {sql.text(table.relation.name)} collate nocase"
        return [name for (name,) in self.database.rows(f"select name from sqlite_master where {own}")]

    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]:
        changes, kept = sql.name(self.changes(table).name), self.database.columns(self.changes(table))
        copied = [sql.name(name) for name in self.copied(table)]
        moved = " or ".join(
            f"old.{k} is not new.{k} collate binary" for k in (sql.name(table.names[c]) for c in table.table.key)
        )

        def record(op: str, row: str, where: str = "1") -> str:
            return f"\n  insert into {changes} (_whctl_op, {sql.listed(copied)}) select {op}, {sql.listed(copied, row)} where {where};"

        bodies = {
            "i": record("'i'", "new"),
            "u": record("'d'", "old", moved) + record(f"case when {moved} then 'i' else 'u' end", "new"),
            "d": record("'d'", "old"),
        }
        return [
            "begin immediate",
            f"create table if not exists {changes} (_whctl_id integer primary key autoincrement, _whctl_op text not null,\n"
            "  _whctl_at text not null default (strftime('%Y-%m-%d %H:%M:%fZ', 'now')))",
            *(f"alter table {changes} add column {sql.name(name)}" for name in self.copied(table) if name not in kept),
            *(f"drop trigger {sql.name(name)}" for name in self.own_triggers(table)),
            *(
                f"create trigger {sql.name(name)} after {EVENTS[op]} on {table.relation.quoted} begin{bodies[op]}\nend"
                for op, name in names.items()
            ),
            "commit",
        ]

    def _remove(self, table: DatabaseTable) -> list[str]:
        triggers = [f"drop trigger {sql.name(name)}" for name in self.own_triggers(table)]
        return [*triggers, f"drop table if exists {self.changes(table).quoted}"]

    def _position(self, table: DatabaseTable, cursor: Cursor | None) -> Cursor:
        self.require_copied(table)
        last = (
            self.database.value(f"select seq from sqlite_sequence where name = {sql.text(self.changes(table).name)}")
            or 0
        )
        if cursor and last < cursor["last"]:
            raise LostChangesError("the database was put back to an earlier state")
        return {"last": last}

    def _after(self, table: DatabaseTable, cursor: Cursor) -> str:
        self.require_copied(table)
        rows = f"{self.changes(table).quoted} where _whctl_id > {cursor['last']:d}"
        return f"select {table.cells(table.table.columns)}, _whctl_op, _whctl_at from {rows}"
