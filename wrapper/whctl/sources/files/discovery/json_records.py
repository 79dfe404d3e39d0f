"""Finds the tables in an undeclared JSON file: its lists of records, and the arrays of objects inside those."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from whctl.common.errors import SourceError
from whctl.common.progress import excerpt
from whctl.config.names import snake_case
from whctl.config.tables import PARENT, POSITION, Table
from whctl.sources.files import limits, text
from whctl.sources.files.formats import format_of
from whctl.sources.files.found import Found
from whctl.sources.files.json_parsing import Document, flattened, records_of, within_nesting

_is_identifier = re.compile(r"(?:^|_)(?:id|uuid|guid|key|number|no|code|ref|sku)$").search


def discover(path: Path, table: Table) -> list[Found]:
    with within_nesting():
        wrapper = Document(path, table).wrapper() if format_of(path.name, table) == "json" else None
        members = dict(flattened(wrapper or {}))
        lists = [name for name, value in members.items() if _is_a_table(value) and _can_reach(wrapper, name)]
        is_a_record = any(snake_case(name) == "id" for name in members)
        starts = lists if lists and not is_a_record else [""]
        found = [each for start in starts for each in _tables(path, table, start, None, start * (len(starts) > 1))]
    if not found:
        raise SourceError("it holds no object, or list of objects.")
    rest = [name for name, value in members.items() if name not in starts and value and not isinstance(value, dict)]
    if rest and starts != [""]:
        found[0].left_out[excerpt(", ".join(rest), 60)] = (
            f"outside the list of records. `from: {PARENT}NAME` reads such a field"
        )
    encoding = text.encoding_of(path, table.settings.encoding)
    for each in found:
        each.encoding = encoding
    return found


def _is_a_table(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _can_reach(record: Any, name: str) -> bool:
    """Whether `records:` can name this field, as it cannot if one of its own names has a dot."""
    first, _, rest = name.partition(".")
    return isinstance(record, dict) and first in record and (not rest or _can_reach(record[first], rest))


def _tables(path: Path, table: Table, records: str, parent: Found | None, label: str) -> Iterator[Found]:
    """Yields the table of the records at this path, and then those of their arrays."""
    present, scalar, arrays, count = Counter[str](), set[str](), dict[str, bool](), 0
    identifiers: dict[str, set[str]] = {}
    for record in records_of(path, replace(table, settings=table.settings.model_copy(update={"records": records}))):
        count += isinstance(record.value, dict)
        for name, value in flattened(record.value) if isinstance(record.value, dict) else ():
            if name not in present and _is_identifier(snake_case(name)) and "." not in name:
                identifiers[name] = set()
            present[name] += 1
            if _is_a_table(value):
                arrays[name] = arrays.get(name, True) and _can_reach(record.value, name)
            elif value is not None and value != [] and not isinstance(value, dict):
                scalar.add(name)
            if name in identifiers and isinstance(value, str):
                identifiers[name].add(value)
        limits.check_columns(len(present), record.line)
    if not count:
        return
    objects = {name[: dot.start()] for name in present for dot in re.finditer(r"\.", name)}
    unique = [name for name, values in identifiers.items() if len(values) == count]
    own_key = sorted(unique, key=lambda name: snake_case(name) != "id")[:1]
    children = [name for name, is_reachable in arrays.items() if is_reachable and name not in scalar]
    found = Found([], label=label, parent=parent)
    is_identified = [name for name in own_key if not parent or snake_case(name) == "id"]
    if children and not is_identified:
        reason = "it lands as JSON text, and not as a table, since no field identifies the records that hold it"
        found.left_out, children = dict.fromkeys(children, reason), []
    if parent or children:
        found.key = [
            *(PARENT + name for name in (parent.key if parent else ())),
            *(is_identified if children else [POSITION]),
        ]
    names = [
        name for name in present if name not in children and (name in scalar or name in arrays or name not in objects)
    ]
    found.names = [*(name for name in found.key if name not in names), *names]
    # An API leaves out what is empty, so next month's records may all lack an array, or a field that some lack now.
    found.optional = {name for name in names if parent or present[name] < count}
    found.settings = {"records": records} if records or children or format_of(path.name, table) == "json" else {}
    yield found
    for name in children:
        yield from _tables(path, table, f"{records}.{name}".lstrip("."), found, name)
