"""A SQLAlchemy URL as a source."""

from pathlib import Path

from whctl.config.address import address_of, without_passwords
from whctl.sources.databases.generic.database import GenericDatabase
from whctl.sources.databases.source import DatabaseSource


def connect(url: str, root: Path, name: str) -> DatabaseSource:
    return DatabaseSource(GenericDatabase(address_of(url, name, needs_database=False), without_passwords(url)))
