"""The commands that only read: `status`, `rejects` and `profile`."""

import sys
from typing import Annotated

import typer

from whctl.cli.options import Encoding, Format, OutputFormat, ProjectDir, Selection, TargetName, project_of
from whctl.common.errors import ConfigError


def status(
    context: typer.Context,
    check: Annotated[
        bool,
        typer.Option("--check", help="Exit with 1 if a load failed, a table is stale, or a slot holds too much log."),
    ] = False,
    loads: Annotated[bool, typer.Option("--loads", help="Print only the recent loads.")] = False,
    batches: Annotated[bool, typer.Option("--batches", help="Print only the batches, with their ids.")] = False,
    output: OutputFormat = Format.table,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Show what was loaded and when, and what is wrong. Times are in UTC.

    Example: whctl status --check
    """
    from whctl.cli.output import print_rows, printable
    from whctl.commands import status as report
    from whctl.commands.batches import list_batches
    from whctl.config.sources import load_tables

    if batches and (loads or check):
        raise ConfigError("--batches cannot be combined with --loads or --check.")
    project = project_of(context, project_dir, target)
    if batches:
        return print_rows(list_batches(project, load_tables(project)), output)
    found = report.status(project, load_tables(project))
    print_rows(found.loads if loads else found.tables, output)
    if output == Format.table and not loads and found.loads.rows:
        print()
        print_rows(found.loads, output)
    remarks = printable("\n".join([*found.remarks, *found.problems]))
    print(remarks, file=sys.stdout if output == Format.table else sys.stderr)
    if check and found.problems:
        raise typer.Exit(1)


def rejects(
    context: typer.Context,
    names: Selection = None,
    include_fixed: Annotated[bool, typer.Option("--all", help="Include rows that the source has since fixed.")] = False,
    output: OutputFormat = Format.table,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """List the rows that were set aside, and why.

    Example: whctl rejects crm.customers --format csv
    """
    from whctl.cli.output import print_rows
    from whctl.commands.rejects import list_rejects
    from whctl.config.sources import load_tables, select_tables

    project = project_of(context, project_dir, target)
    tables = load_tables(project)
    with list_rejects(project, select_tables(tables, names) if names else tables, include_fixed=include_fixed) as rows:
        print_rows(rows, output)


def profile(
    source: Annotated[str, typer.Argument(metavar="URL_OR_FOLDER", help="A database's URL, or a folder of files.")],
    encoding: Encoding = None,
    output: OutputFormat = Format.table,
) -> None:
    """Take the inventory of a source: its tables, keys, relationships and columns, and what looks wrong.

    Example: whctl profile exports/ --format csv
    """
    from whctl.cli.output import print_rows, print_sections, showing_progress
    from whctl.commands.init.profiling import report
    from whctl.commands.init.profiling.run import take_inventory

    with showing_progress() as progress:
        inventory = take_inventory(source, progress, encoding)
        for name, reason in inventory.left_out.items() if output != Format.table else ():
            progress.warn(f"left out {name}: {reason}.")
    if output == Format.table:
        print_sections(report.sections(inventory))
    else:
        print_rows(report.by_column(inventory), output)
