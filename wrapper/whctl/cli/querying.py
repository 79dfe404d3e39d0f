"""The commands that go through the navigator: `query`, `report` and `advise`."""

import sys
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whctl.cli.options import Format, OutputFormat, ProjectDir, TargetName, past_instant, project_of, with_option_groups
from whctl.common.errors import ConfigError

if TYPE_CHECKING:
    from whctl.commands.query import Planned
    from whctl.common.rows import Rows

Explain = Annotated[
    bool, typer.Option("--explain", help="Print the SQL that would run, and which tables it reads and why.")
]
KnownAt = Annotated[str | None, typer.Option(metavar="TIME", help="Answer as the warehouse would have at this time.")]
NoAggregates = Annotated[bool, typer.Option("--no-aggregates", help="Read the base facts.")]


class ResultFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    xlsx = "xlsx"


class Compare(StrEnum):
    period = "period"
    year = "year"


@dataclass(frozen=True)
class Output:
    form: Annotated[ResultFormat | None, typer.Option("--format", help="Default: table, or what --out ends in.")] = None
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the result to this .xlsx, .csv or .json file.")
    ] = None

    def __post_init__(self) -> None:
        endings = [self.form.value] if self.form else ["xlsx", "csv", "json"]
        if self.out and (
            self.form == "table" or self.out.suffix.lower()[1:] not in endings
        ):  # so a typo overwrites no model
            raise ConfigError("--out takes a file whose name ends as its format does: in .xlsx, .csv or .json.")
        if self.form == "xlsx" and not self.out:
            raise ConfigError("--format xlsx needs --out FILE.xlsx.")

    def give(self, rows: "Rows") -> None:
        from whctl.cli.output import print_rows, save_rows

        save_rows(rows, self.out) if self.out else print_rows(rows, Format(self.form or "table"))


@with_option_groups
def query(
    *,
    context: typer.Context,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="A query in DuckDB's SQL, or - to read it from stdin.")],
    output: Output,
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


@with_option_groups
def report(
    *,
    context: typer.Context,
    measure: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A measure, avg(MEASURE), count(FACT), count(DIMENSION), or a ratio A/B."),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="ATTRIBUTE", help="An attribute, or a period such as month.")
    ] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="CONDITION", help="A SQL condition on attributes.")] = None,
    sort: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Sort by it. -COLUMN puts the greatest first.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep the N greatest rows, or the first N as sorted.")
    ] = None,
    subtotals: Annotated[
        bool, typer.Option("--subtotals", help="Add a total for each --by, and a grand total.")
    ] = False,
    compare: Annotated[Compare | None, typer.Option(help="Add the previous period's or year's figures.")] = None,
    is_listing: Annotated[
        bool, typer.Option("--list", help="List the measures and attributes that can be asked for.")
    ] = False,
    show_sql: Annotated[bool, typer.Option("--sql", help="Print the report's SQL on the base stars.")] = False,
    output: Output,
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
    from whctl.navigator.reports.drilling import Request

    project = project_of(context, project_dir, target)
    time = past_instant("--known-at", known_at, project.timezone) if known_at else None
    if is_listing:
        return output.give(job.what_can_be_reported(project, measure or []))
    if not measure:
        raise ConfigError("Give at least one --measure. `whctl report --list` names them.")
    request = Request(measure, by or [], where or [], sort or [], top, subtotals, compare)
    with job.report(project, request, showing_progress, time, aggregates=not (no_aggregates or show_sql)) as planned:
        if show_sql:
            print(planned.plan.sql)
        else:
            _answer(planned, output, explain)


def _answer(planned: "Planned", output: Output, explain: bool) -> None:
    print(planned.plan.explain()) if explain else output.give(planned.run())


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
        write_project(project.model_folder, advised.files)
        outcome = f"Wrote them to {project.model_folder.name}/aggregates. Run `whctl refresh` to build them."
    else:
        outcome = "--apply writes them."
    print(advised.basis, outcome, file=sys.stderr)
