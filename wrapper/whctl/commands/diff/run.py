"""Chooses the two publishes, and for each fact the steps that lead from one to the other."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from whctl.build.code import code_fingerprint
from whctl.changes.explaining import Step, through
from whctl.changes.journal import Journal, Publish
from whctl.changes.shapes import stars_in
from whctl.changes.states import InFile, InJournal, Stars
from whctl.commands.past import publish_at, rebuilt
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import Progress
from whctl.config.names import suggestion
from whctl.config.project import Project
from whctl.engines import engine_for
from whctl.engines.published import Published


@dataclass(frozen=True)
class Asked:
    since: datetime | None
    until: datetime | None
    models: Sequence[str]
    by: Sequence[str]
    needs_landing: bool


@dataclass(frozen=True)
class Diff:
    first: Publish | None
    """None if nothing had been published."""
    last: Publish
    steps: list[Step]
    published: Published | None
    """The warehouse beside its landing, if that was asked for."""


@contextmanager
def diff(project: Project, asked: Asked, progress: Progress) -> Iterator[Diff]:
    engine = engine_for(project).require("diff")
    with ExitStack() as cleanup:
        published = cleanup.enter_context(engine.published()) if asked.needs_landing else None
        con = published.runner.con if published else cleanup.enter_context(engine.journal())
        journal = Journal(con, "warehouse_file")
        if not (latest := journal.last_publishes(2)):
            raise WhctlError("This warehouse was published by an older whctl. Run `whctl refresh --no-extract`.")
        last = publish_at(project, journal, asked.until) if asked.until else latest[0]
        if not last:
            raise WhctlError("Nothing had been published by the time in --until.")
        first = publish_at(project, journal, asked.since) if asked.since else _previous(project, journal, last)
        if first and first.at > last.at:
            raise ConfigError("--since is later than --until.")
        record = engine.state().record
        is_todays = last == latest[0] and bool(record and record.code == code_fingerprint(project))
        yield Diff(
            first, last, list(_Between(project, journal, first, last, is_todays, progress).steps(asked)), published
        )


def _previous(project: Project, journal: Journal, last: Publish) -> Publish | None:
    if last.number and (earlier := journal.last_publishes(2, last.at)[1:]):
        return earlier[0]
    return publish_at(project, journal, last.at - timedelta(microseconds=1))


class _Between:
    def __init__(
        self,
        project: Project,
        journal: Journal,
        first: Publish | None,
        last: Publish,
        is_todays: bool,
        progress: Progress,
    ) -> None:
        """`is_todays` says that the last state is what today's code gives."""
        self.project, self.journal, self.first, self.last, self.is_todays = project, journal, first, last, is_todays
        self.progress = progress
        self.after: Stars = InJournal(journal, last.number) if last.number else self.last_rebuilt
        self.before = (
            self.first_rebuilt if first and not first.number else InJournal(journal, (first and first.number) or 0)
        )

    def steps(self, asked: Asked) -> Iterator[Step]:
        states = (self.before, self.after)
        facts = sorted({name for state in states for name, shape in state.shapes.items() if shape.is_fact})
        for name in set(asked.models) - set(facts):
            raise ConfigError(f"There is no fact {name}. {suggestion(name, facts)}")
        facts = [name for name in facts if name in asked.models or not asked.models]
        for given in asked.by:
            having = [
                name for name in facts if any(name in state.shapes and state.find(name, given) for state in states)
            ]
            if not having:
                known = sorted({column for shape in self.after.shapes.values() for column in shape.columns})
                raise ConfigError(f"No fact that was asked for has the attribute {given}. {suggestion(given, known)}")
            facts = having
        for name in facts:
            yield from self._steps_of(name, asked.by)

    def _steps_of(self, fact: str, by: Sequence[str]) -> list[Step]:
        before, after = self.before, self.after
        if not self.first or fact not in before.shapes.keys() & after.shapes:
            return [Step(fact, before, after, by, "code" if self.first else "new")]
        has_rows = before.has_rows(fact) and after.has_rows(fact)
        if isinstance(before, InJournal) and isinstance(after, InJournal):
            was, now = before.states[fact], after.states[fact]
            if was.code != now.code and was.data == now.data:
                return [Step(fact, before, after, by, "code")]
            if was.code == now.code and has_rows and was.shape == now.shape:
                return [Step(fact, before, after, by)]
        if fact in self.first_rebuilt.shapes.keys() & self.last_rebuilt.shapes:
            return through(fact, [before, self.first_rebuilt, self.last_rebuilt, after], by)
        self.progress.warn(
            f"{fact} cannot be rebuilt as it was, so what its code changed is not told apart from what its data did."
        )
        return [Step(fact, before, after, by, "code")]

    @cached_property
    def first_rebuilt(self) -> Stars:
        assert self.first
        return self._rebuilt(self.first, "first")

    @cached_property
    def last_rebuilt(self) -> Stars:
        return self.after if self.is_todays else self._rebuilt(self.last, "last")

    def _rebuilt(self, publish: Publish, alias: str) -> Stars:
        if not publish.number:
            self.progress.warn(
                f"The totals that were published at {publish.at:%F %T} UTC are not on record, so today's code stands in."
            )
        path = rebuilt(self.project, publish, self.progress, keeps_declared=True).project.warehouse
        return stars_of_file(self.journal.con, self.project, path, f"{alias}_rebuilt", publish.at)


def stars_of_file(con: sql.Connection, project: Project, path: Path, alias: str, at: datetime) -> InFile:
    attached = sql.value(con, "select database_name from duckdb_databases() where path = ?", str(path))
    if not attached:
        sql.attach(con, path, alias)
    return InFile(
        con, attached or alias, stars_in(con, attached or alias, project.timezone, project.standard_facts), at
    )
