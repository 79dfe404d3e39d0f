"""Reads delimited text (CSV and its relatives), however it was saved."""

import csv
import re
from collections import Counter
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

    def rows() -> Iterator[GridRow]:
        return _rows(islice(text.lines(path, encoding), skip, None), dialect, skip)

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
            return row.problem
        if count < self.width and self.table.settings.short_rows == "pad":
            return None
        if count == self._usual_width and not any(row.cells[self.width :]):
            return None
        return f"{count} fields where the header has {self.named_width}"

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
