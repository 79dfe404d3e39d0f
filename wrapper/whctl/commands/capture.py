"""`whctl capture`: the only code that changes a source."""

from collections.abc import Iterator, Sequence

from whctl.common.errors import ConfigError, SourceError, WhctlError
from whctl.config.tables import Table
from whctl.sources.databases.database import Database
from whctl.sources.databases.streams import Stream
from whctl.sources.databases.table import DatabaseSource, DatabaseTable
from whctl.sources.kinds import open_source


def change_sources(
    tables: Sequence[Table], chosen: Sequence[Table], *, remove: bool, run: bool
) -> Iterator[tuple[str, list[str]]]:
    """Installs or removes capture. Yields a label for each source and technique, with its SQL statements."""
    if not (groups := _groups(chosen)):
        raise ConfigError("None of these tables is declared with `capture: log` or `capture: trigger`.")
    for about, own in groups.items():
        with _open(own[0]) as database:
            stream, sources = database.stream(own[0]), [DatabaseTable(database, table) for table in own]
            if remove:
                statements = stream.remove(sources, is_last=len(own) == len(_groups(tables)[about]))
            else:
                for source in sources:
                    _check(stream, source)
                statements = stream.install(sources)
            if run:
                database.change(statements)
        yield about, statements


def backlogs(tables: Sequence[Table]) -> Iterator[str]:
    """Yields a line for each source and technique, on the changes that the source is keeping for whctl."""
    for about, own in _groups(tables).items():
        try:
            with _open(own[0]) as database:
                yield f"{about}: {_backlog(database, own)}."
        except WhctlError as error:
            yield f"{about}: {error}"


def _open(table: Table) -> Database:
    source = open_source(table.url, table.root, table.source)
    if not isinstance(source, DatabaseSource):
        raise ConfigError(f"{table.label}: `capture: {table.technique.name}` is for databases.")
    return source.database


def _backlog(database: Database, own: Sequence[Table]) -> str:
    return database.stream(own[0]).backlog([DatabaseTable(database, table) for table in own])


def _check(stream: Stream, source: DatabaseTable) -> None:
    try:
        stream.require_followable(source)
    except SourceError as error:
        raise SourceError(f"{source.table.label}: {error}") from None


def _groups(tables: Sequence[Table]) -> dict[str, list[Table]]:
    groups: dict[str, list[Table]] = {}
    for table in tables:
        if table.technique.is_streamed:
            groups.setdefault(f"{table.source} ({table.technique.name})", []).append(table)
    return groups
