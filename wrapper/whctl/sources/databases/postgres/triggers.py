"""Trigger capture on PostgreSQL."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.sources.base import Cursor
from whctl.sources.databases.change_table import ChangeTable
from whctl.sources.databases.logs import Change, Image, raw_from_changes
from whctl.sources.databases.postgres.database import Server
from whctl.sources.databases.postgres.session import in_transaction
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.databases.triggers import EVENTS, PREFIX, Triggers
from whctl.sources.raw import Raw

_FIELD = re.compile(r'(?:"([^"]*(?:""[^"]*)*)"|([^",)]*))[,)]')
_DEFINER = "returns trigger language plpgsql security definer set search_path = pg_catalog, pg_temp"
# The triggers' arguments are the declared columns. If naming them fails, it looks up which the table has, so no ALTER can break it.
_RECORD = """
  declare
    names text[] := tg_argv;
    copy text;
    old_row text;
    new_row text;
  begin
    if to_regclass({changes_text}) is null then return null; end if;
    begin
      begin
        if tg_op in ('UPDATE', 'DELETE') then old_row := row({old})::text; end if;
        if tg_op in ('UPDATE', 'INSERT') then new_row := row({new})::text; end if;
      exception when syntax_error_or_access_rule_violation then
        select array_agg(attname), 'select row(' || string_agg(format('($1).%I', attname), ', ') || ')::text' into names, copy
        from pg_attribute where attrelid = tg_relid and attname = any(tg_argv) and not attisdropped;
        if tg_op in ('UPDATE', 'DELETE') then execute copy into old_row using old; end if;
        if tg_op in ('UPDATE', 'INSERT') then execute copy into new_row using new; end if;
      end;
      if octet_length(old_row) > 5e8 or octet_length(new_row) > 5e8 then raise program_limit_exceeded; end if;
    exception when program_limit_exceeded or internal_error or null_value_not_allowed or syntax_error_or_access_rule_violation then
      select null, null, null into names, old_row, new_row;
    end;
    insert into {changes} (_whctl_old, _whctl_new, _whctl_columns) values (old_row, new_row, names);
    return null;
  end"""
_COUNT_TRIMMED = """
  begin
    if tg_op = 'DELETE' then insert into {tally} select count(*) from trimmed having count(*) > 0;
    else insert into {tally} select count(*) from {changes};
    end if;
    return null;
  end"""


class PostgresTriggers(Triggers):
    """Triggers that store the declared columns as one text, with their names."""

    database: Server
    events = EVENTS | {"t": "truncate"}
    sees_every_delete = True
    # Triggers fire in the order of their names, and one that came earlier could change the row again.
    name_prefix = "!"

    def require_followable(self, table: DatabaseTable) -> None:
        super().require_followable(table)
        if self.database.is_partitioned(table.relation):
            raise SourceError("it is partitioned, and no trigger fires when a partition comes or goes. Use `log`.")
        for name, is_stored in self.database.generated_columns(table.relation).items():
            if name in table.names.values() and not is_stored:
                raise SourceError(f"a trigger cannot read the virtual column {name}. Derive it in staging.")

    def _triggers(self, table: DatabaseTable) -> dict[str, bool]:
        own = f"tgrelid = {self.database.oid(table.relation)} and tgenabled = 'A'"
        return dict(self.database.rows(f"select tgname, true from pg_trigger where {own}"))

    def _copied(self, table: DatabaseTable) -> set[str]:
        arguments = self.database.value(f"""
            select convert(replace_nuls, getdatabaseencoding(), 'UTF8')
            from pg_trigger, decode(replace(encode(tgargs, 'escape'), '\\000', '\\001'), 'escape') as replace_nuls
            where tgrelid = {self.database.oid(table.relation)} and tgname in ({sql.listed(map(sql.text, self.own_triggers(table)))})
                and {self.database.oid(self.tally(table))} is not null""")
        return set((arguments or b"").decode().split("\x01")[:-1])

    def _install(self, table: DatabaseTable, names: dict[str, str]) -> list[str]:
        changes, tally, target = self.changes(table).quoted, self.tally(table).quoted, table.relation.quoted
        parts = {"changes": changes, "changes_text": sql.text(changes), "tally": tally}
        parts |= {row: sql.listed(map(sql.name, table.names.values()), row) for row in ("old", "new")}
        declared = sql.listed(map(sql.text, table.names.values()))
        statements = [
            f"create table if not exists {changes} (_whctl_id bigint generated always as identity primary key,\n"
            "  _whctl_xid xid8 not null default pg_current_xact_id(), _whctl_depth integer default pg_trigger_depth(),\n"
            "  _whctl_at timestamptz not null default clock_timestamp(), _whctl_old text, _whctl_new text, _whctl_columns text[])",
            f"create table if not exists {tally} (row_count bigint not null)",
            *self._drop_triggers(table),
            f"create function {changes}() {_DEFINER}\n"
            "  set timezone = 'UTC' set datestyle = 'ISO, YMD' set intervalstyle = iso_8601 set extra_float_digits = 3\n"
            f"  set bytea_output = hex as {sql.text(_RECORD.format_map(parts))}",
            f"create function {tally}() {_DEFINER} as {sql.text(_COUNT_TRIMMED.format_map(parts))}",
            f"revoke all on function {changes}(), {tally}() from public",
            f"create trigger count_deleted after delete on {changes} referencing old table as trimmed execute function {tally}()",
            f"create trigger count_truncated before truncate on {changes} execute function {tally}()",
        ]
        for op, name in names.items():
            statements += [
                f"create trigger {sql.name(name)} after {self.events[op]} on {target}\n"
                f"  for each {'statement' if op == 't' else 'row'} execute function {changes}({declared})",
                f"alter table {target} enable always trigger {sql.name(name)}",
            ]
        return statements

    def _remove(self, table: DatabaseTable) -> list[str]:
        return [
            *self._drop_triggers(table),
            f"drop table if exists {self.changes(table).quoted}, {self.tally(table).quoted}",
        ]

    def _drop_triggers(self, table: DatabaseTable) -> list[str]:
        drops = [f"drop trigger {sql.name(name)} on {table.relation.quoted}" for name in self.own_triggers(table)]
        return [*drops, f"drop function if exists {self.changes(table).quoted}(), {self.tally(table).quoted}() cascade"]

    def _together(self, tables: Sequence[DatabaseTable], statements: list[str]) -> list[str]:
        mode = "access exclusive" if any(map(self.own_triggers, tables)) else "share row exclusive"
        return in_transaction([table.relation.quoted for table in tables], mode, statements)

    def _position(self, table: DatabaseTable, rows: ChangeTable, cursor: Cursor, last: int) -> Cursor:
        # A change made by another trigger may have been recorded before the change that it overwrote.
        is_overtaken = cursor and self.database.value(f"""
            select exists (select from (
                select _whctl_depth < max(_whctl_depth) over (partition by _whctl_xid order by _whctl_id) as is_late
                from {rows.rows} where {self._unread(cursor)}
            ) as changes where is_late)""")
        # Disabling a trigger and enabling it again leaves only a new version of its row in the catalog.
        versions = self.database.value(f"""select string_agg(xmin::text, ' ' order by tgname) from pg_trigger
            where tgrelid = {self.database.oid(table.relation)} and starts_with(tgname, '{self.name_prefix}{PREFIX}')""")
        is_doubtful = is_overtaken or cursor.get("versions", versions) != versions
        reached = {"gaps": self._open_gaps(rows, cursor, last), "versions": versions}
        return reached | ({"is_doubtful": True} if is_doubtful else {})

    def _open_gaps(self, rows: ChangeTable, cursor: Cursor, last: int) -> list[list[int]]:
        """Lists the gaps that may yet be filled, each with the next transaction id at the time when it was first seen.

        A gap is closed once every transaction before that id has ended. That needs no list of the open transactions,
        which a standby's snapshot lacks.
        """
        oldest, newest, _ = self.database.session.snapshot.split(":")
        next_id = int(newest) + max(0, self.database.value(f"select age('{int(newest) % (1 << 32)}'::xid)"))
        earlier, gaps = cursor.get("gaps", []), []
        for first, end, _ in rows.gaps(cursor, last):
            index = bisect_right(earlier, end, key=lambda gap: gap[0])
            was_open = index and earlier[index - 1][1] >= first
            horizon = next_id if end > cursor.get("last", 0) else min(next_id, earlier[index - 1][2]) if was_open else 0
            if horizon > int(oldest):
                gaps.append([first, end, horizon])
        return gaps

    def _unread(self, cursor: Cursor) -> str:
        if "last" in cursor:
            return super()._unread(cursor)
        return f"not pg_visible_in_snapshot(_whctl_xid, {sql.text(cursor['snapshot'])})"  # as format 2 stored it

    def _fetch(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        query = f"""select _whctl_at::text, _whctl_columns, _whctl_old, _whctl_new from {self.changes(table).quoted}
            where {self._unread(cursor)} order by _whctl_id"""
        with self.database.streamed(query) as rows:
            changes = (
                Change(None, at, _image(names, old), _image(names, new))
                if names
                else Change(None, at, problem="a trigger could not copy a row, such as one of over 500 MB")
                for at, names, old, new in rows
            )
            return raw_from_changes(con, table, changes, lambda value, _: value)


def _image(names: list[str], row: str | None) -> Image | None:
    """Parses a row's text form. There a null is an empty field, and within quotes a quote or a backslash is doubled."""
    if row is None:
        return None
    fields = (
        field[2] or None if field[1] is None else re.sub(r'(["\\])\1', r"\1", field[1])
        for field in _FIELD.finditer(row, 1)
    )
    return dict(zip(names, fields, strict=True))
