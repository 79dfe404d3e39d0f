"""The commands that compare two states of the warehouse: `plan` and `diff`."""

import re
import sys
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whctl.cli.options import Format, OutputFormat, ProjectDir, TargetName, past_instant, project_of
from whctl.common.errors import ConfigError
from whctl.common.imports import gc_frozen_imports
from whctl.common.progress import counted

if TYPE_CHECKING:
    from whctl.commands.diff.run import Diff


class PlanFormat(StrEnum):
    table = "table"
    markdown = "markdown"
    csv = "csv"
    json = "json"


def plan(
    context: typer.Context,
    against: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Production's folder, if it is not this one.")
    ] = None,
    output: Annotated[PlanFormat, typer.Option("--format", help="How to print the result.")] = PlanFormat.table,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Show what the present code would change, and publish nothing. Exit with 1 if a refresh would not publish.

    Example: whctl plan --against /srv/warehouse --format markdown
    """
    with gc_frozen_imports():
        from whctl.cli.output import print_rows, print_sections, printable, showing_progress
        from whctl.commands.diff.report import by_line
        from whctl.commands.plan import report, run

    project = project_of(context, project_dir, target)
    if project.is_secondary and not target:
        project = project_of(context, project_dir, project.production_target)
    with showing_progress() as progress:
        found = run.plan(project, against, progress)
    if output == PlanFormat.markdown:
        print(printable(report.markdown(found)), end="")
    else:
        if output == PlanFormat.table:
            print_sections(report.sections(found))
        else:
            print_rows(by_line(found.figures, []), Format(output))
        remarks = [*(f"Warning: {warning}" for warning in found.warnings), *found.refusals, report.verdict(found)]
        print(printable("\n\n".join(remarks)), file=sys.stdout if output == PlanFormat.table else sys.stderr)
    if found.refusals:
        raise typer.Exit(1)


def _names(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def diff(
    context: typer.Context,
    since: Annotated[
        str | None, _names("TIME", "Start from what readers saw then. Default: the previous load.")
    ] = None,
    until: Annotated[str | None, _names("TIME", "End at what readers saw then. Default: now.")] = None,
    by: Annotated[list[str] | None, _names("ATTRIBUTE", "Break the figures down by this.")] = None,
    model: Annotated[list[str] | None, _names("FACT", "Only this fact.")] = None,
    figure: Annotated[list[str] | None, _names("NAME", "Only this measure, or `rows`.")] = None,
    period: Annotated[list[str] | None, _names("MONTH", "Only this month, such as 2025-03.")] = None,
    cause: Annotated[list[str] | None, _names("NAME", "Only new, late, corrected, removed, re-keyed or code.")] = None,
    rows: Annotated[
        bool, typer.Option("--rows", help="List the rows behind the figures, with their batch, file and line.")
    ] = False,
    output: OutputFormat = Format.table,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Say why the figures moved. The causes add up to the whole difference.

    Example: whctl diff --since 2025-04-07 --period 2025-03 --by region
    """
    with gc_frozen_imports():
        from whctl.changes.pairing import CAUSES
        from whctl.cli.output import print_rows, showing_progress
        from whctl.commands.diff import report, run
        from whctl.commands.diff.rows import rows_behind
        from whctl.config.names import suggestion

    for given in set(cause or []) - set(CAUSES):
        raise ConfigError(f"There is no cause {given}. {suggestion(given, CAUSES)}")
    if not all(re.fullmatch(r"\d{4}-(0[1-9]|1[012])", given) for given in period or []):
        raise ConfigError("--period takes a month, such as 2025-03.")
    project, by = project_of(context, project_dir, target), by or []
    start, end = (
        past_instant(name, text, project.timezone) if text else None
        for name, text in (("--since", since), ("--until", until))
    )
    wanted = report.Filter([name.lower() for name in figure or []], period or [], cause or [])
    with ExitStack() as cleanup:
        with showing_progress() as progress:
            found = cleanup.enter_context(run.diff(project, run.Asked(start, end, model or [], by, rows), progress))
        report.require_figures(found.steps, wanted)
        if rows:
            return print_rows(rows_behind(found, wanted, by), output)
        figures = report.figures_of(found.steps, wanted)
        if output != Format.table:
            return print_rows(report.by_line(figures, by), output)
        print(_span(found), end="\n\n")
        print_rows(report.by_cause(figures, by), output) if figures else print("No figure changed.")
        for fact, count in report.re_keyed(found.steps).items() if not (by or figure or period or cause) else ():
            print(f"{fact}: {counted(count, 'row')} re-keyed, which changes no total. --by shows what that moved.")


def _span(found: "Diff") -> str:
    start = f"load {found.first.load_id}, published at {found.first.at:%F %T}" if found.first else "an empty warehouse"
    return f"From {start}, to load {found.last.load_id}, published at {found.last.at:%F %T} UTC."
