"""`whctl forget` and `whctl purge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whctl.cli.options import Format, ProjectDir, TargetName, Yes, project_of, require_consent
from whctl.common.errors import ConfigError

if TYPE_CHECKING:
    from whctl.commands.forget.purging import Leftover
    from whctl.commands.forget.report import Erasure


def forget(
    context: typer.Context,
    table: Annotated[str, typer.Argument(metavar="SOURCE.TABLE", help="The table that has the person's record.")],
    key: Annotated[
        list[str] | None, typer.Argument(metavar="KEY=VALUE...", help="Their key, or another column.")
    ] = None,
    keys: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file of people, whose first line names the columns.")
    ] = None,
    yes: Yes = False,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Erase a person's personal columns from the landing and the warehouse, for good.

    Example: whctl forget crm.customers customer_id=17
    """
    from whctl.cli.output import print_sections, printable, showing_progress
    from whctl.commands.forget import people, report, run
    from whctl.config.sources import load_tables, select_tables
    from whctl.engines import engine_for
    from whctl.landing.batches import utc_now

    def confirm(erasure: "Erasure") -> None:
        if not yes:
            print_sections(report.sections(erasure, project, is_done=False))
        print(printable("\n".join(report.remarks(erasure))), end="\n\n", flush=True)
        require_consent(yes, "Forget them?", "Nothing was erased")

    project = project_of(context, project_dir, target)
    engine_for(project).require("forget")
    tables = load_tables(project)
    [chosen, *others] = select_tables(tables, [table])
    if others or chosen.label != table or (key and keys):
        raise ConfigError("Give one SOURCE.TABLE, and then either KEY=VALUE or --keys FILE.")
    named = people.named_in(chosen, keys) if keys else people.named_by(chosen, key or [])
    erasure = run.forget(project, tables, named, confirm, showing_progress)
    print_sections(report.sections(erasure, project, is_done=True))
    print(printable("\n".join(report.receipt(erasure, project, chosen, f"{utc_now():%F %T}"))))


def purge(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[SOURCE.TABLE[.COLUMN] | MODEL]...", help="Default: all of it.")
    ] = None,
    yes: Yes = False,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Delete, for good, what is kept of columns, tables and models that have left the project.

    Example: whctl purge hr.employees.salary
    """
    from whctl.cli.output import print_rows, showing_progress
    from whctl.commands.forget import purging
    from whctl.common.rows import Rows
    from whctl.config.sources import load_tables

    def confirm(leftovers: "list[Leftover]") -> None:
        print_rows(Rows(["name", "what"], [[each.name, each.what] for each in leftovers]), Format.table)
        require_consent(yes, "Delete this for good?", "Nothing was deleted")

    project = project_of(context, project_dir, target)
    if purging.purge(project, load_tables(project), names or [], confirm, showing_progress):
        print(f"Purged, and rewrote {project.landing.name} and {project.warehouse.name}. Backups still have it.")
    else:
        print("Nothing is kept that is no longer declared.")
