"""Reads a segment of the binlog as changes to some tables."""

import logging
import re
import secrets
import struct
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import pymysql
from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.event import ExecuteLoadQueryEvent, QueryEvent, XAPrepareEvent, XidEvent
from pymysqlreplication.exceptions import MalformedBinLogEvent
from pymysqlreplication.row_event import RowsEvent

from whctl.common.errors import DroppedError, LostChangesError
from whctl.sources.databases.logs import Change, Decoded
from whctl.sources.databases.mysql.binlog_values import rows_of
from whctl.sources.databases.mysql.database import Server
from whctl.sources.databases.mysql.session import Position

_PARTIAL_JSON, _COMPRESSED_TRANSACTION, _COMPRESSED_IN_MARIADB = 39, 40, range(165, 172)
_CANNOT_READ_BINLOG = 1236
_UNREADABLE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    AssertionError,
    NotImplementedError,
    struct.error,
    MalformedBinLogEvent,
)
"""What the library raises at an event or a value that it does not know."""
_NOT_CODE = re.compile(r"""(`[^`]*`|"[^"]*")|'(?:[^'\\]|\\.)*'|/\*M?!\d*|/\*.*?\*/|\*/|(?:--\s|#)[^\n]*""", re.DOTALL)
"""Strings, comments, and the marks around a comment that the server runs. The group is a quoted name, which stays."""
_NAME = r'(?:`((?:[^`]|``)+)`|"([^"]+)"|([\w$]+))'
_TRUNCATE = re.compile(rf"(?i)truncate\s*(?:table\b\s*)?(?:{_NAME}\s*\.\s*)?{_NAME}")
_WRITES = re.compile(r"(?i)(?:insert|update|delete|replace|load|with|select|do|call|set\s+statement)\b")
_REPLACES_A_TABLE = re.compile(
    r"(?is)(?:rename|drop\s+(?:table|database|schema)|create\s+or\s+replace\s+table)\b|alter\s.*\brename\s+(?!column|index|key)"
)
_WRITES_THE_SYSTEM = re.compile(r"(?i)\w+\s+(?:into\s+|from\s+)?`?mysql`?\.")
"""Such as the heartbeat that a managed server logs every few minutes."""
_XA = re.compile(r"(?i)xa\s+(end|commit|rollback)\s+(\S+)")
_WITHIN_TRANSACTION = re.compile(r"(?i)(begin|savepoint|rollback\s+to|xa\s+(start|end))\b")

logging.getLogger("pymysqlreplication").setLevel(logging.ERROR)
# The library fails on the session settings that a newer server logs with a statement. None is needed, so all are skipped.
QueryEvent._read_status_vars_value_for_key = lambda event, _: event.packet.advance(event.status_vars_length - 1)


