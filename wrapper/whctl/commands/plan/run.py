"""Builds and tests the present code on copies of production's files, and compares the result with what is published."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from whctl.build.options import BuildOptions
from whctl.changes.explaining import Step, through
from whctl.changes.figures import Figure
from whctl.changes.journal import Journal
from whctl.changes.shapes import marts_in
from whctl.changes.states import InFile
from whctl.commands.diff.report import Filter, figures_of
from whctl.commands.diff.run import stars_of_file
from whctl.commands.past import emptied, rebuilt
from whctl.commands.plan.tables import TableChange, model_changes, table_changes
from whctl.commands.refresh import build_and_publish, inputs_of
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import Progress
from whctl.common.stat import with_log
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.sources import load_tables
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.extract.runner.one_table import ExtractOptions
from whctl.extract.runner.run import extract, raise_failures
from whctl.landing.batches import utc_now
from whctl.landing.copies import copy_files
from whctl.landing.landed_schema import extracted_with
from whctl.landing.store import open_landing


@dataclass
class Plan:
    refusals: list[str] = field(default_factory=list)
    """Why a refresh would not publish."""
    warnings: list[str] = field(default_factory=list)
    tests_passed: int = 0
    extracted: list[str] = field(default_factory=list)
    """The tables that had to be read from their sources, since they are new or declared otherwise."""
    is_built: bool = False
    structure: list[list[str]] = field(default_factory=list)
    """Each model or column that would be added, dropped or retyped."""
    tables: list[TableChange] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


class _Noting:
    """Passes steps on, and keeps the warnings for the plan."""

    def __init__(self, progress: Progress, warnings: list[str]) -> None:
        self.progress, self.warnings = progress, warnings

    def step(self, text: str) -> None:
        if text != "Publishing":
            self.progress.step(text)

    def warn(self, text: str) -> None:
        self.warnings += [text] * (text not in self.warnings)


def plan(project: Project, against: Path | None, progress: Progress) -> Plan:
    engine_for(project).require("plan")
    production = replace(project, root=against.resolve()) if against else project
    if against and not production.landing.exists():
        raise ConfigError(
            f"--against: there is no {production.landing}. Name the folder that production's refresh runs in."
        )
    sandbox, found = replace(project, sandbox=project.work / "plan"), Plan()
    progress = _Noting(progress, found.warnings)
    with project_lock(sandbox, "whctl plan"), emptied(sandbox):
        progress.step("Copying the published files")
        copy_files(production, sandbox)
        before = sandbox.home / "published" / sandbox.warehouse.name
        before.parent.mkdir()
        for file, link in zip(with_log(sandbox.warehouse), with_log(before), strict=True):
            with suppress(FileNotFoundError):  # publishing replaces the file, and never writes to it
                os.link(file, link)
        try:
            tables = [_at_hand(table, production.root) for table in load_tables(project)]
            _extract_what_is_declared_anew(sandbox, tables, found, progress)
            _build(sandbox, tables, found, progress)
        except WhctlError as refusal:
            found.refusals += [str(refusal)] * (not found.refusals)
        if found.is_built:
            progress.step("Comparing")
            _compare(sandbox, before, found, progress)
    return found


def _at_hand(table: Table, production: Path) -> Table:
    """Takes a source's files from production's folder, if a clone does not have them."""
    path = table.url.removeprefix("sqlite:///")
    is_only_there = "://" not in path and not (table.root / path).exists() and (production / path).exists()
    return replace(table, root=production) if is_only_there else table


def _extract_what_is_declared_anew(sandbox: Project, tables: Sequence[Table], found: Plan, progress: Progress) -> None:
    landed = {}
    if sandbox.landing.exists():
        with open_landing(sandbox, read_only=True) as con:
            landed = extracted_with(con)
    anew = [table for table in tables if landed.get(table.id) != table.fingerprint()]
    if anew or not sandbox.landing.exists():
        found.extracted = [table.label for table in anew]
        raise_failures(extract(sandbox, tables, anew, ExtractOptions(), progress))


def _build(sandbox: Project, tables: Sequence[Table], found: Plan, progress: Progress) -> None:
    """Does what a refresh would. If that fails, it builds without the tests, so that the changes can still be shown."""
    for options in (BuildOptions(), BuildOptions(has_tests=False)):
        with engine_for(sandbox).publication() as publication:
            with open_landing(sandbox, read_only=True) as con:
                inputs = inputs_of(con, sandbox, tables, publication)
            try:
                found.tests_passed = build_and_publish(sandbox, publication, inputs, progress, options).tests_passed
            except WhctlError as refusal:
                if found.refusals:
                    return
                found.refusals.append(str(refusal))
            else:
                found.is_built = True
                return


def _compare(sandbox: Project, published: Path, found: Plan, progress: Progress) -> None:
    with sql.connect(Path(":memory:")) as con:
        con.execute(f"set temp_directory = {sql.text(str(sandbox.home / 'spilled'))}")
        sql.attach(con, sandbox.warehouse, "planned")
        sql.attach(con, published, "published") if published.exists() else con.execute("attach ':memory:' as published")
        before, after = (
            InFile(con, name, marts_in(con, name, sandbox.timezone, sandbox.standard_facts), utc_now())
            for name in ("published", "planned")
        )
        _use_recorded_shapes(before)
        found.structure, found.tables = model_changes(before, after), table_changes(before, after)
        found.figures = figures_of(_steps(sandbox, before, after, progress), Filter())


def _use_recorded_shapes(published: InFile) -> None:
    """The published figures were summed under the time zone and the standard facts of their own time."""
    journal = Journal(published.con, published.database)
    for last in journal.last_publishes():
        for name, state in journal.states(last.number or 0).items():
            if state.shape and name in published.shapes and state.shape.columns == published.shapes[name].columns:
                published.shapes[name] = state.shape


def _steps(sandbox: Project, before: InFile, after: InFile, progress: Progress) -> list[Step]:
    """All is the code's doing, except in a fact for which changes have landed since the last publish."""
    journal = Journal(after.con, after.database)
    [planned, *earlier] = journal.last_publishes(2)
    now, was = journal.states(planned.number or 0), journal.states(earlier[0].number or 0) if earlier else {}
    steps: list[Step] = []
    for name in sorted({name for state in (before, after) for name, shape in state.shapes.items() if shape.is_fact}):
        if name not in was.keys() & now.keys() & before.shapes.keys() or was[name].data == now[name].data:
            steps.append(Step(name, before, after, (), "code"))
        elif was[name].code == now[name].code:
            steps.append(Step(name, before, after, ()))
        else:
            path = rebuilt(sandbox, earlier[0], progress, keeps_declared=True).project.warehouse
            middle = stars_of_file(after.con, sandbox, path, "rebuilt", earlier[0].at)
            steps += (
                through(name, [before, middle, after, after], ())
                if name in middle.shapes
                else [Step(name, before, after, (), "code")]
            )
    return steps
