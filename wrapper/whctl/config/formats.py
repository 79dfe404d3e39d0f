"""The file formats."""

import posixpath
from typing import NamedTuple


class Format(NamedTuple):
    module: str
    """In `whctl.sources.files`. It has `read`, and is imported only when needed."""
    extensions: tuple[str, ...] = ()
    discovery: str | None = None
    """For a format with extensions, the module there that has `discover`, for files with no declaration."""


FORMATS = {
    "csv": Format("delimited", (".csv", ".tsv", ".tab", ".psv", ".txt", ".asc"), "discovery.delimited"),
    "parquet": Format("parquet", (".parquet", ".pq"), "parquet"),
    "xlsx": Format("workbooks.reader", (".xlsx", ".xlsm"), "discovery.workbook"),
    "xls": Format("workbooks.reader", (".xls",), "discovery.workbook"),
    "json": Format("json_records", (".json",), "discovery.json_records"),
    "jsonl": Format("json_records", (".jsonl", ".ndjson"), "discovery.json_records"),
    "fixed": Format("fixed.records"),
    "debezium": Format("debezium.events"),
}
EXTENSIONS = {extension: name for name, each in FORMATS.items() for extension in each.extensions}


def extension_of(name: str) -> str:
    """Returns the extension that tells a file's format, in lower case: `.csv` for `a.CSV.gz`."""
    return posixpath.splitext(name.lower().removesuffix(".gz"))[1]


def stem_of(name: str) -> str:
    return posixpath.splitext(name[:-3] if name.lower().endswith(".gz") else name)[0]
