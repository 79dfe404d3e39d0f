"""Finds the tables among all the rows of a delimited file or a sheet, and accounts for the rows and columns outside them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from whctl.common.progress import counted, excerpt
from whctl.config.names import folded
from whctl.sources.files import limits
from whctl.sources.files.discovery.layout import Layout, layout_of
from whctl.sources.files.found import Found
from whctl.sources.files.grid_row import GridRow
from whctl.sources.files.headings import joined
from whctl.sources.files.sections import sections
from whctl.sources.files.shapes import kind_of, values_in, wording

_MOST_CAPTIONS = 10
_MOST_TITLED = 4
"""More sections than this with one header are the groups of one report, and next month's will have others."""
_ends_a_split_number = re.compile(r"\d{3}\.\d+|\d{2,3}").fullmatch


@dataclass(eq=False)
class Survey:
    """What one section holds."""

    layout: Layout
    titles: list[GridRow]
    header: list[GridRow]
    is_ragged: bool
    """Its rows end at their last cell, as a sheet's do, so their lengths mean nothing."""
    first_line: int = 0
    last_line: int = 0
    widths: Counter[int] = field(default_factory=Counter)
    """How many records have each number of fields."""
    filled: Counter[int] = field(default_factory=Counter)
    """For the columns with no heading, how many records fill each."""
    split_numbers: Counter[int] = field(default_factory=Counter)
    """How many of those cells could be the end of the number before them."""
    shifted: int = 0
    """The short records whose cells are not of their columns' kinds."""
    unreadable: int = 0
    captions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.names = joined(self.header) if self.header else []
        self.named_width = max((index for index, name in enumerate(self.names, 1) if name), default=0)

    def add(self, row: GridRow) -> None:
        if not (filled := row.filled) or any(row.cells == own.cells for own in self.header):
            return
        cells, names, values = row.cells, self.names, self.layout.values
        self.first_line, self.last_line = self.first_line or row.line, row.line
        self.unreadable += bool(row.problem)
        if 2 * filled <= max(len(names), len(cells)):
            index, first = next((index, cell) for index, cell in enumerate(cells) if cell)
            if index in values and kind_of(first) == "word":
                self.captions += [first][: _MOST_CAPTIONS + 1 - len(self.captions)]
                return
        if filled > 1 or len(names) == 1 or len(cells) > 1 or values_in(row, values):
            self.widths[len(cells)] += 1
        if len(cells) < self.named_width:
            self.shifted += any(kind_of(row.at(index)) == "word" for index in values)
        if len(cells) > len(names) or "" in names:
            for index in (index for index, cell in enumerate(cells) if cell and not any(names[index : index + 1])):
                self.filled[index] += 1
                self.split_numbers[index] += bool(
                    _ends_a_split_number(cells[index]) and cells[index - 1][-1:].isdigit()
                )

    @property
    def records(self) -> int:
        return self.widths.total()

    @property
    def usual_width(self) -> int:
        return max(self.widths, key=lambda width: (self.widths[width], width), default=len(self.names))

    @property
    def width(self) -> int:
        if self.is_ragged:
            return max(len(self.names), max(self.filled, default=-1) + 1)
        return len(self.names) or self.usual_width

    @property
    def fitting(self) -> int:
        """How many of its lines agree with the others on the number of fields, or are only short."""
        if self.header and self.usual_width > self.width and not self.filled[self.usual_width - 1]:
            return self.widths[self.usual_width] + len(self.header) - self.unreadable
        short = sum(rows for width, rows in self.widths.items() if 1 < width < self.width) - self.shifted
        return self.widths[self.width] + (short if self.header else 0) + len(self.header) - self.unreadable

    @property
    def title(self) -> str:
        return next((" ".join(filter(None, row.cells)) for row in reversed(self.titles) if row.filled == 1), "")


def survey(rows: Iterable[GridRow], *, is_ragged: bool = False) -> list[Survey]:
    found = []
    for section in sections(rows):
        head = list(islice(section, 2 * limits.HEADER_WITHIN_ROWS))
        if layout := layout_of(head):
            end = layout.start + layout.height
            titles = [row for row in head[: layout.start] if row.filled]
            found.append(Survey(layout, titles, head[layout.start : end], is_ragged))
            for row in chain(head[end:], section):
                found[-1].add(row)
    return found


