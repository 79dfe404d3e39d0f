"""SQLite as a source."""

from pathlib import Path

from whctl.common.errors import ConfigError
from whctl.config.tables import Table, expand
from whctl.sources.databases.source import DatabaseSource
from whctl.sources.databases.sqlite.database import Sqlite
from whctl.sources.databases.sqlite.triggers import SqliteTriggers
from whctl.sources.databases.streams import Stream


def connect(url: str, root: Path, name: str) -> DatabaseSource:
    scheme, _, path = expand(url, name).partition(":///")
    if scheme != "sqlite":
        raise ConfigError(f"{name}: write a SQLite URL as sqlite:///relative.db or sqlite:////absolute.db.")
    database = Sqlite(root / Path(path).expanduser(), url)

    def open_stream(table: Table) -> Stream:
        if table.technique.reads_log:
            raise ConfigError(f"{database.shown} keeps no log that can be read. Use `capture: trigger`.")
        return SqliteTriggers(database)

    return DatabaseSource(database, open_stream)
