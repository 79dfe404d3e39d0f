"""The warehouse as it would have been after an earlier load, rebuilt from the landing with today's code."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import duckdb

from whctl.build.code import code_fingerprint, is_same_project
from whctl.build.node_code import digest
from whctl.build.options import BuildOptions
from whctl.catalog.graph import Graph
from whctl.catalog.irreplaceable import irreplaceable_models
from whctl.catalog.kit_tables import create_kit_tables
from whctl.catalog.nodes import Node
from whctl.changes.figures import ROWS, are_different, figure_name
from whctl.changes.journal import Journal, Publish
from whctl.changes.shapes import Shape
from whctl.changes.states import InJournal
from whctl.commands.refresh import build_and_publish, inputs_of
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.progress import Progress, Quiet
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.sources import load_tables
from whctl.engines import engine_for
from whctl.extract.batch.repeated_hour import correct_repeated_hours
from whctl.landing.copies import copy_database
from whctl.landing.rewinding import rewind
from whctl.landing.store import open_landing

_MOST_KEPT = 4
_NOTES = "notes.json"


@dataclass(frozen=True)
class Rebuilt:
    project: Project
    """Its `warehouse` is the rebuilt one."""
    left_out: list[str]
    """The models whose earlier rows cannot be had again, and those that are made from them."""


def publish_at(project: Project, journal: Journal, time: datetime) -> Publish | None:
    """Returns the publish that readers saw at that time. The landing knows of those that the journal does not."""
    recorded = next(iter(journal.last_publishes(at=time)), None)
    following = journal.first_publish_after(time)
    if recorded and following and following.load_id <= recorded.load_id + 1:
        return recorded
    with open_landing(project, read_only=True) as con:
        found = con.execute(
            """select ended_at, load_id from _whctl.loads where outcome in ('published', 'undone') and ended_at <= ? and load_id > ?
            order by load_id desc limit 1""",
            [time, recorded.load_id if recorded else -1],
        ).fetchall()
    return Publish(None, *found[0]) if found else recorded


def known_at(project: Project, time: datetime, progress: Progress) -> Rebuilt:
    """Returns the warehouse of that time, and warns where the code of that time gave other totals."""
    engine = engine_for(project).require("--known-at")
    with sql.connect(Path(":memory:")) as con:
        if project.warehouse.exists():
            sql.attach(con, project.warehouse, "published")
        journal = Journal(con, "published")
        if not (publish := publish_at(project, journal, time)):
            raise WhctlError(f"Nothing had been published by {time:%F %T} UTC. `whctl status --loads` lists the loads.")
        state = engine.state()
        if (
            [publish] == journal.last_publishes()
            and state.record
            and not state.was_written_to
            and state.record.code == code_fingerprint(project)
        ):
            return Rebuilt(project, [])
        past = rebuilt(project, publish, progress, keeps_declared=False)
        if not publish.number:
            progress.warn(
                f"The totals that were published at {publish.at:%F %T} UTC are not on record, so they cannot be compared."
            )
            return past
        sql.attach(con, past.project.warehouse, "rebuilt")
        then, now = InJournal(journal, publish.number), InJournal(Journal(con, "rebuilt"), 1)
        if not is_same_project(publish.code or "", now.journal.last_publishes()[0].code or ""):
            progress.warn(
                "The project's code has changed since then. This answer is from the data of that time, and today's code."
            )
        for name, shape in then.shapes.items():
            if (
                shape.is_fact
                and name in now.shapes
                and name not in past.left_out
                and (
                    gaps := [
                        gap
                        for gap in are_different(shape, now.totals(name), then.totals(name))
                        if _has(now.shapes[name], gap.name)
                    ]
                )
            ):
                shown = max(gaps, key=lambda figure: (figure.name in shape.measures, figure.period or ""))
                was = sum(
                    each.amount for each in then.totals(name) if (each.name, each.period) == (shown.name, shown.period)
                )
                progress.warn(
                    f"{name} is built with today's code, and the code of that time gave other totals. Its {shown.name}"
                    f"{f' for {shown.period}' if shown.period else ''} was published as {was:f}, and is {was + shown.amount:f} here."
                )
    return past


def _has(shape: Shape, figure: str) -> bool:
    return figure in (ROWS, *map(figure_name, shape.measures))


def rebuilt(project: Project, publish: Publish, progress: Progress, *, keeps_declared: bool) -> Rebuilt:
    """Builds the warehouse of that publish, unless it is kept from an earlier call. See `rewind` for `keeps_declared`."""
    folder, tables = project.work / "past", load_tables(project)
    with open_landing(project, read_only=True) as con:
        # Later loads change nothing here, but a new declaration, an accepted edit or another landing would.
        landing = con.execute(
            """
            select (select landing_id from _whctl.landing), (select list(read_with order by table_id) from _whctl.tables),
                (select max(accepted_at) from _whctl.seals), (select started_at from _whctl.loads where load_id = ?)""",
            [publish.load_id],
        ).fetchall()
    kept = folder / digest([publish.load_id, code_fingerprint(project), landing, keeps_declared])[:16]
    if not (kept / _NOTES).exists():
        progress.step(f"Rebuilding the warehouse as of {publish.at:%F %T} UTC")
        sandbox = replace(project, sandbox=folder / "building")
        with project_lock(sandbox, "a rebuild of an earlier warehouse"), emptied(sandbox):
            copy_database(project.landing, sandbox.landing)
            irreplaceable = _start_with_keys(project, sandbox)
            with engine_for(sandbox).publication() as publication:
                with open_landing(sandbox, read_only=False) as con:
                    rewind(con, publish.load_id, keeps_declared=keeps_declared)
                    for table in tables:
                        correct_repeated_hours(con, table)
                    inputs = inputs_of(con, sandbox, tables, publication)
                built = build_and_publish(
                    sandbox, publication, inputs, Quiet(), BuildOptions(has_tests=False, now=publish.at)
                )
            left_out = _drop_unknowable(sandbox, Graph(built.nodes), irreplaceable)
            _forget_oldest(folder)
            kept.mkdir(exist_ok=True)
            sandbox.warehouse.replace(kept / sandbox.warehouse.name)
            (kept / _NOTES).write_text(json.dumps(left_out))
    (kept / _NOTES).touch()
    return Rebuilt(replace(project, sandbox=kept), json.loads((kept / _NOTES).read_text()))


@contextmanager
def emptied(sandbox: Project) -> Iterator[None]:
    """Deletes a sandbox's databases after the block, and before it those that a killed command left."""

    def empty() -> None:
        for path in sandbox.home.iterdir():
            if path != sandbox.work:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.rmtree(sandbox.work / "past", ignore_errors=True)

    empty()
    try:
        yield
    finally:
        empty()


