"""MySQL or MariaDB as a source."""

from pathlib import Path

from whctl.config.address import address_of, without_passwords
from whctl.config.tables import Table
from whctl.sources.databases.mysql.database import Server
from whctl.sources.databases.mysql.triggers import MysqlTriggers
from whctl.sources.databases.source import DatabaseSource
from whctl.sources.databases.streams import Stream


def connect(url: str, root: Path, name: str) -> DatabaseSource:
    server = Server(address_of(url, name), without_passwords(url))

    def open_stream(table: Table) -> Stream:
        if not table.technique.reads_log:
            return MysqlTriggers(server)
        from whctl.sources.databases.mysql.log import Binlog

        return Binlog(server)

    return DatabaseSource(server, open_stream)
