"""Reads delimited text (CSV and its relatives), however it was saved."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.tables import Column, Table
from whctl.sources.files import limits, text
from whctl.sources.files.clean_csv import read_if_clean
from whctl.sources.files.dialect import NO_DELIMITER, Dialect, dialects
from whctl.sources.files.grid import BLANKS, Grid, best_header, likely_header
from whctl.sources.files.grid_row import GridRow
from whctl.sources.header import Header
from whctl.sources.raw import Found, Raw


def read(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    return read_if_clean(con, path, table, columns) or read_any(con, path, table, columns)


def read_any(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    encoding = text.encoding_of(path, table.settings.encoding)
    head = list(islice(text.lines(path, encoding), limits.HEADER_WITHIN_ROWS))
    raw = Raw()
    if not "".join(head).strip() and len(head) < limits.HEADER_WITHIN_ROWS and not table.settings.trailer:
        raw.with_rows(con, columns, [])
        return raw
    dialect, header, skip = _find_header(head, table, columns)
    raw.dot_may_group = dialect.delimiter == ";"
    if encoding == "windows-1252" and not table.settings.encoding:
        raw.warnings.append("not UTF-8, so read as Windows-1252. `encoding:` confirms or overrules that.")

    titles = [_page_title(_row_at(head, start, dialect)) for start in range(skip - 1)]

    def rows() -> Iterator[GridRow]:
        found = _rows(islice(text.lines(path, encoding), skip, None), dialect, skip)
        if dialect.may_be_unquoted(table.settings):
            found = _unless_merged(found, dialect.delimiter)
        return _without_titles(found, titles, header) if header and titles else found

    raw.with_rows(con, columns, _DelimitedGrid(table, columns, header, raw, rows).records(rows()))
    return raw


def discover(path: Path, table: Table) -> list[Found]:
    """Finds an undeclared file's header, and the delimiter under which the most rows are as wide as that."""
    encoding = text.encoding_of(path, None)
    head = list(islice(text.lines(path, encoding), limits.HEADER_WITHIN_ROWS))
    best = (0.0, 0, Found([]))
    for dialect in dialects(table.settings):
        parsed = dialect.reader(head, strict=False)
        try:
            rows = [
                GridRow(line, [cell.strip(BLANKS) for cell in cells], "") for line, cells in enumerate(parsed) if cells
            ]
        except csv.Error as error:
            raise _refusal(error, parsed.line_num) from None
        if header := likely_header(rows):
            below = [len(row.cells) == len(header.cells) for row in rows if row.line >= header.line]
            is_split = len(header.cells) > 1 and header.line <= len(rows) / 2 + 5
            settings = {"delimiter": dialect.delimiter} if is_split and dialect.delimiter != "," else {}
            candidate = (is_split + sum(below) / len(below), len(header.cells), Found(header.cells, settings))
            best = max(best, candidate, key=lambda scored: scored[:2])
    if encoding == "windows-1252":
        best[2].settings["encoding"] = encoding
    return [best[2]]


def _find_header(head: list[str], table: Table, columns: Sequence[Column]) -> tuple[Dialect, Header | None, int]:
    """Returns the dialect, the header, and how many lines come before the data."""
    found: list[tuple[tuple[int, int, int], Dialect, Header | None, int]] = []
    for dialect in dialects(table.settings):
        rows = [_row_at(head, start, dialect) for start in range(len(head))]
        if not table.settings.header:
            found.append(((sum(len(row.cells) == len(columns) for row in rows), 0, 0), dialect, None, 0))
        elif best := best_header(rows, columns):
            row, header = best
            skip = row.line - 1 + len(re.findall(r"\r\n|\r|\n|[^\r\n]\Z", row.text))
            found.append(((header.found(columns), len(row.cells), -row.line), dialect, header, skip))
    if not found:
        raise SourceError("it has no header row.")
    _, dialect, chosen, skip = max(found, key=lambda candidate: candidate[0])
    if chosen and any("\0" in name for name in chosen.names):
        raise SourceError("it is not plain text. If it is UTF-16 with no byte-order mark, set `encoding: utf-16-le`.")
    if len(chosen.names if chosen else columns) == 1 and not table.settings.delimiter:
        dialect = Dialect(NO_DELIMITER, dialect.quote)
    return dialect, chosen, skip


def _row_at(head: list[str], start: int, dialect: Dialect) -> GridRow:
    """Parses the row that starts on one line, on its own, so that a stray quote in a title cannot hide the header."""
    reader = dialect.reader(head[start:], strict=False)
    try:
        cells = next(reader)
    except csv.Error as error:
        raise _refusal(error, start + 1) from None
    limits.check_columns(len(cells), start + 1)
    return GridRow(start + 1, [cell.strip(BLANKS) for cell in cells], "".join(head[start : start + reader.line_num]))


