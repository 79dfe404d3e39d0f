"""Reports what was loaded and when, and what is wrong. It takes no lock, so it works while a refresh runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from whctl.commands.capture import backlogs
from whctl.commands.mirror import mirror_problem
from whctl.commands.rejects import count_quarantined
from whctl.common.progress import counted
from whctl.common.rows import Rows
from whctl.config.freshness import Freshness, load_freshness
from whctl.config.lock import lock_holder
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.landing.batches import utc_now
from whctl.landing.loads import unrecorded_loads
from whctl.landing.summary import RECENT_LOADS, read_summary

_FIGURES = ("checked_at", "changed_at", "new", "changed", "deleted", "open_rejects")

Record = dict[str, Any]


@dataclass
class Status:
    tables: Rows
    loads: Rows
    remarks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What a monitor should raise an alarm for."""


def status(project: Project, tables: Sequence[Table]) -> Status:
    was_held = lock_holder(project)  # asked before and after, or a load that starts or ends meanwhile would seem killed
    summary, freshness = read_summary(project), load_freshness(project)
    holder = lock_holder(project) or was_held
    loads = _loads(project, summary.loads, holder)
    for table_id, count in count_quarantined(project).items():
        if table_id in summary.tables:
            summary.tables[table_id]["open_rejects"] += count
    rows: list[list[Any]] = []
    found = Status(Rows(["table", *_FIGURES, "freshness"], rows), _as_rows(loads[-RECENT_LOADS:]))
    for table in tables:
        figures = summary.tables.get(table.id, {})
        rows.append([table.label, *map(figures.get, _FIGURES), _judge(found, table, figures, freshness[table.id])])
    _judge_loads(found, project, loads)
    if rejects := sum(summary.tables.get(table.id, {}).get("open_rejects", 0) for table in tables):
        found.remarks.append(f"{counted(rejects, 'open reject')}: see `whctl rejects`.")
    if behind := mirror_problem(project):
        (found.remarks if holder else found.problems).append(behind)
    if holder:
        found.remarks.append(f"Running now: {holder}.")
    for backlog in backlogs(tables):
        (found.problems if backlog.is_problem else found.remarks).append(backlog.text)
    return found


def _judge(found: Status, table: Table, figures: Record, freshness: Freshness) -> str | None:
    """Returns the table's freshness as dbt names it: `pass`, `warn` or `error`. None if it has no threshold."""
    last, verb = figures.get(freshness.counts_from), freshness.counts_from.removesuffix("_at")
    for level, limit in freshness.limits.items():
        if limit is None:
            found.problems.append(f"{table.label}: `{level}_after:` needs a plain count, and minute, hour or day.")
            return None
        if not last or utc_now() - datetime.fromisoformat(last) > limit:
            when = f"was last {verb} at {last} UTC" if last else f"was never {verb}"
            (found.problems if level == "error" else found.remarks).append(
                f"{table.label} {when}, past its {level}_after."
            )
            return level
    return "pass" if freshness.limits else None


def _judge_loads(found: Status, project: Project, loads: list[Record]) -> None:
    builds = [load for load in loads if load["outcome"] != "running" and load["command"] != "extract"]
    engine = engine_for(project)
    warehouse = engine.state()
    if record := warehouse.record:
        found.remarks.append(f"Published at {record.at} UTC, with {counted(record.tests_passed, 'test')} passed.")
        if warehouse.was_written_to:
            found.remarks.append(
                f"{engine.warehouse_name} has been written to or replaced since, so readers may see something else."
            )
        if not project.landing.exists():
            found.problems.append("landing.duckdb is missing. Restore it from a backup.")
    elif not (warehouse.exists and builds):
        found.problems.append("No refresh is on record as having published.")
    for load in _failures(loads):
        if load["outcome"] == "failed":
            found.problems.append(f"The last {load['command']} failed at {load['ended_at'][:19]} UTC: {load['cause']}")
        else:
            found.problems.append(f"The last {load['command']}, started at {load['started_at'][:19]} UTC, was killed.")


def _failures(loads: list[Record]) -> list[Record]:
    """An extract that succeeds does not mend a refresh that failed."""
    ended = [load for load in loads if load["outcome"] != "running"]
    last = [
        *[load for load in ended if load["command"] != "extract"][-1:],
        *(load for load in ended[-1:] if load["command"] == "extract"),
    ]
    return [load for load in last if load["outcome"] in ("failed", "killed")]


def last_failures(project: Project) -> list[Record]:
    """Returns the last refresh, and the last extract, if they did not finish. The caller holds the project's lock."""
    return _failures(_loads(project, read_summary(project).loads, None))


def stale_tables(project: Project, tables: Sequence[Table]) -> list[str]:
    found, summary, freshness = Status(Rows([], []), Rows([], [])), read_summary(project), load_freshness(project)
    for table in tables:
        _judge(found, table, summary.tables.get(table.id, {}), freshness[table.id])
    return found.problems + found.remarks


def _loads(project: Project, recorded: list[Record], holder: str | None) -> list[Record]:
    by_start = {load["started_at"]: load for load in recorded}
    for load in unrecorded_loads(project):
        by_start[load["started_at"]] = by_start.get(load["started_at"], {}) | load
    loads = [load | {"outcome": load["outcome"] or "killed"} for load in by_start.values()]
    if holder and loads and loads[-1]["outcome"] == "killed":
        loads[-1]["outcome"] = "running"
    return loads


def _as_rows(loads: list[Record]) -> Rows:
    def seconds(load: Record) -> float | None:
        if not load["ended_at"]:
            return None
        return round(
            (datetime.fromisoformat(load["ended_at"]) - datetime.fromisoformat(load["started_at"])).total_seconds(), 1
        )

    rows = [
        [
            load.get("load"),
            load["command"],
            load["started_at"][:19],
            seconds(load),
            load["outcome"],
            load.get("rows"),
            load["cause"],
        ]
        for load in reversed(loads)
    ]
    return Rows(["load", "command", "started_at", "seconds", "outcome", "rows", "cause"], rows)
