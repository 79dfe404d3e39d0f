"""Turns rows of cells, from a delimited file or a worksheet, into records: judges each row below the header."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from whctl.common.errors import MissingColumnsError, SourceError
from whctl.common.progress import counted, excerpt
from whctl.common.spool import Row
from whctl.config.names import folded
from whctl.config.tables import Column, Table
from whctl.sources.files import footers, limits
from whctl.sources.files.grid_row import GridRow
from whctl.sources.files.headings import Heading
from whctl.sources.files.sections import sections
from whctl.sources.files.shapes import kind_of, wording
from whctl.sources.files.trailer import without_trailer
from whctl.sources.raw import Raw

_TAIL_ROWS = 200


class Grid:
    """The rows below one header."""

    def __init__(self, table: Table, columns: Sequence[Column], heading: Heading | None, raw: Raw) -> None:
        self.table, self.columns, self.heading, self.raw = table, columns, heading, raw
        header = heading.header if heading else None
        self.header = header.names if header else [column.name for column in columns]
        if header and not header.found(columns):
            shown = ", ".join(column.source_names[0] for column in columns)
            first = ", ".join(excerpt(name, 40) for name in header.names[:30] if name)
            raise MissingColumnsError(
                f"none of its first {limits.HEADER_WITHIN_ROWS} rows has any of the columns {shown}. The likeliest header "
                f"is {first}. Give the file's names in `from:`, or set `header: false`."
            )
        self.indexes = header.indexes(columns) if header else list(range(len(columns)))
        self.by_index = {
            index: column for index, column in zip(self.indexes, columns, strict=True) if index is not None
        }
        self.width = len(self.header)
        named = self.header if header else ["" if column.optional else column.name for column in columns]
        self.named_width = max((index for index, name in enumerate(named, 1) if name), default=1)
        self._header_rows = [row.cells for row in heading.rows] if heading else [self.header]
        self._follows_total, raw.may_have_totals = False, table.settings.footer

    def records(self, rows: Iterable[GridRow]) -> Iterator[Row]:
        tail: deque[GridRow] = deque()
        for row in without_trailer(self._filled(self._one_table(rows)), lambda last: last.text, self.table, self.raw):
            tail.append(row)
            if len(tail) > _TAIL_ROWS:
                yield self._record(tail.popleft(), is_last=False)
        body = list(tail)
        if self.table.settings.footer and (
            notes := footers.notes_at_end(body, self.by_index, self.table.key, self.width)
        ):
            skipped = f"skipped {counted(len(notes), 'line')} of notes, from line {notes[0].line}"
            self.raw.warnings.append(f"{skipped} (`footer: false` reads them as rows).")
            body = [row for row in body if row not in notes]
        if body:
            self.check_end(body[-1])
        last = next((row for row in reversed(body) if row.problem != footers.MAYBE_A_NOTE), None)
        for row in body:
            yield self._record(row, is_last=row is last)

    def _one_table(self, rows: Iterable[GridRow]) -> Iterator[GridRow]:
        """Leaves out titles, and refuses another table whose rows could be taken for this one's."""
        if not self.heading:
            yield from self._below_titles(iter(rows))
            return
        if titles := [_page_title(row) for row in self.heading.titles]:
            rows = _without_page_titles(rows, titles, self.heading.rows[0])
        skipped: list[GridRow] = []
        for number, section in enumerate(sections(chain(self.heading.rows, rows))):
            head = list(islice(section, limits.HEADER_WITHIN_ROWS if number else len(self.heading.rows)))
            repeat = next((index for index, row in enumerate(head) if self._is_header(row)), None)
            if not number:
                head = []
            elif repeat is None:
                self._refuse_other_table([row for row in head if row.filled > 1])
            elif not head[0].filled or any(titles):
                skipped += [row for row in head[:repeat] if row.filled]
                head = head[repeat:]
            yield from chain(head, section)
        if skipped:
            self.raw.warnings.append(
                f"skipped {counted(len(skipped), 'line')} of titles above a repeat of the header, from line {skipped[0].line}."
            )

    def _refuse_other_table(self, rows: list[GridRow]) -> None:
        if self.table.settings.footer and not all(map(self.problem, rows[1:])):
            raise SourceError(
                f"line {rows[0].line} starts another table: {excerpt(rows[0].text.strip(), 60)}. Set `section: true` to read "
                "only the table that has the declared columns, or `footer: false` if these are its rows."
            )

    def _below_titles(self, rows: Iterator[GridRow]) -> Iterator[GridRow]:
        """For a file with no header, leaves out the first lines while they are unlike any record."""
        head = list(islice(rows, limits.HEADER_WITHIN_ROWS))
        start = next((index for index, row in enumerate(head) if not self._is_title(row)), 0)
        if titles := [row for row in head[:start] if row.filled]:
            self.raw.warnings.append(f"skipped {counted(len(titles), 'line')} of titles, from line {titles[0].line}.")
        return chain(head[start:], rows)

    def _is_title(self, row: GridRow) -> bool:
        kinds = [kind_of(cell) for cell in row.cells if cell]
        if not kinds or not self.table.settings.footer:
            return not kinds
        is_short = len(row.cells) < self.named_width and self.table.settings.short_rows == "reject"
        is_sparse = 2 * row.filled <= self.width
        first = next(index for index, cell in enumerate(row.cells) if cell)
        is_caption = row.cells[first].endswith(":") or (
            first in self.by_index and self.by_index[first].type.kind != "text"
        )
        is_caption = is_caption or (
            row.filled == 1 < self.width - 1 and any(c.type.kind != "text" for c in self.columns)
        )
        if kinds[0] != "word":
            return False
        return (is_short or is_caption) if is_sparse else (is_short and set(kinds) == {"word"})

    def _filled(self, rows: Iterable[GridRow]) -> Iterator[GridRow]:
        """Leaves out blank rows, rules, and the repeated headers of files that were joined end to end."""
        after_blank = False
        headings = {cell.lower() for cells in self._header_rows for cell in cells}
        for row in rows:
            if not row.problem and not any(row.cells):
                after_blank = True
            elif row.is_rule:
                continue
            elif row.cells[0].lower().strip('\ufeff"') not in headings or not self._is_header(row):
                row.after_blank, after_blank = after_blank, False
                yield row

    def _is_header(self, row: GridRow) -> bool:
        found = [folded(cell) for cell in row.cells if cell]
        for cells in self._header_rows:
            names = [folded(cell) for cell in cells if cell]
            if found != names and sorted(found) == sorted(names):
                raise SourceError(
                    f"line {row.line} starts another table, with the columns in another order. Split the file."
                )
            if found == names and (len(names) > 1 or row.cells[: row.reach] == cells[: row.reach]):
                return True
        return False

    def check_end(self, row: GridRow) -> None:
        """Refuses a file that was cut short, given its last row of data. By default it accepts any."""

    def problem(self, row: GridRow) -> str | None:
        return row.problem

    def cell(self, row: GridRow, index: int, column: Column) -> str | None:
        return row.cells[index] or None

    def _record(self, row: GridRow, *, is_last: bool) -> Row:
        doubt = None
        if self.table.settings.footer:
            doubt = footers.total_doubt(row.cells, self.by_index, is_last=is_last, follows_total=self._follows_total)
            self._follows_total = doubt == footers.LABELLED
        problem = self.problem(row)
        # In a ragged row the cells may have slipped, so only a key at its very start can be trusted.
        trusted = len(row.cells)
        if problem and doubt != footers.LABELLED:
            leading = [self.by_index.get(index) for index in range(len(self.table.key))]
            trusted = min(trusted, len(leading)) if set(leading) == set(self.table.key) else 0
        cells = [
            self.cell(row, index, column) if index is not None and index < trusted else None
            for index, column in zip(self.indexes, self.columns, strict=True)
        ]
        if problem or doubt:
            return *cells, row.line, problem, row.text.rstrip("\r\n"), doubt
        return *cells, row.line


def _page_title(row: GridRow) -> list[str]:
    """Returns what a line above the header has in common with that of another page, whose numbers may differ."""
    has_words = any(map(str.isalpha, "".join(row.cells)))
    return [wording(cell) if has_words else cell for cell in row.cells if cell]


def _without_page_titles(rows: Iterable[GridRow], titles: Sequence[list[str]], header: GridRow) -> Iterator[GridRow]:
    """Leaves out the lines from above the header where they all come again, just before a repeat of it."""
    held: deque[GridRow] = deque()
    names = header.cells[: header.reach]
    for row in rows:
        if row.cells[: len(names)] == names and list(map(_page_title, held)) == titles:
            held.clear()
        held.append(row)
        if len(held) > len(titles):
            yield held.popleft()
    yield from held
