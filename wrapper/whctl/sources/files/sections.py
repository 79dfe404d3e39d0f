"""Splits rows into sections, where a file or a sheet has one table below another."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter

from whctl.sources.files import footers, limits
from whctl.sources.files.grid_row import GridRow
from whctl.sources.files.shapes import has_value, headings_in, value_columns, values_in

_ROWS_COMPARED = 20


def sections(rows: Iterable[GridRow]) -> Iterator[Iterator[GridRow]]:
    """Yields each section's rows, its titles first. Use one up before taking the next."""
    return (
        map(itemgetter(1), group)
        for _, group in groupby(_numbered(row for row in rows if not row.is_rule), key=itemgetter(0))
    )


def _numbered(rows: Iterable[GridRow]) -> Iterator[tuple[int, GridRow]]:
    """A section starts at a header that comes after a blank row, a title or a total."""
    number, above, spaced = 0, deque[GridRow](maxlen=_ROWS_COMPARED), 0
    for (gap, row), (_, below) in pairwise(chain(_full_rows(rows), [([], None)])):
        spaced = spaced + 1 if len(gap) == 1 and not gap[0].filled else 0  # some files have a blank row after each
        is_apart = bool(gap and spaced < 3) or bool(above and footers.is_total_word(above[-1].cells))
        if row and above and (is_apart or _changes_width(above[-1], row, below)) and _is_new_header(row, above, below):
            notes = next((index for index, lone in enumerate(gap) if not lone.filled), 0)  # those before a blank row
            yield from ((number, note) for note in gap[:notes])
            number, gap = number + 1, gap[notes:]
            above.clear()
        for lone in gap:
            yield number, lone
        if row:
            above.append(row)
            yield number, row


def _full_rows(rows: Iterable[GridRow]) -> Iterator[tuple[list[GridRow], GridRow | None]]:
    """Yields each row that has several cells filled, with the rows before it that have one or none."""
    gap: list[GridRow] = []
    for row in rows:
        if row.filled > 1:
            yield gap, row
            gap = []
        else:
            gap.append(row)
            if len(gap) > limits.HEADER_WITHIN_ROWS:
                yield gap, None
                gap = []
    yield gap, None


def _changes_width(above: GridRow, row: GridRow, below: GridRow | None) -> bool:
    """Whether, in a delimited file, a line of words starts lines that have another number of fields."""
    if row.native or not below or min(len(above.cells), len(row.cells)) < 3:
        return False
    return len(above.cells) != len(row.cells) == len(below.cells) and not has_value(row) and has_value(below)


def _is_new_header(row: GridRow, above: deque[GridRow], below: GridRow | None) -> bool:
    if not below or len(above) < 2 or row.problem or 3 * row.filled < 2 * below.filled:
        return False
    if has_value(row) and (not has_value(below) or values_in(row, value_columns([below]))):
        return False
    if row.cells == above[0].cells and row.cells != above[1].cells and not has_value(row):
        return True
    is_other_width = len(row.cells) == len(below.cells) != len(above[-1].cells)
    if not (columns := value_columns(list(above)[1:])):
        return is_other_width or bool(headings_in(row, value_columns([below])) > 1)
    has_headings = headings_in(row, columns) and any(len(row.at(index)) > 1 for index in columns)  # `x` is only a mark
    return is_other_width or (bool(has_headings) and (has_value(below) or not values_in(below, columns)))
