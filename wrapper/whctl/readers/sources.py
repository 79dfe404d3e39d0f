"""Tells from a source's `url` which reader it needs."""

import re

from whctl.config.tables import Table
from whctl.errors import ConfigError
from whctl.readers.sqlite import SqliteTable


def database_table(table: Table) -> SqliteTable | None:
    """None when the source is a folder of files."""
    url = table.expand(table.url)
    if url.startswith("sqlite:///"):
        return SqliteTable(table)
    if scheme := re.match(r"[\w+]+(?=://)", url):
        raise ConfigError(
            f"{table.label}: cannot read a {scheme[0]}:// URL. `url:` is sqlite:///relative.db, "
            "sqlite:////absolute.db, or a folder."
        )
    return None
