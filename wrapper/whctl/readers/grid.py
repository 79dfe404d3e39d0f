"""Turns rows of cells, from a delimited file or a worksheet, into records: finds the header, and judges each row."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from whctl.config.tables import Column, Table
from whctl.errors import MissingColumnsError
from whctl.progress import counted
from whctl.readers import footers, limits
from whctl.readers.header import Header
from whctl.readers.raw import Raw
from whctl.readers.trailer import without_trailer
from whctl.spool import Row

BLANKS = " \t\r\n\u00a0"

_TAIL_ROWS = 30


@dataclass(slots=True)
class GridRow:
    line: int
    cells: list[str]
    text: str
    problem: str | None = None
    after_blank: bool = False
    native: Sequence[Any] = ()
    """A worksheet's own values, of which `cells` is the text."""


def best_header(rows: Iterable[GridRow], columns: Sequence[Column]) -> tuple[GridRow, Header] | None:
    """The first row that holds every required column. Failing that, the row that comes nearest."""
    nearest: tuple[tuple[int, int], GridRow, Header] | None = None
    for row in islice(rows, limits.HEADER_WITHIN_ROWS):
        header = Header(row.cells)
        if header.found(columns) and not header.lacking(columns):
            return row, header
        score = (header.found(columns), sum(map(bool, row.cells)))
        if score[1] and (nearest is None or score > nearest[0]):
            nearest = (score, row, header)
    return nearest[1:] if nearest else None


class Grid:
    """The rows below one header."""

    def __init__(self, table: Table, columns: Sequence[Column], header: Header | None, raw: Raw) -> None:
        self.table, self.columns, self.raw = table, columns, raw
        self.header = header.names if header else [column.name for column in columns]
        if header and not header.found(columns) and not header.lacking(columns):
            raise MissingColumnsError("it has none of the declared columns.")
        self.places = header.places(columns) if header else list(range(len(columns)))
        self.placed = {place: column for place, column in zip(self.places, columns, strict=True) if place is not None}
        self.width = len(self.header)
        self.named_width = max(place for place, name in enumerate(self.header, 1) if name)

    def records(self, rows: Iterable[GridRow]) -> Iterator[Row]:
        tail: deque[GridRow] = deque()
        for row in without_trailer(self._filled(rows), lambda last: last.text, self.table, self.raw):
            tail.append(row)
            if len(tail) > _TAIL_ROWS:
                yield self._record(tail.popleft(), is_last=False)
        body = list(tail)
        if self.table.settings.footer and (
            notes := footers.notes_at_end(body, self.placed, self.table.key, self.width)
        ):
            self.raw.warnings.append(f"skipped {counted(notes, 'line')} of notes, from line {body[-notes].line}.")
            del body[-notes:]
        if body:
            self.check_end(body[-1])
        for row in body:
            yield self._record(row, is_last=row is body[-1])

    def _filled(self, rows: Iterable[GridRow]) -> Iterator[GridRow]:
        """Leaves out blank rows, and the repeated headers of files that were joined end to end."""
        after_blank = False
        for row in rows:
            if not row.problem and (not any(row.cells) or row.cells == self.header):
                after_blank = not any(row.cells)
            else:
                row.after_blank, after_blank = after_blank, False
                yield row

    def check_end(self, row: GridRow) -> None:
        """Called with the last row of data, to refuse a file that was cut short."""

    def problem(self, row: GridRow) -> str | None:
        return row.problem

    def cell(self, row: GridRow, place: int, column: Column) -> str | None:
        return row.cells[place] or None

    def _record(self, row: GridRow, *, is_last: bool) -> Row:
        doubt = footers.total_doubt(row.cells, self.placed, is_last=is_last) if self.table.settings.footer else None
        problem = self.problem(row)
        # In a ragged row the cells may have slipped, so only a key at its very start can be trusted.
        trusted = len(row.cells)
        if problem and not doubt:
            leading = [self.placed.get(place) for place in range(len(self.table.key))]
            trusted = min(trusted, len(leading)) if set(leading) == set(self.table.key) else 0
        cells = [
            self.cell(row, place, column) if place is not None and place < trusted else None
            for place, column in zip(self.places, self.columns, strict=True)
        ]
        if problem or doubt:
            return *cells, row.line, problem, row.text.rstrip("\r\n"), doubt
        return *cells, row.line
