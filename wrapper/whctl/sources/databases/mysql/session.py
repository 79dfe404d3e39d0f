"""One connection to MySQL or MariaDB, used so that the application does not notice it."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import pymysql
from pymysql.constants import ER

from whctl.common.errors import ConfigError, DroppedError, SourceError
from whctl.config.address import Address
from whctl.sources.databases.database import CONNECT_SECONDS, LOCK_WAIT_SECONDS

_SETTINGS = f"""set time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES', net_write_timeout = 3600, wait_timeout = 86400,
    sql_select_limit = 18446744073709551615, lock_wait_timeout = {LOCK_WAIT_SECONDS}"""
_MARIADB_TIMEOUTS = "set max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0"
_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")
_WORTH_RETRYING = (0, 1053, 1412, 1927, 2003, 2006, 2013, 4031)
"""Error numbers for a connection that is closed, killed, refused or lost, and for a table that was rebuilt since the snapshot."""
_PRIVILEGES = {"lock tables": "LOCK TABLES", "create trigger": "TRIGGER", "drop trigger": "TRIGGER"}
"""What a statement needs, where the server's own refusal may not name it."""


class Position(NamedTuple):
    file: str
    offset: int

    @property
    def order(self) -> tuple[int, int]:
        return int(self.file.rpartition(".")[2]), self.offset


class Bounds(NamedTuple):
    """Where the binlog ended just before the snapshot was taken, and just after."""

    before: Position
    after: Position
    sessions: int
    """How many connections there were, and so how many transactions can have been logged but not yet committed."""


class Session:
    """Reads from one snapshot, until `change` ends that."""

    def __init__(self, address: Address, shown: str) -> None:
        if unknown := address.options.keys() - set(_OPTIONS):
            raise ConfigError(f"{shown}: unknown option `{min(unknown)}`. The options are {', '.join(_OPTIONS)}.")
        self.shown, self._database = shown, address.database
        self._other: pymysql.Connection | None = None
        is_verified = "ssl_ca" in address.options or None
        self.settings: dict[str, Any] = address.options | {
            "host": address.host or None,
            "port": address.port or 3306,
            "user": address.user or None,
            "password": address.password.encode(),
            "connect_timeout": CONNECT_SECONDS,
            "ssl_verify_cert": is_verified,
            "ssl_verify_identity": is_verified,
        }
        with self.explained("connect to"):
            self.con = self._connect()
            [(version,)] = self._run("select version()")
            self.is_mariadb = "mariadb" in version.lower()
            is_older = self.is_mariadb or tuple(map(int, version.split(".")[:2])) < (8, 2)
            self.show_binlog_status = "show master status" if is_older else "show binary log status"
            self._run(_MARIADB_TIMEOUTS if self.is_mariadb else "set max_execution_time = 0")
            self._run("set session transaction isolation level repeatable read")
            self._created = dict(self._run(_creation_times(None)))
            self.bounds = self._take_snapshot()

    def close(self) -> None:
        for con in filter(None, (self.con, self._other)):
            with suppress(pymysql.Error):
                con.close()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self.reading():
            return self._run(query)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Frees the locks that the block takes on tables, which would make the application's DDL wait until the snapshot ends."""
        with self.explained():
            yield
            self._run("rollback to savepoint unlocked")

    def require_same(self, table: str | None) -> None:
        """Fails if the table was altered or swapped for another since the snapshot. With None, it checks every table."""
        now = dict(self.uncommitted_rows(_creation_times(table)))  # MySQL's catalog is part of the snapshot
        for name in now.keys() & self._created.keys():
            if now[name] != self._created[name]:
                raise DroppedError(f"{name} was altered or replaced while the source was being read.")

    def uncommitted_rows(self, query: str) -> list[tuple[Any, ...]]:
        """Runs a query on a second connection, which sees every write so far."""
        with self.explained():
            if not self._other:
                self._other = self._connect()
                _run(self._other, "set session transaction isolation level read uncommitted")
            return _run(self._other, query)

    def change(self, statements: Sequence[str]) -> None:
        """Runs the statements. One that times out on a lock is tried again, once the application has caught up."""
        with self.explained("change"):
            self._run("commit")
            for statement in statements:
                deadline = time.monotonic() + LOCK_WAIT_SECONDS
                while not self._try(statement, may_wait=time.monotonic() < deadline):
                    time.sleep(random.uniform(0.5, 1.5))

    @contextmanager
    def explained(self, verb: str = "read") -> Iterator[None]:
        try:
            yield
        except pymysql.Error as error:
            cause = str(error.args[-1]).rstrip(".") or "the connection is closed"
            kind = DroppedError if error.args[0] in _WORTH_RETRYING else SourceError
            raise kind(f"cannot {verb} {self.shown}: {cause}.") from None
        except UnicodeDecodeError:
            raise SourceError(f"cannot {verb} {self.shown}: it holds text that is not valid Unicode.") from None

    def _try(self, statement: str, *, may_wait: bool) -> bool:
        try:
            self._run(statement)
        except pymysql.OperationalError as error:
            needed = next((what for start, what in _PRIVILEGES.items() if statement.startswith(start)), None)
            if needed and error.args[0] in (ER.DBACCESS_DENIED_ERROR, ER.TABLEACCESS_DENIED_ERROR):
                error.args = (error.args[0], f"{error.args[1]}. The user needs {needed}")
            if not may_wait or error.args[0] not in (ER.LOCK_WAIT_TIMEOUT, ER.LOCK_DEADLOCK):
                raise
            return False
        return True

    def _take_snapshot(self) -> Bounds | None:
        """Starts the transaction. On MySQL it returns the bounds, if the user may see them. MariaDB can say the position later."""
        before = None if self.is_mariadb else self._binlog_end()
        sessions = int(self._run("show global status like 'Threads_connected'")[0][1]) if before else 0
        self._run("start transaction with consistent snapshot, read only")
        after = before and self._binlog_end()
        self._run("savepoint unlocked")
        return Bounds(before, after, sessions) if before and after else None

    def _binlog_end(self) -> Position | None:
        try:
            return next((Position(*row[:2]) for row in self._run(self.show_binlog_status)), None)
        except pymysql.OperationalError as error:
            if error.args[0] != ER.SPECIFIC_ACCESS_DENIED_ERROR:
                raise
            return None

    def _run(self, statement: str) -> list[tuple[Any, ...]]:
        return _run(self.con, statement)

    def _connect(self) -> pymysql.Connection:
        return pymysql.connect(
            **self.settings, database=self._database, charset="utf8mb4", autocommit=True, init_command=_SETTINGS
        )


def _run(con: pymysql.Connection, statement: str) -> list[tuple[Any, ...]]:
    with con.cursor() as cursor:
        cursor.execute(statement)
        return list(cursor.fetchall())


def _creation_times(table: str | None) -> str:
    only = f"and table_name = '{pymysql.converters.escape_string(table)}'" if table else ""
    return f"select table_name, create_time from information_schema.tables where table_schema = database() {only}"
