"""Reads JSON records: finds each declared column among their fields."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from whctl.common import sql
from whctl.common.errors import MissingColumnsError, SourceError
from whctl.common.spool import Row
from whctl.config.names import folded
from whctl.config.tables import PARENT, POSITION, Column, Table
from whctl.sources.files import limits
from whctl.sources.files.json_parsing import Number, Record, flattened, is_own, records_of, within_nesting, written
from whctl.sources.files.trailer import without_trailer
from whctl.sources.header import Header
from whctl.sources.raw import Raw
from whctl.sources.values.reading import FAULTY, NATIVE

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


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
        found = [list(header.matches(column)) if is_own(column) else [] for column in columns]
        for column, at in zip(columns, found, strict=True):
            if column in exact:
                at[:] = [
                    index for index in at if _with_symbols(names[index]) in map(_with_symbols, column.source_names)
                ]
            spellings[column].update(_with_symbols(names[index]) for index in at)
        seen.update(dict.fromkeys(header.names if len(seen) < limits.COLUMNS else [names[at[0]] for at in found if at]))
        return found

    outside = [index for index, column in enumerate(columns) if not is_own(column)]
    only_deletes, unseen = True, {index for index in outside if not columns[index].optional}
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
        for index in outside:
            values = _from_outside(record, columns[index])
            cells[index] = cell_of(values, columns[index], record.line)
            unseen -= {index} if values else set()
        if not all(found):
            null_names.update(folded(name) for name, value in members if value is None)
        op = cells[columns.index(table.op)] if table.op else None
        only_deletes = only_deletes and ((op or "").lower() in ("d", "delete") or not record.position)
        yield *cells, record.line
    if not only_deletes:
        under_null = [column for column in columns if folded(column.source_names[0]).startswith(tuple(null_names))]
        Header(list(seen)).require([column for column in columns if is_own(column) and column not in under_null])
        if unseen:
            raise MissingColumnsError(
                f"none of the records that hold its arrays has {columns[min(unseen)].source_names[0]}."
            )


def _from_outside(record: Record, column: Column) -> list[Any]:
    """Returns the record's position, or the values of the field of an enclosing record that the column names."""
    name = column.source_names[0]
    if name == POSITION:
        return [Number(record.position)]
    field, levels = name.replace(PARENT, ""), name.count(PARENT)
    if levels > len(record.parents):
        raise SourceError(f"its records are not inside others, so there is no {name}. See `records:`.")
    parent = record.parents[levels - 1]
    if field in parent:
        return [parent[field]]
    members = [member for member in flattened(parent) if not member[0].startswith("_")]
    found = Header([name for name, _ in members]).matches(replace(column, source_names=(field,)))
    return [members[index][1] for index in found]


def cell_of(values: list[Any], column: Column, line: int) -> str | None:
    value = values[0] if values else None
    if any(other != value for other in values):
        return FAULTY + "several of the record's fields have this name: choose one with `from:`"
    if value is None:
        return None
    if isinstance(value, Number) and column.type.is_number:
        return NATIVE + value
    cell = value if isinstance(value, str) and column.type.kind != "json" else written(value)
    if len(cell) > limits.FIELD_CHARACTERS:
        raise SourceError(f"a field on line {line} is longer than the limit of {limits.FIELD_CHARACTERS:,} characters.")
    return FAULTY + "holds half of a Unicode character" if not cell.isascii() and _LONE_SURROGATE.search(cell) else cell
