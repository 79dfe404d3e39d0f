"""The mapping as a workbook, with a row for each column and source field."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from whctl.commands.docs.mapping import Mart
from whctl.commands.docs.personal import Place
from whctl.common.spreadsheet import set_text
from whctl.lineage.columns import Origin

_WIDTHS = {
    "Source": 26, "Source field": 22, "Landing column": 32, "Landing type": 14, "Staging": 44, "Rule": 70,
    "Target table": 24, "Target column": 24, "Target type": 14, "History": 14, "Description": 40, "Personal": 16,
}  # fmt: skip


def write_workbook(path: Path, marts: Sequence[Mart], notices: Sequence[str], places: Sequence[Place]) -> None:
    book = Workbook()
    book.worksheets[0].title = "Mapping"
    _fill(book.worksheets[0], _WIDTHS, _rows(marts))
    if places:
        rows = (
            [place.table, place.kind, name, kind]
            for place in places
            for name, kind in (place.columns or {"": ""}).items()
        )
        _fill(book.create_sheet("Personal data"), {"Where": 44, "Kind": 14, "Column": 28, "Personal": 16}, rows)
    if notices:
        book.create_sheet("Notice", 0).append(notices)
    book.save(path)


def _fill(sheet: Worksheet, widths: Mapping[str, int], rows: Iterable[list[str]]) -> None:
    wrapped = Alignment(vertical="top", wrap_text=True)
    for row, texts in enumerate([list(widths), *rows], 1):
        for column, text in enumerate(texts, 1):
            if text:
                cell = sheet.cell(row, column)
                assert isinstance(cell, Cell)
                set_text(cell, text)
                cell.alignment = wrapped
    for column, width in enumerate(widths.values(), 1):
        sheet.column_dimensions[get_column_letter(column)].width = width
        sheet.cell(1, column).font = Font(bold=True)
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions


def _rows(marts: Sequence[Mart]) -> Iterator[list[str]]:
    for mart in marts:
        for column in mart.columns:
            lineage = column.lineage
            rules = [*map(str, lineage.rules), *(f"Not derived: {gap}." for gap in lineage.gaps)]
            target = [mart.name, column.name, column.type, column.history, column.description, column.personal]
            for origin, way in (lineage.origins or {Origin("", ""): []}).items():
                landed = [origin.source, origin.field, origin.landing, origin.type]
                yield [*landed, "\n".join(map(".".join, way)), "\n".join(rules) or "Copied.", *target]
