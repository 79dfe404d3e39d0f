"""Options that several commands share."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from whctl.config.project import Project


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


ProjectDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The project. Default: the nearest dbt_project.yml upward.")
]
OutputFormat = Annotated[Format, typer.Option("--format", help="How to print the result.")]
Selection = Annotated[list[str] | None, typer.Argument(metavar="[SOURCE[.TABLE]]...", help="Default: every table.")]


@dataclass(frozen=True)
class GivenProject:
    """--project-dir, when it came before the command."""

    folder: Path | None


def project_of(context: typer.Context, folder: Path | None) -> "Project":
    from whctl.config.project import find_project

    return find_project(folder or context.obj.folder)
