"""Finds an undeclared file's dialect: the one under which most of the whole file's lines fit a table."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from whctl.common.errors import SourceError
from whctl.config.tables import Table
from whctl.sources.files import limits, text
from whctl.sources.files.delimited_rows import rows_of, with_plain_titles
from whctl.sources.files.dialect import NO_DELIMITER, Dialect, dialects
from whctl.sources.files.discovery.grids import Survey, survey, tables_in
from whctl.sources.files.found import Found
from whctl.sources.files.shapes import kind_of

Lines = Callable[[], Iterator[str]]


@dataclass
class _Trial:
    dialect: Dialect
    surveys: list[Survey]

    @property
    def split(self) -> list[Survey]:
        return [each for each in self.surveys if each.width > 1]

    @property
    def score(self) -> tuple[float, int, bool, int]:
        """Each line that fits counts for the values that are cut out of it whole, and more under a plain header."""
        return (
            sum(each.fitting * (len(each.layout.values) + 1.5 * _has_plain_header(each)) for each in self.split),
            sum(each.fitting for each in self.split),
            self.dialect.delimiter != ",",  # which is the likeliest to be part of a value
            max((each.width for each in self.split), default=0),
        )

    @property
    def misfits(self) -> int:
        return sum(each.records + len(each.header) - each.fitting for each in self.surveys)


def _has_plain_header(section: Survey) -> bool:
    names = list(filter(None, section.names))
    return 2 * len(names) > section.usual_width and not re.search(r"[;|\t]|,\S.*,\S", "\n".join(names))


def discover(path: Path, table: Table) -> list[Found]:
    encoding = text.encoding_of(path, table.settings.encoding)
    lines = partial(text.lines, path, encoding)
    head = list(islice(lines(), 2 * limits.HEADER_WITHIN_ROWS))
    if not "".join(head).strip():
        raise SourceError("it is empty.")
    if "\0" in head[0]:
        raise SourceError("it is not plain text. If it is UTF-16 with no byte-order mark, set `encoding: utf-16-le`.")
    if re.match(r"\s*<(?:[?!]|html|table)", "".join(head[:5]), re.IGNORECASE):
        raise SourceError("it is HTML or XML. Open it in a spreadsheet, and save it as xlsx or CSV.")
    best = _best(lines, head, table)
    found = tables_in(best.surveys)
    if not found:
        raise SourceError("it has no rows below its first.")
    dialect = best.dialect
    settings = {
        "delimiter": dialect.delimiter if dialect.delimiter not in (",", NO_DELIMITER) else None,
        "quote": None if dialect.quote else "none",
        "escape": dialect.escape,
    }
    for each in found:
        each.settings |= {name: value for name, value in settings.items() if value}
        each.encoding = encoding
    return found


def _best(lines: Lines, head: list[str], table: Table) -> _Trial:
    """Tries the dialects on the whole file, likeliest first, until every line fits one."""
    sample = "".join(head)
    plain = [dialect for dialect in dialects(table.settings) if dialect.delimiter in sample]
    plain.sort(key=lambda dialect: -sum(dialect.delimiter in line for line in head))
    trials, failures = list[_Trial](), []
    for dialect in plain:
        has_it = sum(dialect.delimiter in line for line in head)
        if trials and 2 * has_it < sum(plain[0].delimiter in line for line in head):
            break
        for variant in _variants(dialect, lines):
            try:
                trials.append(_Trial(variant, survey(rows_of(with_plain_titles(lines(), variant), variant))))
            except SourceError as error:
                failures.append((has_it, error))
            else:
                if not trials[-1].misfits:
                    break
    best = max(trials, key=lambda trial: trial.score, default=None)
    if failures and (
        not best or not best.split or sum(best.dialect.delimiter in line for line in head) < failures[0][0]
    ):
        raise failures[0][1]
    return best if best and not _is_one_column(best, head) else _as_one_column(lines, head)


def _variants(dialect: Dialect, lines: Lines) -> Iterator[Dialect]:
    """Yields the dialect, and then the other ways in which the file's quotes could be meant."""
    has_quotes_to_ignore = dialect.delimiter in "\t|" and any('"' in line for line in lines())
    if has_quotes_to_ignore and not _quotes_whole_cells(dialect, lines):
        yield replace(dialect, quote=None)
    yield dialect
    if any('\\"' in line or f"\\{dialect.delimiter}" in line for line in lines()):
        yield replace(dialect, escape="\\")


def _quotes_whole_cells(dialect: Dialect, lines: Lines) -> bool:
    """Whether some cell starts and ends with a quote, as few would in a file whose quotes are ordinary characters."""
    mark = re.escape(dialect.delimiter)
    return any(map(re.compile(rf'(?:^|{mark}) *"[^"]*(?:(?:""|\\")[^"]*)*" *(?:{mark}|\r?$)').search, lines()))


def _is_one_column(best: _Trial, head: list[str]) -> bool:
    """Whether the delimiter is only part of the values, as the comma is in `Smith, Ann` or `1,50`."""
    if not best.split:
        return True
    main = max(best.split, key=lambda each: each.records)
    if (
        2 * sum(each.records for each in best.split)
        < sum(bool(line.strip()) for line in head) - len(main.titles) - 1
        > main.records + 3
    ):
        return not main.layout.values
    if len(main.titles) != 1 or len(main.titles[0].cells) > 1:
        return False
    below = [line.strip() for line in head[main.titles[0].line :][:5]]
    return all(
        kind_of(line) == "number" or line.count(best.dialect.delimiter + " ") == 1 == main.width - 1 for line in below
    )


def _as_one_column(lines: Lines, head: list[str]) -> _Trial:
    dialect, filled = Dialect(NO_DELIMITER, '"'), [line for line in head if line.strip()]
    if 2 * sum(len(line.split()) > 5 or "  " in line.strip() for line in filled) > len(filled):
        raise SourceError(
            "no comma, semicolon, tab or pipe splits its lines. If it is a table, declare it with `delimiter:` or `layout:`."
        )
    return _Trial(dialect, survey(rows_of(lines(), dialect)))