def _start_with_keys(project: Project, sandbox: Project) -> set[str]:
    """Starts the sandbox's warehouse with only the surrogate keys in use, as if each history had been removed.

    Returns the ids of the incremental models that a rebuild cannot recreate.
    """
    if not project.warehouse.exists():
        return set()
    with sql.connect(sandbox.warehouse) as con:
        create_kit_tables(con)
        sql.attach(con, project.warehouse, "published")
        with suppress(duckdb.CatalogException):  # an older format has fewer of these, and its keys are numbered anew
            con.execute("""
                insert into _whctl.reserved_keys from published._whctl.reserved_keys;
                insert into _whctl.key_origins from published._whctl.key_origins;
                insert into _whctl.progress from published._whctl.progress where node like 'snapshot.%'""")
            for node, text in con.execute("select node, state from _whctl.progress").fetchall():
                state = json.loads(text)
                with suppress(duckdb.CatalogException, KeyError):  # it was removed
                    columns = sql.listed(map(sql.name, ["dbt_scd_id", *state["key"], "dbt_valid_from", "dbt_valid_to"]))
                    history = sql.name("published", *state["relation"])
                    con.execute(f"create table {sql.name('_whctl', f'{node}#keys')} as select {columns} from {history}")
            con.execute("use published")
            return irreplaceable_models(lambda query: con.execute(query).fetchall())
    return set()


def _drop_unknowable(sandbox: Project, graph: Graph, irreplaceable: set[str]) -> list[str]:
    def accumulates(node: Node) -> bool:
        return node.id in irreplaceable or (node.materialized == "snapshot" and not node.kind)

    unknowable = [node for node in graph.nodes if any(map(accumulates, [node, *graph.ancestors(node)]))]
    with sql.connect(sandbox.warehouse) as con:
        for node in unknowable:
            for kind in ("table", "view"):
                with suppress(duckdb.CatalogException):
                    con.execute(f"drop {kind} if exists {sql.name(*node.relation[1:])}")
    return [node.name for node in unknowable]


def _forget_oldest(folder: Path) -> None:
    for notes in sorted(folder.glob(f"*/{_NOTES}"), key=lambda path: path.stat().st_mtime)[: 1 - _MOST_KEPT]:
        shutil.rmtree(notes.parent)
