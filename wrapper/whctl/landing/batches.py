"""The record of each extraction."""

import json
from dataclasses import astuple, dataclass, field
from datetime import UTC, datetime
from typing import Any

from whctl.common import sql
from whctl.config.tables import Table
from whctl.config.techniques import TECHNIQUES

THIS_LOAD = "(select max(load_id) from _whctl.loads)"
"""The SQL of the running load's id. It is the highest, since the project's lock lets one load run at a time."""

IS_STREAMED = (
    f"(cursor ->> 0) in ({sql.listed(sql.text(each.name) for each in TECHNIQUES.values() if each.is_streamed)})"
)
"""The condition that a batch was landed by a streamed technique."""


@dataclass
class Counts:
    read: int = 0
    new: int = 0
    changed: int = 0
    deleted: int = 0
    rejected: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass
class Batch:
    """A row of `_whctl.batches`. `whctl.landing.formats` describes its columns."""

    id: int
    delivery_id: int
    files: str | None
    digest: str | None
    as_of: datetime
    is_full: bool
    is_dated: bool
    read_in: int
    counts: Counts = field(default_factory=Counts)
    cursor: Any = None
    follows: int | None = None
    """For an `overwritten` file, the delivery that it held before. This is not stored."""

    @property
    def as_of_sql(self) -> str:
        return f"timestamp '{self.as_of}'"


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def new_batch(
    con: sql.Connection,
    files: str | None,
    digest: str | None,
    as_of: datetime,
    *,
    is_full: bool,
    is_dated: bool = False,
) -> Batch:
    """Numbers a new batch, which `Extraction.landing` then records. `is_full` says that it has the whole table."""
    number = sql.value(con, "select nextval('_whctl.batch_ids')")
    return Batch(number, number, files, digest, as_of, is_full, is_dated, read_in=number)


def record(con: sql.Connection, table: Table, batch: Batch, *, is_read_again: bool) -> None:
    described = [batch.id, table.id, batch.delivery_id, batch.files, batch.digest, batch.as_of, utc_now()]
    row = [
        *described,
        batch.is_full,
        batch.is_dated,
        batch.read_in,
        *astuple(batch.counts),
        json.dumps([table.settings.capture, batch.cursor]),
    ]
    con.execute(f"insert into _whctl.batches values ({'?, ' * len(row)}{THIS_LOAD}, ?)", [*row, is_read_again])


def last_batch_id(con: sql.Connection) -> int:
    return int(sql.value(con, "select coalesce(max(batch_id), 0) from _whctl.batches"))


def last_undated_extraction(con: sql.Connection) -> datetime | None:
    """Returns the latest date of a batch that was dated by the clock, and not by a file's name."""
    found: datetime | None = sql.value(con, "select max(as_of) from _whctl.batches where not is_dated")
    return found


def last_cursor(con: sql.Connection, table: Table) -> Any:
    """Returns the cursor of the table's last batch, or None if another technique landed that batch."""
    stored = sql.value(con, "select arg_max(cursor, batch_id) from _whctl.batches where table_id = ?", table.id)
    technique, cursor = json.loads(stored) if stored else (None, None)
    return cursor if technique == table.settings.capture else None


def last_batch(con: sql.Connection, table: Table, condition: str, *parameters: object) -> Batch | None:
    """Returns the batch with the latest date among those of the table that meet the condition."""
    rows = con.execute(
        f"""select batch_id, delivery_id, files, digest, as_of, is_full, is_dated, read_in from _whctl.batches
        where table_id = ? and {condition} order by as_of desc, batch_id desc limit 1""",
        [table.id, *parameters],
    ).fetchall()
    return Batch(*rows[0]) if rows else None
