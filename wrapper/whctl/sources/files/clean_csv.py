"""The fast path for delimited files: DuckDB reads UTF-8 with the header on line 1 and nothing odd below it.

It gives up on anything else, and `whctl.sources.files.delimited` then reads the file. Both give the same rows.

Most such files also have every value plainly written, so the first try converts the cells as it reads them. At the
first that is not, it starts again and keeps the text, for `whctl.sources.values.convert`.
"""

import csv
import io
import mmap
import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import duckdb

from whctl.common import sql
from whctl.config.tables import Column, Table
from whctl.sources.files import footers
from whctl.sources.files.dialect import Dialect, cleanness, dialects
from whctl.sources.files.grid_row import BLANKS, GridRow
from whctl.sources.files.totals import unlabelled_totals
from whctl.sources.header import Header
from whctl.sources.raw import Raw, first_text
from whctl.sources.values.convert import has_offset, plain_rows

_WIDEST = 1000
_LONGEST_HEADER = 1 << 16
_BLOCK = 1 << 18
_NOT_CLEAN = "not clean"
_IN_DIGITS = ("integer", "decimal", "date", "timestamp", "time")
"""Kinds whose plain form starts with a digit or a minus, and has no blank at either end."""


def read_if_clean(
    con: sql.Connection, path: Path, table: Table, columns: Sequence[Column], into: str | None = None
) -> Raw | None:
    """Reads the file with DuckDB, or returns None if it needs the general reader. `into` is the `Raw.relation` to make."""
    settings = table.settings
    is_plain = (
        settings.header and settings.header_rows == 1 and not (settings.trailer or settings.section or settings.escape)
    )
    if not is_plain or (settings.encoding or "utf8").lower().replace("-", "") != "utf8":
        return None
    found = _first_line_as_header(path, table, columns)
    if not found:
        return None
    dialect, header = found
    indexes = dict(zip(columns, header.indexes(columns), strict=True))
    raw = Raw(into or sql.temp_name("raw"), dot_may_group=dialect.delimiter == ";", may_have_totals=settings.footer)
    in_digits = [column for column in columns if column.type.kind in _IN_DIGITS and not column.missing]
    timestamps = [column for column in columns if column.type.kind == "timestamp"]
    converts, parallel = any(column.type.kind != "text" for column in columns), True
    counter = ThreadPoolExecutor(1)
    lines = counter.submit(_count_lines, path)  # while DuckDB reads
    counter.shutdown(wait=False)
    while True:
        cells = _query(path, dialect, header, indexes, in_digits if converts else (), parallel)
        try:
            if converts:
                in_turn = f"({_query(path, dialect, header, indexes, in_digits, parallel=False)})"  # stops sooner
                raw.first_written = {each.slot: first_text(con, in_turn, each) for each in timestamps}
                raw.create(con, plain_rows(table, columns, raw, cells, _zoned(con, timestamps, raw)))
            else:
                raw.with_query(con, cells)
            break
        except (duckdb.InterruptException, duckdb.OutOfMemoryException):
            raise
        except duckdb.Error as error:
            if parallel and "parallel" in str(error) and "null_padding" in str(error):
                parallel = False  # DuckDB cannot pad rows in parallel once it meets a quoted line break
            elif converts and not str(error).endswith(_NOT_CLEAN):
                converts = False
            else:
                return None
    rows = sql.count(con, raw.relation)
    raw.as_written, raw.runs = cells if converts else None, partial(_runs, path, dialect, rows, lines)
    # A quote may have merged rows, or a blank line may start another table.
    is_in_doubt = (dialect.may_be_unquoted(settings) or not converts) and lines.result() != rows + 1
    if (is_in_doubt and (dialect.may_be_unquoted(settings) or _has_blank_line(path))) or (
        settings.footer
        and rows
        and (
            _may_be_a_footer(_last_row(con, raw, columns, rows), indexes, len(header.names))
            or (converts and unlabelled_totals(con, columns, raw.relation))
        )
    ):
        con.execute(f"drop table {raw.relation}")
        return None
    return raw


def _first_line_as_header(path: Path, table: Table, columns: Sequence[Column]) -> tuple[Dialect, Header] | None:
    with path.open("rb") as file:
        line = file.readline(_LONGEST_HEADER)
    found = []
    for dialect in dialects(table.settings):
        try:
            names = [name.strip(BLANKS) for name in next(dialect.reader([line.decode("utf-8-sig")], strict=True))]
        except (UnicodeError, csv.Error):
            continue
        header = Header(names)
        if line.endswith(b"\n") and 1 < len(names) <= _WIDEST and header.found(columns) and not header.lacking(columns):
            found.append((dialect, header))
    return max(found, key=lambda each: (cleanness(each[1].names), len(each[1].names)), default=None)


def _zoned(con: sql.Connection, timestamps: Sequence[Column], raw: Raw) -> list[Column]:
    """Lists the columns whose first value has an offset."""
    query = f"select {has_offset('cell')} from (select cast(? as varchar) as cell)"
    return [each for each in timestamps if sql.value(con, query, raw.first_written[each.slot])]


