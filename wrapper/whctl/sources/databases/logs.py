"""Changes that come as a row before and a row after, as a transaction log gives them."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple

from whctl.common import sql
from whctl.common.errors import LostChangesError
from whctl.common.spool import Row
from whctl.sources.base import STREAM_COLUMNS
from whctl.sources.databases.streams import NOT_RECORDED
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.header import Header
from whctl.sources.raw import Raw

Image = Mapping[str, Any]
"""A row's cells, by the source's names at the time. `...` stands for a value that an update left as it was."""


class Change(NamedTuple):
    """One change to a table's row. With no row before or after, the table was truncated."""

    relation: object
    at: str
    before: Image | None = None
    after: Image | None = None
    transaction: Any = None
    problem: str | None = None
    """Set when the log does not show how the table changed: the reason."""


class Decoded:
    """Changes kept on disk, to be gone through once for each table."""

    def __init__(self, changes: Iterable[Change]) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile(prefix="whctl-")  # noqa: SIM115  closed with this object
        self._count = 0
        for change in changes:
            pickle.dump(tuple(change), self._file)
            self._count += 1

    def __iter__(self) -> Iterator[Change]:
        self._file.seek(0)
        return (Change(*pickle.load(self._file)) for _ in range(self._count))

    def __del__(self) -> None:
        self._file.close()


def raw_from_changes(
    con: sql.Connection, table: DatabaseTable, changes: Iterable[Change], cell: Callable[[Any, str], object]
) -> Raw:
    """Reads the changes into a table. `cell` formats a logged value, of a stored type, as a full extract would."""
    columns, key = table.table.columns, [table.table.columns.index(column) for column in table.table.key]
    types = [table.stored[table.names[column]] if column in table.names else "" for column in columns]
    names_by_header: dict[tuple[str, ...], list[str | None]] = {}

    def cells(image: Image) -> list[object]:
        if (logged := tuple(image)) not in names_by_header:
            header = Header(logged)
            names_by_header[logged] = [
                next((logged[index] for index in header.matches(column)), None) for column in columns
            ]
        return [
            NOT_RECORDED if name is None else value if (value := image[name]) in (None, ...) else cell(value, stored)
            for name, stored in zip(names_by_header[logged], types, strict=True)
        ]

    def row(values: list[object], op: str, at: str) -> Row:
        unchanged = "".join(f"{column.slot}," for column, value in zip(columns, values, strict=True) if value is ...)
        kept = (None if value is ... or not stored else value for value, stored in zip(values, types, strict=True))
        return *kept, op, at, unchanged or None

    def rows() -> Iterator[Row]:
        for change in changes:
            if change.problem:
                raise LostChangesError(change.problem)
            before, after = (None if image is None else cells(image) for image in (change.before, change.after))
            is_update = before and after and all(before[index] == after[index] for index in key)
            if not is_update and (before or not after):
                yield row(before or [None] * len(columns), "d" if before else "t", change.at)
            if after:
                yield row(after, "u" if is_update else "i", change.at)

    return Raw().with_rows(con, [*columns, *STREAM_COLUMNS], rows())
