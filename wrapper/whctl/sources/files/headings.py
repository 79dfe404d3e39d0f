"""Finds the header of a declared table among a file's rows, by the names of its columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from whctl.common.errors import MissingColumnsError
from whctl.common.progress import excerpt
from whctl.config.names import folded
from whctl.config.tables import Column, Table
from whctl.sources.files import limits
from whctl.sources.files.grid_row import GridRow
from whctl.sources.files.sections import sections
from whctl.sources.files.shapes import wording
from whctl.sources.header import Header

Rows = Callable[[], Iterator[GridRow]]
"""Gives the same rows each time that it is called."""


@dataclass
class Heading:
    """The top of a table."""

    header: Header
    rows: Sequence[GridRow]
    """The rows that the header is written on."""
    titles: Sequence[GridRow]
    """The rows above those."""


def joined(rows: Sequence[GridRow]) -> list[str]:
    """Returns the names that a header of several rows gives. A heading over several columns is written in the first."""
    names = [""] * max(len(row.cells) for row in rows)
    for row in reversed(rows):
        spanning = ""
        for index, below in enumerate(names):
            cell = row.at(index)
            spanning = (cell if below else "") if cell else spanning
            names[index] = f"{cell or (spanning if below else '')} {below}".strip()
    return names


def best_heading(rows: Iterable[GridRow], table: Table, columns: Sequence[Column]) -> Heading | None:
    """Returns the first header that holds every required column, or else the one that comes nearest."""
    height, head = table.settings.header_rows, list(islice(rows, limits.HEADER_WITHIN_ROWS))
    nearest: tuple[tuple[int, int], Heading] | None = None
    for start in range(len(head) - height + 1):
        own = head[start : start + height]
        if not all(row.filled for row in own):
            continue
        heading = Heading(Header(joined(own)), own, head[:start])
        if is_whole(heading, columns):
            return heading
        score = (heading.header.found(columns), sum(map(bool, heading.header.names)))
        if nearest is None or score > nearest[0]:
            nearest = (score, heading)
    return nearest[1] if nearest else None


def is_whole(heading: Heading, columns: Sequence[Column]) -> bool:
    return bool(heading.header.found(columns)) and not heading.header.lacking(columns)


def own_sections(rows: Rows, table: Table, columns: Sequence[Column], warnings: list[str] | None = None) -> Rows:
    """Narrows the rows to the sections that `section:` chooses, if it is set. It warns of others with these columns that no table reads."""
    wanted = table.settings.section
    if not wanted:
        return rows

    def candidates() -> Iterator[tuple[list[str], list[str], Iterator[GridRow]]]:
        for section in sections(rows()):
            head = list(islice(section, limits.HEADER_WITHIN_ROWS))
            if (heading := best_heading(head, table, columns)) and is_whole(heading, columns):
                titles = [" ".join(filter(None, row.cells)) for row in heading.titles if row.filled]
                yield sorted(folded(name) for name in heading.header.names if name), titles, chain(head, section)

    def has_title(titles: list[str]) -> bool:
        return wanted is True or wording(wanted) in map(wording, titles)

    found = [(names, titles) for names, titles, _ in candidates()]
    narrowest = min((names for names, titles in found if has_title(titles)), key=len, default=None)
    read = {wording(name) for name in table.read_elsewhere}
    unread = [titles for _, titles in found if not has_title(titles) and read.isdisjoint(map(wording, titles))]
    if warnings is not None and read:
        warnings += [
            f"no table reads its section {excerpt(' '.join(titles[-1:]), 40)}. See `section:`." for titles in unread
        ]
    if found and not narrowest and not unread:  # it has no rows this time, so it is a header alone
        heading = next(best_heading(own, table, columns) for *_, own in candidates())
        return lambda: iter(heading.rows if heading else ())
    if not narrowest:
        shown = ", ".join(excerpt(title, 40) for _, titles in found[:10] for title in titles[-1:])
        raise MissingColumnsError(
            f"none of its tables has the title {excerpt(str(wanted))}. Theirs are: {shown or '(none)'}. See `section:`."
            if found
            else f"none of its tables has the columns {', '.join(column.source_names[0] for column in columns)}."
        )
    return lambda: (
        row for names, titles, own in candidates() if names == narrowest and has_title(titles) for row in own
    )
