"""The main job: extract, build, test, publish."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from whctl.build import dbt_run
from whctl.build.code import code_fingerprint
from whctl.build.publish import Publication, warehouse_signature
from whctl.build.self_contained import make_self_contained
from whctl.capture.one_table import Extracted, ExtractOptions
from whctl.capture.run import extract, raise_failures
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.errors import WhctlError
from whctl.landing.batches import utc_now
from whctl.landing.layout import extracted_with
from whctl.landing.store import content_version, open_landing
from whctl.lock import project_lock
from whctl.progress import Progress
from whctl.scaffold.kit import kit_differences
from whctl.state import read_state, write_state

_NOT_PUBLISHED = "Nothing was published. What was landed waits for the next refresh."


@dataclass
class Refreshed:
    """Filled in as the refresh goes, so that a failed one can still say what it landed."""

    extracted: list[Extracted] = field(default_factory=list)
    built: dbt_run.Built | None = None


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
    with project_lock(project, "whctl refresh"), Publication(project) as publication:
        try:
            if options:
                result.extracted = extract(project, tables, chosen, options, progress)
                raise_failures(result.extracted)
            inputs = {"landing": _landed_version(project, tables), "code": code_fingerprint(project)}
            last = read_state(project, "published")
            if full_refresh or last.get("made_from") != inputs | {"warehouse": warehouse_signature(project)}:
                result.built = _build_and_publish(project, publication, progress, full_refresh)
                made_from = inputs | {"warehouse": warehouse_signature(project)}
                write_state(
                    project, "published", {"made_from": made_from, "at": _now(), "tests": result.built.tests_passed}
                )
        except WhctlError as error:
            write_state(project, "failure", {"at": _now(), "cause": str(error).splitlines()[0]})
            error.args = (f"{error}\n\n{_NOT_PUBLISHED}",)
            raise
        write_state(project, "failure", {})


def _landed_version(project: Project, tables: Sequence[Table]) -> str:
    with open_landing(project, read_only=True) as con:
        landed = extracted_with(con)
        if missing := [table.label for table in tables if table.id not in landed]:
            raise WhctlError(f"Never extracted: {', '.join(missing)}. Run `whctl refresh --ignore-schedule`.")
        return content_version(con)


def _build_and_publish(
    project: Project, publication: Publication, progress: Progress, full_refresh: bool
) -> dbt_run.Built:
    if kit_differences(project.kit):
        progress.warn("macros/whctl is not the kit that this whctl carries. `whctl upgrade` renews it.")
    draft = publication.copy()
    built = dbt_run.build(project, draft, progress, full_refresh=full_refresh)
    progress.step("Publishing")
    make_self_contained(draft, project.landing, built.relations)
    publication.publish()
    return built


def _now() -> str:
    return utc_now().isoformat(" ", "seconds")
