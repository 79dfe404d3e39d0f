"""Chooses the reader for a file."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.formats import EXTENSIONS, FORMATS, extension_of
from whctl.config.tables import Column, Table
from whctl.sources.files.found import Found
from whctl.sources.raw import Raw


def format_of(name: str, table: Table) -> str:
    settings, extension = table.settings, extension_of(name)
    found = settings.format or ("fixed" if settings.layout or settings.copybook else EXTENSIONS.get(extension))
    if not found and extension in (".xlsb", ".ods", ".numbers"):
        raise SourceError(f"whctl does not read {extension} workbooks. Save it as xlsx or CSV.")
    if not found:
        raise SourceError(f"its extension does not tell its format. Set `format:` to one of {', '.join(FORMATS)}.")
    return found


def read_file(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    """Reads a file with the reader for its format. The file must stay for as long as the `Raw` is in use."""
    raw: Raw = _module(FORMATS[format_of(path.name, table)].module).read(con, path, table, columns)
    return raw


def discover(path: Path, table: Table) -> list[Found]:
    """Finds the tables in a file that has no declaration yet."""
    found: list[Found] = _module(FORMATS[format_of(path.name, table)].discovery).discover(path, table)
    return found


def _module(name: str | None) -> ModuleType:
    return import_module(f"whctl.sources.files.{name}")