def _query(
    path: Path,
    dialect: Dialect,
    header: Header,
    indexes: dict[Column, int | None],
    in_digits: Collection[Column],
    parallel: bool,
) -> str:
    """Returns a query of the file's trimmed cells, which fails at any row that needs the general reader.

    The caller will refuse all but the plain form in the columns `in_digits`, so they need no search for words.
    """
    # DuckDB lets a row end in extra empty fields. With padding, a spare column and no text that means null, a row
    # has the right width exactly when its last field is not null and the spare one is.
    fields = [f"f{index}" for index in range(len(header.names))]
    quote = sql.text(dialect.quote or "")
    scan = f"""read_csv({sql.file(path)}, auto_detect = false, header = true, hive_partitioning = false,
        compression = 'none', columns = {{{", ".join(f"{name}: 'varchar'" for name in [*fields, "spare"])}}},
        delim = {sql.text(dialect.delimiter)}, quote = {quote}, escape = {quote},
        null_padding = true, nullstr = '\ufdef', parallel = {parallel})"""
    digits = {indexes[column] for column in in_digits}
    read = [index for index in indexes.values() if index is not None]
    odd = [f"{fields[-1]} is null or spare is not null", " and ".join(f"t{index} is null" for index in read)]
    if headings := [name.lower() for name in header.names if not (0 in digits and name[:1].isalpha())]:
        odd.append(f"lower(t0) in ({', '.join(map(sql.text, headings))})")
    named = max((index for index, name in enumerate(header.names, 1) if name), default=len(fields))
    odd += [f"t{index} is not null" for index in range(named, len(fields)) if index not in read]
    if 0 not in digits:
        odd.append("starts_with(f0, '\ufeff') or if(f0 < 'a', left(f0, 3) in ('---', '===', '***', '___'), false)")
    # A bare "Total" always marks a possible total. A phrase such as "Total sales" does so only in a sparse row.
    texts = sum(not column.type.is_number for column in indexes)
    is_sparse = " or ".join(f"{name} = ''" for name in fields) if texts > 1 else "true"
    worded = [index for index in range(len(fields)) if index not in digits]
    for label in [f"t{index}" for index in worded if index < min(read) + 3]:
        is_word = f"lower({label}) in ({', '.join(map(sql.text, sorted(footers.TOTALS | footers.BALANCES)))})"
        is_phrase = f"if({is_sparse} or contains({label}, ': '), regexp_full_match({label}, {sql.text(footers.TOTAL_PHRASE)}), false)"
        odd.append(f"case when {label} > '9' then {is_word} or {is_phrase} end")
    if dialect.quote:  # after one blank DuckDB sees a quote, but not after two
        odd += [f"if(f{index} < '!', starts_with(ltrim(f{index}, ' \t'), {quote}), false)" for index in worded]
    trimmed = [
        f"nullif({name}, '') as t{index}" if index in digits else f"{_trimmed(name)} as t{index}"
        for index, name in enumerate(fields)
    ]
    cells = ["cast(null as varchar)" if index is None else f"t{index}" for index in indexes.values()]
    # As a filter, the check would be moved below the trimming, which would then be done again for each mention.
    cells[0] = f"if(({') or ('.join(odd)}), error('{_NOT_CLEAN}'), {cells[0]})"
    return f"""
        select {", ".join(f"{cell} as {column.slot}" for column, cell in zip(indexes, cells, strict=True))}
        from (select *, {", ".join(trimmed)} from {scan})"""


def _trimmed(field: str) -> str:
    """Returns SQL that trims a field only if it is padded, since trimming is slow and few cells need it."""
    ends = " or ".join(f"suffix({field}, {sql.text(blank)})" for blank in BLANKS)
    padded = f"{field} < '!' or prefix({field}, '\u00a0') or {ends}"  # the other blanks sort before '!'
    return f"case when {padded} then nullif(trim({field}, {sql.text(BLANKS)}), '') else {field} end"


def _last_row(con: sql.Connection, raw: Raw, columns: Sequence[Column], rows: int) -> Sequence[str | None]:
    cells = sql.listed(f"cast({column.slot} as varchar)" for column in columns)
    # The file is read again only where a value, once printed, may no longer show that its cell held words.
    if raw.as_written and any(column.missing or column.type.kind in ("blob", "uuid") for column in columns):
        return con.execute(f"select {cells} from ({raw.as_written}) offset {rows - 1}").fetchall()[0]
    return con.execute(f"select {cells} from {raw.relation} where rowid = {rows - 1}").fetchall()[0]


def _may_be_a_footer(last: Sequence[str | None], indexes: dict[Column, int | None], width: int) -> bool:
    cells, by_index = [""] * width, {}
    for (column, index), cell in zip(indexes.items(), last, strict=True):
        if index is not None:
            cells[index], by_index[index] = cell or "", column
    row = GridRow(0, cells, "")
    return footers.may_be_a_note(row, by_index, width) or bool(footers.total_doubt(cells, by_index, is_last=True))


def _runs(path: Path, dialect: Dialect, rows: int, lines: Future[int]) -> Iterator[tuple[int, int]]:
    """Yields the row and line at which each run of rows on consecutive lines starts."""
    if lines.result() == rows + 1:  # so no line is blank, and no row takes two
        yield 0, 2
        return
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = dialect.reader(file, strict=False)
        next(reader)
        row, line, expected = 0, reader.line_num + 1, 0
        for cells in reader:
            if cells:
                if line != expected:
                    yield row, line
                row, expected = row + 1, line + 1
            line = reader.line_num + 1


def _has_blank_line(path: Path) -> bool:
    """Whether two lines with text have an empty one between them."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(re.search(rb"\n(?:\r?\n)+[^\r\n]", content))


def _count_lines(path: Path) -> int:
    """Counts the file's lines, up to the last that is not empty."""
    feeds = returns = 0
    with path.open("rb") as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(max(0, size - _BLOCK))
        left = file.tell() + len(file.read().rstrip(b"\r\n"))
        file.seek(0)
        while block := file.read(min(_BLOCK, left)):
            if block.endswith(b"\r"):
                block += file.read(1)
            left = max(0, left - len(block))
            feeds += block.count(b"\n")
            if b"\r" in block:
                returns += block.count(b"\r") - block.count(b"\r\n")
    return feeds + returns + 1
