"""What is timed. Each scenario yields its measurements only after its results are checked."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb

from . import measure
from .data import Data
from .measure import Measurement
from .results import check
from .tools import TOOLS, WHCTL, Tool

FIRST, CHANGE, NO_CHANGE = "First load", "1% change", "No change"
EVERY, SMALL_CHANGE = "1% change under `--every`", "The smallest size's change"
HELP, TYPER, LIMITED = "`whctl --help`", "`import typer`", "First load in 4 GB"
DIFF = "`whctl diff` of the 1% change"
LIMITED_LINES = 100_000_000

Timings = Iterator[tuple[str, Measurement]]


def job(tool: Tool, programs: Path, data: Data) -> Timings:
    project, change = tool.new_project(data.folder), data.change(data.lines // 100)

    def timed(command: tuple[str, ...], files: list[Path]) -> Measurement:
        measurement = measure.run([str(programs / command[0]), *command[1:]], project)
        check(tool, project, files)
        return measurement

    data.rewind()
    yield FIRST, timed(tool.first_command or tool.command, data.history)
    if tool.name == "whctl":
        _copy(project, data.folder / "whctl_first_load")
        before = _facts(project)
    data.deliver(change)
    yield CHANGE, timed(tool.command, data.history + change)
    if tool.name == "whctl":
        yield DIFF, _diff(project, before)
    yield NO_CHANGE, timed(tool.command, data.history + change)


def other_changes(data: Data, smallest: int) -> Timings:
    """whctl's alone. They start from the copy that `job` took."""
    if data.lines > smallest:
        project, change = _restore(data), data.change(smallest // 100)
        data.deliver(change)
        measurement = measure.run([WHCTL, "refresh"], project)
        check(TOOLS["whctl"], project, data.history + change)
        yield SMALL_CHANGE, measurement
    project, warm_up, change = _restore(data), data.warm_up(), data.change(data.lines // 100)
    data.deliver(warm_up)
    measurement = measure.repeating(WHCTL, project, lambda: data.deliver(change))
    check(TOOLS["whctl"], project, data.history + warm_up + change)
    yield EVERY, measurement


def start_up(folder: Path) -> Timings:
    for _ in range(5):
        yield HELP, measure.run([WHCTL, "--help"], folder)
        yield TYPER, measure.run([sys.executable, "-c", "import typer"], folder)


def limited_memory(data: Data) -> Timings:
    project = TOOLS["whctl"].new_project(data.folder)
    data.rewind()
    measurement = measure.run([WHCTL, "refresh"], project, WHCTL_MEMORY_LIMIT="4GB")
    check(TOOLS["whctl"], project, data.history)
    yield LIMITED, measurement


def _facts(project: Path) -> int:
    with duckdb.connect(project / "warehouse.duckdb", read_only=True) as con:
        return con.execute("select row_count from _whctl.stars where (star ->> 'kind') = 'fact'").fetchall()[0][0]


def _diff(project: Path, facts_before: int) -> Measurement:
    command = [WHCTL, "diff", "--format", "json"]
    measurement = measure.run(command, project)
    lines = json.loads(subprocess.run(command, cwd=project, capture_output=True, check=True).stdout)
    if sum(line["change"] for line in lines if line["figure"] == "rows") != _facts(project) - facts_before:
        raise SystemExit("whctl diff does not add up to the change in the fact's rows.")
    return measurement


def _restore(data: Data) -> Path:
    project = data.folder / "whctl"
    _copy(data.folder / "whctl_first_load", project)
    data.rewind()
    measure.run([WHCTL, "refresh"], project)  # Untimed: whatever the copying makes it look at again is not the change.
    return project


def _copy(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target)
