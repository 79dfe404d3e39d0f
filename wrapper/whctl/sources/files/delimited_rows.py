"""Splits the lines of a delimited file into rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator

from whctl.common.errors import SourceError
from whctl.sources.files import limits
from whctl.sources.files.dialect import NO_DELIMITER, Dialect
from whctl.sources.files.grid_row import BLANKS, GridRow


def row_at(head: list[str], start: int, dialect: Dialect) -> GridRow:
    """Parses the row that starts on one line, on its own, so that a stray quote in a title cannot hide the header."""
    reader = dialect.reader(head[start:], strict=False)
    try:
        cells = next(reader)
    except csv.Error as error:
        raise _refusal(error, start + 1) from None
    limits.check_columns(len(cells), start + 1)
    return GridRow(start + 1, [cell.strip(BLANKS) for cell in cells], "".join(head[start : start + reader.line_num]))


def rows_of(lines: Iterable[str], dialect: Dialect, lines_before: int = 0) -> Iterator[GridRow]:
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
                problem = "a stray quote (see `quote:` and `escape:`)"
            limits.check_columns(len(cells), start)
            if cells != ["\x1a"]:  # the end-of-file mark of DOS
                yield GridRow(start, [cell.strip(BLANKS) for cell in cells], whole, problem)
            start += len(record)
            record.clear()
    except csv.Error as error:
        raise _refusal(error, start) from None


def unless_merged(rows: Iterable[GridRow], delimiter: str) -> Iterator[GridRow]:
    """Refuses a quoted cell that runs over lines which are each a whole row, since its quotes may be ordinary characters."""
    for row in rows:
        lines = re.split(r"\r\n|\r|\n", row.text.rstrip("\r\n"))
        if len(lines) > 1 and lines[0].count(delimiter) == lines[-1].count(delimiter) >= max(1, len(row.cells) - 1):
            raise SourceError(
                f"a quote on line {row.line} runs on to line {row.line + len(lines) - 1}, though each of those lines could be a row. "
                "Set `quote: none` if its quotes are ordinary characters, or `quote: '\"'` if they are not."
            )
        yield row


def _refusal(error: csv.Error, line: int) -> SourceError:
    if "field limit" in str(error):
        return SourceError(
            f"a field that starts on line {line} is longer than the limit of {limits.FIELD_CHARACTERS:,} characters, "
            "or its quote is never closed."
        )
    return SourceError(
        f"a quote that opens on line {line} is never closed, so the file is damaged or cut short. "
        "Fix it, or set `quote: none` if its quotes are ordinary characters, or `escape:` if a backslash protects them."
    )


def with_plain_titles(lines: Iterable[str], dialect: Dialect) -> Iterator[str]:
    """Takes a lone quote out of the lines above the first that has a delimiter, so that it cannot hide the header."""
    remaining = iter(lines)
    for line in remaining:
        if dialect.delimiter in line or dialect.delimiter == NO_DELIMITER:
            yield line
            break
        yield (
            line.replace(dialect.quote, "")
            if dialect.quote and line.count(dialect.quote) % 2 and line.count(" ")
            else line
        )
    yield from remaining
