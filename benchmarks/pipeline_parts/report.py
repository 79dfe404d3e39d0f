"""The measurements as Markdown: a table for each size, and then the targets."""

import os
import platform
from collections.abc import Iterator
from statistics import median

import duckdb

from .measure import Measurement
from .scenarios import CHANGE, DIFF, EVERY, FIRST, HELP, LIMITED, LIMITED_LINES, NO_CHANGE, SMALL_CHANGE, TYPER
from .tools import TOOLS

Key = tuple[str, int, str]  # The tool, the lines of history (0 if it has none), and the scenario.
Measured = dict[Key, list[Measurement]]


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _seconds(measured: Measured, key: Key) -> float:
    return median(run.seconds for run in measured[key])


def _peak(measured: Measured, key: Key) -> str:
    return f"{max(run.peak_bytes for run in measured[key]) / 1e6:,.0f} MB"


def _cell(measured: Measured, key: Key, floor: Key) -> str:
    if key not in measured:
        return ""
    seconds = _seconds(measured, key)
    ratio = f" ({seconds / _seconds(measured, floor):.1f}×)" if floor in measured else ""
    return f"{seconds:.2f} s{ratio}, {_peak(measured, key)}"


def _size(measured: Measured, lines: int) -> Iterator[str]:
    scenarios = [FIRST, CHANGE, NO_CHANGE]
    yield from [f"\n## {lines:,} lines\n", _row("", *scenarios), "|---|---|---|---|"]
    for name, tool in TOOLS.items():
        if (name, lines, FIRST) in measured:
            yield _row(tool.title, *(_cell(measured, (name, lines, s), ("floor", lines, s)) for s in scenarios))
        if (name, lines, EVERY) in measured:
            yield _row("whctl under `--every`", "", _cell(measured, (name, lines, EVERY), ("floor", lines, CHANGE)), "")


def _targets(measured: Measured, small: int, large: int) -> Iterator[str]:
    def target(words: str, ours: Key, other: Key, at_most: float, *, applies: bool = True) -> str:
        if not (applies and ours in measured and other in measured):
            return _row(words, "", "not measured")
        mine, theirs = _seconds(measured, ours), _seconds(measured, other)
        figure = f"{mine:.2f} s against {theirs:.2f} s, {mine / theirs:.2f}×"
        return _row(words, figure, "met" if mine <= at_most * theirs else "missed")

    def beside(words: str, scenario: str, peer: str, at_most: float) -> str:
        return target(f"{scenario}: {words}", ("whctl", large, scenario), (peer, large, scenario), at_most)

    yield from [f"\n## Targets, at {large:,} lines\n", "| Target | Measured | |", "|---|---|---|"]
    yield beside("faster than dlt with dbt", FIRST, "dlt", 1)
    yield beside("toward SQLMesh", FIRST, "sqlmesh", 1)
    yield beside("at most 0.75 of dlt with dbt", CHANGE, "dlt", 0.75)
    yield target(f"{EVERY}: at most 0.6 of SQLMesh", ("whctl", large, EVERY), ("sqlmesh", large, CHANGE), 0.6)
    yield target(f"{DIFF}: no longer than its refresh", ("whctl", large, DIFF), ("whctl", large, CHANGE), 1)
    yield beside("6 times faster than dlt with dbt", NO_CHANGE, "dlt", 1 / 6)
    yield beside("6 times faster than SQLMesh", NO_CHANGE, "sqlmesh", 1 / 6)
    for words, ours, other, at_most in [
        ("The same change on ten times the history", SMALL_CHANGE, CHANGE, 1.5),
        ("Ten times the rows, first load", FIRST, FIRST, 11),
    ]:
        keys = ("whctl", large, ours), ("whctl", small, other)
        yield target(f"{words}: at most {at_most} times as long", *keys, at_most, applies=large == 10 * small)
    words, key = f"{LIMITED_LINES:,} lines load with DuckDB limited to 4 GB", ("whctl", LIMITED_LINES, LIMITED)
    if key in measured:
        yield _row(words, f"{_seconds(measured, key):.0f} s, {_peak(measured, key)} resident", "met")
    else:
        yield _row(words, "", "not measured")
    yield target(f"{HELP}: within 2 times {TYPER}", ("whctl", 0, HELP), ("whctl", 0, TYPER), 2)


def report(measured: Measured, sizes: list[int], runs: int) -> Iterator[str]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    yield f"{platform.machine()}, {os.cpu_count()} cores, {memory / 2**30:.0f} GB, DuckDB {duckdb.__version__}. Runs: {runs}."
    yield "Each cell has the median time, its ratio to the floor, and the peak resident memory of the process tree."
    for lines in sizes:
        yield from _size(measured, lines)
    yield from _targets(measured, sizes[0], sizes[-1])
