"""`whctl undo`."""

from typing import TYPE_CHECKING, Annotated

import typer

from whctl.cli.options import Format, ProjectDir, TargetName, Yes, project_of, require_consent
from whctl.common.progress import counted

if TYPE_CHECKING:
    from whctl.commands.undo_preview import Preview


def undo(
    context: typer.Context,
    batch: Annotated[
        int | None, typer.Option(metavar="N", help="Take back this batch and its table's later ones.")
    ] = None,
    no_replay: Annotated[
        bool, typer.Option("--no-replay", help="Do not land a log's, a trigger's or a function's changes again.")
    ] = False,
    yes: Yes = False,
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Take back the last load, and publish as if it had never landed.

    Example: whctl undo --batch 42
    """
    from whctl.cli.output import print_rows, printable, showing_progress
    from whctl.commands import undo as job
    from whctl.config.sources import load_tables
    from whctl.engines import engine_for

    def confirm(preview: "Preview") -> None:
        if preview.batches.rows:
            print_rows(preview.batches, Format.table)
        print(printable("\n".join(preview.remarks)), flush=True)
        require_consent(yes, "Undo this, and publish?", "Nothing was undone")

    project = project_of(context, project_dir, target)
    warehouse = engine_for(project).warehouse_name
    if built := job.undo(project, load_tables(project), batch, confirm, showing_progress, replay=not no_replay):
        print(f"Undone, and published {warehouse}: {counted(built.tests_passed, 'test')} passed.")
    else:
        print(f"Undone. {warehouse} is up to date.")
