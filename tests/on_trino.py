"""A project's second target: a catalog of the cluster that `scripts/local-trino` started."""

import os
from collections import Counter

import duckdb
import trino

from harness import Warehouse

_TAKE_A_TARGET = {"extract", "refresh", "query", "report", "status", "rejects", "audit", "move", "undo"}


class OnTrino(Warehouse):
    """The same folder as `wh`, whose commands and queries go to Trino. The catalog is emptied first."""

    def __init__(self, wh, catalog, monkeypatch):
        self.__dict__ = wh.__dict__ | {"catalog": catalog}
        monkeypatch.setenv("TRINO_CATALOG", catalog)
        for (schema,) in self.query("show schemas"):
            if schema not in ("information_schema", "system"):
                self.query(f'drop schema "{schema}" cascade')

    def run(self, command, *arguments, **options):
        return super().run(command, *["--target", "trino"] * (command in _TAKE_A_TARGET), *arguments, **options)

    def query(self, sql, database="published"):
        settings = {"host": "127.0.0.1", "port": int(os.environ["TRINO_PORT"]), "user": "reader", "timezone": "UTC"}
        with trino.dbapi.connect(catalog=self.catalog, schema=database, **settings) as connection:
            return list(map(tuple, connection.cursor().execute(sql).fetchall()))

    def recomputed(self, name):
        return self.query(f"select keys_recomputed from _whctl.progress where node like '%.{name}'")[0][0]

    def kept_here(self, table):
        with duckdb.connect(self.root / "landing-trino/landing.duckdb", read_only=True) as con:
            return con.execute(f"select count(*) from {table}").fetchall()[0][0]


def in_order(rows):
    return sorted(rows, key=repr)


def assert_same_stars(wh, there):
    """Every table that readers see, with every column, surrogate keys too. Returns how many rows each has."""
    names = [
        name for (name,) in wh.query("select table_name from information_schema.tables where table_schema = 'main'")
    ]
    assert {name for (name,) in there.query("show tables") if not name.startswith("whctl_")} == set(names)
    counts = {}
    for name in names:
        ours, theirs = (Counter(side.query(f"select * from {name}")) for side in (wh, there))
        assert in_order(ours - theirs)[:3] == in_order(theirs - ours)[:3] == [], name
        counts[name] = ours.total()
    return counts
