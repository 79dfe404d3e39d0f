"""Runs a user's SQL on the published warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from whctl import sql
from whctl.config.project import Project
from whctl.errors import ConfigError, WhctlError
from whctl.reports.rows import Rows, rows_of


@contextmanager
def run_query(project: Project, query: str) -> Iterator[Rows]:
    if not project.warehouse.exists():
        raise WhctlError("Nothing has been published yet. Run `whctl refresh`.")
    with sql.connect(project.warehouse, read_only=True) as con:
        try:
            if not con.extract_statements(query):
                raise ConfigError("The query is empty.")
            yield rows_of(con.execute(query))
        except duckdb.Error as error:
            raise WhctlError(str(error)) from None
