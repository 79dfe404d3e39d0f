"""The kinds of source, and which of them a `url` names."""

import re
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from whctl.common.imports import missing_extra
from whctl.config.address import require_known_form
from whctl.config.tables import expand
from whctl.sources.base import Source


class Kind(NamedTuple):
    module: str
    """In `whctl.sources`. It has `connect(url, root, name) -> Source`, and is imported only when a source needs it."""
    extra: str | None = None
    """The pip extra that installs its driver."""


_FOLDER, _SCRIPT = Kind("folders.local"), Kind("python.function")
_OTHER_DATABASE = Kind("databases.generic.source", extra="sqlalchemy")
_BY_SCHEME = {
    "postgresql": Kind("databases.postgres.source", extra="postgres"),
    "postgres": Kind("databases.postgres.source", extra="postgres"),
    "mysql": Kind("databases.mysql.source", extra="mysql"),
    "mariadb": Kind("databases.mysql.source", extra="mysql"),
    "sqlite": Kind("databases.sqlite.source"),
    "s3": Kind("folders.remote", extra="remote"),
    "sftp": Kind("folders.remote", extra="remote"),
}


def is_script(url: str) -> bool:
    return url.endswith(".py") and "://" not in url


def open_source(url: str, root: Path, name: str) -> Source:
    """Connects to the source. A relative path counts from `root`, and `name` is what messages call the source."""
    require_known_form(expand(url, name), name)
    scheme = re.match(r"([\w+]+)://", expand(url, name))
    kind = _SCRIPT if is_script(url) else _FOLDER
    if scheme:
        kind = _BY_SCHEME.get(scheme[1].partition("+")[0], _OTHER_DATABASE)
    try:
        module = import_module(f"whctl.sources.{kind.module}")
    except ModuleNotFoundError:
        if not kind.extra:
            raise
        raise missing_extra(kind.extra, f"{name}: a {scheme and scheme[0]} URL") from None
    source: Source = module.connect(url, root, name)
    return source
