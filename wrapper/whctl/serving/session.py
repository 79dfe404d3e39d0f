"""One client's state: its settings, its transaction, the load that this reads, and its open portals."""

import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

import duckdb

from whctl.common import sql
from whctl.serving import limits
from whctl.serving.errors import SqlError
from whctl.serving.loads import Load, Loads, Visible
from whctl.serving.results import Portal
from whctl.serving.settings import VERSION, Settings
from whctl.serving.statement import Prepared
from whctl.serving.tables import SCHEMA
from whctl.serving.users import User

_BANNER = f"PostgreSQL {VERSION} (whctl {version('whctl')})"


@dataclass(frozen=True)
class _Savepoint:
    name: str
    settings: Settings
    lasting: Settings


class Session:
    def __init__(self, loads: Loads, name: str, user: User, database: str, settings: Settings, seconds: float) -> None:
        self.loads, self.name, self.user, self.database, self._most_seconds = loads, name, user, database, seconds
        self.process, self.secret = 1 + secrets.randbelow(2**31 - 1), secrets.token_bytes(4)
        self.defaults = self.settings = self._lasting = self._committed = settings
        """`_lasting` lacks what SET LOCAL has done."""
        self.status = "I"
        """As the protocol has it: Idle, in a Transaction, or in one that had an Error."""
        self.portals: dict[str, Portal] = {}
        self.prepared: dict[str, Prepared] = {}
        self._load: Load | None = None
        self._started_at: datetime | None = None
        self._savepoints = list[_Savepoint]()
        self._deadline: float | None = None
        self._stopped_by: str | None = None
        self._cursors, self._lock = set[sql.Connection](), threading.Lock()

    @property
    def load(self) -> Load:
        """The load that this transaction reads, which is the newest at its first query."""
        self._load = self._load or self.loads.acquire()
        return self._load

    @property
    def visible(self) -> Visible:
        return self.load.visible[self.user.sees_personal]

    @property
    def started_at(self) -> datetime:
        self._started_at = self._started_at or datetime.now(UTC)
        return self._started_at

    def about(self, function: str, arguments: Sequence[str]) -> str | None:
        """Answers a function that tells of the session, or gives None if it is not one."""
        if function == "current_setting" and len(arguments) == 1:
            return self.settings[arguments[0]]
        known = {"current_user": self.name, "session_user": self.name, "current_database": self.database}
        known |= {"current_schema": SCHEMA, "version": _BANNER, "pg_backend_pid": str(self.process)}
        known |= {"pg_is_in_recovery": "false", "pg_client_encoding": self.settings["client_encoding"]}
        return None if arguments else known.get(function)

    def set(self, name: str, value: str | None, *, is_local: bool = False) -> None:
        """A value of None stands for the default."""
        value = self.defaults[name] if value is None else value
        self.settings = self.settings.with_value(name, value)
        self._lasting = self._lasting if is_local else self._lasting.with_value(name, value)

    def reset(self) -> None:
        self.settings = self._lasting = self.defaults

    def begin(self) -> None:
        self.status = "T"

    def end(self, *, is_committed: bool) -> None:
        self.settings = self._lasting = self._committed = self._lasting if is_committed else self._committed
        self.close_portals(held_too=False)
        self.status, self._started_at, self._savepoints = "I", None, []
        if load := self._load:
            self._load = None
            self.loads.release(load)

    def fail(self) -> None:
        if self.status == "I":
            self.end(is_committed=False)
        else:
            self.status = "E"

    def save(self, name: str) -> None:
        self.require_transaction("SAVEPOINT")
        if len(self._savepoints) >= limits.SAVEPOINTS:
            raise SqlError("54000", f"a transaction may have {limits.SAVEPOINTS:,} savepoints")
        self._savepoints.append(_Savepoint(name, self.settings, self._lasting))

    def return_to(self, name: str, *, is_release: bool) -> None:
        self.require_transaction("a savepoint")
        if not (found := [n for n, each in enumerate(self._savepoints) if each.name == name]):
            raise SqlError("3B001", f'savepoint "{name}" does not exist')
        saved = self._savepoints[found[-1]]
        del self._savepoints[found[-1] + (not is_release) :]
        if not is_release:
            self.status, self.settings, self._lasting = "T", saved.settings, saved.lasting

    def require_transaction(self, what: str) -> None:
        if self.status == "I":
            raise SqlError("25P01", f"{what} can only be used in transaction blocks")

    def portal(self, name: str) -> Portal:
        if name not in self.portals:
            raise SqlError("34000", f'cursor "{name}" does not exist')
        return self.portals[name]

    def open_portal(self, name: str, portal: Portal) -> None:
        is_taken, is_full = bool(name) and name in self.portals, len(self.portals.keys() - {""}) >= limits.CURSORS
        if is_taken or (name and is_full):
            portal.close()
            if is_taken:
                raise SqlError("42P03", f'cursor "{name}" already exists')
            raise SqlError("54000", f"a connection may have {limits.CURSORS} open cursors")
        self.close_portal(name)
        self.portals[name] = portal

    def close_portal(self, name: str) -> None:
        if portal := self.portals.pop(name, None):
            portal.close()

    def close_portals(self, *, held_too: bool) -> None:
        """The statement that asks for this is still running, and is left to end by itself."""
        for name, portal in list(self.portals.items()):
            if (held_too or not portal.outlives_transaction) and not getattr(portal.rows, "gi_running", False):
                self.close_portal(name)

    @property
    def seconds(self) -> float:
        return min(self._most_seconds, self.settings.timeout or self._most_seconds)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within the block, the statement can be cancelled, and has its time limit."""
        self._stopped_by, self._deadline = None, time.monotonic() + self.seconds
        try:
            yield
        finally:
            self._deadline = self._stopped_by = None

    @contextmanager
    def interruptible(self, cursor: sql.Connection) -> Iterator[None]:
        """Wrap each call into DuckDB in it. It raises if the statement is stopped, before the call or during it."""
        with self._lock:
            self._cursors.add(cursor)
        try:
            if not self._stopped_by:
                with suppress(duckdb.InterruptException):
                    yield
                    return
            raise SqlError("57014", f"canceling statement due to {self._stopped_by or 'user request'}")
        finally:
            with self._lock:
                self._cursors.discard(cursor)

    def cancel(self, cause: str = "user request") -> None:
        """Any thread may call it."""
        with self._lock:
            if self._deadline:
                self._stopped_by = self._stopped_by or cause
                for cursor in self._cursors:
                    cursor.interrupt()

    def enforce_time_limit(self) -> None:
        """Call it often. It also repeats a cancellation, which DuckDB misses if the query had not quite started."""
        if (deadline := self._deadline) and (self._stopped_by or time.monotonic() > deadline):
            self.cancel(f"statement timeout of {self.seconds:g} s")
