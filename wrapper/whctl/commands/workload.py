"""What people ask of the warehouse: from the log that `whctl query` keeps, from a file of SQL, or from the hierarchies."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from pathlib import Path

import duckdb

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Fact,
    Keyed,
)
from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.project import Project
from whctl.navigator import Navigator, Plan
from whctl.navigator.needs import Need, canonical_text
from whctl.sources.files import text

_LOG = "queries.jsonl"
_MOST_WAYS = 3

Workload = list[tuple[Need, int]]
"""Each need, and how often it came."""


def log_plan(project: Project, plan: Plan) -> None:
    """Appends the plan's needs to the query log.

    Only the columns and measures are kept, since a query's filters may hold private values.
    """
    lines = [_as_line(route.need) for route in plan.routes if route.need]
    with contextlib.suppress(OSError):  # someone who may only read the project can still query it
        if lines:
            project.work.mkdir(parents=True, exist_ok=True)
            with (project.work / _LOG).open("a", encoding="utf-8") as log:
                log.write("".join(f"{line}\n" for line in lines))


def logged(project: Project) -> Workload:
    path = project.work / _LOG
    return _counted(path.read_text(encoding="utf-8", errors="replace").splitlines() if path.exists() else [])


def from_file(navigator: Navigator, path: Path) -> Workload:
    try:
        statements = navigator.con.extract_statements(text.whole(path, text.encoding_of(path, None)))
    except duckdb.Error as error:
        raise ConfigError(f"{path} must hold SQL queries, each ended by a semicolon. {error}") from None
    return _counted(
        _as_line(route.need)
        for statement in statements
        for route in navigator.plan(statement.query).routes
        if route.need
    )


def from_hierarchies(catalog: Graph) -> Workload:
    """Returns a workload of one query for each choice of up to three levels, from different dimensions."""
    workload = []
    for fact in catalog.of_kind(Fact):
        measures = frozenset(("sum", canonical_text(sql.name(name))) for name in fact.measures)
        choices = {role: levels for role in fact.keys if (levels := list(_levels(catalog, fact.name, role)))}
        for roles in (roles for ways in range(1, _MOST_WAYS + 1) for roles in combinations(choices, ways)):
            workload += [
                (Need(fact.name, dict(zip(roles, levels, strict=True)), measures), 1)
                for levels in product(*map(choices.__getitem__, roles))
            ]
    return workload


def _levels(catalog: Graph, fact_name: str, role: str) -> Iterator[frozenset[str]]:
    fact = catalog.named(fact_name, Fact)
    dates = {key.lower(): column for key, column in fact.dates.items()}
    if role in dates and (len(dates) == 1 or dates[role] == fact.occurred_at):
        yield from (frozenset([column]) for column in ("year_month", "year"))
    elif dimension := catalog.get(fact.keys[role], Keyed):
        yield from dict.fromkeys(frozenset(level) for levels in dimension.hierarchies.values() for level in levels)


def _as_line(need: Need) -> str:
    return json.dumps(
        [need.fact, {role: sorted(used) for role, used in sorted(need.columns.items())}, sorted(need.measures)]
    )


def _counted(lines: Iterable[str]) -> Workload:
    workload = []
    for line, times in Counter(lines).items():
        with contextlib.suppress(ValueError, TypeError):  # a line that a crash cut short
            fact, columns, measures = json.loads(line)
            workload.append(
                (
                    Need(
                        fact, {role: frozenset(used) for role, used in columns.items()}, frozenset(map(tuple, measures))
                    ),
                    times,
                )
            )
    return workload
