"""Trigger capture on SQLite. It has one writer at a time, so changes are numbered in the order in which they commit."""

from whctl.common import sql
from whctl.common.errors import LostChangesError
from whctl.sources.base import AT, OP, Cursor
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.databases.triggers import EVENTS, Triggers
from whctl.sources.raw import Raw


class SqliteTriggers(Triggers):
    def _triggers(self, table: DatabaseTable) -> dict[str, bool]:
        is_on_table = f"tbl_name = {sql.text(table.relation.name)} collate nocase"
        return dict(self.database.rows(f"select name, {is_on_table} from sqlite_master where type = 'trigger'"))

    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]:
        changes, kept = sql.name(self.changes(table).name), self.database.columns(self.changes(table))
        copied = [sql.name(name) for name in self.copied(table)]
        key = [sql.name(table.names[column]) for column in table.table.key]
        moved = " or ".join(f"old.{name} is not new.{name} collate binary" for name in key)

        def now(row: str) -> str:
            same = " and ".join(
                f"stored.{name} is {row}.{name} and stored.{name} is {row}.{name} collate binary" for name in key
            )
            return f"from {sql.name(table.relation.name)} as stored where {same}"

        # Another trigger may have fired first and changed the row again, so it is read as it stands.
        insert = f"\n  insert into {changes} (_whctl_op, {sql.listed(copied)}) select"
        gone = f"{insert} 'd', {sql.listed(copied, 'old')} where not exists (select 1 {now('old')});"
        bodies = {
            "i": f"{insert} 'i', {sql.listed(copied, 'stored')} {now('new')};",
            "u": f"{gone}{insert} case when {moved} then 'i' else 'u' end, {sql.listed(copied, 'stored')} {now('new')};",
            "d": gone,
        }
        return [
            "begin immediate",
            f"create table if not exists {changes} (_whctl_id integer primary key autoincrement, _whctl_op text not null,\n"
            "  _whctl_at text not null default (strftime('%Y-%m-%d %H:%M:%fZ', 'now')))",
            *(f"alter table {changes} add column {sql.name(name)}" for name in self.copied(table) if name not in kept),
            *self._drop_triggers(table),
            *(
                f"create trigger {sql.name(name)} after {EVENTS[op]} on {table.relation.quoted} begin{bodies[op]}\nend"
                for op, name in names.items()
            ),
            "commit",
        ]

    def _drop_triggers(self, table: DatabaseTable) -> list[str]:
        return [f"drop trigger {sql.name(name)}" for name in self.own_triggers(table)]

    def _position(self, table: DatabaseTable, cursor: Cursor | None) -> Cursor:
        self.require_copied(table)
        last = (
            self.database.value(f"select seq from sqlite_sequence where name = {sql.text(self.changes(table).name)}")
            or 0
        )
        if cursor and last < cursor["last"]:
            raise LostChangesError("the database was put back to an earlier state")
        return {"last": last}

    def _fetch(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        self.require_copied(table)
        rows = f"{self.changes(table).quoted} where _whctl_id > {cursor['last']:d} order by _whctl_id"
        columns = table.table.columns
        return self.database.fetch(
            con, [*columns, OP, AT], f"select {table.cells(columns)}, _whctl_op, _whctl_at from {rows}"
        )
