"""`whctl capture`: the only code that changes a source."""

from collections.abc import Iterator, Sequence

from whctl.config.tables import Table
from whctl.databases.connections import open_database
from whctl.databases.database import Database
from whctl.databases.streams import Stream
from whctl.databases.table import DatabaseTable
from whctl.errors import ConfigError, SourceError, WhctlError


def change_sources(
    tables: Sequence[Table], chosen: Sequence[Table], *, remove: bool, run: bool
) -> Iterator[tuple[str, list[str]]]:
    """Yields what it is about, and the SQL that does it."""
    if not (groups := _groups(chosen)):
        raise ConfigError("None of these tables is declared with `capture: log` or `capture: trigger`.")
    for about, own in groups.items():
        with open_database(own[0].url, own[0].root, own[0].source) as database:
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
    """What each source holds on whctl's account."""
    for about, own in _groups(tables).items():
        try:
            with open_database(own[0].url, own[0].root, own[0].source) as database:
                yield f"{about}: {_backlog(database, own)}."
        except WhctlError as error:
            yield f"{about}: {error}"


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
        if table.is_streamed:
            groups.setdefault(f"{table.source} ({table.settings.capture})", []).append(table)
    return groups
