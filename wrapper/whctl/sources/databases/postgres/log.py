"""Log capture on PostgreSQL, by logical replication through a slot and a publication of the same name.

The slot is peeked at, and advanced only on release. A cursor has the `lsn` below which every commit has landed, and the
`snapshot` of the table's last full extract. The transactions that this snapshot saw are skipped, so the log continues
that extract with no gap and no repeat.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from whctl.common import sql
from whctl.common.errors import LostChangesError, SourceError
from whctl.sources.base import Cursor
from whctl.sources.databases.logs import Change, Decoded, raw_from_changes
from whctl.sources.databases.postgres.pgoutput import decode
from whctl.sources.databases.streams import INSTALL, Stream
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.raw import Raw

if TYPE_CHECKING:
    from whctl.sources.databases.postgres.database import Server

_WRAP = 1 << 32


class LogicalLog(Stream):
    def __init__(self, database: "Server", slot: str) -> None:
        self.database, self.slot = database, slot
        self._own_slot = f"pg_replication_slots where slot_name = {sql.text(slot)} and database = current_database()"
        self._end = 0

    def install(self, tables: Sequence[DatabaseTable]) -> list[str]:
        publication, statements = sql.name(self.slot), ["begin"]
        if is_new := not self.database.value(f"select true from pg_publication where pubname = {sql.text(self.slot)}"):
            statements.append(f"create publication {publication}")
        for table in tables:
            # Its lock also waits for open writers, whose changes the publication would miss.
            if not self._is_full(table) or not self._membership(table):
                statements.append(f"alter table {table.relation.quoted} replica identity full")
            if not self._membership(table):
                statements.append(f"alter publication {publication} add table {table.relation.quoted}")
        statements.append("commit")
        if is_new or self._confirmed is None:  # a slot cannot decode from before its publication was made
            statements += [
                f"select pg_drop_replication_slot(slot_name) from {self._own_slot}",
                f"select pg_create_logical_replication_slot({sql.text(self.slot)}, 'pgoutput')",
            ]
        return statements if len(statements) > 2 else []

    def remove(self, tables: Sequence[DatabaseTable], *, is_last: bool) -> list[str]:
        publication = sql.name(self.slot)
        if is_last:
            return [
                f"select pg_drop_replication_slot(slot_name) from {self._own_slot}",
                f"drop publication if exists {publication}",
            ]
        return [
            f"alter publication {publication} drop table {t.relation.quoted}" for t in tables if self._membership(t)
        ]

    def start(self, table: DatabaseTable) -> Cursor:
        self.require_followable(table)
        if self._confirmed is None:
            raise SourceError(
                f"the replication slot {self.slot} is missing or lost. {INSTALL} "
                "If it was in use, then resynchronise with `whctl refresh --full`."
            )
        if not (membership := self._membership(table)):
            raise SourceError(f"the publication {self.slot} does not have all of its changes. {INSTALL}")
        if not self._is_full(table):
            raise SourceError(f"its replica identity is not FULL. {INSTALL}")
        generated = self.database.rows(
            f"select attname from pg_attribute where attrelid = {self.database.oid(table.relation)} and attgenerated <> ''"
        )
        if unlogged := {name for (name,) in generated} & set(table.names.values()):
            raise SourceError(f"the log leaves out the generated column {min(unlogged)}. Derive it in staging.")
        seen_below = int(self.database.value("select pg_current_wal_insert_lsn() - '0/0'"))
        return {
            "membership": membership,
            "lsn": self._confirmed,
            "snapshot": self.database.snapshot,
            "seen_below": seen_below,
        }

    def read(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        now = self.start(table)
        if now["membership"] != cursor["membership"]:
            raise LostChangesError(f"it was put into the publication {self.slot} anew")
        if not now["lsn"] <= cursor["lsn"] <= now["seen_below"]:
            raise LostChangesError(f"the slot {self.slot} was made anew, or another landing has read from it")
        oid, seen = (
            self.database.value(f"select {self.database.oid(table.relation)}::oid"),
            _Snapshot(cursor["snapshot"]),
        )
        changes = (
            change
            for change in self._decoded
            if change.relation == oid
            and change.transaction.commit_lsn >= cursor["lsn"]
            and not (change.transaction.commit_lsn < cursor["seen_below"] and seen.has(change.transaction.xid))
        )
        raw = raw_from_changes(con, table, changes, lambda value, _: value)
        return replace(raw, cursor={"lsn": max(self._end, cursor["lsn"])})

    def release(self, cursors: Sequence[Cursor]) -> None:
        reached = f"'0/0'::pg_lsn + {min(cursor['lsn'] for cursor in cursors):d}"
        with self.database.explained(), self.database.connect() as con:
            behind = f"{self._own_slot} and wal_status <> 'lost' and confirmed_flush_lsn < {reached}"
            con.execute(f"select pg_replication_slot_advance(slot_name, {reached}) from {behind}".encode())

    def backlog(self, tables: Sequence[DatabaseTable]) -> str:
        held = self.database.value(f"select pg_size_pretty(pg_current_wal_lsn() - restart_lsn) from {self._own_slot}")
        return f"the slot {self.slot} " + (f"holds {held} of log" if held else "is missing or lost")

    @cached_property
    def _confirmed(self) -> int | None:
        found = self.database.value(
            f"select confirmed_flush_lsn - '0/0' from {self._own_slot} and wal_status <> 'lost'"
        )
        return None if found is None else int(found)

    @cached_property
    def _decoded(self) -> Decoded:
        return Decoded(self._changes())

    def _changes(self) -> Iterator[Change]:
        """Yields the slot's changes up to the first transaction that the snapshot does not see, so all tables agree."""
        self._end, now = (
            int(self.database.value("select pg_current_wal_flush_lsn() - '0/0'")),
            _Snapshot(self.database.snapshot),
        )
        peek = f"""select data from pg_logical_slot_peek_binary_changes({sql.text(self.slot)}, '0/0'::pg_lsn + {self._end}, null,
            'proto_version', '1', 'publication_names', {sql.text(self.slot)})"""
        with self.database.explained(), self.database.connect() as con, con.cursor() as cursor:
            for change in decode(data for (data,) in cursor.stream(peek.encode(), binary=True)):
                if not now.has(change.transaction.xid):
                    self._end = min(self._end, change.transaction.commit_lsn)
                if change.transaction.commit_lsn < self._end:
                    yield change

    def require_followable(self, table: DatabaseTable) -> None:
        if (level := self.database.value("show wal_level")) != "logical":
            raise SourceError(f"the server's wal_level is {level}. Set wal_level = logical, and restart it.")
        super().require_followable(table)

    def _is_full(self, table: DatabaseTable) -> bool:
        return bool(
            self.database.value(
                f"select relreplident = 'f' from pg_class where oid = {self.database.oid(table.relation)}"
            )
        )

    def _membership(self, table: DatabaseTable) -> int | None:
        """Returns the oid of the table's entry in the publication, which changes if the table ever leaves it.

        It is None if there is no entry, or the publication filters the table's changes.
        """
        found: int | None = self.database.value(f"""
            select member.oid from pg_publication_rel as member join pg_publication as p on p.oid = prpubid
            where pubname = {sql.text(self.slot)} and prrelid = {self.database.oid(table.relation)}
                and pubinsert and pubupdate and pubdelete and pubtruncate and to_json(member) ->> 'prqual' is null""")
        return found


class _Snapshot:
    def __init__(self, text: str) -> None:
        _, first_unseen, running = text.split(":")
        self.first_unseen, self.running = int(first_unseen), {int(xid) % _WRAP for xid in running.split(",") if xid}

    def has(self, xid: int) -> bool:
        return 0 < (self.first_unseen - xid) % _WRAP < _WRAP // 2 and xid not in self.running