class Segment:
    """The changes to `tables` between two positions. A change's `transaction` is an index into `ends`."""

    def __init__(self, database: Server, tables: Collection[str], begin: Position, end: Position) -> None:
        self.database, self.tables, self.begin, self.end = database, tables, begin, end
        self._schema = database.value("select database()")
        self.ends: list[Position] = []
        """Where each transaction ends, whatever it changed."""
        self.barriers: dict[object, int] = {}
        """By a table's name, the last transaction that did more to it than log rows. Under None, to any table."""
        self.doubtful: set[str] = set()
        """The tables that may have changed in a way that the log does not show, and so must be compared whole."""
        self._prepared: dict[str, int] = {}
        self._uncommitted: set[int] = set()
        self._changed: set[str] = set()
        self._xid = ""
        self._changes = Decoded(self._read())

    def of(self, table: str) -> Iterator[Change]:
        for change in self._changes:
            if change.relation in (table, None) and change.transaction not in self._uncommitted:
                yield change

    def _read(self) -> Iterator[Change]:
        for event, position in self._events():
            for change in self._changes_in(event, str(datetime.fromtimestamp(event.timestamp, UTC)) if event else ""):
                if change.problem or not (change.before or change.after):
                    self.barriers[change.relation] = len(self.ends)
                yield change._replace(transaction=len(self.ends))
            if event and _ends_transaction(event):
                self.ends.append(position)
                self._changed.clear()

    def _events(self) -> Iterator[tuple[Any, Position]]:
        """Yields each event with the position after it. None stands for an event that the library cannot parse."""
        reader = BinLogStreamReader(
            dict(self.database.session.settings),
            server_id=(1 << 31) + secrets.randbelow(1 << 31),  # the server drops any other reader with the same one
            resume_stream=True,
            log_file=self.begin.file,
            log_pos=self.begin.offset,
            only_schemas=[self._schema],
            only_tables=list(self.tables),
            filter_non_implemented_events=False,
            enable_logging=False,
        )
        position = self.begin
        with self.database.session.explained(), closing(reader):
            while position.order < self.end.order:
                try:
                    event = reader.fetchone()
                    is_over = event is None
                except pymysql.Error as error:
                    if error.args[0] == _CANNOT_READ_BINLOG:
                        raise LostChangesError("the server cannot read its binlog from where it was left") from None
                    raise
                except _UNREADABLE:
                    event, is_over = None, False
                position = Position(reader.log_file, reader.log_pos)
                if is_over and position.order < self.end.order:
                    raise DroppedError(f"the binlog of {self.database.shown} ended early.")
                if not is_over and position.order <= self.end.order:
                    yield event, position

    def _changes_in(self, event: Any, at: str) -> Iterator[Change]:
        if event is None:
            yield Change(None, at, problem="the binlog has rows of a table with a type that cannot be read from it")
        elif event.event_type in _COMPRESSED_IN_MARIADB:
            yield Change(None, at, problem="part of the binlog is compressed, under log_bin_compress")
        elif event.event_type == _COMPRESSED_TRANSACTION:
            yield Change(None, at, problem="a transaction is compressed, under binlog_transaction_compression")
        elif event.event_type == _PARTIAL_JSON:
            yield Change(event.table, at, problem="a partial JSON update was logged, under binlog_row_value_options")
        elif isinstance(event, ExecuteLoadQueryEvent):
            yield Change(None, at, problem="a LOAD DATA was logged as a statement")
        elif isinstance(event, RowsEvent):
            self._changed.add(event.table)
            yield from _row_changes(event, at)
        elif isinstance(event, XAPrepareEvent) and not event.one_phase:
            self._prepared[self._xid] = len(self.ends)
            self._uncommitted.add(len(self.ends))
        elif isinstance(event, QueryEvent):
            statement = _NOT_CODE.sub(lambda found: found[1] or " ", event.query).strip()
            if xa := _XA.match(statement):
                self._follow_xa(xa[1].lower(), xa[2])
            else:
                yield from self._statement_changes(statement, event.schema.decode(), at)

    def _follow_xa(self, verb: str, xid: str) -> None:
        """Counts an XA transaction's rows, which are logged when it is prepared, only once it commits."""
        self._xid = xid
        if verb == "commit":
            self.barriers[None] = len(self.ends)
            if xid not in self._prepared:  # its rows were logged before `begin`
                self.doubtful.update(self.tables)
            self._uncommitted.discard(self._prepared.pop(xid, -1))

    def _statement_changes(self, statement: str, current: str, at: str) -> Iterator[Change]:
        """Yields a truncate, or a problem for each table that a logged statement may have changed without logging rows.

        No message quotes the statement, since it may hold anything.
        """
        is_about_schema = current == self._schema or self._schema.lower() in statement.lower()
        if truncated := _TRUNCATE.match(statement):
            owner, name = ("".join(filter(None, truncated.groups()[n : n + 3])).replace("``", "`") for n in (0, 3))
            if (owner or current) == self._schema:
                yield Change(name if name in self.database.relations else name.lower(), at)
        elif re.match(r"(?i)rollback", statement):
            yield from (Change(name, at, problem="rows were logged and then rolled back") for name in self._changed)
        elif not _WITHIN_TRANSACTION.match(statement):
            is_write = _WRITES.match(statement)
            for name in self.tables:
                is_named = re.search(rf"(?i)(?<![\w$]){re.escape(name)}(?![\w$])|^drop\s+(database|schema)", statement)
                if is_about_schema and is_named:
                    self.barriers[name] = len(self.ends)
                    if is_write or _REPLACES_A_TABLE.match(statement):
                        verb = statement.split()[0].upper()
                        yield Change(
                            name,
                            at,
                            problem=f"it was changed by {verb}, which was logged as a statement, without its rows",
                        )
                    elif statement[:5].lower() == "alter":  # which can drop, truncate or exchange a partition
                        self.doubtful.add(name)
                elif is_write and not _WRITES_THE_SYSTEM.match(statement):  # through a view, a trigger or a function
                    self.doubtful.add(name)


def _ends_transaction(event: Any) -> bool:
    if isinstance(event, QueryEvent):
        return not _WITHIN_TRANSACTION.match(event.query)
    return isinstance(event, XidEvent | XAPrepareEvent) or event.event_type == _COMPRESSED_TRANSACTION


def _row_changes(event: Any, at: str) -> Iterator[Change]:
    if not all(column.name for column in event.columns):
        yield Change(event.table, at, problem="rows were logged while binlog_row_metadata was not FULL")
        return
    try:
        for row in rows_of(event):
            before, after = row or (None, None)
            yield Change(
                event.table,
                at,
                before,
                after,
                problem=None if row else "rows were logged while binlog_row_image was not FULL",
            )
    except _UNREADABLE:
        yield Change(event.table, at, problem="the binlog has a value of it that cannot be read")
