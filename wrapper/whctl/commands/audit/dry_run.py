"""Runs the next extraction on a private copy of the landing, and then compares that copy with the sources.

This tells two kinds of difference apart. What the dry run lands is only waiting for the next refresh. What still differs
afterwards is a change that extraction cannot see, and so a failure.
"""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, redirect_stdout
from datetime import datetime
from itertools import groupby
from pathlib import Path

import duckdb

from whctl.commands.audit.accounts import Account, Problem
from whctl.commands.audit.source import compare_with_source
from whctl.common import sql
from whctl.common.errors import ConfigError, SourceError, WhctlError, naming
from whctl.common.progress import Progress, Quiet
from whctl.common.stat import with_log
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.extract.extraction import Extraction
from whctl.extract.runner.connection import SourceConnection
from whctl.extract.runner.hook import importing_beside, scripts_of
from whctl.extract.runner.one_table import ExtractOptions, extract_table
from whctl.landing.archive import Archive
from whctl.landing.batches import last_batch_id, last_undated_extraction, utc_now
from whctl.landing.schema_evolution import evolve_schema
from whctl.privacy.erasing import keep_forgotten
from whctl.sources.base import Source


def audit_sources(
    project: Project,
    scratch: Path,
    tables: Sequence[Table],
    accounts: dict[Table, Account],
    progress: Progress,
    archive: Archive,
) -> Path:
    """Compares each table with its source, on a copy of the landing.

    Returns the copy's path. `compare_with_source` has left each source's rows in it.
    """
    copy = scratch / project.landing.name
    for original, copied in zip(with_log(project.landing), with_log(copy), strict=True):
        if original.exists():
            shutil.copy(original, copied)
    with sql.connect(copy) as con, redirect_stdout(sys.stderr), importing_beside(scripts_of(list(accounts))):
        keep_forgotten(con, tables)
        last = last_batch_id(con)
        latest = last_undated_extraction(con) or utc_now()
        for table, connection in _connections(list(accounts), latest):
            progress.step(f"Comparing {table.label} with its source")
            try:
                if isinstance(source := connection.open(), WhctlError):
                    raise source
                archive.recall_all(con, table)
                with source.consistent_reads(), naming(None):
                    _dry_run(con, table, {each.id for each in tables}, source, connection.now, last, accounts[table])
            except (SourceError, ConfigError, duckdb.OperationalError, duckdb.DataError) as error:
                cause = str(error).removeprefix(f"{table.label}: ")
                accounts[table].expected = None
                accounts[table].problems.append(
                    Problem(
                        "source", f"it cannot be read: {cause}", "`whctl audit --no-source` audits the other stages."
                    )
                )
    return copy


def _connections(tables: Sequence[Table], earliest: datetime) -> Iterator[tuple[Table, SourceConnection]]:
    for _, group in groupby(tables, key=lambda table: table.source):
        own = list(group)
        with closing(SourceConnection(own, earliest)) as connection:
            yield from ((table, connection) for table in own)


def _dry_run(
    con: sql.Connection, table: Table, ids: set[str], source: Source, now: datetime, last: int, account: Account
) -> None:
    """Extracts one table and compares it. The source is never told that its log was read."""
    at_source = source.table(table)
    if at_source.can_read_twice:
        options = ExtractOptions(accept_deletes=[table.label], accept_rejects=[table.label])
        if error := extract_table(con, table, source, ids, options, now, Quiet()).error:
            raise error
    elif table.technique.accumulates:
        return account.note("not compared with its source, a function that gives only what is new")
    with sql.dropping_temp_tables(con):
        schema = evolve_schema(con, table, ids, restart=False)
        compare_with_source(Extraction(con, table, at_source, schema, Quiet(), now), last, account)
