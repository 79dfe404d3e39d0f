"""The commands that load: `refresh` and `extract`."""

import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whctl.cli.errors import exiting_on_errors
from whctl.cli.options import Format, ProjectDir, Selection, TargetName, past_instant, project_of, with_option_groups
from whctl.common.errors import ConfigError
from whctl.common.imports import gc_frozen_imports
from whctl.common.progress import counted

if TYPE_CHECKING:
    from whctl.config.project import Project
    from whctl.config.tables import Table
    from whctl.extract.runner.one_table import Extracted, ExtractOptions


def _tables(help: str) -> Any:
    return typer.Option(metavar="SOURCE.TABLE", help=help)


@dataclass(frozen=True)
class Extracting:
    """The options of extraction, as they were given."""

    as_of: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When the sources were as they are now, in ISO form. Default: the present."),
    ] = None
    full: Annotated[
        bool, typer.Option("--full", help="Read everything and compare every column, whatever seems unchanged.")
    ] = False
    accept_deletes: Annotated[list[str] | None, _tables("Let this table lose many rows.")] = None
    accept_rejects: Annotated[list[str] | None, _tables("Load this table despite many bad rows.")] = None
    accept_undone: Annotated[list[str] | None, _tables("Load this table's undone files as they are.")] = None
    restart: Annotated[list[str] | None, _tables("Give up this table's history, and load it anew.")] = None
    ignore_schedule: Annotated[
        bool, typer.Option("--ignore-schedule", help="Read tables that are not due, or out of hours.")
    ] = False

    def checked(self, project: "Project", tables: "Sequence[Table]") -> "ExtractOptions":
        from whctl.config.sources import select_tables
        from whctl.extract.runner.one_table import ExtractOptions

        def labels(names: list[str] | None) -> list[str]:
            return [table.label for table in select_tables(tables, names or [])]

        return ExtractOptions(
            as_of=past_instant("--as-of", self.as_of, project.timezone) if self.as_of else None,
            full=self.full,
            accept_deletes=labels(self.accept_deletes),
            accept_rejects=labels(self.accept_rejects),
            accept_undone=labels(self.accept_undone),
            restart=labels(self.restart),
            ignore_schedule=self.ignore_schedule,
        )


@with_option_groups
def refresh(
    *,
    context: typer.Context,
    names: Selection = None,
    extracting: Extracting,
    no_extract: Annotated[bool, typer.Option("--no-extract", help="Build from what is already landed.")] = False,
    full_refresh: Annotated[bool, typer.Option("--full-refresh", help="Recompute every model. Keys are kept.")] = False,
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="SELECTOR", help="Build and test only these models, as dbt selects them."),
    ] = None,
    write_json: Annotated[
        bool, typer.Option("--write-json", help="Write dbt's manifest.json and run_results.json.")
    ] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="First replace this target's files with production's.")
    ] = False,
    every: Annotated[
        str | None, typer.Option(metavar="TIME", help="Refresh this often, such as 5m, until a signal.")
    ] = None,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Extract, build, test and publish.

    Example: whctl refresh --accept-deletes crm.customers
    """
    with gc_frozen_imports():
        from whctl.build.options import BuildOptions
        from whctl.cli.output import print_earlier_months, showing_progress
        from whctl.commands import refresh as job
        from whctl.config.sources import load_tables, select_tables
        from whctl.engines import engine_for

    started, project = time.monotonic(), project_of(context, project_dir, target)
    tables = load_tables(project)
    if every:
        if any(astuple(extracting)) or no_extract or full_refresh or select or reset:
            raise ConfigError("--every takes names of sources and --write-json, and no other option.")
        select_tables(tables, names or [])
        return _repeat(context, every, project, [*["--write-json"] * write_json, "--", *(names or [])])
    if no_extract and (names or any(astuple(replace(extracting, ignore_schedule=False)))):
        raise ConfigError("--no-extract cannot be combined with a source's name or an option of extraction.")
    options = None if no_extract else extracting.checked(project, tables)
    result = job.Refreshed()
    building = BuildOptions(full_refresh, tuple(word for given in select or [] for word in given.split()), write_json)
    try:
        with showing_progress() as progress:
            chosen = select_tables(tables, names) if names else tables
            job.refresh(project, tables, chosen, options, result, progress, building, reset=reset)
    finally:
        _print_counts(result.extracted)
    warehouse = engine_for(project).warehouse_name
    took = f"{time.monotonic() - started:.1f} s"
    if built := result.built:
        warned = f", {built.tests_warned} warned" if built.tests_warned else ""
        print(f"Published {warehouse} in {took}: {counted(built.tests_passed, 'test')} passed{warned}.")
        print_earlier_months(built.earlier_months)
    else:
        print(f"Nothing to do: {warehouse} is up to date. Checked in {took}.")
    if result.mirrored is not None:
        print(f"Sent {counted(result.mirrored, 'row')} to the mirror.")


@with_option_groups
def extract(
    *,
    context: typer.Context,
    names: Selection = None,
    extracting: Extracting,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Land the sources' changes, and build nothing.

    Example: whctl extract crm.customers --as-of 2025-03-01
    """
    with gc_frozen_imports():
        from whctl.cli.output import showing_progress
        from whctl.commands import extract as job
        from whctl.config.sources import load_tables, select_tables
        from whctl.extract.runner.run import raise_failures

    project = project_of(context, project_dir, target)
    tables = load_tables(project)
    options = extracting.checked(project, tables)
    with showing_progress() as progress:
        results = job.extract(project, tables, select_tables(tables, names) if names else tables, options, progress)
    _print_counts(results)
    raise_failures(results)


def move(context: typer.Context, target: TargetName = None, project_dir: ProjectDir = None) -> None:
    """Take the DuckDB landing over to Trino, with its history and cursors.

    Example: whctl move --target trino
    """
    from whctl.cli.output import showing_progress
    from whctl.config.sources import load_tables
    from whctl.engines import engine_for

    project = project_of(context, project_dir, target)
    with showing_progress() as progress:
        changes = engine_for(project).move_in(load_tables(project), progress)
    print(f"Moved {counted(changes, 'change')}. From now on, run `whctl refresh --target {project.target.name}`.")


def _repeat(context: typer.Context, every: str, project: "Project", arguments: list[str]) -> None:
    from whctl.commands.repeat import refresh_every
    from whctl.config.settings import duration

    try:
        interval = duration(every)
    except ValueError as error:
        raise ConfigError(f"--every: {error}.") from None
    chosen = ["--project-dir", str(project.root), *(["--target", project.target.name] if project.target.name else [])]

    def refresh_once() -> None:
        with exiting_on_errors():
            context.find_root().command.main(["refresh", *chosen, *arguments], prog_name="whctl")

    refresh_every(interval, project, refresh_once)


def _print_counts(results: "Sequence[Extracted]") -> None:
    from whctl.cli.output import print_rows
    from whctl.common.rows import Rows

    rows = [
        [
            result.label + (" (failed)" if result.error else f" ({result.skipped})" if result.skipped else ""),
            c.new,
            c.changed,
            c.deleted,
            c.rejected,
        ]
        for result in results
        for c in [result.counts]
    ]
    if rows:
        print_rows(Rows(["table", "new", "changed", "deleted", "rejected"], rows), Format.table)
