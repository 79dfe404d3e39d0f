"""Options that several commands share."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whctl.common.errors import ConfigError, WhctlError

if TYPE_CHECKING:
    from whctl.config.project import Project


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


ProjectDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The project. Default: the nearest dbt_project.yml upward.")
]
TargetName = Annotated[
    str | None, typer.Option("--target", metavar="NAME", help="The output of profiles.yml. Default: its own target.")
]
OutputFormat = Annotated[Format, typer.Option("--format", help="How to print the result.")]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoding of text files that are not UTF-8. Default: windows-1252."),
]
Selection = Annotated[list[str] | None, typer.Argument(metavar="[SOURCE[.TABLE]]...", help="Default: every table.")]


@dataclass(frozen=True)
class GivenProject:
    """--project-dir, when it came before the command."""

    folder: Path | None


def project_of(context: typer.Context, folder: Path | None, target: str | None = None) -> "Project":
    from whctl.config.project import find_project

    return find_project(folder or context.obj.folder, target)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass as a parameter. Typer is shown each of its fields as an option."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {
        name: each.annotation for name, each in signature.parameters.items() if is_dataclass(each.annotation)
    }
    parameters = [
        option.replace(kind=option.KEYWORD_ONLY)
        for name, each in signature.parameters.items()
        for option in (inspect.signature(groups[name]).parameters.values() if name in groups else [each])
    ]

    @wraps(command)
    def grouping(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    grouping.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    grouping.__annotations__ = {each.name: each.annotation for each in parameters}
    return grouping


def past_instant(option: str, text: str, zone: str) -> datetime:
    """Parses an option's time, which is in that zone unless it says otherwise, to UTC."""
    from zoneinfo import ZoneInfo

    try:
        given = datetime.fromisoformat(text)
        instant = (given if given.tzinfo else given.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ConfigError(f"{option} {text} is not a time. Write 2025-03-01, or 2025-03-01T18:30+01:00.") from None
    if instant > datetime.now(UTC):
        raise ConfigError(f"{option} {text} is in the future.")
    return instant.replace(tzinfo=None)


Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]


def require_consent(yes: bool, question: str, otherwise: str) -> None:
    if not yes and not sys.stdin.isatty():
        raise ConfigError(f"{otherwise}, since there is no terminal to ask at. Pass --yes.")
    if not yes and not typer.confirm(question, err=True):
        raise WhctlError(f"{otherwise}.")
