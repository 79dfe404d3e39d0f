"""Tells values from words, with no declared types to go by. A header is where a column of values has a word."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from whctl.sources.files.grid_row import GridRow
from whctl.sources.values.cells import MISSING_MARKS

Kind = Literal["word", "number", "date"]

MONTHS = (
    "jan(?:uary?|uari|vier)?|feb(?:ruary?|ruari|rero)?|f[eé]v(?:rier)?|mar(?:ch|s|zo)?|m(?:ä|ae)rz|maart|apr(?:ile?)?|avril|abril"
    "|may|mayo|mai|mei|june?|juni|junio|juin|july?|juli|julio|juillet|aug(?:ust|ustus)?|ao[uû]t|agosto|sept?(?:ember|embre|iembre)?"
    "|oct(?:ober|obre|ubre)?|okt(?:ober)?|nov(?:ember|embre|iembre)?|dec(?:ember)?|dez(?:ember)?|d[eé]cembre|diciembre|enero"
)
"""A regular expression for the months' names in lower case, in English, German, French, Spanish and Dutch."""

_UNIT = r"(?:[A-Z]{0,3}[$¢-¥₠-₿]|[A-Z]{3} |kr\.?)"
_is_number = re.compile(
    rf"[-+−(]? ?{_UNIT}? ?[-+−]?[.,]?\d[\d.,'’ \u00a0\u202f]*(?:[eE][-+]?\d+)?(?:{_UNIT}|%|[A-Z]{{3}}|[CD][Rr]|zł|Kč)?[-)]?"
).fullmatch
_is_date = re.compile(
    rf"(?i)(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}([-/.]) ?\d\d?\1 ?\d{{1,4}}|\d\d?[-/ ]?(?:{MONTHS})[-/,. ]*\d{{2,4}}"
    rf"|(?:{MONTHS})\.? \d\d?,? \d{{4}})"
    r"(?:[-T, ].{0,32})?|\d{4}-\d\d|\d+:\d\d(?::[\d.]+)?(?: ?[ap]m)?"
).fullmatch
is_year = re.compile(r"(?:19|20)\d\d").fullmatch
_CHANGING = re.compile(rf"\d+|\b(?:{MONTHS})\b")


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind | None:
    """Returns None for a cell that is empty, or says that its value is missing."""
    if cell.lower() in MISSING_MARKS:
        return None
    return "word" if len(cell) > 60 else "date" if _is_date(cell) else "number" if _is_number(cell) else "word"


def has_value(row: GridRow) -> bool:
    return any(kind_of(cell) in ("number", "date") for cell in row.cells)


def value_columns(rows: Iterable[GridRow]) -> dict[int, Kind]:
    """Returns the columns in which at least half of the cells are values, each with its usual kind."""
    counts: dict[int, Counter[Kind]] = {}
    for row in rows:
        for index, cell in enumerate(row.cells):
            if kind := kind_of(cell):
                counts.setdefault(index, Counter())[kind] += 1
    return {
        index: "date" if seen["date"] > seen["number"] else "number"
        for index, seen in counts.items()
        if 2 * seen["word"] <= seen.total()
    }


def values_in(row: GridRow, columns: dict[int, Kind]) -> int:
    """Counts the row's cells that are values of their column's kind. Years that follow each other are headings."""
    fitting = [row.at(index) for index, kind in sorted(columns.items()) if kind_of(row.at(index)) == kind]
    if len(fitting) > 1 and all(map(is_year, fitting)) and len(set(fitting)) > 1:
        years = list(map(int, fitting))
        return 0 if years in (sorted(years), sorted(years, reverse=True)) else len(fitting)
    return len(fitting)


def headings_in(row: GridRow, columns: dict[int, Kind]) -> int:
    """Counts the cells that the row fills in these columns, if none of them is a value there."""
    return 0 if values_in(row, columns) else sum(bool(kind_of(row.at(index))) for index in columns)


def wording(text: str) -> str:
    """Returns what a title has in common with next month's: its words, without numbers or months."""
    return " ".join(re.findall(r"\w+", _CHANGING.sub(" ", text.casefold())))
