"""`whctl capture`: sets up and takes down what `log` and `trigger` need in a source."""

from typing import Annotated

import typer

from whctl.cli.options import ProjectDir, Selection, project_of
from whctl.common.errors import ConfigError

capture = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Change a source, for capture by log or trigger."
)

PrintSql = Annotated[bool, typer.Option("--sql", help="Print the SQL, for a DBA to run, and change nothing.")]


@capture.command()
def install(
    context: typer.Context, names: Selection = None, show_sql: PrintSql = False, project_dir: ProjectDir = None
) -> None:
    """Create the triggers, change tables, publications and slots that the declarations call for.

    Example: whctl capture install shop --sql
    """
    _change(context, names, project_dir, remove=False, show_sql=show_sql)


@capture.command()
def remove(
    context: typer.Context, names: Selection = None, show_sql: PrintSql = False, project_dir: ProjectDir = None
) -> None:
    """Drop what `install` created, with any changes that have not been extracted."""
    _change(context, names, project_dir, remove=True, show_sql=show_sql)


def _change(context: typer.Context, names: Selection, project_dir: ProjectDir, *, remove: bool, show_sql: bool) -> None:
    from whctl.commands import capture as commands
    from whctl.config.sources import load_tables, select_tables

    project = project_of(context, project_dir)
    if project.is_secondary:
        raise ConfigError(
            f"The sources' triggers and slots serve warehouse.duckdb, and the target {project.target.name} cannot change them. "
            "Name that file's output in DBT_TARGET."
        )
    tables = load_tables(project)
    chosen = select_tables(tables, names) if names else tables
    for about, script in (commands.remove if remove else commands.install)(tables, chosen, run=not show_sql):
        if show_sql:
            print(f"-- {' '.join(about.split())}\n{script}", end="")
        else:
            print(f"{about}: {'nothing to change' if not script else 'removed' if remove else 'installed'}.")
