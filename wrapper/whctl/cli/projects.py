"""The commands that make and maintain a project: `init`, `upgrade` and `demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from whctl.cli.options import Encoding, ProjectDir, project_of
from whctl.common.errors import ConfigError
from whctl.common.progress import counted

demo = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Run the reference warehouse's simulated systems.")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the project.")],
    source: Annotated[
        str | None, typer.Option("--from", metavar="URL_OR_FOLDER", help="Model a warehouse from this source.")
    ] = None,
    fact: Annotated[list[str] | None, typer.Option(metavar="TABLE", help="Make this table a fact.")] = None,
    dimension: Annotated[list[str] | None, typer.Option(metavar="TABLE", help="Make this table a dimension.")] = None,
    encoding: Encoding = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the proposal, and write nothing.")] = False,
    is_demo: Annotated[bool, typer.Option("--demo", help="Write the reference warehouse, a grocery chain.")] = False,
    scale: Annotated[float | None, typer.Option(min=0.1, max=10_000, help="The demo's size. Default: 1.")] = None,
) -> None:
    """Write a new project. No existing file is overwritten.

    Example: whctl init wh --from sqlite:///shop.db
    """
    from whctl.commands.init.scaffold.new_project import demo_project, empty_project, write_project

    if (scale and not is_demo) or (source and is_demo) or ((fact or dimension or encoding or dry_run) and not source):
        raise ConfigError(
            "--scale goes with --demo. --fact, --dimension, --encoding and --dry-run go with --from. Give one or the other."
        )
    files = demo_project(scale or 1) if is_demo else empty_project()
    if source:
        files |= _propose(source, folder, fact or [], dimension or [], encoding)
    if not dry_run:
        write_project(folder, files)
        first = "" if source or is_demo else "declare your sources in models/staging/_sources.yml, then "
        go = "" if folder == Path() else f"cd {shlex.quote(str(folder))}, then "
        print(f"Wrote the project. Next: {go}{first}whctl refresh")


def _propose(
    source: str, folder: Path, facts: list[str], dimensions: list[str], encoding: str | None
) -> dict[str, str]:
    from whctl.cli.output import print_sections, showing_progress
    from whctl.commands.init.modelling.dbt_files import DELETES
    from whctl.commands.init.modelling.propose import propose
    from whctl.commands.init.modelling.report import sections
    from whctl.commands.init.profiling.run import take_inventory
    from whctl.commands.init.scaffold.modelled_project import (
        declared_url,
        has_masks,
        modelled_project,
        password_variable,
    )
    from whctl.privacy.masking import KEY_VARIABLE

    with showing_progress() as progress:
        proposal = propose(take_inventory(source, progress, encoding), facts, dimensions)
    print_sections(sections(proposal))
    print(DELETES)
    if declared_url(proposal) != source:
        print(
            f"The password is not written to the project. Set {password_variable(proposal)} to it before you refresh."
        )
    if has_masks(proposal):
        print(
            f"Some columns are masked. Set {KEY_VARIABLE} to a secret before you refresh, and keep it: `openssl rand -hex 32` makes one."
        )
    return modelled_project(proposal, folder)


def upgrade(context: typer.Context, project_dir: ProjectDir = None) -> None:
    """Replace macros/whctl with the kit that this whctl carries."""
    from whctl.commands.kit import upgrade_kit
    from whctl.config.lock import project_lock

    project = project_of(context, project_dir)
    backup = project.work / "kit_before_upgrade"
    with project_lock(project, "whctl upgrade"):
        changed = upgrade_kit(project.kit, backup)
    kept = f" The old kit is in {backup.relative_to(project.root)}." if backup.exists() else ""
    print(
        f"Renewed {counted(len(changed), 'file')} in macros/whctl.{kept}" if changed else "macros/whctl is up to date."
    )


@demo.command()
def advance(
    context: typer.Context,
    days: Annotated[int, typer.Option(min=1, help="How many days pass.")] = 1,
    project_dir: ProjectDir = None,
) -> None:
    """Let time pass in the simulated systems.

    Example: whctl demo advance --days 30
    """
    from whctl.cli.output import showing_progress
    from whctl.config.lock import project_lock
    from whctl.demo import simulator
    from whctl.extract.runner.hook import run_hook

    project = project_of(context, project_dir)
    with project_lock(project, "whctl demo"), showing_progress() as progress:
        if not (project.root / "data" / simulator.DATABASE).exists():
            run_hook(project, progress)
        last_day = simulator.advance(project.root / "data", days)
    print(f"The chain has traded through {last_day}. Run `whctl refresh` to load it.")
