"""Reads JSON Lines, and JSON documents that hold a list of records."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.spool import Row
from whctl.config.names import folded
from whctl.config.tables import Column, Table
from whctl.sources.files import limits, text
from whctl.sources.files.formats import format_of
from whctl.sources.files.trailer import without_trailer
from whctl.sources.header import Header
from whctl.sources.raw import Found, Raw
from whctl.sources.values.reading import FAULTY, NATIVE


class Number(str):
    """A JSON number, as it was written: no digit is lost to floating point."""


@dataclass(frozen=True, slots=True)
class Record:
    line: int
    text: str
    value: Any
    problem: str | None = None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        members[name] = value if members.get(name, value) == value else FAULTY + "the record gives it two values"
    return members


_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_object)
_BLANKS = re.compile(r"[ \t\r\n\x1a]*")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"is nested more than {limits.NESTING} deep, which is past the limit."


def read(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    def reading(exact: Collection[Column], spellings: dict[Column, set[str]]) -> Raw:
        raw = Raw(marked=True)
        records = without_trailer(records_of(path, table), lambda last: last.text, table, raw)
        with within_nesting():
            return raw.with_rows(con, columns, _rows(records, table, columns, exact, spellings))

    spellings: dict[Column, set[str]] = {column: set() for column in columns}
    raw = reading((), spellings)
    # `fee%` is not another spelling of `fee$`: where a file has both, a record that lacks one must not be given the other.
    if not (
        exact := [column for column, found in spellings.items() if len(found) > len({folded(name) for name in found})]
    ):
        return raw
    for column in exact:
        if not spellings[column] & set(map(_with_symbols, column.source_names)):
            raise SourceError(
                f"{' and '.join(sorted(spellings[column]))} could each be {column.name}. Choose one with `from:`."
            )
    con.execute(f"drop table {raw.relation}")
    return reading(exact, spellings)


def _with_symbols(name: str) -> str:
    """Folds a name, but keeps the marks that do more than separate its words."""
    return "".join(folded(part) for part in re.split(r"([^\w\s.-])", name) if part.strip("_ .-"))


def discover(path: Path, table: Table) -> list[Found]:
    """Finds the columns of an undeclared file: every field of every record, with nested objects flattened."""
    with within_nesting():
        records = (record.value for record in records_of(path, table) if isinstance(record.value, dict))
        is_object: dict[str, bool] = {}
        for name, value in (member for record in records for member in flattened(record)):
            is_object[name] = is_object.get(name, False) or isinstance(value, dict)
    limits.check_columns(len(is_object), 1)
    return [Found([name for name, nested in is_object.items() if not nested])]


def records_of(path: Path, table: Table) -> Iterator[Record]:
    if format_of(path, table) == "jsonl":
        return _json_lines(text.lines(path, text.encoding_of(path, table.settings.encoding)))
    if path.stat().st_size > limits.IN_MEMORY_BYTES:
        raise SourceError(f"a JSON document is limited to {limits.IN_MEMORY_BYTES >> 30} GB. JSON Lines has no limit.")
    return _Document(path, table).records()


@contextmanager
def within_nesting() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise SourceError(f"it {_TOO_DEEP}") from None


def _json_lines(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if _BLANKS.fullmatch(line):
            continue
        try:
            yield Record(number, line, _DECODER.decode(line.rstrip("\x1a")))
        except ValueError as error:
            if line.strip() in ("[", "{"):
                raise SourceError(
                    f"the record on line {number} runs over several lines. Name the file .json, or set `format: json`."
                ) from None
            if not line.endswith(("\n", "\r")) and line.lstrip().startswith("{"):
                raise SourceError(f"it is cut off in the middle of line {number}. Have it delivered again.") from None
            yield Record(number, line, None, f"not JSON: {getattr(error, 'msg', error)}")


class _Document:
    """Walks down to the list of records by hand, since `json` does not say on which line a value starts."""

    def __init__(self, path: Path, table: Table) -> None:
        self.text = text.whole(path, text.encoding_of(path, table.settings.encoding))
        self.records_path = table.settings.records
        self.columns = table.read_columns
        self.at, self.line, self.counted_to = 0, 1, 0

    def records(self) -> Iterator[Record]:
        try:
            path = (
                self._list_in_wrapper()
                if self.records_path is None
                else list(filter(None, self.records_path.split(".")))
            )
            while self._peek():
                yield from self._descend(path)
        except json.JSONDecodeError as error:
            raise SourceError(f"it is not valid JSON, or is cut short: line {error.lineno}: {error.msg}.") from None

    def _list_in_wrapper(self) -> list[str]:
        """Returns the path to the list of records in a document that is one object.

        The path is empty if the document has another shape, or the object is itself the only record.
        """
        if self._peek() != "{":
            return []
        wrapper, end = _DECODER.raw_decode(self.text, self.at)
        if not _BLANKS.fullmatch(self.text, end):
            return []
        members = list(flattened(wrapper))
        lists = {
            name: [item for item in value if isinstance(item, dict)]
            for name, value in members
            if isinstance(value, list)
        }
        paths = [name for name, items in lists.items() if (self._has_columns(items) if self.columns else items)]
        if len(paths) + (is_record := self._has_columns([wrapper])) > 1:
            named = " or ".join([*paths, *['the object itself (`records: ""`)'] * is_record])
            raise SourceError(f"its records could be in {named}. Choose with `records:`.")
        if not (paths or is_record):
            raise SourceError(
                "it holds no list of records with the declared columns. If one is empty, name it in `records:`."
            )
        return paths[0].split(".") if paths else []

    def _has_columns(self, records: list[dict[str, Any]]) -> bool:
        header = Header(list({name for record in records[:1000] for name, _ in flattened(record)}))
        return 2 * header.found(self.columns) > len(self.columns)

    def _descend(self, path: list[str]) -> Iterator[Record]:
        if not path:
            for _ in self._items("[", "]") if self._peek() == "[" else [None]:
                yield self._value()
            return
        found = False
        for _ in self._items("{", "}") if self._peek() == "{" else []:
            name = self._value().value
            self._expect(":")
            if name == path[0]:
                found = True
                yield from self._descend(path[1:])
            else:
                self._value()
        if not found:
            raise SourceError(f"it has no `{path[0]}` where `records:` expects it.")

    def _items(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._expect(",")
        self.at += 1

    def _value(self) -> Record:
        self._peek()
        start = self.at
        value, self.at = _DECODER.raw_decode(self.text, start)
        self.line += self.text.count("\n", self.counted_to, start)
        self.counted_to = start
        return Record(self.line, self.text[start : self.at], value)

    def _peek(self) -> str:
        blanks = _BLANKS.match(self.text, self.at)
        self.at = blanks.end() if blanks else self.at
        return self.text[self.at : self.at + 1]

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise json.JSONDecodeError(f"Expecting '{mark}'", self.text, self.at)
        self.at += 1


def _rows(
    records: Iterable[Record],
    table: Table,
    columns: Sequence[Column],
    exact: Collection[Column],
    spellings: dict[Column, set[str]],
) -> Iterator[Row]:
    """Yields each record's cells, and notes the `spellings` that each column was found under. The `exact` ones take only their own.

    A record may leave out a null, but a column that no record has is an error, as it would be in a header.
    """
    seen: dict[str, None] = {}
    null_names: set[str] = set()
    declared = {name for column in columns for name in column.source_names}

    @lru_cache(maxsize=1024)
    def indexes(names: tuple[str, ...]) -> list[list[int]]:
        # `_id` is not another spelling of `id`: a record that lacks one must not be given the other.
        header = Header([name if not name.startswith("_") or name in declared else "" for name in names])
        found = [list(header.matches(column)) for column in columns]
        for column, at in zip(columns, found, strict=True):
            if column in exact:
                at[:] = [
                    index for index in at if _with_symbols(names[index]) in map(_with_symbols, column.source_names)
                ]
            spellings[column].update(_with_symbols(names[index]) for index in at)
        seen.update(dict.fromkeys(header.names if len(seen) < limits.COLUMNS else [names[at[0]] for at in found if at]))
        return found

    only_deletes = True
    for record in records:
        if not isinstance(record.value, dict):
            yield *[None] * len(columns), record.line, record.problem or "not a JSON object", record.text.strip()
            continue
        members = list(flattened(record.value))
        limits.check_columns(len(members), record.line)
        found = indexes(tuple(name for name, _ in members))
        cells = [
            cell_of([members[index][1] for index in at], column, record.line)
            for at, column in zip(found, columns, strict=True)
        ]
        if not all(found):
            null_names.update(folded(name) for name, value in members if value is None)
        op = cells[columns.index(table.op)] if table.op else None
        only_deletes = only_deletes and (op or "").lower() in ("d", "delete")
        yield *cells, record.line
    if not only_deletes:
        under_null = [column for column in columns if folded(column.source_names[0]).startswith(tuple(null_names))]
        Header(list(seen)).require([column for column in columns if column not in under_null])


def flattened(members: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    """Yields each member, and each member of a member under a name such as `address.city`."""
    for name, value in members.items():
        yield prefix + name, value
        if isinstance(value, dict | list) and _depth(value) + depth > limits.NESTING:
            raise SourceError(f"it {_TOO_DEEP}")
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.", depth + 1)


def _depth(value: Any) -> int:
    if isinstance(value, dict | list):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0


def cell_of(values: list[Any], column: Column, line: int) -> str | None:
    value = values[0] if values else None
    if any(other != value for other in values):
        return FAULTY + "several of the record's fields have this name: choose one with `from:`"
    if value is None:
        return None
    if isinstance(value, Number) and column.type.is_number:
        return NATIVE + value
    cell = value if isinstance(value, str) and column.type.kind != "json" else _written(value)
    if len(cell) > limits.FIELD_CHARACTERS:
        raise SourceError(f"a field on line {line} is longer than the limit of {limits.FIELD_CHARACTERS:,} characters.")
    return FAULTY + "holds half of a Unicode character" if not cell.isascii() and _LONE_SURROGATE.search(cell) else cell


def _written(value: Any) -> str:
    match value:
        case Number():
            return value
        case dict():
            return "{" + ",".join(f"{_written(name)}:{_written(item)}" for name, item in value.items()) + "}"
        case list():
            return "[" + ",".join(map(_written, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
