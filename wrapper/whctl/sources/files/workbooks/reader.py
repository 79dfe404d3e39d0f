"""Reads one sheet of a workbook."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import MissingColumnsError, SourceError
from whctl.common.spool import Row
from whctl.config.names import folded, suggestion
from whctl.config.tables import Column, Table
from whctl.sources.files import limits
from whctl.sources.files.formats import format_of
from whctl.sources.files.grid import Grid
from whctl.sources.files.grid_row import GridRow
from whctl.sources.files.headings import Heading, best_heading, is_whole, own_sections
from whctl.sources.files.workbooks import xls, xlsx
from whctl.sources.files.workbooks.sheets import Cell, Sheet
from whctl.sources.raw import Raw
from whctl.sources.values.moments import from_serial
from whctl.sources.values.reading import FAULTY, NATIVE

ALL_SHEETS = "*"
"""No sheet can have this name."""
_SERIALS = (3000, 110_000)  # outside 1908 to 2200, a bare number is likelier a year or a period than a day


def read(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    raw = Raw(marked=True, dot_may_group=True)

    def records(sheet: Sheet, heading: Heading | None) -> Iterator[Row]:
        grid = _SheetGrid(table, columns, heading, raw)
        grid.date_system, below = sheet.date_system, heading.rows[-1].line if heading else 0
        rows = own_sections(partial(_rows, sheet, columns, below), table, columns, raw.warnings)()
        return grid.records(row for row in rows if row.line > below)

    with opened(path, table) as sheets:
        found = _find_sheets(sheets, table, columns)
        raw.warnings += _unread_sheets(sheets, table, columns)
        return raw.with_rows(con, columns, (record for each in found for record in records(*each)))


def _unread_sheets(sheets: list[Sheet], table: Table, columns: Sequence[Column]) -> Iterator[str]:
    """Where a table for each sheet reads the workbook, warns of a sheet that has the same columns and no table."""
    read = set(map(folded, table.read_elsewhere))
    for sheet in sheets if table.settings.sheet and len(read) > 1 and ALL_SHEETS not in read else ():
        if sheet.is_visible and folded(sheet.title) not in read:
            heading = best_heading(_rows(sheet, columns), table, columns)
            if heading and is_whole(heading, columns):
                yield f"no table reads its sheet {sheet.title}. See `sheet:`."


def opened(path: Path, table: Table) -> AbstractContextManager[list[Sheet]]:
    """Many programs name an xlsx workbook .xls."""
    is_xls = format_of(path.name, table) == "xls" and not zipfile.is_zipfile(path)
    return xls.opened(path) if is_xls else xlsx.opened(path)


def _rows(sheet: Sheet, columns: Sequence[Column], below: int | None = None) -> Iterator[GridRow]:
    """Yields the sheet's rows, each long enough to have the columns that are declared by position."""
    numbers = (re.fullmatch(r"column(\d{1,5})", folded(name)) for column in columns for name in column.source_names)
    width = min(limits.COLUMNS, max((int(number[1]) for number in numbers if number), default=0))
    for row in sheet.rows(below):
        row.cells += [""] * (width - len(row.cells))
        yield row


def _find_sheets(sheets: list[Sheet], table: Table, columns: Sequence[Column]) -> list[tuple[Sheet, Heading | None]]:
    wanted, among = table.settings.sheet, [sheet for sheet in sheets if sheet.is_visible]
    if wanted and wanted != ALL_SHEETS:
        among = [sheet for sheet in sheets if sheet.title == wanted]
        among = among or [sheet for sheet in sheets if folded(sheet.title) == folded(wanted)]
        if not among:
            raise SourceError(f"it has no sheet {wanted}. {suggestion(wanted, (sheet.title for sheet in sheets))}")
    found, failure = [], SourceError("it has no cells.")
    for sheet in among:
        try:
            if heading := best_heading(own_sections(partial(_rows, sheet, columns), table, columns)(), table, columns):
                found.append((sheet, heading))
        except MissingColumnsError as error:
            failure = error
    whole = [
        (sheet, heading) for sheet, heading in found if not (table.settings.header and heading.header.lacking(columns))
    ]
    if len(whole) > 1 and wanted != ALL_SHEETS:
        raise SourceError(
            f"the table could be on {' or '.join(sheet.title for sheet, _ in whole)}. Choose with `sheet:`."
        )
    if not found:
        raise failure
    chosen = whole or [max(found, key=lambda candidate: candidate[1].header.found(columns))]
    return [(sheet, heading if table.settings.header else None) for sheet, heading in chosen]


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
        cell: Cell = row.native[index]
        if cell.fault:
            return FAULTY + cell.fault
        if isinstance(cell.value, time | timedelta) and column.type.is_number:
            cell = replace(cell, value=_in_days(cell.value))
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


def _in_days(value: time | timedelta) -> float:
    """Returns a duration as the number that the spreadsheet holds for it."""
    duration = value if isinstance(value, timedelta) else datetime.combine(date.min, value) - datetime.min
    return duration / timedelta(days=1)
