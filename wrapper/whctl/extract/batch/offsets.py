"""Notes which timestamp columns come with their own zone. Those must not move if the declared zone is changed."""

import re

from whctl.common import sql
from whctl.config.tables import Column
from whctl.extract.extraction import Extraction
from whctl.sources.raw import Raw, first_text

_ENDS_IN_A_ZONE = re.compile(r"(?i)(z|utc|gmt|:[\d.]+ ?[+-]\d\d(:?\d\d)?)$")


def note_offsets(job: Extraction, raw: Raw) -> None:
    _note_first_offsets(job, raw)
    _note_mixed_offsets(job, raw)


def _note_first_offsets(job: Extraction, raw: Raw) -> None:
    for column in job.table.columns:
        if column.type.kind == "timestamp" and column.name not in job.schema.with_offsets:
            text = f"cast({column.slot} as varchar)"
            # With a sequence, look for any value with a zone, since `repeated_hour` must never move such a time.
            is_ordered = job.table.sequence and column is job.table.changed_at
            order = f"order by regexp_matches({text}, {sql.text(_ENDS_IN_A_ZONE.pattern)}) desc" if is_ordered else ""
            cell = first_text(job.con, raw.relation, column, order)
            if cell and raw.as_written:
                cell = _first_written(job.con, raw, column)
            is_count = (column.date_format or "").startswith("unix") and ":" not in (cell or "")
            if is_count or _ENDS_IN_A_ZONE.search(cell or ""):
                job.schema.with_offsets.append(column.name)


def _note_mixed_offsets(job: Extraction, raw: Raw) -> None:
    """A file's column may have times of both kinds. In a typed source, or a file that is plainly written, its first shows which."""
    for column in job.table.columns:
        if column.type.kind != "timestamp" or (column.date_format or "").startswith("unix"):
            continue
        first = sql.text(_first_written(job.con, raw, column) or "") if raw.as_written else None
        written = f"(select {first} as {column.slot})" if first else raw.relation
        cells = f"(select right(cast({column.slot} as varchar), 20) as text from {written}"
        cells += f" where {column.slot} is not null {'limit 1' if raw.stored else ''})"
        zoned = f"regexp_matches(text, {sql.text(_ENDS_IN_A_ZONE.pattern)})"
        found = job.con.execute(
            f"select distinct {zoned} from (from {cells} where regexp_matches(text, '[0-9]:[0-9]'))"
        )
        for (has_zone,) in found.fetchall():
            names = job.schema.with_offsets if has_zone else job.schema.without_offsets
            names += [column.name] * (column.name not in names)


def _first_written(con: sql.Connection, raw: Raw, column: Column) -> str | None:
    if column.slot not in raw.first_written:
        raw.first_written[column.slot] = first_text(con, f"({raw.as_written})", column)
    return raw.first_written[column.slot]
