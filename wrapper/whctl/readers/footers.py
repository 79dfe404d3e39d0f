"""Recognises what people write under a table, or in it: notes and totals."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from whctl.config.tables import Column
from whctl.values.cells import read_cell

if TYPE_CHECKING:
    from whctl.readers.grid import GridRow

LABELLED = "labelled"
"""The row calls itself a total. It is dropped if it adds up, and rejected if not."""
POSSIBLE = "possible"
"""The row may be a total. It is dropped if it adds up, and is data if not."""

_MAYBE_A_NOTE = "looks like a note under the table (`footer: false` loads it)"
_TOTAL = r"(?:grand |sub[- ]?)?totals?|totaal|totale|sum|summe|gesamt(?:summe)?|zwischensumme|somme|suma"
TOTAL_LABEL = rf"(?i)(?:{_TOTAL})(?:[ :(].*)?|.* (?:sub)?total:?"
_is_total_label = re.compile(TOTAL_LABEL).fullmatch
_is_note = re.compile(
    r"(?i)[*†‡©]|# |(?:notes?|sources?|quelle|legend|disclaimer)\s*:|\(?\d+ (?:rows?|records?)\b|-{3}|={3}"
    r"|(?:(?:report|data) )?(?:generated|exported|printed|created|extracted|downloaded)\b|end of |page \d|copyright\b"
).match


def total_doubt(cells: Sequence[str], placed: Mapping[int, Column], *, is_last: bool) -> str | None:
    label = next(filter(None, cells), "")
    labelled = len(label) < 60 and _is_total_label(label)
    if not (labelled or is_last):
        return None
    label_at = cells.index(label) if labelled else None
    others = [place for place, column in placed.items() if not column.type.is_number and place != label_at]
    numbers = [place for place, column in placed.items() if column.type.is_number and place != label_at]
    if not any(place < len(cells) and cells[place] for place in numbers):
        return None
    others_blank = not any(place < len(cells) and cells[place] for place in others)
    if labelled and others_blank and (others or re.match(r"(?i)sub[- ]?total|grand total", label)):
        return LABELLED
    first_blank = not cells[min(placed)] if min(placed) < len(cells) else False
    return POSSIBLE if is_last and (labelled or (others_blank and first_blank)) else None


def notes_at_end(rows: "list[GridRow]", placed: Mapping[int, Column], key: Sequence[Column], width: int) -> int:
    """How many of the last rows are notes. A row that may be either a note or a record is marked as a problem."""
    start = len(rows)
    while start and is_sparse_prose(rows[start - 1], placed, width):
        start -= 1
    block = rows[start:]
    for row in block:
        first = next(filter(None, row.cells), "")
        if _is_note(first) or (row.after_blank and width > 1 and start > 0):
            return len(block) - block.index(row)
    misfits = [row for row in block if _cannot_be_a_record(row, placed, key)]
    shapes = {tuple(map(bool, row.cells)) for row in block}
    stands_out = not any(tuple(map(bool, row.cells)) in shapes for row in rows[:start])
    if len(block) > 1 and stands_out and (misfits or len(shapes) > 1) and all(len(row.cells) >= width for row in block):
        doubtful = block[: block.index(misfits[0])] if misfits else block
        for row in doubtful:
            row.problem = _MAYBE_A_NOTE
        return len(block) - len(doubtful)
    for row in block:
        if stands_out and width > 2 and sum(map(bool, row.cells)) == 1 and len(" ".join(row.cells).split()) > 3:
            row.problem = _MAYBE_A_NOTE
    return 0


def is_sparse_prose(row: "GridRow", placed: Mapping[int, Column], width: int) -> bool:
    filled = [(place, cell) for place, cell in enumerate(row.cells) if cell]
    if width == 1 or row.problem or not filled:
        return False
    if len(filled) > width / 2 and not (len(row.cells) != width and _is_note(filled[0][1])):
        return False
    if _is_note(filled[0][1]):
        return not any(_is_value(cell, placed.get(place)) for place, cell in filled[1:]) or len(row.cells) != width
    return all(re.search(r"[^\W\d]{2}", cell) and not _is_value(cell, placed.get(place)) for place, cell in filled)


def _is_value(cell: str, column: Column | None) -> bool:
    return column is not None and column.type.kind != "text" and not read_cell(cell, column, stored=False).reason


def _cannot_be_a_record(row: "GridRow", placed: Mapping[int, Column], key: Sequence[Column]) -> bool:
    filled = [column for place, column in placed.items() if place < len(row.cells) and row.cells[place]]
    return not filled or any(column.type.kind != "text" for column in filled) or not set(key) <= set(filled)
