"""MariaDB's binlog. A cursor is a file and a position in it, and each reading ends at the position of the database's snapshot."""

import logging
import re
import secrets
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.constants import NONE_SOURCE
from pymysqlreplication.event import ExecuteLoadQueryEvent, QueryEvent
from pymysqlreplication.row_event import RowsEvent

from whctl.common import sql
from whctl.common.errors import DroppedError, LostChangesError, SourceError
from whctl.sources.base import Cursor
from whctl.sources.databases.logs import Change, Decoded, Image, raw_from_changes
from whctl.sources.databases.mysql.database import BINARY, Server
from whctl.sources.databases.streams import Stream
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.raw import Raw
from whctl.sources.values.reading import FAULTY

_REQUIRED = {
    "log_bin": "ON",
    "binlog_format": "ROW",
    "binlog_row_image": "FULL",
    "binlog_row_metadata": "FULL",
    "log_bin_compress": "OFF",
}
_COMPRESSED = range(165, 172)
"""The event types of compressed statements and rows."""
_COMMENT = re.compile(r"/\*.*?\*/|(?:--\s|#)[^\n]*", re.DOTALL)
_NAME = r'(?:`((?:[^`]|``)+)`|"([^"]+)"|([\w$]+))'
_TRUNCATE = re.compile(rf"(?i)truncate\s*(?:table\b\s*)?(?:{_NAME}\s*\.\s*)?{_NAME}")
_HIDES_ROWS = re.compile(
    r"(?is)(?:insert|update|delete|replace|load|with|set\s+statement|rename|drop\s+(?:table|database|schema)|create\s+or\s+replace\s+table)\b"
    r"|alter\s.*\b(?:ignore|partition|tablespace|rename\s+(?!column|index|key))"
)
_ZERO_DATE = FAULTY + "a date with zeros in it"

logging.getLogger("pymysqlreplication").setLevel(logging.ERROR)


class Binlog(Stream):
    def __init__(self, database: Server) -> None:
        self.database = database
        self._decoded: dict[tuple[str, int], Decoded] = {}

    def install(self, tables: Sequence[DatabaseTable]) -> list[str]:
        """Checks the server's settings and the tables. It returns no SQL, since the binlog needs nothing installed."""
        for table in tables:
            self.start(table)
        return []

    def remove(self, tables: Sequence[DatabaseTable], *, is_last: bool) -> list[str]:
        return []

    def require_followable(self, table: DatabaseTable) -> None:
        super().require_followable(table)
        for name, charset in self.database.rows(f"""
            select column_name, character_set_name from information_schema.columns
            where {self.database.is_table(table.relation)} and character_set_name not regexp '^(utf8|latin1|ascii)'"""):
            if name in table.names.values():
                raise SourceError(
                    f"its column {name} is in {charset}. The binlog is read only in UTF-8, latin1 and ASCII. Use `trigger`."
                )

    def start(self, table: DatabaseTable) -> Cursor:
        cursor = self._snapshot_cursor
        self.require_followable(table)
        return cursor

    def read(self, con: sql.Connection, table: DatabaseTable, cursor: Cursor) -> Raw:
        now, begin = self.start(table), (cursor["file"], cursor["position"])
        if now["server"] != cursor["server"] or _order(*begin) > _order(now["file"], now["position"]):
            raise LostChangesError("this is another server, or its binlog was reset")
        if cursor["file"] not in self._files:
            raise LostChangesError(f"the binlog {cursor['file']} has been purged")
        if begin not in self._decoded:
            self._decoded[begin] = Decoded(self._changes(*begin))
        own = (change for change in self._decoded[begin] if change.relation in (table.relation.name, None))
        return replace(raw_from_changes(con, table, own, _cell), cursor=now)

    def backlog(self, tables: Sequence[DatabaseTable]) -> str:
        return (
            f"the server keeps {sum(self._files.values()) / 1e6:,.1f} MB of binlog, from {next(iter(self._files))} on"
        )

    @cached_property
    def _files(self) -> dict[str, int]:
        return {name: size for name, size, *_ in self.database.rows("show binary logs")}

    @cached_property
    def _snapshot_cursor(self) -> Cursor:
        """The binlog position of the database's snapshot. It refuses server settings that would lose changes."""
        database = self.database
        settings = dict(database.rows("show global variables"))
        if "mariadb" not in settings["version"].lower():
            raise SourceError(
                "`capture: log` needs MariaDB, which can say where in its binlog a snapshot stands. Use `trigger` or `timestamp`."
            )
        if wrong := [
            f"{name}={wanted}, not {settings[name]}" for name, wanted in _REQUIRED.items() if settings[name] != wanted
        ]:
            raise SourceError(f"the binlog would miss changes. The server needs {'; '.join(wrong)}.")
        status = dict(database.rows("show status where variable_name regexp '^(Binlog_snapshot_|Slaves_running)'"))
        if int(status["Slaves_running"]) and settings["log_slave_updates"] == "OFF":
            raise SourceError("the server is a replica that does not log what it replays. Turn on log_slave_updates.")
        [(_, _, only, ignored)], schema = database.rows("show master status"), database.value("select database()")
        if (only and schema not in only.split(",")) or schema in ignored.split(","):
            raise SourceError(f"the server's binlog_do_db or binlog_ignore_db keeps {schema} out of the binlog.")
        return {
            "server": settings["server_id"],
            "file": status["Binlog_snapshot_file"],
            "position": int(status["Binlog_snapshot_position"]),
        }

    def _changes(self, file: str, position: int) -> Iterator[Change]:
        end = _order(self._snapshot_cursor["file"], self._snapshot_cursor["position"])
        if _order(file, position) == end:
            return
        schema = self.database.value("select database()")
        reader = BinLogStreamReader(
            dict(self.database.settings),
            server_id=(1 << 31) + secrets.randbelow(1 << 31),  # the server drops any other reader with the same one
            resume_stream=True,
            log_file=file,
            log_pos=position,
            only_schemas=[schema],
            filter_non_implemented_events=False,
            enable_logging=False,
        )
        changed: set[str] = set()
        with self.database.explained(), closing(reader):
            for event in iter(reader.fetchone, None):
                if _order(reader.log_file, reader.log_pos) > end:
                    return
                at = str(datetime.fromtimestamp(event.timestamp, UTC))
                if event.event_type in _COMPRESSED:
                    yield Change(None, at, problem="part of the binlog is compressed")
                elif isinstance(event, ExecuteLoadQueryEvent):
                    yield Change(None, at, problem="a LOAD DATA was logged as a statement")
                elif isinstance(event, RowsEvent):
                    changed.add(event.table)
                    yield from _row_changes(event, at)
                elif isinstance(event, QueryEvent):
                    yield from self._statement_changes(event, schema, changed, at)
        if _order(reader.log_file, reader.log_pos) < end:
            raise DroppedError(f"the binlog of {self.database.shown} ended early.")

    def _statement_changes(self, event: Any, schema: str, changed: set[str], at: str) -> Iterator[Change]:
        """Yields a truncate, or a problem for each table that a logged statement may have changed without logging rows.

        No message quotes the statement, since it may hold anything.
        """
        statement, current = _COMMENT.sub(" ", event.query).strip(), event.schema.decode()
        if truncated := _TRUNCATE.match(statement):
            owner, name = ("".join(filter(None, truncated.groups()[n : n + 3])).replace("``", "`") for n in (0, 3))
            if (owner or current) == schema:
                yield Change(name if name in self.database.relations else name.lower(), at)
        elif re.match(r"(?i)(xa\s+)?rollback", statement):
            yield from (Change(name, at, problem="rows were logged and then rolled back") for name in changed)
        elif (found := _HIDES_ROWS.match(statement)) and (current == schema or schema.lower() in statement.lower()):
            problem = (
                f"it was changed by {found[0].split()[0].upper()}, which was logged as a statement, without its rows"
            )
            for name in self.database.relations:
                if re.search(rf"(?i)(?<![\w$]){re.escape(name)}(?![\w$])|^drop\s+(database|schema)", statement):
                    yield Change(name, at, problem=problem)


