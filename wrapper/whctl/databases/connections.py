"""Tells from a source's `url` whether it is a database, and opens it."""

import re
from importlib import import_module
from pathlib import Path

from whctl.config.address import address_of, without_passwords
from whctl.config.tables import expand
from whctl.databases.database import Database
from whctl.databases.sqlite.database import Sqlite
from whctl.errors import ConfigError

_EXTRAS = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}


def is_database(url: str, needed_by: str) -> bool:
    return bool(re.match(r"[\w+]+://", expand(url, needed_by)))


def open_database(url: str, root: Path, needed_by: str) -> Database:
    place = expand(url, needed_by)
    if place.startswith("sqlite:///"):
        return Sqlite(root / Path(place.removeprefix("sqlite:///")).expanduser(), url)
    scheme = place.partition("://")[0]
    if not (extra := _EXTRAS.get(scheme.partition("+")[0])):
        raise ConfigError(
            f"{needed_by}: cannot read a {scheme}:// URL. whctl reads postgresql://, mysql://, "
            "sqlite:///relative.db, sqlite:////absolute.db, and folders."
        )
    try:
        module = import_module(f"whctl.databases.{extra}.database")
    except ModuleNotFoundError:
        raise ConfigError(f"{needed_by} needs a driver. Run: pip install 'whctl[{extra}]'") from None
    server: Database = module.Server(address_of(url, needed_by), without_passwords(url))
    return server
