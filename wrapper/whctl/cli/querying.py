"""The commands that go through the navigator: `query`, `report` and `advise`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whctl.cli.options import Format, OutputFormat, ProjectDir, TargetName, past_instant, project_of

if TYPE_CHECKING:
    from whctl.commands.query import Planned

Explain = Annotated[
    bool, typer.Option("--explain", help="Print the SQL that would run, and which tables it reads and why.")
]
KnownAt = Annotated[str | None, typer.Option(metavar="TIME", help="Answer as the warehouse would have at this time.")]
NoAggregates = Annotated[bool, typer.Option("--no-aggregates", help="Read the base facts.")]


def query(
    context: typer.Context,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="A query in DuckDB's SQL, or - to read it from stdin.")],
    output: OutputFormat = Format.table,
    explain: Explain = False,
    no_aggregates: NoAggregates = False,
    known_at: KnownAt = None,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Query the published warehouse. Write against the base star: an aggregate answers when it gives the same result.

    Example: whctl query "select count(*) from fct_sales" --format csv
    """
    from whctl.cli.output import showing_progress
    from whctl.commands import query as job

    project, text = project_of(context, project_dir, target), sys.stdin.read() if sql == "-" else sql
    time = past_instant("--known-at", known_at, project.timezone) if known_at else None
    with job.query(project, text, showing_progress, time, aggregates=not no_aggregates) as planned:
        _answer(planned, output, explain)


def report(
    context: typer.Context,
    measure: Annotated[list[str], typer.Option(metavar="NAME", help="A measure, FACT.MEASURE, or a ratio A/B.")],
    by: Annotated[
        list[str] | None, typer.Option(metavar="ATTRIBUTE", help="An attribute, or a period such as month.")
    ] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="CONDITION", help="A SQL condition on attributes.")] = None,
    show_sql: Annotated[bool, typer.Option("--sql", help="Print the report's SQL on the base stars.")] = False,
    output: OutputFormat = Format.table,
    explain: Explain = False,
    no_aggregates: NoAggregates = False,
    known_at: KnownAt = None,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Report measures of one or several facts side by side.

    Example: whctl report --measure units_sold --measure units_on_hand --by category --by month
    """
    from whctl.cli.output import showing_progress
    from whctl.commands import query as job

    project = project_of(context, project_dir, target)
    time = past_instant("--known-at", known_at, project.timezone) if known_at else None
    with job.report(
        project, measure, by or [], where or [], showing_progress, time, aggregates=not (no_aggregates or show_sql)
    ) as planned:
        if show_sql:
            print(planned.plan.sql)
        else:
            _answer(planned, output, explain)


def _answer(planned: "Planned", output: Format, explain: bool) -> None:
    from whctl.cli.output import print_rows

    if explain:
        print(planned.plan.explain())
    else:
        print_rows(planned.run(), output)


def advise(
    context: typer.Context,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="SQL queries. Default: those that whctl has run.")
    ] = None,
    budget: Annotated[
        str, typer.Option(metavar="SIZE", help="For new aggregates: a share of the warehouse, or a size.")
    ] = "10%",
    apply: Annotated[bool, typer.Option("--apply", help="Write the proposed aggregates as dbt models.")] = False,
    output: OutputFormat = Format.table,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Propose the aggregates that save most for their size, and review those that exist.

    Example: whctl advise --budget 200MB --apply
    """
    from whctl.cli.output import print_rows, showing_progress
    from whctl.commands.advise.run import run_advisor
    from whctl.commands.init.scaffold.new_project import write_project

    project = project_of(context, project_dir, target)
    with showing_progress() as progress:
        advised = run_advisor(project, log, budget, progress)
    print_rows(advised.aggregates, output)
    if not advised.files:
        outcome = "No new aggregate is worth its size."
    elif apply:
        write_project(project.code_folders[0], advised.files)
        outcome = f"Wrote them to {project.code_folders[0].name}/aggregates. Run `whctl refresh` to build them."
    else:
        outcome = "--apply writes them."
    print(advised.basis, outcome, file=sys.stderr)