def _order(file: str, position: int) -> tuple[int, int]:
    return int(file.rpartition(".")[2]), position


def _row_changes(event: Any, at: str) -> Iterator[Change]:
    if not all(column.name for column in event.columns):
        yield Change(event.table, at, problem="rows were logged while binlog_row_metadata was not FULL")
        return
    is_insert = type(event).__name__.startswith("Write")
    for row in event.rows:
        sides = ("before_", "after_") if "after_values" in row else (None, "") if is_insert else ("", None)
        nones = [row[f"{side}none_sources"] for side in sides if side is not None]
        if any(NONE_SOURCE.COLS_BITMAP in reasons.values() for reasons in nones):
            yield Change(event.table, at, problem="rows were logged while binlog_row_image was not FULL")
            return
        before, after = (
            None if side is None else _image(event, row[f"{side}values"], row[f"{side}none_sources"]) for side in sides
        )
        yield Change(event.table, at, before, after)


def _image(event: Any, values: dict[str, Any], nones: dict[str, str]) -> Image:
    """Returns a logged row, with its sets as text and its zero dates marked.

    The library gives None for a zero date and an empty set too.
    """
    for column in event.columns:
        value = values[column.name]
        if value is None and nones.get(column.name, NONE_SOURCE.NULL) != NONE_SOURCE.NULL:
            values[column.name] = "" if nones[column.name] == NONE_SOURCE.EMPTY_SET else _ZERO_DATE
        elif isinstance(value, set):
            values[column.name] = ",".join(member for member in column.set_values if member in value)
    return values


def _cell(value: Any, stored: str) -> object:
    """Formats a logged value as `Server.as_text` would.

    It restores the zero bytes that end a fixed-width binary value, which the log leaves off.
    """
    kind, _, size = stored.partition(")")[0].partition("(")
    if BINARY.match(kind):
        data = value if isinstance(value, bytes) else value.encode()
        return data.ljust(int(size) if kind == "binary" else 0, b"\0").hex().upper()
    if kind == "uuid":
        return str(uuid.UUID(bytes=value.ljust(16, b"\0")))
    if kind == "bit":
        return str(int(value, 2))
    if kind == "year":
        return "0" if value == 1900 else str(value)
    places = int(size) if size.isdigit() else 0
    if isinstance(value, datetime):
        text = value.isoformat(" ", "microseconds")[: 20 + places].rstrip(".")
        return text if kind != "timestamp" else f"{text}+00" if value > datetime(1970, 1, 1) else "0000-00-00"
    if isinstance(value, timedelta):
        if places and value < timedelta():
            return FAULTY + "a negative time with a fraction cannot be read from the binlog"
        minutes, seconds = divmod(abs(value) // timedelta(seconds=1), 60)
        fraction = f".{abs(value).microseconds:06}"[: places + 1].rstrip(".")
        return f"{'-' * (value < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"
    if isinstance(value, bytes):
        raise SourceError(
            f"the binlog's form of the type {stored} cannot be read. Use `trigger`, `timestamp` or `compare`."
        )
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
