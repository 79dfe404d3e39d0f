"""Trigger capture on PostgreSQL.

Each change records its transaction, and the cursor is a snapshot. So the order of commits does not matter.
"""

import re
from typing import TYPE_CHECKING

from whctl.common import sql
from whctl.common.errors import LostChangesError
from whctl.sources.base import Cursor
from whctl.sources.databases.logs import Change, Image, raw_from_changes
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.databases.triggers import EVENTS, Triggers
from whctl.sources.raw import Raw

if TYPE_CHECKING:
    from whctl.sources.databases.postgres.database import Server

_FIELD = re.compile(r'(?:"([^"]*(?:""[^"]*)*)"|([^",)]*))[,)]')


class PostgresTriggers(Triggers):
    """Triggers that store whole rows as text, with their column names, so no ALTER can make the table's writes fail."""

    database: "Server"
    events = EVENTS | {"t": "truncate"}
    sees_every_delete = True
    # Triggers fire in the order of their names, and one that came earlier could change the row again.
    name_prefix = "!"

    def _triggers(self, table: DatabaseTable) -> dict[str, bool]:
        own = f"tgrelid = {self.database.oid(table.relation)} and tgenabled = 'A'"
        return dict(self.database.rows(f"select tgname, true from pg_trigger where {own}"))

    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]:
        changes, target = self.changes(table), table.relation.quoted
        body = f"""
  begin
    insert into {changes.quoted} (_whctl_old, _whctl_new, _whctl_columns) values (old::text, new::text, array(
      select attname from pg_attribute where attrelid = tg_relid and attnum > 0 and not attisdropped order by attnum));
    return null;
  end"""
        statements = [
            "begin",
            f"create table if not exists {changes.quoted} (_whctl_id bigint generated always as identity primary key,\n"
            "  _whctl_xid xid8 not null default pg_current_xact_id(), _whctl_depth integer default pg_trigger_depth(),\n"
            "  _whctl_at timestamptz not null default clock_timestamp(), _whctl_old text, _whctl_new text, _whctl_columns text[])",
            f"create index if not exists {sql.name(changes.name + '_xid')} on {changes.quoted} (_whctl_xid)",
            *self._drop_triggers(table),
            f"create function {changes.quoted}() returns trigger language plpgsql security definer\n"
            "  set search_path = pg_catalog, pg_temp set timezone = 'UTC' set datestyle = 'ISO, YMD' set intervalstyle = iso_8601\n"
            f"  set extra_float_digits = 3 set bytea_output = hex as {sql.text(body)}",
            f"revoke all on function {changes.quoted}() from public",
        ]
        for op, name in names.items():
            statements += [
                f"create trigger {sql.name(name)} after {self.events[op]} on {target}\n"
                f"  for each {'statement' if op == 't' else 'row'} execute function {changes.quoted}()",
                f"alter table {target} enable always trigger {sql.name(name)}",
            ]
        return [*statements, "commit"]

    def _drop_triggers(self, table: DatabaseTable) -> list[str]:
        drops = [f"drop trigger {sql.name(name)} on {table.relation.quoted}" for name in self.own_triggers(table)]
        return [*drops, f"drop function if exists {self.changes(table).quoted}() cascade"]

    def _position(self, table: DatabaseTable, cursor: Cursor | None) -> Cursor:
        if cursor and int(self.database.snapshot.split(":")[1]) < int(cursor["snapshot"].split(":")[1]):
            raise LostChangesError("the database was put back to an earlier state")
        # A change made by another trigger may have been recorded before the change that it overwrote.
        is_overtaken = self.database.value(f"""
            select exists (select from (
                select _whctl_depth < max(_whctl_depth) over (partition by _whctl_xid order by _whctl_id) as is_late
                from {self._after(table, cursor or {"snapshot": self.database.snapshot})}
            ) as changes where is_late)""")
        return {
            "snapshot": self.database.snapshot,
            "is_doubtful": is_overtaken or bool(cursor and cursor["is_doubtful"]),
        }

    def _fetch(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        query = f"select _whctl_at::text, _whctl_columns, _whctl_old, _whctl_new from {self._after(table, cursor)} order by _whctl_id"
        with self.database.streamed(query) as rows:
            changes = (Change(None, at, _image(names, old), _image(names, new)) for at, names, old, new in rows)
            return raw_from_changes(con, table, changes, lambda value, _: value)

    def _after(self, table: DatabaseTable, cursor: Cursor) -> str:
        seen = f"{sql.text(cursor['snapshot'])}::pg_snapshot"
        unseen = f"_whctl_xid >= pg_snapshot_xmin({seen}) and not pg_visible_in_snapshot(_whctl_xid, {seen})"
        return f"{self.changes(table).quoted} where {unseen}"


def _image(names: list[str], row: str | None) -> Image | None:
    """Parses a row's text form. There a null is an empty field, and within quotes a quote or a backslash is doubled."""
    if row is None:
        return None
    fields = (
        field[2] or None if field[1] is None else re.sub(r'(["\\])\1', r"\1", field[1])
        for field in _FIELD.finditer(row, 1)
    )
    return dict(zip(names, fields, strict=True))
