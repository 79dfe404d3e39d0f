"""`whctl undo`: takes batches back, and publishes without them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from whctl.build import dbt_run
from whctl.build.options import BuildOptions
from whctl.commands.mirror import update_mirror
from whctl.commands.refresh import adding_to_failure, build_and_publish, inputs_of, is_published
from whctl.commands.undo_preview import Preview, preview
from whctl.common import sql
from whctl.common.progress import Progress
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.extract.batch.repeated_hour import correct_repeated_hours
from whctl.landing.loads import Load, unrecorded_loads
from whctl.landing.store import open_landing
from whctl.landing.undo import take_back
from whctl.landing.undo_plan import cut_at, cuts_of_last_load, was_undo_killed

_NOT_PUBLISHED = (
    "The batches were taken back, but nothing was published, so readers still see them. "
    "Once that is mended, `whctl refresh --no-extract` publishes. Another `whctl undo` would take back the load before."
)


def undo(
    project: Project,
    tables: Sequence[Table],
    batch_id: int | None,
    confirm: Callable[[Preview], None],
    showing_progress: Callable[[], AbstractContextManager[Progress]],
    *,
    replay: bool,
) -> dbt_run.Built | None:
    """Takes back that batch and its table's later ones, or else the last load, and publishes.

    `confirm` raises to refuse. The lock is held meanwhile, so that exactly what was shown is undone.
    """
    with project_lock(project, "whctl undo"), engine_for(project).require("undo").publication() as publication:
        with open_landing(project, read_only=True) as con:
            if batch_id is not None:
                cuts = [cut_at(con, batch_id)]
            else:  # running a killed undo again must not take back a second load
                cuts = [] if was_undo_killed(con) and not unrecorded_loads(project) else cuts_of_last_load(con)
            shown = preview(con, tables, cuts, replay=replay)
        confirm(shown)
        with Load(project, "undo") as load, showing_progress() as progress:
            with adding_to_failure("Nothing was undone."), load.landing() as con, sql.transaction(con):
                for cut in cuts:
                    take_back(con, cut, replay=replay)
                for table in tables:
                    if any(cut.table_id == table.id for cut in cuts):
                        correct_repeated_hours(con, table)
            with adding_to_failure(_NOT_PUBLISHED):
                with open_landing(project, read_only=True) as con:
                    inputs = inputs_of(con, project, tables, publication)
                is_needed = not is_published(publication, inputs)
                built = build_and_publish(project, publication, inputs, progress, BuildOptions()) if is_needed else None
            load.end("undone")
        with showing_progress() as progress:
            update_mirror(project, progress)
    return built
