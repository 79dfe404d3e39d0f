"""Guesses where a table's header is, and how many rows it has, from the rows below it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from whctl.sources.files.grid_row import GridRow
from whctl.sources.files.headings import joined
from whctl.sources.files.shapes import Kind, has_value, headings_in, is_year, kind_of, value_columns, values_in

_MOST_HEADER_ROWS = 3


@dataclass
class Layout:
    start: int
    """The index of the table's first row. The rows before it are titles."""
    height: int
    """How many rows its header has, which may be none."""
    values: dict[int, Kind]
    """The columns that hold values."""


def layout_of(head: Sequence[GridRow]) -> Layout | None:
    """Returns the layout of a section, given its first rows, or None if they are all blank."""
    fills = sorted((row.filled for row in head if row.filled), reverse=True)
    if not fills:
        return None
    fullest = fills[1] if len(fills) > 2 else fills[0]  # a header may be far fuller than any record
    rich = [row for row in head if 2 * row.filled > fullest]
    values = value_columns(rich[len(rich) // 3 or (len(rich) > 1) :])
    records = [row for row in rich if values_in(row, values)] or rich
    used = {index for row in records for index, cell in enumerate(row.cells) if cell}
    usual = median_high(row.filled for row in records)
    found = _by_values(head, values, usual)
    if found is None and (found := _by_fullness(head, values, usual, used)) is None:
        return Layout(_first_record(head, values, usual), 0, values)
    start, end = found, found + 1
    while end - start < _MOST_HEADER_ROWS and end < len(head) - 1 and _continues(head[end], values):
        end += 1
    while end - start < _MOST_HEADER_ROWS and start and _groups(head[start - 1], joined(head[start:end]), used):
        start -= 1
    return Layout(start, end - start, values)


def _by_values(head: Sequence[GridRow], values: dict[int, Kind], usual: int) -> int | None:
    """Returns the row that has headings in the most columns of values, among those before the records are well under way."""
    best, run = None, 0
    for index, row in enumerate(head):
        if values_in(row, values):
            run = run + 1 if row.filled >= usual > 2 else 0
        elif row.filled > 1 or usual == 1:
            score = (headings_in(row, values), row.filled)
            has_records = any(values_in(below, values) for below in head[index + 1 :])
            if score[0] and has_records and _covers(head, index, usual) and (not best or score > best[0]):
                best = (score, index)
        if run == 3:
            break
    return best[1] if best else None


def _covers(head: Sequence[GridRow], index: int, usual: int) -> bool:
    """Whether the row, with the one below it, names most of a record's cells. An account's details, above a table, do not."""
    rows = [row for row in head[index : index + 2] if row is head[index] or not has_value(row)]
    return 2 * sum(map(bool, joined(rows))) > usual


def _by_fullness(head: Sequence[GridRow], values: dict[int, Kind], usual: int, used: set[int]) -> int | None:
    """Where no column of values has a heading, returns the first full row, unless it is like the rows below it."""
    index = next(index for index, row in enumerate(head) if row.filled + (not row.at(0)) > 0.7 * usual and row.filled)
    row, below = head[index], [row for row in head[index + 1 :] if row.cells != head[index].cells]
    if values_in(row, values) and not _has_year_for_heading(row, below, values):
        return None
    alike = [
        column
        for column in used
        if (cell := row.at(column)) and ("@" in cell or any(other.at(column) == cell for other in below))
    ]
    return None if alike else index


def _has_year_for_heading(row: GridRow, below: Sequence[GridRow], values: dict[int, Kind]) -> bool:
    fitting = [index for index, kind in values.items() if kind_of(row.at(index)) == kind]
    return bool(below) and all(
        is_year(row.at(i)) and not any(len(o.at(i)) == 4 and o.at(i).isdigit() for o in below) for i in fitting
    )


def _first_record(head: Sequence[GridRow], values: dict[int, Kind], usual: int) -> int:
    def is_record(row: GridRow) -> bool:
        return 2 * row.filled > usual and (not values or bool(values_in(row, values)))

    return next((index for index, row in enumerate(head) if is_record(row)), 0)


def _continues(row: GridRow, values: dict[int, Kind]) -> bool:
    """Whether a row below a header is more of it, as a row of units is."""
    named = headings_in(row, values)
    return not has_value(row) and (
        named > 1 or (named == 1 and (not row.at(0) or any(len(row.at(index)) > 12 for index in values)))
    )


def _groups(row: GridRow, names: list[str], used: set[int]) -> bool:
    """Whether a row above a header is more of it, and not a title or an account's details."""
    filled = [index for index, cell in enumerate(row.cells) if cell]
    if not filled or filled == [0] or any(row.cells[index].endswith(":") for index in filled):
        return False
    given = [names[index] if index < len(names) else "" for index in sorted(used)]
    is_needed = len(set(filter(None, given))) < len(list(filter(None, given))) or any(
        index in used and not any(names[index : index + 1]) for index in filled
    )
    is_whole_row = len(filled) > 2 and set(filled) == used and len(row.cells) == len(names)
    has_figures = any(kind_of(cell) in ("number", "date") and not is_year(cell) for cell in row.cells)
    return is_needed or (not has_figures and (is_whole_row or (len(filled) > 1 and filled[0] > min(used))))
