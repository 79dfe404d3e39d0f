"""Log capture on PostgreSQL, by logical replication through a slot and a publication.

The slot is peeked at, and advanced only on release. A cursor has the `lsn` below which every commit has landed, and the
`snapshot` of the table's last full extract. The transactions that this snapshot saw are skipped, so the log continues
that extract with no gap and no repeat.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from whctl.common import sql
from whctl.common.errors import LostChangesError, SourceError
from whctl.config.tables import Table
from whctl.sources.base import Cursor
from whctl.sources.databases.logs import Change, Decoded, raw_from_changes
from whctl.sources.databases.postgres.database import Server
from whctl.sources.databases.postgres.pgoutput import decode
from whctl.sources.databases.postgres.publication import Publication
from whctl.sources.databases.postgres.slot import Slot
from whctl.sources.databases.streams import INSTALL, Backlog, Stream
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.raw import Raw

_WRAP = 1 << 32


class LogicalLog(Stream):
    database: Server

    def __init__(self, database: Server, table: Table) -> None:
        super().__init__(database)
        if database.value("select pg_is_in_recovery()"):
            raise SourceError(f"{database.shown} is a standby, and `capture: log` reads the primary. Or use `trigger`.")
        self.slot, self._end = Slot(database, table), 0
        self.publication = Publication(database, table.slot_name, self.slot.name)

    def is_installed(self, table: DatabaseTable) -> bool:
        return bool(self.publication.membership(table))

    def install(self, tables: Sequence[DatabaseTable]) -> list[str]:
        # A slot cannot decode from before its publication was made.
        needs_slot = not self.publication.exists or self.slot.confirmed is None
        return self.publication.add(tables) + (self.slot.create() if needs_slot else [])

    def remove(self, tables: Sequence[DatabaseTable], *, is_last: bool) -> list[str]:
        return (self.slot.drop() if is_last else []) + self.publication.drop(tables, is_last=is_last)

    def require_followable(self, table: DatabaseTable) -> None:
        if (level := self.database.value("show wal_level")) != "logical":
            raise SourceError(f"the server's wal_level is {level}. Set wal_level = logical, and restart it.")
        super().require_followable(table)
        for name, is_stored in self.database.generated_columns(table.relation).items():
            if name in table.names.values() and not (is_stored and self.database.session.version >= 18):
                raise SourceError(f"the log leaves out the generated column {name}. Derive it in staging.")
        self.publication.safe_identity(table)

    def start(self, table: DatabaseTable) -> Cursor:
        self.require_followable(table)
        if self.slot.confirmed is None:
            raise SourceError(
                f"the replication slot {self.slot.name} is missing or lost. {INSTALL} "
                "If it was in use, then resynchronise with `whctl refresh --full`."
            )
        if not (membership := self.publication.membership(table)):
            raise SourceError(f"the publication {self.publication.name} does not have all of its changes. {INSTALL}")
        if not self.publication.is_safe(table):
            raise SourceError(
                f"its replica identity lacks its key, or can make the application's updates fail. {INSTALL}"
            )
        return {
            "membership": membership,
            "lsn": self.slot.confirmed,
            "snapshot": self.database.session.snapshot,
            "seen_below": int(self.database.value("select pg_current_wal_insert_lsn() - '0/0'")),
            "partitions": self._partitions(table),
        }

    def read(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        now = self.start(table)
        if now["membership"] != cursor["membership"]:
            raise LostChangesError(f"it was put into the publication {self.publication.name} anew")
        if not now["lsn"] <= cursor["lsn"] <= now["seen_below"]:
            raise LostChangesError(f"the slot {self.slot.name} was made anew, or another landing has read from it")
        known, partitions, key = cursor.get("partitions", {}), now["partitions"], set(table.key_names)
        present = set(map(int, partitions)) or {self.database.value(f"select {self.database.oid(table.relation)}::oid")}
        gained = Counter[object]()

        def own() -> Iterator[Change]:
            for change in self._since(cursor, present | set(map(int, known))):
                gained[change.relation] += (change.before is None) - (change.after is None)
                if change.before is not None and not change.before.keys() >= key:
                    yield change._replace(problem="the table was changed while its replica identity lacked its key")
                elif not isinstance(change.relation, frozenset) or change.relation >= present:
                    yield change

        raw = raw_from_changes(con, table, own(), lambda value, _: value)
        reached: Cursor = {"lsn": max(self._end, cursor["lsn"]), "partitions": partitions}
        # The log does not show the rows that leave with a partition, or come with one.
        if not known.items() <= partitions.items() or any(
            self._rows_in(int(oid)) != gained[int(oid)] for oid in partitions.keys() - known.keys()
        ):
            reached["is_doubtful"] = True
        return replace(raw, cursor=reached)

    def release(self, cursors: Sequence[Cursor]) -> None:
        self.slot.advance(min(cursor["lsn"] for cursor in cursors))

    def backlog(self, tables: Sequence[DatabaseTable]) -> Backlog:
        return self.slot.backlog()

    def _partitions(self, table: DatabaseTable) -> dict[str, str]:
        """Returns, by each partition's oid, a text that changes when it is truncated, rewritten, or detached and attached again."""
        return dict(
            self.database.rows(f"""
            with recursive tree (relid, attached) as (
                select {self.database.oid(table.relation)}::oid, ''
                union all
                select inhrelid, attached || ' ' || pg_inherits.xmin from tree join pg_inherits on inhparent = relid
            )
            select relid::text, relfilenode || attached from tree join pg_class on oid = relid
            where relispartition and relkind <> 'p'""")
        )

    def _rows_in(self, partition: int) -> int | None:
        """Counts a partition's rows, if the user may read it."""
        name = self.database.value(
            f"select {partition}::regclass::text where has_table_privilege({partition}, 'select')"
        )
        return int(self.database.value(f"select count(*) from {name}")) if name else None

    def _since(self, cursor: Cursor, relations: Collection[int]) -> Iterator[Change]:
        """Yields the changes to these relations, and all truncates, that the cursor has not passed."""
        seen = _Snapshot(cursor["snapshot"])
        for change in self._decoded:
            commit_lsn, xid = change.transaction
            is_own = isinstance(change.relation, frozenset) or change.relation in relations
            if is_own and commit_lsn >= cursor["lsn"] and not (commit_lsn < cursor["seen_below"] and seen.has(xid)):
                yield change

    @cached_property
    def _decoded(self) -> Decoded:
        return Decoded(self._changes())

    def _changes(self) -> Iterator[Change]:
        """Yields the slot's changes up to the first transaction that the snapshot does not see, so all tables agree."""
        self._end = int(self.database.value("select pg_current_wal_flush_lsn() - '0/0'"))
        now = _Snapshot(self.database.session.snapshot)
        peek = f"""select data from pg_logical_slot_peek_binary_changes({sql.text(self.slot.name)}, '0/0'::pg_lsn + {self._end}, null,
            'proto_version', '1', 'publication_names', {sql.text(self.publication.name)})"""
        with self.database.streamed(peek, binary=True) as messages:
            for change in decode(data for (data,) in messages):
                if not now.has(change.transaction.xid):
                    self._end = min(self._end, change.transaction.commit_lsn)
                if change.transaction.commit_lsn < self._end:
                    yield change


class _Snapshot:
    def __init__(self, text: str) -> None:
        _, first_unseen, running = text.split(":")
        self.first_unseen, self.running = int(first_unseen), {int(xid) % _WRAP for xid in running.split(",") if xid}

    def has(self, xid: int) -> bool:
        return 0 < (self.first_unseen - xid) % _WRAP < _WRAP // 2 and xid not in self.running
