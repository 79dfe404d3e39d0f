"""Reads delimited text (CSV and its relatives), however it was saved."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.tables import Column, Table
from whctl.sources.files import limits, text
from whctl.sources.files.clean_csv import read_if_clean
from whctl.sources.files.delimited_rows import row_at, rows_of, unless_merged, with_plain_titles
from whctl.sources.files.dialect import NO_DELIMITER, Dialect, cleanness, dialects
from whctl.sources.files.grid import Grid
from whctl.sources.files.grid_row import GridRow
from whctl.sources.files.headings import Heading, Rows, best_heading, own_sections
from whctl.sources.raw import Raw


def read(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    return read_if_clean(con, path, table, columns) or read_any(con, path, table, columns)


def read_any(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    settings = table.settings
    encoding = text.encoding_of(path, settings.encoding)
    head = list(islice(text.lines(path, encoding), limits.HEADER_WITHIN_ROWS))
    raw = Raw()
    if not "".join(head).strip() and len(head) < limits.HEADER_WITHIN_ROWS and not settings.trailer:
        raw.with_rows(con, columns, [])
        return raw
    if settings.section or settings.header_rows > 1:
        dialect, heading, below = _find_among_rows(partial(text.lines, path, encoding), table, columns, raw.warnings)
    else:
        dialect, heading, skip = _find_among_lines(head, table, columns)

        def below() -> Iterator[GridRow]:
            return rows_of(islice(text.lines(path, encoding), skip, None), dialect, skip)

    raw.dot_may_group = dialect.delimiter == ";"
    if encoding == "windows-1252" and not settings.encoding:
        raw.warnings.append("not UTF-8, so read as Windows-1252. `encoding:` confirms or overrules that.")
    rows = unless_merged(below(), dialect.delimiter) if dialect.may_be_unquoted(settings) else below()
    return raw.with_rows(con, columns, _DelimitedGrid(table, columns, heading, raw, below).records(rows))


def _find_among_lines(head: list[str], table: Table, columns: Sequence[Column]) -> tuple[Dialect, Heading | None, int]:
    """Returns the dialect, the header, and how many lines come before the data."""
    found: list[tuple[tuple[int, ...], Dialect, Heading | None, int]] = []
    for dialect in dialects(table.settings):
        rows = [row_at(head, start, dialect) for start in range(len(head))]
        if not table.settings.header:
            required = sum(not column.optional for column in columns)
            found.append(((sum(required <= len(row.cells) <= len(columns) for row in rows),), dialect, None, 0))
        elif heading := best_heading(rows, table, columns):
            [row] = heading.rows
            skip = row.line - 1 + len(re.findall(r"\r\n|\r|\n|[^\r\n]\Z", row.text))
            found.append(
                (
                    (heading.header.found(columns), cleanness(row.cells), len(row.cells), -row.line),
                    dialect,
                    heading,
                    skip,
                )
            )
    if not found:
        raise SourceError("it has no header row.")
    _, dialect, chosen, skip = max(found, key=lambda candidate: candidate[0])
    if chosen and any("\0" in name for name in chosen.header.names):
        raise SourceError("it is not plain text. If it is UTF-16 with no byte-order mark, set `encoding: utf-16-le`.")
    if len(chosen.header.names if chosen else columns) == 1 and not table.settings.delimiter:
        dialect = replace(dialect, delimiter=NO_DELIMITER)
    return dialect, chosen, skip


def _find_among_rows(
    lines: Callable[[], Iterator[str]], table: Table, columns: Sequence[Column], warnings: list[str]
) -> tuple[Dialect, Heading | None, Rows]:
    """Finds a header that has several rows, or may be far down. Returns the dialect, the header and the rows below it."""
    found, failures = [], []
    for dialect in dialects(table.settings):
        try:
            rows = own_sections(partial(_all_rows, lines, dialect), table, columns, warnings)
            if heading := best_heading(rows(), table, columns):
                found.append((heading.header.found(columns), cleanness(heading.header.names), dialect, heading, rows))
        except SourceError as error:
            failures.append((sum(line.count(dialect.delimiter) for line in islice(lines(), 200)), error))
    if failures and not any(columns_found for columns_found, *_ in found):
        raise max(failures, key=lambda failure: failure[0])[1]
    if not found:
        raise SourceError("it has no header row.")
    *_, dialect, chosen, own = max(found, key=lambda candidate: candidate[:2])
    return dialect, chosen, lambda: (row for row in own() if row.line > chosen.rows[-1].line)


def _all_rows(lines: Callable[[], Iterator[str]], dialect: Dialect) -> Iterator[GridRow]:
    return rows_of(with_plain_titles(lines(), dialect), dialect)


class _DelimitedGrid(Grid):
    def __init__(self, table: Table, columns: Sequence[Column], heading: Heading | None, raw: Raw, rows: Rows) -> None:
        super().__init__(table, columns, heading, raw)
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
        way = " (see `short_rows:`)" if count < self.named_width else ""
        return f"{count} fields where {'the header has' if self.heading else 'the columns are'} {self.named_width}{way}"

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
        return min(row.reach for row in rows)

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
                last_filled = max(last_filled, row.reach)
        [(usual, rows)] = widths.most_common(1)
        could_be_shifted = usual < self.width and (last_filled > usual or not widths[self.width])
        return usual if 2 * rows > widths.total() and not could_be_shifted else None
