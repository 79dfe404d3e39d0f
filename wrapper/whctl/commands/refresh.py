"""`whctl refresh`: extract, build, test, publish."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from whctl.build.code import code_fingerprint
from whctl.build.options import BuildOptions
from whctl.build.tasks.run import OTHER_KIT
from whctl.catalog.record import Record
from whctl.commands.kit import kit_differences
from whctl.commands.mirror import update_mirror
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import Progress, counted
from whctl.common.storage import explaining_storage
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.engines.base import Publication
from whctl.extract.runner.hook import run_hook
from whctl.extract.runner.one_table import Extracted, ExtractOptions
from whctl.extract.runner.run import extract_into, raise_failures
from whctl.landing import copies
from whctl.landing.batches import last_batch_id, utc_now
from whctl.landing.external_writes import batches_fingerprint
from whctl.landing.landed_schema import LandedSchema, declared_schema, extracted_with, landed_schemas
from whctl.landing.loads import Load
from whctl.landing.store import content_version, nothing_landed
from whctl.landing.summary import open_rejects
from whctl.privacy.erasing import keep_forgotten

if TYPE_CHECKING:
    from whctl.build.dbt_run import Built

_NOT_PUBLISHED = "Nothing was published. What was landed waits for the next refresh."


@dataclass
class Refreshed:
    """What a refresh did. It is filled in on the way, so that a failed one can still say what it landed."""

    extracted: list[Extracted] = field(default_factory=list)
    built: "Built | None" = None
    mirrored: int | None = None
    """How many rows were sent to the mirror, if it was behind."""


@dataclass(frozen=True)
class Inputs:
    """What a build would be made from."""

    record: Record
    has_only_grown: bool
    """Nothing but new batches has been written to the landing since the last publish."""


def refresh(
    project: Project,
    tables: Sequence[Table],
    chosen: Sequence[Table],
    options: ExtractOptions | None,
    result: Refreshed,
    progress: Progress,
    building: BuildOptions,
    *,
    reset: bool = False,
) -> None:
    """Extracts the `chosen` among `tables`, or nothing when there are no `options`, and publishes if anything has changed."""
    engine = engine_for(project)
    if building.select:
        engine.require("--select")
    if project.mirror:
        engine.require("mirror")
    with project_lock(project, "whctl refresh"):
        (copies.reset if reset else copies.start_development)(project)
        _load(project, tables, chosen, options, result, progress, building)
        result.mirrored = update_mirror(project, progress, is_whole=building.full_refresh)


def _load(
    project: Project,
    tables: Sequence[Table],
    chosen: Sequence[Table],
    options: ExtractOptions | None,
    result: Refreshed,
    progress: Progress,
    building: BuildOptions,
) -> None:
    engine = engine_for(project)
    with Load(project, "refresh") as load, engine.publication() as publication:
        if building.select:
            chosen = _behind_selection(project, chosen, building.select)
        with adding_to_failure(_NOT_PUBLISHED):
            if options:
                run_hook(project, progress)
            elif not project.landing.exists():
                raise nothing_landed(project)
            with load.landing() as con:
                archive = engine.archive()
                if options:
                    options = replace(options, archive=archive, on_changes=publication.prepare)
                    result.extracted = extract_into(con, project, tables, chosen, options, progress)
                    raise_failures(result.extracted)
                else:
                    archive.prepare()
                    keep_forgotten(con, tables)
                    archive.store_all(con, tables)
                inputs = inputs_of(con, project, tables, publication)
                require_extracted_as_declared(con, tables)
                _warn_of_open_rejects(con, tables, result.extracted, progress)
                if building == BuildOptions() and publication.last and is_published(publication, inputs):
                    for warning in publication.last.warnings:
                        progress.warn(warning)
                    return load.end("unchanged")
            result.built = build_and_publish(project, publication, inputs, progress, building)
        load.end("published")


def _behind_selection(project: Project, tables: Sequence[Table], select: Sequence[str]) -> list[Table]:
    from whctl.build.selection import tables_behind

    behind = tables_behind(project, select)
    return [table for table in tables if table.id in behind]


def _warn_of_open_rejects(
    con: sql.Connection, tables: Sequence[Table], extracted: Sequence[Extracted], progress: Progress
) -> None:
    """Warns of the rejects that earlier loads left open. The extraction has warned of the new ones."""
    counts, new = open_rejects(con), {result.label: result.counts.rejected for result in extracted}
    for table in tables:
        if counts.get(table.id, 0) > new.get(table.label, 0):
            progress.warn(f"{table.label} still lacks {counted(counts[table.id], 'bad row')}: see `whctl rejects`.")


@contextmanager
def adding_to_failure(consequence: str) -> Iterator[None]:
    """Appends `consequence` to the message of any failure in the block."""
    try:
        with explaining_storage():
            yield
    except WhctlError as error:
        error.args = (f"{error}\n\n{consequence}",)
        raise


def inputs_of(con: sql.Connection, project: Project, tables: Sequence[Table], publication: Publication) -> Inputs:
    landed = extracted_with(con)
    if missing := [table.label for table in tables if table.id not in landed]:
        raise WhctlError(f"Never extracted: {', '.join(missing)}. Run `whctl refresh --ignore-schedule`.")
    schemas = landed_schemas(con)
    require_extracted_as_declared(con, [table for table in tables if _has_moved_rows(table, schemas[table.id])])
    batch_id, last = last_batch_id(con), publication.last
    record = Record(
        code_fingerprint(project), content_version(con), batch_id, batches_fingerprint(con, project, batch_id)
    )
    return Inputs(
        replace(record, erasures=sql.count(con, "_whctl.erasures")),
        has_only_grown=bool(last and last.batches == batches_fingerprint(con, project, last.last_batch_id)),
    )


def _has_moved_rows(table: Table, landed: LandedSchema) -> bool:
    declared = declared_schema(table, landed)
    return (declared.key, declared.timezone, declared.project_timezone) != (
        landed.key,
        landed.timezone,
        landed.project_timezone,
    )


def require_extracted_as_declared(con: sql.Connection, tables: Sequence[Table]) -> None:
    """The models follow the declarations, so building them over a log that has another key or zone would give wrong rows."""
    landed = extracted_with(con)
    if anew := [table.label for table in tables if landed.get(table.id) != table.fingerprint()]:
        raise WhctlError(
            f"Not extracted as now declared: {', '.join(anew)}. Run `whctl refresh --ignore-schedule {' '.join(anew)}`."
        )


def is_published(publication: Publication, inputs: Inputs) -> bool:
    """Whether a build would give what readers already have."""
    return bool(publication.last and publication.last.is_current(inputs.record, utc_now()))


def build_and_publish(
    project: Project, publication: Publication, inputs: Inputs, progress: Progress, options: BuildOptions
) -> "Built":
    if "version.sql" in (differences := kit_differences(project.kit)):
        raise ConfigError(OTHER_KIT)
    if differences:
        progress.warn("macros/whctl is not the kit that this whctl carries. `whctl upgrade` renews it.")
    return publication.build_and_publish(inputs.record, progress, options, has_only_grown=inputs.has_only_grown)
