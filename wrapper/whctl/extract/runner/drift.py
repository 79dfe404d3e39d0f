"""Notices when a source's columns are no longer those that were last seen."""

import re

from whctl.common.errors import SourceError
from whctl.extract.extraction import Extraction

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


def check_drift(job: Extraction) -> None:
    """Refuses a column whose type has changed family, and warns of new columns. A wider type of the same family is no drift.

    A new declaration, or `--full`, accepts any type.
    """
    known, stored, declared = job.schema.source_types, job.source.stored_types(), job.source.stored_names()
    for column, name in declared.items():
        was, now = known.get(name, stored[name]), stored[name]
        if _family(was) != _family(now) and not job.read_again:
            raise SourceError(
                f"its column {name} was {was}, and is now {now}. Change the `data_type:` of {column.name} to suit. "
                f"If {column.type.sql} still suits, run `whctl refresh --full {job.table.label}`."
            )
    if known and (new := [name for name in stored if name not in known and name not in declared.values()]):
        job.warn(f"the source has gained {', '.join(new)}. A column is landed once you declare it.")
    job.schema.source_types = dict(stored)


def _family(stored: str) -> str:
    return next(
        (family for family, pattern in _FAMILIES.items() if re.search(pattern, stored)), stored.partition("(")[0]
    )
