"""Log capture from the binlog. A cursor is a file and a position in it, and each reading ends where the snapshot stands."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from whctl.common import sql
from whctl.common.errors import LostChangesError, SourceError
from whctl.sources.base import Cursor
from whctl.sources.databases.logs import raw_from_changes
from whctl.sources.databases.mysql.binlog_events import Segment
from whctl.sources.databases.mysql.binlog_values import cell
from whctl.sources.databases.mysql.database import Server
from whctl.sources.databases.mysql.session import Position
from whctl.sources.databases.mysql.snapshot_position import first_in_doubt, transactions_seen
from whctl.sources.databases.streams import Backlog, Stream
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.raw import Raw

# A server has only some of these settings.
_REQUIRED = {
    "log_bin": "ON",
    "binlog_format": "ROW",
    "binlog_row_image": "FULL",
    "binlog_row_metadata": "FULL",
    "log_bin_compress": "OFF",
    "binlog_transaction_compression": "OFF",
    "binlog_row_value_options": "",
    "binlog_order_commits": "ON",
}
_FIRST_EVENT = 4


class Binlog(Stream):
    database: Server

    def __init__(self, database: Server) -> None:
        super().__init__(database)
        self._segments: list[Segment] = []
        self._reached: dict[str, Position] = {}
        """Where the snapshot stands, for each table that has been read."""

    def is_installed(self, table: DatabaseTable) -> bool:
        return False

    def install(self, tables: Sequence[DatabaseTable]) -> list[str]:
        """Checks that the user may read the binlog. It returns no SQL, since nothing needs installing."""
        Segment(self.database, [], Position(self._end.file, _FIRST_EVENT), Position(self._end.file, _FIRST_EVENT + 1))
        return []

    def remove(self, tables: Sequence[DatabaseTable], *, is_last: bool) -> list[str]:
        return []

    def require_followable(self, table: DatabaseTable) -> None:
        self._require_settings()
        super().require_followable(table)
        columns = self.database.rows(f"""
            select column_name, cast(column_type as char), coalesce(character_set_name, 'utf8') from information_schema.columns
            where {self.database.is_table(table.relation)}""")
        for name, stored, charset in columns:
            has_labels, is_declared = stored.startswith(("enum", "set")), name in table.names.values()
            if not has_labels and ("COMPRESSED" in stored or stored.startswith("vector")):
                what = "COMPRESSED" if "COMPRESSED" in stored else "a vector"
                raise SourceError(
                    f"its column {name} is {what}, so its rows cannot be read from the binlog. Use `trigger`."
                )
            if is_declared and stored.startswith("inet"):
                raise SourceError(
                    f"its column {name} is {stored}, which cannot be read from the binlog. Use `trigger`."
                )
            is_read = charset.startswith("utf8") or (
                charset in ("latin1", "ascii") and (stored.isascii() or not has_labels)
            )
            if is_declared and not is_read:
                raise SourceError(
                    f"its column {name} is in {charset}. Text is read from the binlog only in UTF-8, latin1 and ASCII, "
                    "and the labels of an enum or a set only in UTF-8 and ASCII. Use `trigger`."
                )

    def start(self, table: DatabaseTable) -> Cursor:
        self.require_followable(table)
        if table.table.id not in self._reached:
            is_exact = self.database.session.is_mariadb
            self._reached[table.table.id] = self._end if is_exact else self._read_from(self._surely_seen, table)[2]
        return self._cursor(table)

    def read(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        self.require_followable(table)
        begin = Position(cursor["file"], cursor["position"])
        if self._server != cursor["server"] or begin.order > self._end.order:
            raise LostChangesError("this is another server, or its binlog was reset")
        if begin.file not in self._files:
            raise LostChangesError(f"the binlog {begin.file} has been purged")
        segment, seen, self._reached[table.table.id] = self._read_from(begin, table)
        own = (change for change in segment.of(table.relation.name) if change.transaction < seen or change.problem)
        reached = self._cursor(table) | ({"is_doubtful": True} if table.relation.name in segment.doubtful else {})
        return replace(raw_from_changes(con, table, own, cell), cursor=reached)

    def backlog(self, tables: Sequence[DatabaseTable]) -> Backlog:
        megabytes = sum(self._files.values()) / 1e6
        return Backlog(f"the server keeps {megabytes:,.1f} MB of binlog, from {next(iter(self._files))} on")

    def _cursor(self, table: DatabaseTable) -> Cursor:
        file, offset = self._reached[table.table.id]
        return {"server": self._server, "file": file, "position": offset}

    def _read_from(self, begin: Position, table: DatabaseTable) -> tuple[Segment, int, Position]:
        """Returns the binlog from there on, how many of its transactions the snapshot has, and the position after those."""
        name = table.relation.name
        segment = next((each for each in self._segments if each.begin == begin and name in each.tables), None)
        if not segment:
            segment = Segment(self.database, self._expected_names | {name}, begin, self._end)
            self._segments.append(segment)
        if not (bounds := self.database.session.bounds):
            return segment, len(segment.ends) + 1, self._end
        seen = transactions_seen(segment, table, bounds, is_replica=self._is_replica)
        return segment, seen, self._end if seen == len(segment.ends) else [begin, *segment.ends][seen]

    @cached_property
    def _expected_names(self) -> set[str]:
        """The tables whose rows are decoded. No other can then stop the reading."""
        names = set()
        for table in self.expected:
            with suppress(SourceError):  # which is reported when that table is read
                source = DatabaseTable(self.database, table)
                self.require_followable(source)
                names.add(source.relation.name)
        return names

    @cached_property
    def _surely_seen(self) -> Position:
        """A position before which the snapshot has every transaction. The server commits all before it starts a new file."""
        bounds = self.database.session.bounds
        assert bounds
        start = Position(bounds.before.file, _FIRST_EVENT)
        ends = Segment(self.database, [], start, bounds.before).ends
        return [start, *ends][first_in_doubt(ends, bounds, is_replica=self._is_replica)]

    @cached_property
    def _end(self) -> Position:
        """Where the snapshot stands on MariaDB. On MySQL, it stands there or a little before."""
        if bounds := self.database.session.bounds:
            return bounds.after
        status = dict(self.database.rows("show status like 'Binlog_snapshot_%'"))
        return Position(status["Binlog_snapshot_file"], int(status["Binlog_snapshot_position"]))

    @cached_property
    def _files(self) -> dict[str, int]:
        return {name: size for name, size, *_ in self.database.rows("show binary logs")}

    @cached_property
    def _settings(self) -> dict[str, str]:
        return dict(self.database.rows("show global variables"))

    @property
    def _server(self) -> str:
        return self._settings.get("server_uuid") or self._settings["server_id"]

    @cached_property
    def _is_replica(self) -> bool:
        if self.database.session.is_mariadb:
            return bool(int(self.database.rows("show status like 'Slaves_running'")[0][1]))
        return bool(self.database.rows("show replica status"))

    def _require_settings(self) -> None:
        """Refuses the server's settings under which the binlog would miss changes, or could not be read."""
        settings, database = self._settings, self.database
        if "binlog_row_metadata" not in settings:
            raise SourceError(
                "`capture: log` needs MySQL 8.0.22 or MariaDB 10.5, or later. Use `trigger` or `timestamp`."
            )
        if wrong := [
            f"{name}={wanted or repr(wanted)}, not {settings[name]}"
            for name, wanted in _REQUIRED.items()
            if settings.get(name, wanted) != wanted
        ]:
            raise SourceError(f"the binlog would miss changes. The server needs {'; '.join(wrong)}.")
        [(_, _, only, ignored, *_)] = database.rows(database.session.show_binlog_status)
        replaying = ("log_slave_updates", "log_replica_updates", "replica_preserve_commit_order")
        if self._is_replica and (off := [name for name in replaying if settings.get(name) == "OFF"]):
            raise SourceError(
                f"the server is a replica that does not log all that it replays, in order. Turn on {off[-1]}."
            )
        schema = database.value("select database()")
        if (only and schema not in only.split(",")) or schema in ignored.split(","):
            raise SourceError(f"the server's binlog_do_db or binlog_ignore_db keeps {schema} out of the binlog.")
