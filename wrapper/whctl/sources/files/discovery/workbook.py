"""Finds the tables on an undeclared workbook's sheets."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from whctl.common.errors import SourceError
from whctl.config.tables import Table
from whctl.sources.files.discovery.grids import survey, tables_in
from whctl.sources.files.found import DURATION, Found
from whctl.sources.files.grid_row import GridRow
from whctl.sources.files.shapes import wording
from whctl.sources.files.workbooks.reader import ALL_SHEETS, opened
from whctl.sources.files.workbooks.sheets import Sheet


def discover(path: Path, table: Table) -> list[Found]:
    found: list[Found] = []
    with opened(path, table) as sheets:
        for sheet in sheets:
            found += _on(sheet)
    if not found:
        raise SourceError("it has no cells.")
    found = _with_months_together(found)
    if len({each.settings["sheet"] for each in found if each.names}) == 1:
        is_alone = len({each.settings["sheet"] for each in found if each.settings} - {ALL_SHEETS}) == 1 and not any(
            each.settings.get("sheet") == ALL_SHEETS for each in found
        )
        for each in found:  # the only sheet may have another name next time
            each.label = each.label.removeprefix(each.settings.get("sheet", "")).strip()
            each.settings = {name: value for name, value in each.settings.items() if name != "sheet" or not is_alone}
    return found


def _with_months_together(found: list[Found]) -> list[Found]:
    """Makes one table of the sheets that have the same columns, if all are named only for a month or a year. More will come."""
    by_columns: dict[object, list[Found]] = {}
    for each in found:
        by_columns.setdefault(tuple(each.names), []).append(each)
    for first, *others in by_columns.values():
        is_plain = all(each.names and each.settings.keys() == {"sheet"} for each in (first, *others))
        if is_plain and not any(wording(each.settings["sheet"]) for each in (first, *others)):
            first.settings["sheet"], first.label = ALL_SHEETS, ""
            for other in others:
                first.left_out |= other.left_out
                found = [each for each in found if each is not other]
    return found


def _on(sheet: Sheet) -> list[Found]:
    where, durations = f"sheet {sheet.title}", set[int]()

    def rows() -> Iterator[GridRow]:
        for row in sheet.rows():
            durations.update(index for index, cell in enumerate(row.native) if isinstance(cell.value, timedelta))
            yield row

    if not (surveys := survey(rows(), is_ragged=True)):
        return []
    if not sheet.is_visible:
        return [Found([], left_out={where: "it is hidden. To read it, declare a table with `sheet:`"})]
    if not (tables := tables_in(surveys)):
        return [Found([], {"sheet": sheet.title}, left_out={where: "it has no rows below its first"})]
    for each in tables:
        each.settings["sheet"], each.label = sheet.title, f"{sheet.title} {each.label}".strip()
        each.left_out = {f"{where}, {what}": why for what, why in each.left_out.items()}
        each.stored_types = [DURATION if index in durations else "" for index in range(len(each.names))]
    return tables
