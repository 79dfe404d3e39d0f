"""The commands that make and maintain a project: `init`, `add`, `import-snapshot`, `upgrade` and `demo`."""

import shlex
import textwrap
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whctl.cli.options import Encoding, ProjectDir, TargetName, Yes, project_of, require_consent, with_option_groups
from whctl.common.errors import ConfigError
from whctl.common.progress import counted

if TYPE_CHECKING:
    from whctl.commands.init.modelling.proposal import Proposal
    from whctl.commands.init.profiling.dimensions import Published
    from whctl.commands.init.profiling.inventory import Inventory

demo = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Run the reference warehouse's simulated systems.")


def _tables(help: str) -> Any:
    return typer.Option(metavar="TABLE", help=help)


@dataclass(frozen=True)
class Proposing:
    """The options of a proposal."""

    fact: Annotated[list[str] | None, _tables("Make this table a fact.")] = None
    dimension: Annotated[list[str] | None, _tables("Make this table a dimension.")] = None
    schema: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Read the tables of this schema.")] = None
    include: Annotated[list[str] | None, _tables("Read this table, or those that match, as sales_* does.")] = None
    exclude: Annotated[list[str] | None, _tables("Do not read this table, or those that match.")] = None
    encoding: Encoding = None
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the proposal, and write nothing.")] = False

    def inventory(self, source: str, published: "Published | None" = None) -> "Inventory":
        from whctl.cli.output import showing_progress
        from whctl.commands.init.profiling.choosing import Choice
        from whctl.commands.init.profiling.run import take_inventory

        with showing_progress() as progress:
            choice = Choice(self.schema or (), self.include or (), self.exclude or ())
            return take_inventory(source, progress, self.encoding, choice, published)


@with_option_groups
def init(
    *,
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Where to write the project, or a dbt project to join.")
    ],
    source: Annotated[
        str | None, typer.Option("--from", metavar="URL_OR_FOLDER", help="Model a warehouse from this source.")
    ] = None,
    star: Annotated[list[str] | None, _tables("Model only this table, and all that it needs.")] = None,
    proposing: Proposing,
    is_demo: Annotated[bool, typer.Option("--demo", help="Write the reference warehouse, a grocery chain.")] = False,
    scale: Annotated[float | None, typer.Option(min=0.1, max=10_000, help="The demo's size. Default: 1.")] = None,
) -> None:
    """Write a new project, or add whctl to a dbt project that is there.

    Example: whctl init wh --from sqlite:///shop.db
    """
    from whctl.commands.init.scaffold.new_project import demo_project, empty_project, write_project

    if (scale and not is_demo) or (source and is_demo) or ((star or any(astuple(proposing))) and not source):
        raise ConfigError("--scale goes with --demo, and the other options with --from. Give one or the other.")
    if (folder / "dbt_project.yml").is_file() and not is_demo:
        return _adopt(folder, source)
    files = demo_project(scale or 1) if is_demo else empty_project()
    if source:
        from whctl.commands.init.modelling.classify import named
        from whctl.commands.init.modelling.narrowing import narrowed
        from whctl.commands.init.modelling.propose import propose
        from whctl.commands.init.scaffold.modelled_project import modelled_project

        proposal = propose(proposing.inventory(source), proposing.fact or [], proposing.dimension or [])
        proposal = narrowed(proposal, named(proposal.inventory.tables, star)) if star else proposal
        _show(proposal)
        files |= modelled_project(proposal, folder)
    if not proposing.dry_run:
        write_project(folder, files)
        first = "" if source or is_demo else "declare your sources in models/staging/_sources.yml, then "
        go = "" if folder == Path() else f"cd {shlex.quote(str(folder))}, then "
        print(f"Wrote the project. Next: {go}{first}whctl refresh")


def _adopt(folder: Path, source: str | None) -> None:
    from whctl.commands.init.scaffold.adopting import adoption
    from whctl.commands.init.scaffold.new_project import write_files

    if source:
        raise ConfigError(
            f"{folder} already has dbt_project.yml. There, run `whctl init .` if it lacks the kit, and `whctl add --from`."
        )
    write_files(folder, adoption(folder))
    print(
        "Added the kit, its plugin in profiles.yml, a var in dbt_project.yml, and lines in .gitignore. Next: whctl add --from SOURCE"
    )


