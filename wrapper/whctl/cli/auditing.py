"""The commands that check a number, `audit` and `trace`, and `reseal`, which accepts a deliberate edit."""

from typing import Annotated

import typer

from whctl.cli.options import Format, OutputFormat, ProjectDir, Selection, TargetName, project_of
from whctl.common.errors import WhctlError


def audit(
    context: typer.Context,
    names: Selection = None,
    no_source: Annotated[bool, typer.Option("--no-source", help="Start from the landing, and read no source.")] = False,
    output: OutputFormat = Format.table,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Tie the warehouse back to its sources, and explain every difference.

    Example: whctl audit crm.customers
    """
    from whctl.cli.output import print_rows, print_sections, printable, showing_progress
    from whctl.commands.audit import report, run
    from whctl.config.sources import load_tables, select_tables

    project = project_of(context, project_dir, target)
    tables = load_tables(project)
    chosen = select_tables(tables, names) if names else tables
    with showing_progress() as progress:
        result = run.audit(project, tables, chosen, progress, with_source=not no_source)
    if output == Format.table:
        print_sections(report.sections(result))
        print(printable("\n\n".join(report.problems(result))) or "Every difference is explained.", flush=True)
    else:
        print_rows(report.every_line(result), output)
    if failure := report.failure(result):
        raise WhctlError(failure)


def trace(
    context: typer.Context,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A fact, a dimension, an aggregate or a change log.")],
    conditions: Annotated[list[str], typer.Argument(metavar="COLUMN=VALUE...", help="Its grain, or one of its keys.")],
    output: OutputFormat = Format.table,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Show the changes, batches, files and lines that made a row.

    Example: whctl trace fct_sales receipt_id=7 line_number=1
    """
    from whctl.cli.output import print_rows, print_sections, showing_progress
    from whctl.commands.trace import report, run

    with showing_progress() as progress:
        steps = run.trace(project_of(context, project_dir, target), model, conditions, progress)
    if output == Format.table:
        print_sections(report.sections(steps))
    else:
        print_rows(report.every_step(steps), output)


def reseal(
    context: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="SOURCE[.TABLE]...", help="The tables that were edited.")],
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Accept edits that you made to change logs in landing.duckdb.

    Example: whctl reseal crm.customers
    """
    from whctl.commands import reseal as job
    from whctl.config.sources import load_tables, select_tables

    project = project_of(context, project_dir, target)
    accepted = job.reseal(project, select_tables(load_tables(project), names))
    for edit in accepted:
        print(f"Accepted {edit}.")
    print("`whctl refresh` publishes it." if accepted else "Nothing was edited.")
