"""Gathers what `whctl docs` shows, and writes the page and the workbook."""

from dataclasses import replace
from pathlib import Path

from whctl.build.code import code_fingerprint, is_same_project
from whctl.commands.docs.environment import Environment
from whctl.commands.docs.loads import read_loads
from whctl.commands.docs.mapping import map_marts
from whctl.commands.docs.marts import read_contents
from whctl.commands.docs.page import render_page
from whctl.commands.docs.personal import places
from whctl.commands.docs.problems import alerts, open_rejects
from whctl.commands.docs.workbook import write_workbook
from whctl.commands.rejects import all_rejects
from whctl.common import sql
from whctl.common.errors import BusyError, ConfigError, WhctlError
from whctl.common.progress import Progress
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.sources import load_tables
from whctl.engines import engine_for
from whctl.engines.base import WarehouseState
from whctl.landing.store import open_landing
from whctl.lineage.columns import Lineages
from whctl.lineage.project import compile_project

_MAY_DIFFER = "The tables and columns are the published ones, but their mapping follows the code as it is now."


def write_docs(project: Project, page: Path | None, workbook: Path | None, progress: Progress) -> list[Path]:
    engine = engine_for(project).require("docs")
    page = page or project.root / "target" / f"{project.warehouse.stem}.html"
    _require_suffix("--out", page, ".html", ".htm")
    _require_suffix("--mapping", workbook, ".xlsx")
    if not (warehouse := engine.state()).exists:
        raise WhctlError("Nothing has been published yet. Run `whctl refresh`.")
    # dbt keeps the landing open while it compiles, and a refresh that met it there would fail half-way.
    with project_lock(project, "whctl docs"), engine.private_copy() as copy:
        tables = load_tables(project)
        with open_landing(project, read_only=True) as con:
            every_reject = all_rejects(con, project, tables)
            loads, rejects = read_loads(con, every_reject), open_rejects(con, every_reject)
        with sql.connect(copy) as con:
            contents = read_contents(con)
        notices = _staleness(project, warehouse)
        progress.step("Compiling the models")
        try:
            graph = compile_project(project, copy)
        except BusyError:
            raise
        except WhctlError as error:
            # The cause stays off the page, since dbt may quote any line of the project.
            progress.warn(str(error))
            graph, notices = None, ["dbt cannot compile the project as it is now, so no mapping could be derived."]
        environment = Environment(project, graph)
        problems = alerts(project, tables, environment.cause)
    lineages = Lineages(graph) if graph else None
    marts, personal = map_marts(contents, lineages, environment), places(lineages) if lineages else None
    loads = replace(
        loads, recent=[replace(load, cause=load.cause and environment.cause(load.cause)) for load in loads.recent]
    )
    for notice in notices:
        progress.warn(notice)
    if gaps := [f"{mart.name}.{row.name}" for mart in marts for row in mart.columns if graph and row.lineage.gaps]:
        progress.warn(f"The mapping is incomplete for {', '.join(gaps[:5])}{' and more' if gaps[5:] else ''}.")
    published_at = warehouse.record.at if warehouse.record else None
    html = render_page(project, published_at, [*problems, *notices], contents, marts, loads, rejects, personal)
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(html, encoding="utf-8", errors="replace")
    if workbook:
        workbook.parent.mkdir(parents=True, exist_ok=True)
        write_workbook(workbook, marts, notices, personal or [])
    return [page, workbook] if workbook else [page]


def _require_suffix(option: str, path: Path | None, *suffixes: str) -> None:
    """Refuses a path with another suffix, so that a typo cannot overwrite a database or a model."""
    if path and path.suffix.lower() not in suffixes:
        raise ConfigError(f"{option} takes the name of a file that ends in {suffixes[0]}, not {path}.")


def _staleness(project: Project, warehouse: WarehouseState) -> list[str]:
    if not warehouse.record:
        cause = "No refresh is on record as having published this warehouse, so the code may be newer than it."
    elif not is_same_project(warehouse.record.code, code_fingerprint(project)):
        cause = "The project's code is newer than the published warehouse."
    elif warehouse.was_built_in:
        cause = "Plain dbt has run in the warehouse since it was published."
    else:
        return []
    return [f"{cause} {_MAY_DIFFER} Run `whctl refresh` to bring them together."]
