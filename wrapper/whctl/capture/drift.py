"""Notices when a database table's columns are no longer those that were last seen."""

import re

from whctl.capture.extraction import Extraction
from whctl.databases.table import DatabaseTable
from whctl.errors import SourceError

_FAMILIES = {
    "array": r"\[\]$",
    "interval": "interval",
    "geometry": "point",
    "integer": "int|serial",
    "fraction": "dec|num|real|floa|doub|money",
    "instant": r"with time zone|^timestamp(\(\d\))?$",
    "time": "datetime|timestamp",
    "text": "char|text|clob",
    "binary": "blob|binary|bytea",
}


def check_drift(job: Extraction, source: DatabaseTable) -> None:
    """A wider type of the same family is no drift. A new declaration, or `--full`, accepts any."""
    known, declared = job.layout.source_types, source.names
    for column, name in declared.items():
        was, now = known.get(name, source.stored[name]), source.stored[name]
        if _family(was) != _family(now) and not job.read_again:
            raise SourceError(
                f"its column {name} was {was}, and is now {now}. Change the `data_type:` of {column.name} to suit. "
                f"If {column.type.sql} still suits, run `whctl refresh --full {job.table.label}`."
            )
    if known and (new := [name for name in source.stored if name not in known and name not in declared.values()]):
        job.warn(f"the source has gained {', '.join(new)}. A column is landed once you declare it.")
    job.layout.source_types = source.stored


def _family(stored: str) -> str:
    return next(
        (family for family, pattern in _FAMILIES.items() if re.search(pattern, stored)), stored.partition("(")[0]
    )
