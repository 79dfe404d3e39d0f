"""Extracts a project's tables. One table's failure does not keep the others from landing."""

import sys
from collections.abc import Sequence
from contextlib import chdir, redirect_stdout
from dataclasses import replace

from whctl.common import sql
from whctl.common.errors import ConfigError, SourceError
from whctl.common.progress import Progress
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.extract.runner.hook import importing_beside, run_hook, scripts_of
from whctl.extract.runner.one_table import Extracted, ExtractOptions
from whctl.extract.runner.workers import Workers
from whctl.landing.batches import Counts, last_batch_id
from whctl.landing.loads import Load
from whctl.privacy.erasing import keep_forgotten


def extract(
    project: Project, tables: Sequence[Table], chosen: Sequence[Table], options: ExtractOptions, progress: Progress
) -> list[Extracted]:
    """Extracts the `chosen` among the project's `tables`, as a load of its own. The caller holds the project's lock."""
    with Load(project, "extract") as load:
        run_hook(project, progress)
        with load.landing() as con:
            results = extract_into(con, project, tables, chosen, options, progress)
            failure = next((result.error for result in results if result.error), None)
            load.end("failed" if failure else "extracted", failure)
    return results


def extract_into(
    con: sql.Connection,
    project: Project,
    tables: Sequence[Table],
    chosen: Sequence[Table],
    options: ExtractOptions,
    progress: Progress,
) -> list[Extracted]:
    """Extracts the `chosen` tables into an open landing, as part of the load that opened it."""
    options = replace(options, may_release=not project.is_secondary)
    options.archive.prepare()
    keep_forgotten(con, tables)
    last = last_batch_id(con)
    with chdir(project.root), redirect_stdout(sys.stderr), importing_beside(scripts_of(chosen)):
        results = Workers(con, tables, chosen, options, progress).all_sources()
    released = keep_forgotten(con, tables, after_batch=last) if last_batch_id(con) > last else set()
    options.archive.store_all(con, tables)
    if again := [table for table in tables if table.id in released]:
        later = extract_into(con, project, tables, again, replace(options, restart=(), ignore_schedule=True), progress)
        earlier = {result.label: result for result in results}
        for result in later:
            result.counts += earlier[result.label].counts if result.label in earlier else Counts()
        results = list((earlier | {result.label: result for result in later}).values())
    return results


def raise_failures(results: Sequence[Extracted]) -> None:
    errors = [result.error for result in results if result.error]
    if errors:
        kind = ConfigError if any(isinstance(error, ConfigError) for error in errors) else SourceError
        failure = kind("\n".join(dict.fromkeys(map(str, errors))))
        failure.to_record = errors[0].to_record
        raise failure
