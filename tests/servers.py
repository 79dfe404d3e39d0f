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


POSTGRES, MYSQL = ("postgres", "postgres18"), ("mariadb", "mysql")


def on(*servers):
    return pytest.mark.parametrize("db", servers, indirect=True)


def each(pairs):
    """Runs a test with each of these servers and techniques."""
    return pytest.mark.parametrize(("db", "capture"), pairs, indirect=["db"])


def address(server):
    """The URL of a server's administrator."""
    variable = f"WHCTL_TEST_{server.upper()}"
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("WHCTL_TEST_NEEDS_SERVERS") else pytest.skip)(
            f"{variable} names no server. `bash .ci/servers make test` starts one"
        )
    return urlsplit(os.environ[variable])


class Source:
    def __init__(self, server, wh, name, url, connect, admin=None):
        self.server, self.wh, self.name, self.url, self.connect, self.admin = server, wh, name, url, connect, admin
        self.kind = "postgres" if server in POSTGRES else "mysql" if server in MYSQL else server
        self.con, self.source_settings = connect(), {"slot": name}

    def through(self, server):
        """Has whctl, from now on, reach this database at a standby or a pooler. Returns the port."""
        self.url = self.url.replace(f":{urlsplit(self.url).port}/", f":{address(server).port}/")
        return address(server).port

    def run(self, *statements, con=None):
        """Each commits by itself, unless a `begin` came first. Returns the last one's rows."""
        with closing((con or self.con).cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)
                if self.kind == "firebird" and not statement.startswith("select"):
                    (con or self.con).commit()
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def declare(self, table, columns, capture, **settings):
        self.wh.declare(table, columns, "db", self.url, self.source_settings, capture=capture, **settings)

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
    admin = address(kind)
    url = f"{admin.scheme}://{name}:${{DB_PASSWORD}}@{admin.hostname}:{admin.port}/{name}"
    login = {"host": admin.hostname, "port": admin.port, "user": admin.username, "password": admin.password}
    yield from (_postgres if kind in POSTGRES else _mysql if kind in MYSQL else _firebird)(kind, wh, name, url, login)


def _postgres(server, wh, name, url, login):
    with psycopg.connect(**login, dbname="postgres", autocommit=True) as admin:
        admin.execute(f"create user {name} replication password '{PASSWORD}'")
        admin.execute(f"create database {name} owner {name}")
        own = login | {
            "user": name,
            "password": PASSWORD,
            "dbname": name,
            "options": "-c datestyle=ISO",
            "autocommit": True,
        }
        source = Source(server, wh, name, url, lambda **other: psycopg.connect(**own | other), admin)
        with source.con:
            yield source
        admin.execute(f"drop database {name} with (force)")
        admin.execute(f"drop user {name}")


def _mysql(server, wh, name, url, login):
    """One test at a time, since some change the settings of the whole server."""
    with (
        Path(tempfile.gettempdir(), f"whctl-test-{login['port']}.lock").open("w") as lock,
        pymysql.connect(**login, autocommit=True) as admin,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        admin.query("flush binary logs")
        admin.query(f"create database {name}")
        admin.query(f"create user {name} identified by '{PASSWORD}'")
        admin.query(f"grant all on `{name}`.* to {name}")
        admin.query(f"grant super, replication slave, replication client on *.* to {name}")
        source = Source(server, wh, name, url, lambda: pymysql.connect(**login, database=name, autocommit=True), admin)
        with source.con:
            yield source
        admin.query(f"drop database {name}")
        admin.query(f"drop user {name}")


def _firebird(server, wh, name, url, login):
    from firebird.driver import connect, create_database

    path, secret = f"{address(server).path[1:]}/{name}.fdb", {"user": login["user"], "password": login["password"]}
    location = f"{login['host']}/{login['port']}:{path}"
    create_database(location, **secret, charset="UTF8").close()
    url = f"firebird+firebird://{login['user']}:${{FIREBIRD_PASSWORD}}@{login['host']}:{login['port']}/{path}?charset=UTF8"
    source = Source(server, wh, name, url, lambda: connect(location, **secret, charset="UTF8"))
    with source.con, pytest.MonkeyPatch.context() as environment:
        environment.setenv("FIREBIRD_PASSWORD", login["password"])
        yield source
