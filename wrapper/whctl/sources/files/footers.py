"""Recognises what people write under a table, or in it: notes and totals.

A row that could be a record is skipped only when it says that it is a note, or its sums show that it is a total.
Any other doubtful row is rejected, where the user sees it.
"""

import re
from collections.abc import Mapping, Sequence

from whctl.config.tables import Column
from whctl.sources.files.grid_row import GridRow
from whctl.sources.values.cells import read_cell

LABELLED = "labelled"
"""The row calls itself a total. It is dropped if it adds up, and rejected if not."""
POSSIBLE = "possible"
"""The row may be a total. It is dropped if it adds up, and is data if not."""
BALANCE = "balance"
"""The row only states an account's balance, and is always dropped."""
MAYBE_A_NOTE = "looks like a note under the table (`footer: false` loads it)"

_TOTAL_WORDS = ["total", "totals", "grand total", "subtotal", "sub-total", "sub total", "totaal", "totale", "sum"]
_TOTAL_WORDS += ["summe", "gesamt", "gesamtsumme", "zwischensumme", "somme", "suma"]
TOTALS = frozenset(word + colon for word in _TOTAL_WORDS for colon in ("", ":"))
BALANCES = frozenset(("opening balance", "closing balance", "balance brought forward", "balance carried forward"))
TOTAL_PHRASE = r"(?i)(?:grand |sub)?total[ :(].*|.* (?:sub)?total:?"

_SUBTOTALS = frozenset(("subtotal", "sub-total", "sub total", "grand total", "zwischensumme"))
_is_surely_total = re.compile(r"(?i)total: ").match
_STATISTICS = frozenset(("average", "avg", "mean", "median", "count", "min", "minimum", "max", "maximum"))
_is_total_phrase = re.compile(TOTAL_PHRASE).fullmatch
_is_captioned = re.compile(
    r"(?i)(?:notes?|sources?|quelle|legend|disclaimer)\s*:|\(\d+ (?:rows?|records?)\b"
    r"|no (?:transactions|data|records|results|activity) (?:were |was )?(?:found|for|in|available)\b"
).match
_is_marked = re.compile(
    r"(?i)[*†‡©#]+ ?\w+ \w|\d+ (?:rows?|records?)\b|-{3}|={3}|end of (?:report|file|data)|page \d|copyright "
    r"|(?:(?:report|data) )?(?:generated|exported|printed|created|extracted|downloaded|prepared)(?::| on | by | at )"
).match


def is_total_word(cells: Sequence[str]) -> bool:
    return next(filter(None, cells), "").lower() in TOTALS


def total_doubt(
    cells: Sequence[str], by_index: Mapping[int, Column], *, is_last: bool, follows_total: bool = False
) -> str | None:
    """Returns LABELLED, POSSIBLE or BALANCE for a row that may be a total, and None for any other."""
    first = next(filter(None, cells), "")
    is_word = first.lower() in TOTALS or (follows_total and first.lower() in _STATISTICS)
    is_label = is_word or (len(first) < 60 and bool(_is_total_phrase(first)))
    if _is_surely_total(first) or not _SUBTOTALS.isdisjoint(map(str.lower, cells[:3])):
        return LABELLED
    if first.lower() in BALANCES and _has_no_text_after(cells.index(first), cells, by_index, at_least=2):
        return BALANCE
    if any(
        cell.lower() in TOTALS and _has_no_text_after(at, cells, by_index, at_least=2)
        for at, cell in enumerate(cells[:3])
    ):
        return LABELLED
    if not (is_label or is_last):
        return None if TOTALS.isdisjoint(map(str.lower, cells)) else POSSIBLE
    label_at = cells.index(first) if is_label else None
    others = {index: index < len(cells) and bool(cells[index]) for index in by_index if index != label_at}
    texts = [filled for index, filled in others.items() if not by_index[index].type.is_number]
    has_number = any(filled for index, filled in others.items() if by_index[index].type.is_number)
    is_worded_total = is_word and not (texts and all(texts)) and (has_number or is_last)
    if is_worded_total or (is_label and has_number and texts and not any(texts)):
        return LABELLED
    is_unlabelled_sum = not any(texts) and not others.get(min(by_index), True)
    return (
        POSSIBLE
        if has_number and (is_label or is_unlabelled_sum or not TOTALS.isdisjoint(map(str.lower, cells)))
        else None
    )


def _has_no_text_after(index: int, cells: Sequence[str], by_index: Mapping[int, Column], at_least: int) -> bool:
    texts = [at for at, column in by_index.items() if at > index and column.type.kind == "text"]
    return len(texts) >= at_least and not any(cells[at] for at in texts if at < len(cells))


def notes_at_end(
    rows: list[GridRow], by_index: Mapping[int, Column], key: Sequence[Column], width: int
) -> list[GridRow]:
    """Returns those of the last rows that are notes. A row that may be a note or a record is marked as a problem."""
    start = len(rows)
    while start and may_be_a_note(rows[start - 1], by_index, width):
        start -= 1
    body, block = rows[:start], rows[start:]
    blanks_are_rare = 2 * sum(row.after_blank for row in body) < len(body)
    usual_shapes = {_shape(row) for row in body}
    misfits = {row.line for row in block if _cannot_be_a_record(row, by_index, key, width)}
    is_jumble = len(block) > 1 and bool(misfits) and all(len(row.cells) >= width for row in block)
    if body and total_doubt(body[-1].cells, by_index, is_last=False) == LABELLED:  # no record comes after the total
        return block
    notes, is_set_apart = [], False
    for row in block:
        first, words = next(filter(None, row.cells)), len(" ".join(row.cells).split())
        is_set_apart = is_set_apart or (row.after_blank and blanks_are_rare)
        is_alone = sum(map(bool, row.cells)) == 1 and _shape(row) not in usual_shapes
        if _is_captioned(first) or (_is_marked(first) and (is_alone or row.line in misfits)):
            notes.append(row)
            is_set_apart = True
        elif row.line in misfits and (is_jumble or (is_set_apart and words > 1)):
            notes.append(row)
        elif is_alone and body and row.line not in misfits and (is_jumble or words > (1 if is_set_apart else 3)):
            row.problem = MAYBE_A_NOTE
    return notes


def may_be_a_note(row: GridRow, by_index: Mapping[int, Column], width: int) -> bool:
    """Whether the row is only words, in few of its cells."""
    filled = [(index, cell) for index, cell in enumerate(row.cells) if cell]
    if row.problem or not filled:
        return False
    first, has_no_value = filled[0][1], not any(_is_value(cell, by_index.get(index)) for index, cell in filled[1:])
    if _is_captioned(first) or _is_marked(first):
        return len(row.cells) != width or (has_no_value and bool(_is_captioned(first) or 2 * len(filled) <= width))
    is_words = all(re.search(r"[^\W\d]{2}", cell) for _, cell in filled) and not _is_value(
        first, by_index.get(filled[0][0])
    )
    return 2 * len(filled) <= width and is_words and has_no_value


def _shape(row: GridRow) -> tuple[bool, ...]:
    return tuple(map(bool, row.cells))


def _is_value(cell: str, column: Column | None) -> bool:
    return column is not None and column.type.kind != "text" and not read_cell(cell, column, stored=False).reason


def _cannot_be_a_record(row: GridRow, by_index: Mapping[int, Column], key: Sequence[Column], width: int) -> bool:
    filled = [column for index, column in by_index.items() if index < len(row.cells) and row.cells[index]]
    is_typed = any(column.type.kind != "text" for column in filled)
    return len(row.cells) != width or not filled or is_typed or not set(key) <= set(filled)
