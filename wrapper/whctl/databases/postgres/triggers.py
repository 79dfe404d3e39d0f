"""Each change records its transaction, and the cursor is a snapshot. So the order of commits does not matter."""

from typing import TYPE_CHECKING

from whctl import sql
from whctl.databases.streams import Cursor
from whctl.databases.table import DatabaseTable
from whctl.databases.triggers import EVENTS, Triggers
from whctl.errors import LostChangesError

if TYPE_CHECKING:
    from whctl.databases.postgres.database import Server


class PostgresTriggers(Triggers):
    """The whole row is kept as JSON, so that no change to the table's columns can make its writes fail."""

    database: "Server"
    events = EVENTS | {"t": "truncate"}
    sees_every_delete = True

    def _trigger_names(self, table: DatabaseTable) -> list[str]:
        own = f"tgrelid = {self.database.oid(table.relation)} and tgenabled = 'A'"
        return [name for (name,) in self.database.rows(f"select tgname from pg_trigger where {own}")]

    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]:
        changes, target = self.changes(table), table.relation.quoted
        key = [sql.text(table.names[column]) for column in table.table.key]
        moved = " or ".join(f"to_json(old) ->> {name} is distinct from to_json(new) ->> {name}" for name in key)
        record = f"insert into {changes.quoted} (_whctl_op, _whctl_row) values"
        body = f"""
begin
  if tg_op = 'DELETE' or (tg_op = 'UPDATE' and ({moved})) then
    {record} ('d', to_json(old));
    if tg_op = 'UPDATE' then {record} ('i', to_json(new)); end if;
  else
    {record} (lower(left(tg_op, 1)), to_json(new));
  end if;
  return null;
end"""
        statements = [
            "begin",
            f"create table if not exists {changes.quoted} (_whctl_id bigint generated always as identity primary key,\n"
            "  _whctl_xid xid8 not null default pg_current_xact_id(), _whctl_op text not null,\n"
            "  _whctl_at timestamptz not null default clock_timestamp(), _whctl_row json)",
            f"create index if not exists {sql.name(changes.name + '_xid')} on {changes.quoted} (_whctl_xid)",
            f"drop function if exists {changes.quoted}() cascade",
            f"create function {changes.quoted}() returns trigger language plpgsql security definer\n"
            f"  set search_path = pg_catalog, pg_temp set extra_float_digits = 3 set intervalstyle = iso_8601 as {sql.text(body)}",
            f"revoke all on function {changes.quoted}() from public",
        ]
        for op, name in names.items():
            statements += [
                f"create trigger {sql.name(name)} after {self.events[op]} on {target}\n"
                f"  for each {'statement' if op == 't' else 'row'} execute function {changes.quoted}()",
                f"alter table {target} enable always trigger {sql.name(name)}",
            ]
        return [*statements, "commit"]

    def _remove(self, table: DatabaseTable) -> list[str]:
        changes = self.changes(table).quoted
        return [f"drop function if exists {changes}() cascade", f"drop table if exists {changes}"]

    def _position(self, table: DatabaseTable, cursor: Cursor | None) -> Cursor:
        if cursor and int(self.database.snapshot.split(":")[1]) < int(cursor["snapshot"].split(":")[1]):
            raise LostChangesError("the database was put back to an earlier state")
        return {"snapshot": self.database.snapshot}

    def _after(self, table: DatabaseTable, cursor: Cursor) -> str:
        seen = f"{sql.text(cursor['snapshot'])}::pg_snapshot"
        return f"""
            select {table.cells(table.table.columns, "image.")}, _whctl_op, _whctl_at
            from {self.changes(table).quoted}, json_populate_record(null::{table.relation.quoted}, _whctl_row) as image
            where _whctl_xid >= pg_snapshot_xmin({seen}) and not pg_visible_in_snapshot(_whctl_xid, {seen})"""
