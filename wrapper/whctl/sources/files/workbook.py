"""Reads one sheet of an xlsx workbook.

It uses openpyxl, since the faster readers turn an error cell such as #DIV/0! into a blank.
"""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from itertools import dropwhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.utils.escape import unescape

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.spool import Row
from whctl.config.names import folded, suggestion
from whctl.config.tables import Column, Table
from whctl.sources.files import limits
from whctl.sources.files.grid import BLANKS, Grid, best_header, likely_header
from whctl.sources.files.grid_row import GridRow
from whctl.sources.header import Header
from whctl.sources.raw import Found, Raw
from whctl.sources.values.moments import from_serial
from whctl.sources.values.reading import FAULTY, NATIVE

_LAST_ROW = 1_048_576
_SERIALS = (3000, 110_000)  # outside 1908 to 2200, a bare number is likelier a year or a period than a day
# openpyxl checks little, so a damaged workbook surfaces as any of these.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, SyntaxError, RuntimeError)
_DAMAGE_IN_CELLS = (LookupError, ValueError, TypeError, AttributeError, OverflowError)


def read(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    raw = Raw(marked=True, dot_may_group=True)
    with _opened(path) as book:
        sheet, header_line, header = _find_sheet(book, table, columns)
        grid = _SheetGrid(table, columns, header, raw)
        grid.date_system = "excel1904" if book.epoch == MAC_EPOCH else "excel1900"
        rows = dropwhile(lambda row: row.line <= header_line, _rows(sheet, _survey(sheet, header_line)))
        raw.with_rows(con, columns, grid.records(rows))
    return raw


def discover(path: Path, table: Table) -> list[Found]:
    with _opened(path) as book:
        headers = {s.title: likely_header(_rows(s, _Survey())) for s in book.worksheets if s.sheet_state == "visible"}
    return [Found(header.cells, {"sheet": title}) for title, header in headers.items() if header]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_unpacked(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book,
        ):
            yield book
    except (*_DAMAGE, *_DAMAGE_IN_CELLS) as error:
        raise SourceError(
            f"it is damaged, cut short, password-protected or not an xlsx workbook ({error}). Save it again as xlsx."
        ) from None


def _find_sheet(book: Any, table: Table, columns: Sequence[Column]) -> tuple[Any, int, Header | None]:
    wanted = table.settings.sheet
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if wanted:
        sheets = [sheet for sheet in book.worksheets if sheet.title == wanted]
        sheets = sheets or [sheet for sheet in book.worksheets if folded(sheet.title) == folded(wanted)]
        if not sheets:
            raise SourceError(f"it has no sheet {wanted}. {suggestion(wanted, book.sheetnames)}")
    found = [(sheet, *best) for sheet in sheets if (best := best_header(_rows(sheet, _Survey()), columns))]
    whole = [
        (sheet, row, header) for sheet, row, header in found if not (table.settings.header and header.lacking(columns))
    ]
    if len(whole) > 1:
        raise SourceError(
            f"the table could be on {' or '.join(sheet.title for sheet, *_ in whole)}. Choose with `sheet:`."
        )
    if not found:
        raise SourceError("it has no cells.")
    sheet, row, header = whole[0] if whole else max(found, key=lambda candidate: candidate[2].found(columns))
    return (sheet, row.line, header) if table.settings.header else (sheet, 0, None)


@dataclass
class _Survey:
    """The cells that openpyxl's streaming reader would silently misread, by (row, column)."""

    uncalculated: set[tuple[int, int]] = field(default_factory=set)
    day_60: set[tuple[int, int]] = field(default_factory=set)
    merged_down: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """By first row: the column and last row of each cell that is merged with those below it."""


def _survey(sheet: Any, header_line: int) -> _Survey:
    survey = _Survey()
    with sheet._get_source() as xml:
        for _, element in ElementTree.iterparse(xml):
            tag = element.tag.rpartition("}")[2]
            if tag == "c" and (address := element.get("r")):
                value = element.findtext("{*}v") or ""
                if not value and element.get("t", "n") == "n" and element.find("{*}f") is not None:
                    survey.uncalculated.add(coordinate_to_tuple(address))
                elif value.partition(".")[0] == "60" and element.get("t", "n") == "n":
                    survey.day_60.add(coordinate_to_tuple(address))
            elif tag == "mergeCell":
                left, top, _, bottom = range_boundaries(element.attrib["ref"])
                if left and top and bottom and bottom > top > header_line:
                    survey.merged_down.setdefault(top, []).append((left, bottom))
            elif tag == "row":
                element.clear()
    return survey


@dataclass(frozen=True, slots=True)
class _Cell:
    value: Any
    number_format: str = ""
    fault: str | None = None
    is_merged: bool = False


def _rows(sheet: Any, survey: _Survey) -> Iterator[GridRow]:
    sheet.reset_dimensions()  # some programs record them wrongly
    merged: dict[int, tuple[_Cell, int]] = {}
    for line, stored in enumerate(sheet.iter_rows(), 1):
        if line > _LAST_ROW:
            raise ValueError("more rows than a sheet can have")
        limits.check_columns(len(stored), line)
        cells = [_cell(cell, (line, column), survey) for column, cell in enumerate(stored, 1)]
        for column, (cell, last_row) in merged.items() if any(cell.value is not None for cell in cells) else ():
            if line <= last_row:
                cells += [_Cell(None)] * (column - len(cells))
                cells[column - 1] = replace(cell, is_merged=True)
        merged |= {
            column: (cells[column - 1], last)
            for column, last in survey.merged_down.get(line, [])
            if column <= len(cells)
        }
        texts = [_text(cell) for cell in cells]
        yield GridRow(line, texts, ",".join(texts), native=cells)


def _cell(stored: Any, address: tuple[int, int], survey: _Survey) -> _Cell:
    if address in survey.uncalculated:
        return _Cell("=", fault="a formula that was never calculated: open the workbook and save it")
    if stored.data_type == "e":
        return (
            _Cell(None)
            if stored.value == "#N/A"
            else _Cell(stored.value, fault=f"the cell holds the error {stored.value}")
        )
    if address in survey.day_60 and isinstance(stored.value, datetime) and stored.value.year == 1900:
        return _Cell("1900-02-29")  # the 1900 date system counts this day, and openpyxl reads it as the 28th
    return _Cell(stored.value, stored.number_format if stored.data_type == "n" and stored.value is not None else "")


def _text(cell: _Cell) -> str:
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
    text = str(value)
    if len(text) > limits.FIELD_CHARACTERS:
        raise SourceError(f"a cell is longer than the limit of {limits.FIELD_CHARACTERS:,} characters.")
    return re.sub("_x00[01][0-9A-F]_", lambda escaped: unescape(escaped[0]), text).strip(BLANKS)


class _SheetGrid(Grid):
    date_system = "excel1900"

    def records(self, rows: Iterable[GridRow]) -> Iterator[Row]:
        return super().records(self._padded(row) for row in rows)

    def _padded(self, row: GridRow) -> GridRow:
        """Pads or cuts a row to the header's width.

        A sheet's rows end at their last cell, so a short one is no fault.
        """
        row.cells = (row.cells + [""] * self.width)[: self.width]
        return row

    def cell(self, row: GridRow, index: int, column: Column) -> str | None:
        text = row.cells[index]
        if not text:
            return None
        cell: _Cell = row.native[index]
        if cell.fault:
            return FAULTY + cell.fault
        if type(cell.value) not in (int, float):
            return text
        if abs(cell.value) >= 1e15 and cell.value == float(f"{cell.value:.15g}") and column.type.kind != "float":
            return FAULTY + "a number of over 15 digits, of which a spreadsheet loses the rest: store it as text"
        if column.type.is_number and cell.is_merged and column not in self.table.key:
            return FAULTY + "merged with the cell above, so it may count once or for each row: unmerge it"
        if column.type.is_number:
            return NATIVE + repr(cell.value)
        if column.type.is_moment and not column.date_format and _SERIALS[0] <= cell.value <= _SERIALS[1]:
            return from_serial(cell.value, self.date_system).first
        return text
