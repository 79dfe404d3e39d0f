"""Turns rows of cells, from a delimited file or a worksheet, into records: finds the header, and judges each row."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import median_high

from whctl.common.errors import MissingColumnsError, SourceError
from whctl.common.progress import counted, excerpt
from whctl.common.spool import Row
from whctl.config.names import folded
from whctl.config.tables import Column, Table
from whctl.sources.files import footers, limits
from whctl.sources.files.grid_row import GridRow
from whctl.sources.files.trailer import without_trailer
from whctl.sources.header import Header
from whctl.sources.raw import Raw

BLANKS = " \t\r\n\u00a0"

_TAIL_ROWS = 200


def best_header(rows: Iterable[GridRow], columns: Sequence[Column]) -> tuple[GridRow, Header] | None:
    """Returns the first row that holds every required column, or else the row that comes nearest."""
    nearest: tuple[tuple[int, int], GridRow, Header] | None = None
    for row in islice(rows, limits.HEADER_WITHIN_ROWS):
        header = Header(row.cells)
        if header.found(columns) and not header.lacking(columns):
            return row, header
        score = (header.found(columns), sum(map(bool, row.cells)))
        if score[1] and (nearest is None or score > nearest[0]):
            nearest = (score, row, header)
    return nearest[1:] if nearest else None


def likely_header(rows: Iterable[GridRow]) -> GridRow | None:
    """Guesses the header when no columns are declared: the first row about as full as most, since titles are short."""
    head = list(islice(rows, limits.HEADER_WITHIN_ROWS))
    # pandas leaves the heading of its index blank.
    fills = [len(row.cells) if len(row.cells) > 2 and all(row.cells[1:]) else sum(map(bool, row.cells)) for row in head]
    usual = median_high(filter(None, fills)) if any(fills) else 0
    return next((row for row, fill in zip(head, fills, strict=True) if fill > 0.7 * usual), None)


class Grid:
    """The rows below one header."""

    def __init__(self, table: Table, columns: Sequence[Column], header: Header | None, raw: Raw) -> None:
        self.table, self.columns, self.raw = table, columns, raw
        self.header = header.names if header else [column.name for column in columns]
        if header and not header.found(columns):
            shown = ", ".join(column.source_names[0] for column in columns)
            first = ", ".join(excerpt(name, 40) for name in header.names[:30] if name)
            raise MissingColumnsError(
                f"none of its first {limits.HEADER_WITHIN_ROWS} rows has any of the columns {shown}. The likeliest header "
                f"is {first}. Give the file's names in `from:`, or set `header: false`."
            )
        self.indexes = header.indexes(columns) if header else list(range(len(columns)))
        self.by_index = {
            index: column for index, column in zip(self.indexes, columns, strict=True) if index is not None
        }
        self.width = len(self.header)
        self.named_width = max(index for index, name in enumerate(self.header, 1) if name)
        self._follows_total = False

    def records(self, rows: Iterable[GridRow]) -> Iterator[Row]:
        tail: deque[GridRow] = deque()
        for row in without_trailer(self._filled(rows), lambda last: last.text, self.table, self.raw):
            tail.append(row)
            if len(tail) > _TAIL_ROWS:
                yield self._record(tail.popleft(), is_last=False)
        body = list(tail)
        if self.table.settings.footer and (
            notes := footers.notes_at_end(body, self.by_index, self.table.key, self.width)
        ):
            skipped = f"skipped {counted(len(notes), 'line')} of notes, from line {notes[0].line}"
            self.raw.warnings.append(f"{skipped} (`footer: false` reads them as rows).")
            body = [row for row in body if row not in notes]
        if body:
            self.check_end(body[-1])
        last = next((row for row in reversed(body) if row.problem != footers.MAYBE_A_NOTE), None)
        for row in body:
            yield self._record(row, is_last=row is last)

    def _filled(self, rows: Iterable[GridRow]) -> Iterator[GridRow]:
        """Leaves out blank rows, rules, and the repeated headers of files that were joined end to end."""
        after_blank, headings = False, {name.lower() for name in self.header}
        for row in rows:
            if not row.problem and not any(row.cells):
                after_blank = True
            elif row.cells[0].startswith("---") and not "".join(row.cells).strip("-"):
                continue
            elif row.cells[0].lower().strip('\ufeff"') not in headings or not self._is_header(row):
                row.after_blank, after_blank = after_blank, False
                yield row

    def _is_header(self, row: GridRow) -> bool:
        found, names = ([folded(cell) for cell in cells if cell] for cells in (row.cells, self.header))
        if found != names and sorted(found) == sorted(names):
            raise SourceError(
                f"line {row.line} starts another table, with the columns in another order. Split the file."
            )
        return found == names and (len(names) > 1 or row.cells == self.header)

    def check_end(self, row: GridRow) -> None:
        """Refuses a file that was cut short, given its last row of data. By default it accepts any."""

    def problem(self, row: GridRow) -> str | None:
        return row.problem

    def cell(self, row: GridRow, index: int, column: Column) -> str | None:
        return row.cells[index] or None

    def _record(self, row: GridRow, *, is_last: bool) -> Row:
        doubt = None
        if self.table.settings.footer:
            doubt = footers.total_doubt(row.cells, self.by_index, is_last=is_last, follows_total=self._follows_total)
            self._follows_total = doubt == footers.LABELLED
        problem = self.problem(row)
        # In a ragged row the cells may have slipped, so only a key at its very start can be trusted.
        trusted = len(row.cells)
        if problem and doubt != footers.LABELLED:
            leading = [self.by_index.get(index) for index in range(len(self.table.key))]
            trusted = min(trusted, len(leading)) if set(leading) == set(self.table.key) else 0
        cells = [
            self.cell(row, index, column) if index is not None and index < trusted else None
            for index, column in zip(self.indexes, self.columns, strict=True)
        ]
        if problem or doubt:
            return *cells, row.line, problem, row.text.rstrip("\r\n"), doubt
        return *cells, row.line
