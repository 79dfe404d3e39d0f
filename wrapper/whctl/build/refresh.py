"""The main job: extract, build, test, publish."""

from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from whctl import sql
from whctl.build import dbt_run
from whctl.build.code import code_fingerprint
from whctl.build.dbt_start import HeadStart
from whctl.build.leftovers import Leftovers
from whctl.build.publish import Publication
from whctl.build.record import record_build
from whctl.build.self_contained import make_self_contained
from whctl.build.tasks import OTHER_KIT
from whctl.capture.hook import run_hook
from whctl.capture.one_table import Extracted, ExtractOptions
from whctl.capture.run import extract_into, raise_failures
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.errors import ConfigError, WhctlError
from whctl.landing import custody
from whctl.landing.archive import archive_of
from whctl.landing.batches import utc_now
from whctl.landing.layout import extracted_with
from whctl.landing.loads import Load
from whctl.landing.seals import require_sealed
from whctl.landing.store import content_version, nothing_landed, open_landing
from whctl.lock import project_lock
from whctl.progress import Progress, counted
from whctl.readers.function import is_script
from whctl.scaffold.kit import kit_differences
from whctl.state import read_state, write_state
from whctl.storage import explaining_storage, is_damage

if TYPE_CHECKING:
    from whctl.trino.building import TrinoPublication

_NOT_PUBLISHED = "Nothing was published. What was landed waits for the next refresh."


@dataclass
class Refreshed:
    """Filled in as the refresh goes, so that a failed one can still say what it landed."""

    extracted: list[Extracted] = field(default_factory=list)
    built: dbt_run.Built | None = None


@dataclass(frozen=True)
class Inputs:
    made_from: dict[str, str]
    """Stands for all that the warehouse is made from."""
    batch_id: int
    mark: str
    has_only_grown: bool
    """The landing, since the last publish."""


def refresh(
    project: Project,
    tables: Sequence[Table],
    chosen: Sequence[Table],
    options: ExtractOptions | None,
    result: Refreshed,
    progress: Progress,
    *,
    full_refresh: bool = False,
) -> None:
    """Extracts the `chosen` among `tables`, or nothing when there are no `options`."""
    with project_lock(project, "whctl refresh"), Load(project, "refresh") as load, _publication(project) as publication:
        with adding_to_failure(_NOT_PUBLISHED):
            if options:
                run_hook(project, progress)
            elif not project.landing.exists():
                raise nothing_landed(project)
            with load.landing() as con:
                if options:
                    result.extracted = _extract(con, publication, tables, chosen, options, progress)
                    raise_failures(result.extracted)
                else:
                    archive_of(project).store_all(con, tables)
                inputs = inputs_of(con, project, tables)
                _warn_of_open_rejects(con, tables, result.extracted, progress)
                if not full_refresh and is_published(publication, inputs):
                    for warning in read_state(project, "published").get("warnings", []):
                        progress.warn(warning)
                    return load.end("unchanged")
            result.built = build_and_publish(project, publication, inputs, progress, full_refresh=full_refresh)
        load.end("published")


def _publication(project: Project) -> "Publication | TrinoPublication":
    if not project.target.is_trino:
        return Publication(project)
    from whctl.trino.building import TrinoPublication

    return TrinoPublication(project)


def _extract(
    con: sql.Connection,
    publication: "Publication | TrinoPublication",
    tables: Sequence[Table],
    chosen: Sequence[Table],
    options: ExtractOptions,
    progress: Progress,
) -> list[Extracted]:
    """At the first sign of news, it starts on what the build will need."""
    project, dbt = publication.project, HeadStart(publication.project)

    def get_ready() -> None:
        if isinstance(publication, Publication):
            publication.copy_meanwhile()
            if not any(
                map(is_script, chosen)
            ):  # their folders are on Python's path for now, and could shadow dbt's modules
                dbt.start()

    with chdir(project.root):  # both threads want it, and neither must put another back while the other works
        try:
            return extract_into(con, project, tables, chosen, replace(options, on_news=get_ready), progress)
        finally:
            dbt.wait()


def _warn_of_open_rejects(
    con: sql.Connection, tables: Sequence[Table], extracted: Sequence[Extracted], progress: Progress
) -> None:
    """The extraction has warned of new ones. This keeps the older ones in sight."""
    counts = dict(con.execute("select table_id, count(*) from _whctl.rejects where is_open group by all").fetchall())
    new = {result.label: result.counts.rejected for result in extracted}
    for table in tables:
        if counts.get(table.id, 0) > new.get(table.label, 0):
            progress.warn(f"{table.label} still lacks {counted(counts[table.id], 'bad row')}: see `whctl rejects`.")


