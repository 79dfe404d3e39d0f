"""Reads a file of fixed-width records."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import ConfigError, MissingColumnsError, SourceError
from whctl.common.spool import Row
from whctl.config.names import folded
from whctl.config.tables import Column, Table
from whctl.config.types import data_type
from whctl.sources.files import text
from whctl.sources.files.fixed import framing
from whctl.sources.files.fixed.copybook import parse_copybook
from whctl.sources.files.fixed.layout import Field, Layout, declared_layout
from whctl.sources.files.fixed.pictures import LONGEST_RECORD, display_number, stored_number
from whctl.sources.files.footers import total_doubt
from whctl.sources.files.trailer import without_trailer
from whctl.sources.header import Header
from whctl.sources.raw import Raw
from whctl.sources.values.reading import FAULTY, NATIVE

_LINE_ENDS = "\r\n\x85\x1a"
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f]")

Record = bytes | str


def read(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    try:
        reader = _Reader(path, table, columns)
    except (ConfigError, MissingColumnsError) as error:
        raise ConfigError(
            f"{table.label}: {table.settings.copybook or 'the layout'}: {str(error).rstrip('.')}."
        ) from None
    raw = Raw(marked=True)
    records = enumerate(framing.records(path, reader.encoding, reader.length, has_binary=reader.has_binary), 1)
    filled = ((line, record) for line, record in records if isinstance(record, bytes) or record.strip(_LINE_ENDS + " "))
    raw.with_rows(con, columns, reader.rows(without_trailer(filled, lambda last: reader.shown(last[1]), table, raw)))
    if table.settings.record_when and not sql.count(con, raw.relation):
        raw.warnings.append("no record has the values in `record_when:`.")
    return raw


def _layout(table: Table) -> Layout:
    if not table.settings.copybook:
        return declared_layout(table.settings.layout)
    path = table.root / table.settings.copybook
    return parse_copybook(text.whole(path, text.encoding_of(path, None)))


class _Reader:
    def __init__(self, path: Path, table: Table, columns: Sequence[Column]) -> None:
        settings, layout = table.settings, _layout(table)
        self.columns, self.floats = columns, settings.floats
        self.has_footer, self.by_index = settings.footer, dict(enumerate(columns))
        self.length = settings.record_length or layout.length
        self.has_binary = any(found.picture.usage != "display" for found in layout.fields)
        if (self.has_binary or settings.copybook) and not settings.encoding:
            raise ConfigError("set `encoding:` to the file's code page, such as cp037, cp1047 or ascii")
        self.encoding = text.encoding_of(path, settings.encoding)
        # Signs are the same bytes in every EBCDIC code page, though not the same characters.
        self.digits_encoding = "cp037" if framing.is_ebcdic(self.encoding) else self.encoding

        self.all_fields = [found for found in layout.fields if found.name != "FILLER"]
        self.fields = self._find(columns)
        tests = [Column(name, data_type("varchar"), "", (name,)) for name in settings.record_when or {}]
        self.wanted = list(zip(self._find(tests), (settings.record_when or {}).values(), strict=True))
        self.counter = next(
            (f for f in self.all_fields for g in self.fields if g and g.counted_by and g.counted_by[0] == f.name), None
        )
        for found in filter(None, self.fields):
            self._check(found, table)

    def _find(self, columns: Sequence[Column]) -> list[Field | None]:
        names = [found.name for found in self.all_fields] + [
            f"{f.group}.{f.name}" if f.group else "" for f in self.all_fields
        ]
        return [
            None if index is None else self.all_fields[index % len(self.all_fields)]
            for index in Header(names).indexes(columns)
        ]

    def _check(self, found: Field, table: Table) -> None:
        if found.record_type and table.settings.record_when is None:
            raise ConfigError(
                f"{found.name} is in {found.record_type}, one of several layouts of the same bytes. Say which records "
                "have it with `record_when: {FIELD: VALUE}`, or `record_when: {}` if all do"
            )
        if found.picture.usage in ("float", "double") and not self.floats:
            raise ConfigError(f"{found.name} is COMP-1 or COMP-2. Set `floats:` to ibm (hexadecimal) or ieee")
        if found.picture.usage == "native binary" and not framing.is_ebcdic(self.encoding):
            raise ConfigError(f"{found.name} is COMP-5, whose byte order off the mainframe is not supported")
        if not found.end <= self.length <= LONGEST_RECORD:
            raise ConfigError(
                f"`record_length:` must be from {found.end}, where {found.name} ends, to {LONGEST_RECORD:,}"
            )

    def rows(self, records: Iterator[tuple[int, Record]]) -> Iterator[Row]:
        lines_vary = False
        for line, record in records:
            problem = None
            if isinstance(record, str):
                has_end, record = record.endswith(tuple(_LINE_ENDS)), self._without_line_end(record)
                if len(record) < self.length and not has_end and not lines_vary and line > 1:
                    raise SourceError(f"it is cut off in the middle of line {line}. Have it delivered again.")
                lines_vary = lines_vary or len(record) < self.length
                if record[self.length :].strip():
                    problem = f"{len(record)} characters where the layout has {self.length} (see `record_length:`)"
            kinds = [self._value(record, found) or "" for found, _ in self.wanted if found]
            problem = problem or next((kind[1:] for kind in kinds if kind.startswith(FAULTY)), None)
            if problem and (self._is_wanted(kinds) or FAULTY in "".join(kinds)):
                yield *[None] * len(self.columns), line, problem, self.shown(record)
            elif self._is_wanted(kinds) and not self._is_heading(line, record):
                cells = [self._cell(record, f, column) for f, column in zip(self.fields, self.columns, strict=True)]
                if any(cells) or len(set(record)) > 1:
                    yield *cells, line, *self._doubt(cells, record)

    def _doubt(self, cells: list[str | None], record: Record) -> Row:
        doubt = self.has_footer and total_doubt([cell or "" for cell in cells], self.by_index, is_last=False)
        return (None, self.shown(record), doubt) if doubt else ()

    def shown(self, record: Record) -> str:
        return record if isinstance(record, str) else record.decode(self.encoding, "replace")

    def _without_line_end(self, line: str) -> Record:
        """Strips the line end, and returns the line as bytes if only its bytes have the record's length.

        Some programs pad UTF-8 to a number of bytes, and others to a number of characters.
        """
        line = line.rstrip(_LINE_ENDS)
        return line.encode(self.encoding) if len(line) < self.length == len(line.encode(self.encoding)) else line

    def _is_wanted(self, kinds: list[str]) -> bool:
        return all(
            kind in [value.lstrip("0") or "0" if found and found.picture.is_number else value for value in values]
            for kind, (found, values) in zip(kinds, self.wanted, strict=True)
        )

    def _is_heading(self, line: int, record: Record) -> bool:
        """Whether the record is a first line of field names.

        A heading may be cut to its field's width, but a letter or two could as well be a value.
        """
        if line > 1:
            return False
        titles = {f.name: folded(self.shown(record[f.start : f.end]).strip()) for f in filter(None, self.fields)}
        return max(map(len, titles.values()), default=0) > 2 and all(
            t and folded(name).startswith(t) for name, t in titles.items()
        )

    def _cell(self, record: Record, found: Field | None, column: Column) -> str | None:
        if found is None:
            return None
        if found.counted_by and self.counter:
            count = self._value(record, self.counter) or "0"
            if not count.isdigit():
                return f"{FAULTY}{self.counter.name} is not a count"
            if int(count) < found.counted_by[1]:
                return None
        value = self._value(record, found)
        if not value or value.startswith(FAULTY) or not found.picture.is_number:
            return value
        if column.type.is_number:
            return NATIVE + value
        if column.type.is_moment and value == "0":
            return None
        # As a code or a date, 00123 keeps its zeros.
        is_whole = found.picture.scale == 0 and value.isdigit() and column.type.kind != "boolean"
        digits = (
            found.picture.digits // 2 * 2 if column.type.is_moment else found.picture.digits
        )  # a packed date has a spare digit, to make the count odd
        return value.zfill(digits) if is_whole else value

    def _value(self, record: Record, found: Field) -> str | None:
        data, shape = record[found.start : found.end], found.picture
        try:
            if shape.usage != "display":
                assert isinstance(data, bytes)
                return stored_number(data, shape, self.floats)
            chars = (
                data
                if isinstance(data, str)
                else data.decode(self.digits_encoding if shape.is_number else self.encoding)
            )
            if not _CONTROL.sub("", chars).strip():  # low or high values: never written
                return None
            if shape.is_number and len(data) < shape.digits:
                raise ValueError("the line ends in the middle of it")
            if shape.is_number:
                return display_number(chars, shape)
            if _CONTROL.search(chars := chars.strip(" \0")):
                raise ValueError("control characters, so the layout or `encoding:` is wrong for it")
        except UnicodeError:
            return f"{FAULTY}not {self.encoding} text"
        except ValueError as error:
            return f"{FAULTY}{error}"
        return chars
