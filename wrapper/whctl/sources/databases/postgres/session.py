"""One connection to PostgreSQL, used so that the application does not notice it.

Every setting is local to a transaction, since a pooler such as pgbouncer hands the session to other clients afterwards.
No lock is waited for long, since the application's own statements would queue behind it.
"""

import random
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors

from whctl.common.errors import DroppedError, SourceError
from whctl.config.address import Address
from whctl.sources.databases.database import CONNECT_SECONDS, LOCK_WAIT_SECONDS

# With row_security off, a policy that would hide rows raises an error, where they would be taken for deletes.
_SETTINGS = {
    "timezone": "'UTC'",
    "datestyle": "'ISO, YMD'",
    "intervalstyle": "iso_8601",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    "row_security": "off",
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "lock_timeout": f"'{LOCK_WAIT_SECONDS}s'",
}
_GIVE_WAY = "set local statement_timeout = '500ms'"
"""It is under the server's deadlock_timeout, so that in a deadlock whctl gives up before the application is made to."""
_WORTH_RETRYING = ("57P01", "57P02", "57P03", "55006", "40001")
"""The SQLSTATEs of a shutdown, a slot that a dead session still has, and a standby's conflict with recovery."""
_PRIVILEGES: dict[str | tuple[str, ...], str] = {
    "select": "the REPLICATION attribute",
    "create publication": "CREATE on the database",
    ("create table", "create function"): "CREATE on the table's schema",
    ("alter publication", "drop publication", "comment"): "to own the publication and its tables",
    "": "to own the table",
}
"""What the user needs, by how a statement of `whctl capture` starts."""


def in_transaction(locked: Collection[str], mode: str, statements: Sequence[str]) -> list[str]:
    """Wraps DDL in a transaction that first locks these tables, and gives up at once if the application has them."""
    lock = [f"lock table {', '.join(locked)} in {mode} mode"] if locked else []
    return ["begin", _GIVE_WAY, "set local standard_conforming_strings = on", *lock, *statements, "commit"]


def connect(at: Address) -> psycopg.Connection[tuple[Any, ...]]:
    given = {"user": at.user, "password": at.password, "host": at.host, "port": at.port, "dbname": at.database}
    defaults = {"connect_timeout": CONNECT_SECONDS, "application_name": "whctl", "keepalives_idle": 60}
    options: dict[str, Any] = defaults | {name: value for name, value in given.items() if value} | at.options
    return psycopg.connect(**options | {"autocommit": True, "client_encoding": "utf8", "prepare_threshold": None})


class Session:
    """Reads from one snapshot, until `change` ends that."""

    def __init__(self, address: Address, shown: str) -> None:
        self.shown = shown
        with self._explained("connect to"):
            self._con = connect(address)
            self.version = self._con.info.server_version // 10000
            self._begin()

    def close(self) -> None:
        with suppress(psycopg.Error):  # a pooler can reuse the server's connection only if the transaction has ended
            self._con.rollback()
        self._con.close()

    @contextmanager
    def reading(self) -> Iterator[psycopg.Cursor[tuple[Any, ...]]]:
        """Yields a cursor under a savepoint. Rolling back to that frees the tables' locks, and lets the snapshot outlive an error."""
        with self._explained("read"), self._con.transaction(force_rollback=True), self._con.cursor() as cursor:
            yield cursor

    def lock(self, tables: Collection[str]) -> None:
        """Takes a new snapshot, after locking these tables against TRUNCATE and ALTER. It does without locks that it cannot get."""
        with self._explained("read"):
            for _ in _attempts():
                self._con.rollback()
                try:
                    return self._begin(_GIVE_WAY, f"lock table {', '.join(tables)} in access share mode")
                except errors.QueryCanceled:
                    self._con.rollback()
                except psycopg.ProgrammingError:  # a table is gone, or the user may read only some of its columns
                    break
            self._con.rollback()
            self._begin()

    def change(self, statements: Sequence[str]) -> None:
        """Runs the statements. A transaction among them that had to give way is tried again."""
        with self._explained("change"):
            remaining = list(statements)
            for _ in _attempts():
                self._con.rollback()
                try:
                    return self._run(remaining)
                except (errors.QueryCanceled, errors.LockNotAvailable, errors.DeadlockDetected):
                    self._con.rollback()
        raise SourceError(
            f"cannot change {self.shown}: a transaction of the application's kept the table for {LOCK_WAIT_SECONDS} s. "
            "Run this again when it is quieter."
        )

    def _run(self, remaining: list[str]) -> None:
        """Runs the statements, and takes each off the list once it is committed."""
        pending = 0
        while remaining:
            statement = remaining[pending]
            try:
                self._con.execute(statement.encode())
            except errors.InsufficientPrivilege as error:
                needed = next(what for start, what in _PRIVILEGES.items() if statement.startswith(start))
                raise SourceError(
                    f"cannot change {self.shown}: {error.diag.message_primary}. The user needs {needed}."
                ) from None
            pending += 1
            if self._con.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                remaining[:pending], pending = [], 0

    def _begin(self, *before_snapshot: str) -> None:
        settings = _SETTINGS | ({"transaction_timeout": "0"} if self.version >= 17 else {})
        statements = [*before_snapshot, *(f"set local {name} = {value}" for name, value in settings.items())]
        self._con.execute(";".join(["begin isolation level repeatable read read only", *statements]).encode())
        self.snapshot: str = self._con.execute("select pg_current_snapshot()::text").fetchall()[0][0]

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            is_dropped = isinstance(error, psycopg.OperationalError) and error.sqlstate in (None, *_WORTH_RETRYING)
            cause = error.diag.message_primary or str(error).partition("\n")[0]
            raise (DroppedError if is_dropped else SourceError)(
                f"cannot {verb} {self.shown}: {cause.rstrip('.')}."
            ) from None


def _attempts() -> Iterator[None]:
    """Yields until the time to wait for a lock is up, with pauses in which the application catches up."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(random.uniform(0.2, 1))
