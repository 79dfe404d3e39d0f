"""Chooses the reader for a file, and unpacks the file if it is gzipped."""

import gzip
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from whctl import sql
from whctl.config.tables import Column, Table
from whctl.errors import SourceError
from whctl.readers import limits
from whctl.readers.raw import Raw

# Each module has `read(con, path, table, columns) -> Raw`, and is imported only when a file needs it.
_READERS = {
    "csv": "delimited",
    "parquet": "parquet",
    "xlsx": "workbook",
    "json": "json_records",
    "jsonl": "json_records",
    "fixed": "fixed.records",
}
EXTENSIONS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt", ".asc"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
}


def format_of(path: Path, table: Table) -> str:
    settings = table.settings
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    found = settings.format or ("fixed" if settings.layout or settings.copybook else EXTENSIONS.get(extension))
    if not found and extension in (".xls", ".xlsb", ".ods", ".numbers"):
        raise SourceError(f"whctl does not read {extension} workbooks. Save it as xlsx or CSV.")
    if not found:
        raise SourceError(f"its extension does not tell its format. Set `format:` to one of {', '.join(_READERS)}.")
    return found


def read_file(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column], cleanup: ExitStack) -> Raw:
    """`cleanup` must stay open for as long as the `Raw` is in use."""
    reader = import_module(f"whctl.readers.{_READERS[format_of(path, table)]}")
    if path.suffix.lower() == ".gz":
        path = _unpacked(path, Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="whctl-"))))
    raw: Raw = reader.read(con, path, table, columns)
    return raw


def _unpacked(path: Path, folder: Path) -> Path:
    unpacked, packed_size = folder / path.stem, path.stat().st_size
    try:
        with gzip.open(path) as source, unpacked.open("wb") as out:
            while block := source.read(1 << 22):
                limits.check_unpacked(out.tell() + len(block), packed_size)
                out.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SourceError(f"it is damaged, cut short or not gzip ({error}).") from None
    return unpacked
