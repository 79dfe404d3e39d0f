"""Chooses the reader for a file, and unpacks the file if it is gzipped."""

import gzip
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from types import ModuleType

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.formats import EXTENSIONS, FORMATS
from whctl.config.tables import Column, Table
from whctl.sources.files import limits
from whctl.sources.raw import Found, Raw


def format_of(path: Path, table: Table) -> str:
    settings = table.settings
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    found = settings.format or ("fixed" if settings.layout or settings.copybook else EXTENSIONS.get(extension))
    if not found and extension in (".xls", ".xlsb", ".ods", ".numbers"):
        raise SourceError(f"whctl does not read {extension} workbooks. Save it as xlsx or CSV.")
    if not found:
        raise SourceError(f"its extension does not tell its format. Set `format:` to one of {', '.join(FORMATS)}.")
    return found


def read_file(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column], cleanup: ExitStack) -> Raw:
    """Reads a file with the reader for its format. `cleanup` must stay open for as long as the `Raw` is in use."""
    raw: Raw = _reader(path, table).read(con, _unpacked(path, cleanup), table, columns)
    return raw


def discover(path: Path, table: Table) -> list[Found]:
    """Finds the tables in a file that has no declaration yet."""
    with ExitStack() as cleanup:
        found: list[Found] = _reader(path, table).discover(_unpacked(path, cleanup), table)
    return found


def _reader(path: Path, table: Table) -> ModuleType:
    return import_module(f"whctl.sources.files.{FORMATS[format_of(path, table)].module}")


def _unpacked(path: Path, cleanup: ExitStack) -> Path:
    if path.suffix.lower() != ".gz":
        return path
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="whctl-")))
    unpacked, packed_size = folder / path.stem, path.stat().st_size
    try:
        with gzip.open(path) as source, unpacked.open("wb") as out:
            while block := source.read(1 << 22):
                limits.check_unpacked(out.tell() + len(block), packed_size)
                out.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SourceError(f"it is damaged, cut short or not gzip ({error}).") from None
    return unpacked
