"""`whctl docs`: the warehouse on one page."""

from pathlib import Path
from typing import Annotated

import typer

from whctl.cli.options import ProjectDir, TargetName, project_of


def docs(
    context: typer.Context,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="The page. Default: target/warehouse.html in the project.")
    ] = None,
    mapping: Annotated[
        Path | None, typer.Option(metavar="FILE.xlsx", help="Also write the source-to-target mapping as a workbook.")
    ] = None,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Describe the published warehouse on one HTML page: its stars, where each column comes from, and its loads.

    Example: whctl docs --mapping mapping.xlsx
    """
    from whctl.cli.output import printable, showing_progress
    from whctl.commands.docs.run import write_docs

    with showing_progress() as progress:
        written = write_docs(project_of(context, project_dir, target), out, mapping, progress)
    for path in written:
        print(printable(f"Wrote {path}"))
