"""Opens a workbook in the binary format of Excel 97 to 2003, with xlrd."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xlrd
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from whctl.common.errors import SourceError
from whctl.sources.files import limits
from whctl.sources.files.workbooks.sheets import LEAP_DAY_OF_1900, Cell, MergedDown, Sheet, error_cell


@contextmanager
def opened(path: Path) -> Iterator[list[Sheet]]:
    if path.stat().st_size > limits.IN_MEMORY_BYTES:
        raise SourceError(f"an xls workbook is limited to {limits.IN_MEMORY_BYTES >> 30} GB.")
    content = path.read_bytes()
    try:
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception as error:  # xlrd checks little, so damage surfaces as any kind
        raise SourceError(
            f"it is damaged, cut short, password-protected or not an xls workbook ({error}). Save it again as xlsx. "
            "If it is really text, set `format: csv`."
        ) from None
    yield [_Sheet(sheet) for sheet in book.sheets()]


class _Sheet(Sheet):
    def __init__(self, sheet: Any) -> None:
        self.sheet, self.book, self.title, self.is_visible = sheet, sheet.book, sheet.name, not sheet.visibility
        self.date_system = "excel1904" if self.book.datemode else "excel1900"
        formats = self.book.format_map
        self.formats = [
            (formats[xf.format_key].format_str or "") if xf.format_key in formats else "" for xf in self.book.xf_list
        ]

    def merged_down(self) -> MergedDown:
        found: MergedDown = {}
        for top, bottom, left, _ in self.sheet.merged_cells:  # from 0, and without `bottom` itself
            if bottom > top + 1:
                found.setdefault(top + 1, []).append((left + 1, bottom))
        return found

    def cells(self, *, exact: bool) -> Iterator[list[Cell]]:
        return ([self._cell(cell) for cell in row] for row in self.sheet.get_rows())

    def _cell(self, stored: Any) -> Cell:
        value, number_format = stored.value, "".join(self.formats[stored.xf_index : stored.xf_index + 1])
        match stored.ctype:
            case xlrd.XL_CELL_TEXT:
                return Cell(value)
            case xlrd.XL_CELL_BOOLEAN:
                return Cell(bool(value))
            case xlrd.XL_CELL_ERROR:
                return error_cell(xlrd.error_text_from_code.get(value, "#VALUE!"))
            case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE if is_timedelta_format(number_format):
                return self._moment(value, is_duration=True)
            case xlrd.XL_CELL_DATE:
                return LEAP_DAY_OF_1900 if value // 1 == 60 and not self.book.datemode else self._moment(value)
            case xlrd.XL_CELL_NUMBER:
                return Cell(int(value) if value.is_integer() and abs(value) < 1e15 else value, number_format)
        return Cell(None)

    def _moment(self, serial: float, *, is_duration: bool = False) -> Cell:
        try:
            return Cell(from_excel(serial, MAC_EPOCH if self.book.datemode else WINDOWS_EPOCH, timedelta=is_duration))
        except (OverflowError, ValueError):
            return error_cell("#VALUE!")