def _rows(lines: Iterable[str], dialect: Dialect, lines_before: int) -> Iterator[GridRow]:
    record: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    # Strict `csv` would also refuse a blank after a closing quote, so the quoting is checked here.
    start, is_well_quoted = lines_before + 1, dialect.quoting_check()
    try:
        for cells in dialect.reader(remembered(), strict=False):
            whole, problem = "".join(record), None
            if dialect.quote and dialect.quote in whole and not is_well_quoted(whole):
                if len(record) > 1 or len(list(dialect.reader([whole, "next"], strict=False))) == 1:
                    raise csv.Error("unclosed quote")
                problem = "a stray quote (see `quote:`)"
            limits.check_columns(len(cells), start)
            if cells != ["\x1a"]:  # the end-of-file mark of DOS
                yield GridRow(start, [cell.strip(BLANKS) for cell in cells], whole, problem)
            start += len(record)
            record.clear()
    except csv.Error as error:
        raise _refusal(error, start) from None


def _unless_merged(rows: Iterable[GridRow], delimiter: str) -> Iterator[GridRow]:
    """Refuses a quoted cell that runs over lines which are each a whole row, since its quotes may be ordinary characters."""
    for row in rows:
        lines = re.split(r"\r\n|\r|\n", row.text.rstrip("\r\n"))
        if len(lines) > 1 and lines[0].count(delimiter) == lines[-1].count(delimiter) >= max(1, len(row.cells) - 1):
            raise SourceError(
                f"a quote on line {row.line} runs on to line {row.line + len(lines) - 1}, though each of those lines could be a row. "
                "Set `quote: none` if its quotes are ordinary characters, or `quote: '\"'` if they are not."
            )
        yield row


def _page_title(row: GridRow) -> list[str]:
    """Returns what a line above the header has in common with that of another page, whose numbers may differ."""
    has_words = any(map(str.isalpha, "".join(row.cells)))
    return [re.sub(r"\d+", "0", cell) if has_words else cell for cell in row.cells if cell]


def _without_titles(rows: Iterable[GridRow], titles: Sequence[list[str]], header: Header) -> Iterator[GridRow]:
    """Leaves out the lines from above the header where they all come again, just before a repeat of it."""
    held: deque[GridRow] = deque()
    for row in rows:
        if row.cells == header.names and list(map(_page_title, held)) == titles:
            held.clear()
        held.append(row)
        if len(held) > len(titles):
            yield held.popleft()
    yield from held


def _refusal(error: csv.Error, line: int) -> SourceError:
    if "field limit" in str(error):
        return SourceError(
            f"a field that starts on line {line} is longer than the limit of {limits.FIELD_CHARACTERS:,} characters, "
            "or its quote is never closed."
        )
    return SourceError(
        f"a quote that opens on line {line} is never closed, so the file is damaged or cut short. "
        "Fix it, or set `quote: none` if its quotes are ordinary characters."
    )


class _DelimitedGrid(Grid):
    def __init__(
        self,
        table: Table,
        columns: Sequence[Column],
        header: Header | None,
        raw: Raw,
        rows: Callable[[], Iterator[GridRow]],
    ) -> None:
        super().__init__(table, columns, header, raw)
        self.read_again = rows

    def check_end(self, row: GridRow) -> None:
        if len(row.cells) < self.named_width and self.problem(row) and not row.text.endswith(("\n", "\r")):
            raise SourceError(
                f"it is cut off in the middle of line {row.line}, which has {len(row.cells)} of {self.named_width} "
                "fields and no line end. Have it delivered again."
            )

    def problem(self, row: GridRow) -> str | None:
        count = len(row.cells)
        if row.problem or self.named_width <= count <= self.width:
            return row.problem or self._stray_cell(row)
        if count < self.width and self.table.settings.short_rows == "pad":
            return None
        if count == self._usual_width and not any(row.cells[self.width :]):
            return None
        return f"{count} fields where the header has {self.named_width}"

    def _stray_cell(self, row: GridRow) -> str | None:
        """Refuses a value under a blank last heading, where a comma in an amount pushes one. A column that every row fills is real."""
        for index in range(self.named_width, len(row.cells)):
            if row.cells[index] and index not in self.by_index and index >= self._always_filled:
                return f"a value in field {index + 1}, which has no heading (`from: column_{index + 1}` reads it)"
        return None

    @cached_property
    def _always_filled(self) -> int:
        """How many fields every row has, up to its last value."""
        rows = (row for row in self.read_again() if any(row.cells))
        return min(max(index for index, cell in enumerate(row.cells, 1) if cell) for row in rows)

    @cached_property
    def _usual_width(self) -> int | None:
        """The number of fields that most rows have, if it is safe to accept in place of the header's.

        Some programs end each row with a delimiter, or leave off a last column that is always empty. In a few rows
        only, the same is a sign that cells have slipped.
        """
        widths, last_filled = Counter[int](), 0
        for row in self.read_again():
            if any(row.cells):
                widths[len(row.cells)] += 1
                last_filled = max(last_filled, max(index for index, cell in enumerate(row.cells, 1) if cell))
        [(usual, rows)] = widths.most_common(1)
        could_be_shifted = usual < self.width and (last_filled > usual or not widths[self.width])
        return usual if 2 * rows > widths.total() and not could_be_shifted else None
