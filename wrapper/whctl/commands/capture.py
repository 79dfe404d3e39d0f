"""`whctl capture`: the only code that changes a source."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from whctl.common.errors import ConfigError, SourceError, WhctlError
from whctl.config.tables import Table
from whctl.sources.databases.source import DatabaseSource
from whctl.sources.databases.streams import Backlog, Stream
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.kinds import open_source


class Step(NamedTuple):
    """The SQL for one source and technique."""

    about: str
    script: str


def install(tables: Sequence[Table], chosen: Sequence[Table], *, run: bool) -> list[Step]:
    """Sets up capture for the `chosen` tables. If any of it fails, what this call had added is removed again."""
    groups = _chosen_groups(chosen)
    installed: dict[str, set[str]] = {}
    for about, own in groups.items():
        with _stream_of(_groups(tables)[about]) as (stream, declared):
            for table in own:
                with _naming(table.label):
                    stream.require_followable(DatabaseTable(stream.database, table))
            installed[about] = {source.table.id for source in declared if stream.is_installed(source)}
    steps = []
    try:
        for about, own in groups.items():
            with _stream_of(own) as (stream, sources):
                steps.append(_step(about, stream, stream.install(sources), run=run))
    except WhctlError as error:
        error.args = (f"{error}\n{_undo(groups, installed)}" if run else str(error),)
        raise
    return steps


def remove(tables: Sequence[Table], chosen: Sequence[Table], *, run: bool) -> Iterator[Step]:
    for about, own in _chosen_groups(chosen).items():
        with _stream_of(own) as (stream, sources):
            statements = stream.remove(sources, is_last=len(own) == len(_groups(tables)[about]))
            yield _step(about, stream, statements, run=run)


def backlogs(tables: Sequence[Table]) -> Iterator[Backlog]:
    """Yields, for each source and technique, what the source is keeping for whctl."""
    for about, own in _groups(tables).items():
        try:
            with _stream_of(own) as (stream, sources):
                backlog = stream.backlog(sources)
            yield backlog._replace(text=f"{about}: {backlog.text}.")
        except WhctlError as error:
            yield Backlog(f"{about}: {error}")


def _step(about: str, stream: Stream, statements: list[str], *, run: bool) -> Step:
    if run:
        with _naming(about):
            stream.database.change(statements)
    return Step(about, stream.database.script(statements))


def _undo(groups: dict[str, list[Table]], installed: dict[str, set[str]]) -> str:
    """Removes capture from the tables that were not among those `installed` before. Returns a sentence on how that went."""
    try:
        for about, own in groups.items():
            with _stream_of(own) as (stream, sources):
                added = [
                    each for each in sources if each.table.id not in installed[about] and stream.is_installed(each)
                ]
                if added:
                    stream.database.change(stream.remove(added, is_last=not installed[about]))
    except WhctlError as error:
        return f"What it had installed could not be removed, so run `whctl capture remove`: {error}"
    return "Nothing new was left in the source."


@contextmanager
def _stream_of(tables: Sequence[Table]) -> Iterator[tuple[Stream, list[DatabaseTable]]]:
    """Yields the tables' stream, and those of them that the source has. A slot must be removable after its tables are gone."""
    first = tables[0]
    with open_source(first.url, first.root, first.source) as source:
        if not isinstance(source, DatabaseSource):
            raise ConfigError(f"{first.label}: `capture: {first.technique.name}` is for databases.")
        stream, found = source.stream(first), []
        for table in tables:
            with suppress(SourceError):
                found.append(source.table(table))
        yield stream, found


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise SourceError(f"{label}: {error}") from None


def _chosen_groups(chosen: Sequence[Table]) -> dict[str, list[Table]]:
    if not (groups := _groups(chosen)):
        raise ConfigError("None of these tables is declared with `capture: log` or `capture: trigger`.")
    return groups


def _groups(tables: Sequence[Table]) -> dict[str, list[Table]]:
    groups: dict[str, list[Table]] = {}
    for table in tables:
        if table.technique.is_streamed:
            groups.setdefault(f"{table.source} ({table.technique.name})", []).append(table)
    return groups
