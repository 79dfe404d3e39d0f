"""Real databases for a test's project to read. `.ci/servers` starts the servers."""

import fcntl
import os
import secrets
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pymysql
import pytest

PASSWORD = "p@ss/w0rd:é#%41"


def on(*kinds):
    return pytest.mark.parametrize("db", kinds, indirect=True)


class Source:
    def __init__(self, kind, wh, name, url, connect):
        self.kind, self.wh, self.name, self.url, self.connect = kind, wh, name, url, connect
        self.con = connect()

    def run(self, *statements, con=None):
        """Each commits by itself, unless a `begin` came first. Returns the last one's rows."""
        with closing((con or self.con).cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def declare(self, table, columns, capture, **settings):
        self.wh.declare(table, columns, "db", self.url, slot=self.name, capture=capture, **settings)

    def follow(self, table, columns, capture, **settings):
        """Declares a table with the key `id`, and installs what its technique needs."""
        self.declare(table, columns, capture, **{"key": "id"} | settings)
        if capture in ("log", "trigger"):
            self.wh.run("capture", "install")


@contextmanager
def new(kind, wh):
    name = f"test_{secrets.token_hex(4)}"
    if kind == "sqlite":
        wh.sqlite("pragma journal_mode = wal")
        path = wh.root / "data/app.db"
        source = Source(
            kind, wh, name, None, lambda: sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        )
        with closing(source.con):
            yield source
        return
    variable = f"WHCTL_TEST_{kind.upper()}"
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("WHCTL_TEST_NEEDS_SERVERS") else pytest.skip)(
            f"{variable} names no server. `bash .ci/servers make test` starts one"
        )
    admin = urlsplit(os.environ[variable])
    url = f"{admin.scheme}://{name}:${{DB_PASSWORD}}@{admin.hostname}:{admin.port}/{name}"
    login = {"host": admin.hostname, "port": admin.port, "user": admin.username, "password": admin.password}
    yield from (_postgres if kind == "postgres" else _mysql)(wh, name, url, login)


def _postgres(wh, name, url, login):
    with psycopg.connect(**login, dbname="postgres", autocommit=True) as admin:
        admin.execute(f"create user {name} replication password '{PASSWORD}'")
        admin.execute(f"create database {name} owner {name}")
        own = login | {"user": name, "password": PASSWORD, "dbname": name, "options": "-c datestyle=ISO"}
        source = Source("postgres", wh, name, url, lambda: psycopg.connect(**own, autocommit=True))
        with source.con:
            yield source
        admin.execute(f"drop database {name} with (force)")
        admin.execute(f"drop user {name}")


def _mysql(wh, name, url, login):
    """One test at a time, since some change the settings of the whole server."""
    with (
        Path(tempfile.gettempdir(), f"whctl-test-{login['port']}.lock").open("w") as lock,
        pymysql.connect(**login) as admin,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        admin.query(f"create database {name}")
        admin.query(f"create user {name} identified by '{PASSWORD}'")
        admin.query(f"grant all on {name}.* to {name}")
        admin.query(f"grant super, replication slave, binlog monitor on *.* to {name}")
        source = Source("mysql", wh, name, url, lambda: pymysql.connect(**login, database=name, autocommit=True))
        with source.con:
            yield source
        admin.query(f"drop database {name}")
        admin.query(f"drop user {name}")
