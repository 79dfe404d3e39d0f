"""A workbook's sheets and cells, whatever its format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from typing import Any

from whctl.common.errors import SourceError
from whctl.sources.files import limits
from whctl.sources.files.grid_row import BLANKS, GridRow

MergedDown = dict[int, list[tuple[int, int]]]
"""By first row: the column and last row of each cell that is merged with those below it. All count from 1."""


@dataclass(frozen=True, slots=True)
class Cell:
    value: Any
    number_format: str = ""
    fault: str | None = None
    is_merged: bool = False


LEAP_DAY_OF_1900 = Cell("1900-02-29")
"""The 1900 date system counts this day, which never was."""


def error_cell(error: str) -> Cell:
    return Cell(None) if error == "#N/A" else Cell(error, fault=f"the cell holds the error {error}")


class Sheet(ABC):
    title: str
    is_visible: bool
    date_system: str
    """excel1900 or excel1904."""

    @abstractmethod
    def cells(self, *, exact: bool) -> Iterator[list[Cell]]:
        """Yields each row's cells. Unless `exact`, it need not find the faulty ones."""

    @abstractmethod
    def merged_down(self) -> MergedDown: ...

    def rows(self, below: int | None = None) -> Iterator[GridRow]:
        """Yields the rows. To read records, give the header's last line as `below`. Merged cells then hold for each row."""
        merged_down = self.merged_down() if below is not None else {}
        merged: dict[int, tuple[Cell, int]] = {}
        for line, cells in enumerate(self.cells(exact=below is not None), 1):
            limits.check_columns(len(cells), line)
            for column, (cell, last_row) in merged.items() if any(cell.value is not None for cell in cells) else ():
                if line <= last_row:
                    cells += [Cell(None)] * (column - len(cells))
                    cells[column - 1] = replace(cell, is_merged=True)
            if line > (below or 0):
                merged |= {
                    column: (cells[column - 1], last)
                    for column, last in merged_down.get(line, [])
                    if column <= len(cells)
                }
            texts = [_text(cell) for cell in cells]
            while texts and not texts[-1]:
                texts.pop()
            yield GridRow(line, texts, ",".join(texts), native=cells)


def _text(cell: Cell) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            digits = str(value) if isinstance(value, int) else f"{value:.15g}"
            zeros = re.sub(r'[-\\" ()]', "", cell.number_format.partition(";")[0])
            return digits.zfill(len(zeros)) if set(zeros) == {"0"} else digits
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case timedelta():
            hours, rest = divmod(abs(value), timedelta(hours=1))
            return f"{'-' * (value < timedelta())}{hours:02}{str(rest)[1:]}"
    text = str(value)
    if len(text) > limits.FIELD_CHARACTERS:
        raise SourceError(f"a cell is longer than the limit of {limits.FIELD_CHARACTERS:,} characters.")
    return re.sub("_x00[01][0-9A-F]_", lambda escaped: chr(int(escaped[0][2:6], 16)), text).strip(BLANKS)
