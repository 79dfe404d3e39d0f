"""Writes values to a workbook's cells so that a spreadsheet takes numbers and dates as such, and text only as text."""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from whctl.common.errors import ConfigError
from whctl.common.rows import Rows

_MOST_ROWS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 32_767, 15
_FIRST_DAY = date(1900, 3, 1)
"""Spreadsheets disagree on the days before it."""
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def set_text(cell: Cell, text: str) -> None:
    """openpyxl takes a leading = for a formula, and Excel would take + - @ for one when the cell is edited."""
    cell.value = re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", _NOT_IN_XML.sub("\ufffd", text))
    cell.data_type, cell.quotePrefix = "s", text.startswith(tuple("=+-@"))


def write_sheet(result: Rows, path: Path, as_text: Callable[[Any], str]) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Result")
    sheet.freeze_panes = "A2"
    for number, name in enumerate(result.columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(max(len(name) + 2, 19), 50)

    def cell_of(value: Any, column: str) -> Any:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        if value is None or (_is_held(value) and not isinstance(value, Decimal)):
            return value
        cell = WriteOnlyCell(sheet)
        if _is_held(value):
            cell.value, cell.number_format = value, f"0.{'0' * min(-int(value.as_tuple().exponent), 6)}".rstrip(".")
        elif len(text := as_text(value)) > _MOST_CHARACTERS:
            raise ConfigError(
                f"{column} has a text of more than {_MOST_CHARACTERS:,} characters, which a cell cannot hold."
            )
        else:
            set_text(cell, text)
        return cell

    try:
        headings = [cell_of(name, name) for name in result.columns]
        for heading in headings:
            heading.font = Font(bold=True)
        sheet.append(headings)
        for number, row in enumerate(result.rows, 2):
            if number > _MOST_ROWS:
                raise ConfigError(f"A sheet holds {_MOST_ROWS - 1:,} rows, and the result has more. Use --format csv.")
            sheet.append(list(map(cell_of, row, result.columns)))
    except BaseException:
        sheet.close()
        raise
    book.save(path)


def _is_held(value: Any) -> bool:
    """Whether a typed cell holds it. A number keeps 15 digits, so a longer id, or a sum that would lose its cents, is text."""
    if isinstance(value, date):
        return (value.date() if isinstance(value, datetime) else value) >= _FIRST_DAY
    if isinstance(value, int | Decimal):
        return bool(abs(value) < 10 ** (_MOST_DIGITS - (0 if value == int(value) else 2)))
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, time) and not value.tzinfo
