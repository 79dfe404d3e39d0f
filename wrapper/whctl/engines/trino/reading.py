"""`whctl query` and `whctl report` on Trino."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import sqlglot

from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.rows import Rows
from whctl.config.project import Project
from whctl.engines.base import Reader
from whctl.engines.trino.cluster import PUBLISHED, Cluster
from whctl.engines.trino.record import TrinoRecord, read_record
from whctl.engines.trino.transfer import download, duckdb_type
from whctl.navigator import Navigator

_READS = re.compile(
    r"(?is)(\s|--[^\n]*\n|/\*.*?\*/|\()*+(select|with|values|table|show|describe|explain(?!.*\banalyze\b))\b"
)


def reading_cluster(project: Project) -> Cluster:
    return Cluster(project, source="whctl-reader")


def published_record(cluster: Cluster) -> TrinoRecord:
    record = read_record(cluster)
    if not record.load:
        raise WhctlError(
            f"Nothing has been published in the catalog {cluster.catalog} yet. Run `whctl refresh` with this target."
        )
    return record


class TrinoReader(Reader):
    def __init__(self, cluster: Cluster, cleanup: ExitStack) -> None:
        self._cluster, self._cleanup = cluster, cleanup

    @cached_property
    def navigator(self) -> Navigator:
        return self._cleanup.enter_context(_navigating(self._cluster))

    def translate(self, query: str) -> str:
        tree = sqlglot.parse_one(query, dialect="duckdb")
        for table in tree.find_all(sqlglot.exp.Table):
            if table.db == "main":
                table.set("db", sqlglot.exp.to_identifier(PUBLISHED))
        return tree.sql(dialect="trino", pretty=True)

    def run(self, query: str) -> Rows:
        if not _READS.match(query):
            raise ConfigError("whctl only reads the warehouse. Give it one query.")
        cursor = self._cleanup.enter_context(self._cluster.cursor(query.strip().removesuffix(";"), schema=PUBLISHED))
        first = cursor.fetchmany(1)
        return Rows([column[0] for column in cursor.description], (row for page in (first, cursor) for row in page))


@contextmanager
def _navigating(cluster: Cluster) -> Iterator[Navigator]:
    """Opens a navigator over empty tables like the published ones, which is all that planning a report needs."""
    record = published_record(cluster)
    with tempfile.TemporaryDirectory(prefix="whctl-") as folder:
        with sql.connect(Path(folder, "warehouse.duckdb")) as con:
            download(cluster, f"select * from {record.others['stars'].rows(cluster)}", con, "stars")
            con.execute(
                "create schema _whctl; create table _whctl.stars as select * replace ('main' as schema_name) from temp.stars"
            )
            for name, pin in record.views.items():
                columns = sql.listed(f"{sql.name(column)} {_plain(kind)}" for column, kind in pin.columns.items())
                con.execute(f"create table {sql.name(name)} ({columns})")
        with Navigator(Path(folder, "warehouse.duckdb")) as navigator:
            yield navigator


def _plain(kind: str) -> str:
    return "varchar" if kind.startswith(("array", "map", "row")) or "time zone" in kind else duckdb_type(kind)
