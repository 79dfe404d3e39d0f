"""Parses JSON Lines and JSON documents into records, which may be the items of arrays inside other records."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from whctl.common.errors import SourceError
from whctl.config.tables import PARENT, POSITION, Column, Table
from whctl.sources.files import limits, text
from whctl.sources.files.formats import format_of
from whctl.sources.header import Header
from whctl.sources.values.reading import FAULTY


class Number(str):
    """A JSON number, as it was written: no digit is lost to floating point."""


@dataclass(frozen=True, slots=True)
class Record:
    line: int
    text: str
    value: Any
    problem: str | None = None
    parents: tuple[dict[str, Any], ...] = ()
    """The records that hold it, nearest first."""
    position: int = 1
    """Its place in its array."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        members[name] = value if members.get(name, value) == value else FAULTY + "the record gives it two values"
    return members


_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_object)
_BLANKS = re.compile(r"[ \t\r\n\x1a]*")
_TOO_DEEP = f"is nested more than {limits.NESTING} deep, which is past the limit."


def is_own(column: Column) -> bool:
    """Whether the column is one of the record's own fields."""
    return not any(name.startswith((PARENT, POSITION)) for name in column.source_names[:1])


def records_of(path: Path, table: Table) -> Iterator[Record]:
    if format_of(path.name, table) != "jsonl":
        return Document(path, table).records()
    lines = _json_lines(text.lines(path, text.encoding_of(path, table.settings.encoding)))
    return _within(lines, _steps(table.settings.records or ""), table)


def _steps(path: str) -> list[str]:
    return list(filter(None, path.split(".")))


def _within(records: Iterable[Record], path: Sequence[str], table: Table) -> Iterator[Record]:
    """Yields the items at this path in each record. A record may lack it, but not all may, unless the columns are optional."""
    found: set[int] = set()
    levels = max((column.source_names[0].count(PARENT) for column in table.parent_key), default=0)

    def descend(record: Record, value: Any, depth: int, parents: tuple[dict[str, Any], ...]) -> Iterator[Record]:
        inner = value.get(path[depth]) if isinstance(value, dict) else None
        if isinstance(value, dict) and path[depth] in value:
            found.add(depth if inner else len(path) - 1)
        if not inner and table.item_position and len(parents) - len(record.parents) >= levels:
            yield Record(record.line, "{}", {}, None, parents, position=0)
        for position, item in enumerate(inner if isinstance(inner, list) else [inner] * (inner is not None), 1):
            if depth + 1 == len(path):
                yield Record(record.line, written(item), item, None, parents, position)
            else:
                yield from descend(record, item, depth + 1, (item, *parents) if isinstance(inner, list) else parents)

    is_any = False
    for record in records:
        is_any = True
        if path and isinstance(record.value, dict):
            yield from descend(record, record.value, 0, (record.value, *record.parents))
        else:
            yield record
    is_required = any(is_own(column) and not column.optional for column in table.columns)
    if path and is_any and is_required and len(path) - 1 not in found:
        raise SourceError(f"it has no `{path[len(found)]}` where `records:` expects it.")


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


class Document:
    """Walks down to the list of records by hand, since `json` does not say on which line a value starts."""

    def __init__(self, path: Path, table: Table) -> None:
        if path.stat().st_size > limits.IN_MEMORY_BYTES:
            raise SourceError(
                f"a JSON document is limited to {limits.IN_MEMORY_BYTES >> 30} GB. JSON Lines has no limit."
            )
        self.text = text.whole(path, text.encoding_of(path, table.settings.encoding))
        self.table, self.columns = table, list(filter(is_own, table.read_columns))
        self.at, self.line, self.counted_to = 0, 1, 0

    def records(self) -> Iterator[Record]:
        declared = self.table.settings.records
        with _as_source_errors():
            path = self._list_in_wrapper() if declared is None else _steps(declared)
            needs_parent = path and len(self.columns) < len(self.table.read_columns)
            wrapper = self.wrapper() if needs_parent else None
            if needs_parent and not wrapper and self._peek() == "{":  # one object after another
                yield from _within(self._sequence(), path, self.table)
            while self._peek():
                yield from self._descend(path, (wrapper,) if wrapper else ())

    def wrapper(self) -> dict[str, Any] | None:
        """Returns the document, if it is one object."""
        if self._peek() != "{":
            return None
        with _as_source_errors():
            wrapper, end = _DECODER.raw_decode(self.text, self.at)
        return dict(wrapper) if _BLANKS.fullmatch(self.text, end) else None

    def _sequence(self) -> Iterator[Record]:
        while self._peek():
            yield self._value()

    def _list_in_wrapper(self) -> list[str]:
        """Returns the path to the list of records in a document that is one object.

        The path is empty if the document has another shape, or the object is itself the only record.
        """
        if (wrapper := self.wrapper()) is None:
            return []
        members = list(flattened(wrapper))
        lists = {
            name: [item for item in value if isinstance(item, dict)]
            for name, value in members
            if isinstance(value, list)
        }
        paths = [name for name, items in lists.items() if self._has_columns(items)]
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

    def _descend(self, path: list[str], parents: tuple[dict[str, Any], ...]) -> Iterator[Record]:
        if self._peek() == "[":
            items = (
                replace(self._value(), parents=parents, position=n) for n, _ in enumerate(self._items("[", "]"), 1)
            )
            yield from _within(items, path, self.table)
            return
        if not path:
            if (record := self._value()).value is not None:
                yield replace(record, parents=parents)
            return
        found = False
        for _ in self._items("{", "}") if self._peek() == "{" else []:
            name = self._value().value
            self._expect(":")
            if name == path[0]:
                found = True
                yield from self._descend(path[1:], parents)
            else:
                self._value()
        if not found and not (parents and all(column.optional for column in self.columns)):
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


@contextmanager
def _as_source_errors() -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise SourceError(f"it is not valid JSON, or is cut short: line {error.lineno}: {error.msg}.") from None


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


def written(value: Any) -> str:
    match value:
        case Number():
            return value
        case dict():
            return "{" + ",".join(f"{written(name)}:{written(item)}" for name, item in value.items()) + "}"
        case list():
            return "[" + ",".join(map(written, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