@with_option_groups
def add(
    *,
    context: typer.Context,
    source: Annotated[str, typer.Option("--from", metavar="URL_OR_FOLDER", help="A source, declared or not.")],
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[TABLE]...", help="Default: all that are not declared.")
    ] = None,
    proposing: Proposing,
    yes: Yes = False,
    project_dir: ProjectDir = None,
) -> None:
    """Propose further tables for this project, and all that they need. No file that is there is changed.

    Example: whctl add --from sqlite:///shop.db refunds
    """
    from whctl.commands.init.adding import plan_addition
    from whctl.commands.init.scaffold.new_project import write_project

    project = project_of(context, project_dir)
    if not project.kit.exists():
        raise ConfigError("The project does not have whctl's kit. Run `whctl init .` first.")
    addition = plan_addition(
        project,
        source,
        partial(proposing.inventory, source),
        names or [],
        proposing.fact or [],
        proposing.dimension or [],
    )
    if not addition.files:
        return print("The project has all of that already.")
    _show(addition.proposal)
    print(
        "".join(f"Uses {name}, which is there.\n" for name in addition.reused),
        "To be written:",
        *addition.files,
        sep="\n  ",
    )
    if not proposing.dry_run:
        require_consent(yes, "Write these?", "Nothing was written")
        write_project(project.root, addition.files)
        print("Wrote them. Next: whctl refresh")


def _show(proposal: "Proposal") -> None:
    from whctl.cli.output import print_sections, terminal_width
    from whctl.commands.init.modelling.dbt_files import DELETES
    from whctl.commands.init.modelling.report import sections
    from whctl.commands.init.scaffold.modelled_project import declared_url, has_masks, password_variable
    from whctl.privacy.masking import KEY_VARIABLE

    print_sections(sections(proposal, terminal_width() or 160))
    notes = [DELETES]
    if declared_url(proposal) != proposal.inventory.url:
        notes.append(
            f"The password is not written to the project. Set {password_variable(proposal)} to it before you refresh."
        )
    if has_masks(proposal):
        notes.append(
            f"Some columns are masked. Set {KEY_VARIABLE} to a secret before you refresh, and keep it: `openssl rand -hex 32` makes one."
        )
    for note in notes:
        print(textwrap.fill(note, terminal_width() or len(note)))


def import_snapshot(
    context: typer.Context,
    snapshot: Annotated[str, typer.Argument(metavar="SNAPSHOT", help="The table of a stock dbt snapshot.")],
    table: Annotated[str, typer.Argument(metavar="SOURCE.TABLE", help="The declared table that it is a snapshot of.")],
    database: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The DuckDB file that has it. Default: the warehouse.")
    ] = None,
    valid_from: Annotated[str, typer.Option(metavar="COLUMN", help="Where each version starts.")] = "dbt_valid_from",
    valid_to: Annotated[str, typer.Option(metavar="COLUMN", help="Where it ends.")] = "dbt_valid_to",
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="The zone of those two columns.")] = None,
    without: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Take no history of this column.")] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Give up what the table has landed.")] = False,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Start a table's history with the versions of a stock dbt snapshot.

    Example: whctl import-snapshot customers_snapshot crm.customers
    """
    from whctl.cli.output import showing_progress
    from whctl.commands.importing import run
    from whctl.commands.importing.versions import Snapshot
    from whctl.config.settings import time_zone
    from whctl.config.sources import load_tables, select_tables

    project = project_of(context, project_dir, target)
    tables = load_tables(project)
    if (chosen := select_tables(tables, [table])[0]).label != table:
        raise ConfigError("Give one SOURCE.TABLE.")
    try:
        given = Snapshot(
            (database or project.warehouse).resolve(), snapshot, valid_from, valid_to, timezone and time_zone(timezone)
        )
    except ValueError as error:
        raise ConfigError(f"--timezone: {error}.") from None
    with showing_progress() as progress:
        done = run.import_snapshot(project, tables, chosen, given, without or [], progress, restart=restart)
    counts = done.counts
    print(
        f"Imported {counted(counts.new, 'member')}, {counted(counts.changed, 'later version')} and {counted(counts.deleted, 'delete')}."
    )
    print(f"Its dates were taken to be in {done.timezone}.")
    if done.lacking:
        print(f"It has no history of {', '.join(done.lacking)}, so the next refresh gives all versions today's values.")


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
