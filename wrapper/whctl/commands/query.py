"""`whctl query` and `whctl report`: plan a query on the published warehouse, and run it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime

import duckdb

from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import Progress
from whctl.common.rows import Rows
from whctl.config.project import Project
from whctl.engines import engine_for
from whctl.engines.base import Engine, Reader
from whctl.navigator import Plan
from whctl.navigator.reports.drilling import Request, report_sql
from whctl.navigator.reports.listing import listing
from whctl.navigator.workload_log import log_plan

ShowingProgress = Callable[[], AbstractContextManager[Progress]]


@dataclass(frozen=True)
class Planned:
    """A query that is ready to run. It is valid only inside the `with` block that gave it."""

    plan: Plan
    engine: Engine
    reader: Reader

    def run(self) -> Rows:
        rows = self.reader.run(self.plan.sql)
        if "advise" in self.engine.supports:
            log_plan(self.engine.project, self.plan)
        return rows


@contextmanager
def query(
    project: Project, text: str, showing_progress: ShowingProgress, time: datetime | None, *, aggregates: bool
) -> Iterator[Planned]:
    engine = engine_for(project)
    with _reading(engine, time, showing_progress) as reader:
        if "live" in engine.supports and "live" in text.lower():
            from whctl.commands.live import attach_live

            with showing_progress() as progress:
                attach_live(reader.navigator.con, project, text, progress)
        if "routing" in engine.supports:
            plan = _plan(reader, text, aggregates)
        else:
            plan = Plan(text, reason=f"on {engine.name}, only `whctl report` uses aggregates")
        yield Planned(plan, engine, reader)


@contextmanager
def report(
    project: Project,
    request: Request,
    showing_progress: ShowingProgress,
    time: datetime | None,
    *,
    aggregates: bool,
) -> Iterator[Planned]:
    engine = engine_for(project)
    with _reading(engine, time, showing_progress) as reader:
        text = report_sql(reader.navigator.catalog, project.standard_facts, request)
        plan = _plan(reader, text, aggregates)
        plan.sql = reader.translate(plan.sql)
        yield Planned(plan, engine, reader)


def what_can_be_reported(project: Project, measures: Sequence[str]) -> Rows:
    with engine_for(project).reader() as reader:
        return listing(reader.navigator.catalog, project.standard_facts, measures)


@contextmanager
def _reading(engine: Engine, time: datetime | None, showing_progress: ShowingProgress) -> Iterator[Reader]:
    """Reads the published warehouse, or the one that was known at that time."""
    left_out = []
    if time:
        from whctl.commands.past import known_at

        with showing_progress() as progress:
            past = known_at(engine.project, time, progress)
        engine, left_out = engine_for(past.project), past.left_out
    with engine.reader() as reader:
        try:
            yield reader
        except (duckdb.Error, ConfigError) as error:
            cause = (
                f"{error}\n\n--known-at lacks {', '.join(left_out)}, whose earlier rows the landing cannot give."
                if left_out
                else str(error)
            )
            raise (ConfigError if isinstance(error, ConfigError) else WhctlError)(cause) from None


def _plan(reader: Reader, text: str, aggregates: bool) -> Plan:
    reader.navigator.require_statement(text)
    return reader.navigator.plan(text) if aggregates else Plan(text, reason="--no-aggregates was given")
