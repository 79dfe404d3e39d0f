"""The file formats."""

from typing import NamedTuple


class Format(NamedTuple):
    module: str
    """In `whctl.sources.files`. It has `read` and, if an extension leads to it, `discover`. It is imported only when needed."""
    extensions: tuple[str, ...] = ()


FORMATS = {
    "csv": Format("delimited", (".csv", ".tsv", ".tab", ".psv", ".txt", ".asc")),
    "parquet": Format("parquet", (".parquet", ".pq")),
    "xlsx": Format("workbook", (".xlsx", ".xlsm")),
    "json": Format("json_records", (".json",)),
    "jsonl": Format("json_records", (".jsonl", ".ndjson")),
    "fixed": Format("fixed.records"),
    "debezium": Format("debezium.events"),
}
EXTENSIONS = {extension: name for name, each in FORMATS.items() for extension in each.extensions}
