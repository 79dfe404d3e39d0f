"""The log of what queries have needed, from which `whctl advise` chooses aggregates."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable

from whctl.config.project import Project
from whctl.navigator.navigator import Plan
from whctl.navigator.needs import Need

_LOG, _EARLIER_LOG = "queries.jsonl", "queries.1.jsonl"
_MOST_BYTES = 20_000_000

Workload = list[tuple[Need, int]]
"""Each need, and how often it came."""


def log_plan(project: Project, plan: Plan) -> None:
    """Appends the plan's needs to the query log.

    Only the columns and measures are kept, since a query's filters may hold private values.
    """
    lines = [as_line(route.need) for route in plan.routes if route.need]
    with contextlib.suppress(OSError):  # someone who may only read the project can still query it
        if lines:
            project.work.mkdir(parents=True, exist_ok=True)
            with (path := project.work / _LOG).open("a", encoding="utf-8") as log:
                log.write("".join(f"{line}\n" for line in lines))
                if log.tell() > _MOST_BYTES:
                    path.replace(project.work / _EARLIER_LOG)


def logged(project: Project) -> Workload:
    paths = (path for name in (_EARLIER_LOG, _LOG) if (path := project.work / name).exists())
    return counted_needs(
        line for path in paths for line in path.read_text(encoding="utf-8", errors="replace").splitlines()
    )


def as_line(need: Need) -> str:
    return json.dumps(
        [need.fact, {role: sorted(used) for role, used in sorted(need.columns.items())}, sorted(need.measures)]
    )


def counted_needs(lines: Iterable[str]) -> Workload:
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