def tables_in(surveys: Sequence[Survey]) -> list[Found]:
    """Returns a table for each header, or for each title where a few sections have the same header."""
    largest = max(surveys, key=lambda each: each.records * each.width, default=None)
    if not largest or not largest.records:
        return []
    if not largest.header:
        return [_table([largest], {}, [each for each in surveys if each is not largest])]
    by_header: dict[tuple[str, ...], list[Survey]] = {}
    for each in surveys:
        by_header.setdefault(tuple(sorted(folded(name) for name in each.names if name)), []).append(each)
    groups = [
        group for names, group in by_header.items() if names and (largest in group or _is_a_table(group, largest))
    ]
    others = [each for each in surveys if not any(each in group for group in groups)]
    is_stacked = len(groups) > 1 or any(each.last_line > largest.first_line for each in others)
    found = []
    for group in groups:
        by_title: dict[str, list[Survey]] = {}
        for each in group:
            by_title.setdefault(wording(each.title), []).append(each)
        if 1 < len(by_title) <= _MOST_TITLED and "" not in by_title:
            found += [_table(same, {"section": title}, []) for title, same in by_title.items()]
        else:
            is_far_down = group[0].header[-1].line > limits.HEADER_WITHIN_ROWS
            found.append(_table(group, {"section": True} if is_stacked or is_far_down else {}, []))
    found[0].left_out |= _other_sections(others)
    if len(found) == 1:
        found[0].label = ""
    return found


def _is_a_table(group: list[Survey], largest: Survey) -> bool:
    """Whether a lesser section is a table too, and not an account's details or a summary of a line or two."""
    is_list_of_details = group[0].named_width <= 2 < largest.named_width and group[0].first_line < largest.first_line
    return sum(each.records for each in group) > 1 and not is_list_of_details


def _other_sections(others: Sequence[Survey]) -> dict[str, str]:
    return {
        _lines(first.line, each.last_line or first.line): f"a block apart from the table{_start_of(first)}. "
        "To read it, declare a table with its columns and `section: true`"
        for each in others
        for first in [*each.titles, *each.header, GridRow(each.first_line, [], "")][:1]
    }


def _table(group: list[Survey], settings: dict[str, object], others: list[Survey]) -> Found:
    first = group[0]
    found = Found([], dict(settings), wording(first.title))
    found.left_out = _other_sections(others)
    for each in group[:_MOST_TITLED]:
        if each.titles:
            where = _lines(each.titles[0].line, each.titles[-1].line)
            found.left_out[where] = f"above the {'header' if each.header else 'rows'}{_start_of(each.titles[0])}"
    if len(captions := [caption for each in group for caption in each.captions]) <= _MOST_CAPTIONS:
        found.captions = set(captions)
    if not first.header:
        found.names, found.settings["header"] = [f"column_{number}" for number in range(1, first.width + 1)], False
        found.label = ""
        found.captions |= {next(filter(None, row.cells)) for row in first.titles}
        return found
    if len(first.header) > 1:
        found.settings["header_rows"] = len(first.header)
    width, records = max(each.width for each in group), sum(each.records for each in group)
    found.names = (first.names + [""] * width)[:width]
    for index in (index for index, name in enumerate(found.names) if not name):
        filled, split = (
            sum(counts[index] for counts in kind)
            for kind in ([e.filled for e in group], [e.split_numbers for e in group])
        )
        if split and filled < records and index >= first.named_width and not first.is_ragged:
            found.left_out[f"column {index + 1}"] = (
                f"it has no heading, and in {counted(split, 'row')} seems to hold the end of a number that a comma split. "
                f"`from: column_{index + 1}` reads it"
            )
        elif filled:
            found.names[index] = f"column_{index + 1}"
    if not first.is_ragged and _leaves_off_empty_cells(group):
        found.settings["short_rows"] = "pad"
    return found


def _leaves_off_empty_cells(group: list[Survey]) -> bool:
    """Whether the short rows are a habit of the program that wrote them. One that lacks a value is likelier damaged."""
    first = group[0]
    short = [width for each in group for width in each.widths.elements() if width < first.named_width]
    if not short or any(each.shifted for each in group):
        return False
    return len(short) > 1 or not any(index >= short[0] for index in first.layout.values)


def _lines(first: int, last: int) -> str:
    return f"line {first}" if first >= last else f"lines {first} to {last}"


def _start_of(row: GridRow) -> str:
    """Shows only words, since such lines hold account numbers and the report is written to the project."""
    words = re.sub(r"\S*\d\S*", "…", next(filter(None, row.cells), ""))
    return f", starting {excerpt(words, 40)}" if words else ""
