"""The command line. A command parses, calls one function and prints; heavy imports wait until it runs."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from whctl.cli import (
    auditing,
    capturing,
    comparing,
    documenting,
    erasing,
    loading,
    projects,
    querying,
    reading,
    serving,
    undoing,
)
from whctl.cli.errors import exiting_on_errors
from whctl.cli.options import GivenProject, ProjectDir

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    projects.init,
    projects.add,
    projects.import_snapshot,
    loading.refresh,
    loading.extract,
    comparing.plan,
    comparing.diff,
    undoing.undo,
    erasing.forget,
    erasing.purge,
    querying.query,
    querying.report,
    querying.advise,
    serving.serve,
    reading.status,
    reading.rejects,
    auditing.audit,
    auditing.trace,
    auditing.reseal,
    reading.profile,
    documenting.docs,
    loading.move,
    projects.upgrade,
):
    app.command()(command)
app.add_typer(capturing.capture, name="capture")
app.add_typer(serving.user, name="user")
app.add_typer(projects.demo, name="demo")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"whctl {version('whctl')}")
        raise typer.Exit


@app.callback()
def whctl(
    context: typer.Context,
    project_dir: ProjectDir = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Turn databases and files into a dimensional warehouse in DuckDB that is right about the past."""
    context.obj = GivenProject(project_dir)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a result is the same under any locale
    with exiting_on_errors():
        app(arguments, prog_name="whctl")