@contextmanager
def adding_to_failure(consequence: str) -> Iterator[None]:
    try:
        with explaining_storage():
            yield
    except WhctlError as error:
        error.args = (f"{error}\n\n{consequence}",)
        raise


def inputs_of(con: sql.Connection, project: Project, tables: Sequence[Table]) -> Inputs:
    landed = extracted_with(con)
    if missing := [table.label for table in tables if table.id not in landed]:
        raise WhctlError(f"Never extracted: {', '.join(missing)}. Run `whctl refresh --ignore-schedule`.")
    published, batch_id = read_state(project, "published"), custody.last_batch_id(con)
    return Inputs(
        made_from={"landing": content_version(con), "code": code_fingerprint(project)},
        batch_id=batch_id,
        mark=custody.mark(con, project, batch_id),
        has_only_grown="mark" in published and published["mark"] == custody.mark(con, project, published["batch"]),
    )


def is_published(publication: "Publication | TrinoPublication", inputs: Inputs) -> bool:
    """Whether a build would give what readers already have."""
    stale_from = read_state(publication.project, "published").get("stale_from")
    is_stale = stale_from and datetime.fromisoformat(stale_from) <= utc_now()
    return not is_stale and _is_as_published(publication, inputs.made_from)


def _is_as_published(publication: "Publication | TrinoPublication", made_from: dict[str, str]) -> bool:
    now = made_from | {"warehouse": publication.signature()}
    return bool(now.items() <= read_state(publication.project, "published").get("made_from", {}).items())


def build_and_publish(
    project: Project,
    publication: "Publication | TrinoPublication",
    inputs: Inputs,
    progress: Progress,
    *,
    full_refresh: bool = False,
) -> dbt_run.Built:
    if "version.sql" in (differences := kit_differences(project.kit)):
        raise ConfigError(OTHER_KIT)
    if differences:
        progress.warn("macros/whctl is not the kit that this whctl carries. `whctl upgrade` renews it.")
    if isinstance(publication, Publication):
        built = _build_a_copy(project, publication, inputs, progress, full_refresh)
    else:
        built = publication.build_and_publish(inputs.batch_id, progress, full_refresh=full_refresh)
    made_from = inputs.made_from | {"warehouse": publication.signature()}
    outcome: dict[str, object] = {
        "at": utc_now().isoformat(" ", "seconds"),
        "tests": built.tests_passed,
        "target": project.target.name,
    }
    outcome |= {"warnings": built.warnings, "stale_from": built.stale_from and built.stale_from.isoformat()}
    write_state(project, "published", {"made_from": made_from, "batch": inputs.batch_id, "mark": inputs.mark} | outcome)
    return built


def _build_a_copy(
    project: Project, publication: Publication, inputs: Inputs, progress: Progress, full_refresh: bool
) -> dbt_run.Built:
    is_append_only = (
        inputs.has_only_grown and not full_refresh and _is_as_published(publication, {"code": inputs.made_from["code"]})
    )
    with open_landing(project, read_only=True) as con:
        require_sealed(con, after=read_state(project, "published")["batch"] if inputs.has_only_grown else 0)
    draft = publication.copy()
    # Checking reads the whole file. One that is as it was published is trusted until a build stumbles on it.
    is_strange = project.warehouse.exists() and not _is_as_published(publication, {})
    if full_refresh or is_strange:
        publication.leave_damage_out(progress)
    try:
        built = _build(project, draft, progress, full_refresh, is_append_only)
    except (WhctlError, duckdb.Error) as error:
        if not is_damage(error):
            raise
        publication.copy()
        if not publication.leave_damage_out(progress):
            raise
        built = _build(project, draft, progress, full_refresh, is_append_only=False)
    publication.publish()
    return built


def _build(
    project: Project, draft: Path, progress: Progress, full_refresh: bool, is_append_only: bool
) -> dbt_run.Built:
    leftovers = Leftovers(draft, progress)
    built = dbt_run.build(
        project,
        draft,
        progress,
        full_refresh=full_refresh,
        is_append_only=is_append_only,
        on_parsed=leftovers.before_build,
    )
    progress.step("Publishing")
    leftovers.drop(built.nodes, built.statements)
    make_self_contained(draft, project, built.nodes)
    record_build(draft, project.landing, built.nodes)
    return built
