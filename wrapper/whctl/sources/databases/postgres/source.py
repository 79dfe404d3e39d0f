"""PostgreSQL as a source."""

from pathlib import Path

from whctl.config.address import address_of, without_passwords
from whctl.config.tables import Table
from whctl.sources.databases.postgres.database import Server
from whctl.sources.databases.postgres.log import LogicalLog
from whctl.sources.databases.postgres.triggers import PostgresTriggers
from whctl.sources.databases.source import DatabaseSource
from whctl.sources.databases.streams import Stream


def connect(url: str, root: Path, name: str) -> DatabaseSource:
    server = Server(address_of(url, name), without_passwords(url))

    def open_stream(table: Table) -> Stream:
        return LogicalLog(server, table) if table.technique.reads_log else PostgresTriggers(server)

    return DatabaseSource(server, open_stream)
