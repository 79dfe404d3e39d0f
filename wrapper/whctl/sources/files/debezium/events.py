"""Reads Debezium's change events, with or without the `schema` and `payload` envelope."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.spool import Row
from whctl.config.tables import Column, Table
from whctl.sources.files.debezium.positions import origin_of, position_of, time_of
from whctl.sources.files.debezium.values import decoded, is_placeholder
from whctl.sources.files.json_parsing import records_of, within_nesting
from whctl.sources.files.json_records import cell_of
from whctl.sources.header import Header
from whctl.sources.raw import Raw

_OPS = {"c": "insert", "r": "insert", "u": "update", "d": "delete"}


def read(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    """Reads a file of events. The `columns` are the table's own, and then those of `whctl.config.debezium`.

    The result's `cursor` has the full name of the `table` that the events are of, if there are any.
    """
    raw = Raw(stored=True, marked=True, cursor={})
    with within_nesting():
        return raw.with_rows(con, columns, _rows(path, table, len(columns), raw.cursor))


def _rows(path: Path, table: Table, width: int, found: dict[str, str]) -> Iterator[Row]:
    as_json = table.settings.model_copy(update={"format": "json" if path.suffix == ".json" else "jsonl", "records": ""})
    for record in records_of(path, replace(table, settings=as_json)):
        is_wrapped = isinstance(record.value, dict) and "payload" in record.value
        event = record.value["payload"] if is_wrapped else record.value
        if event is None and not record.problem:
            continue  # a tombstone, which only follows a delete
        try:
            if event["op"] == "m" or not (name := _name_if_wanted(event["source"], table.settings.records)):
                continue
            if found.setdefault("table", name) != name:
                raise SourceError(f"it has events of {found['table']} and {name}. Name one table in `records:`.")
            if event["op"] == "t":
                raise SourceError(
                    f"line {record.line} truncates the table. Take a new snapshot, and load it with --restart {table.label}."
                )
            yield *_cells(event, record.value.get("schema") if is_wrapped else None, table, record.line), record.line
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
            yield *[None] * width, record.line, record.problem or "not a Debezium change event", record.text.strip()


def _name_if_wanted(source: dict[str, Any], wanted: str | None) -> str | None:
    """Returns the full name of the event's table, unless `wanted` names another."""
    database, schema, name = (source.get(part) for part in ("db", "schema", "table"))
    full = ".".join(filter(None, (database, schema, name))) or "a table with no name"
    return full if wanted in (None, name, f"{schema}.{name}", f"{database}.{name}", full) else None


def _cells(event: dict[str, Any], schema: Any, table: Table, line: int) -> list[object]:
    is_delete, before = event["op"] == "d", event.get("before") or {}
    row = before if is_delete else event["after"]
    parts = {part["field"]: part.get("fields", []) for part in (schema or {}).get("fields", [])}
    described = {field["field"]: field for field in parts.get("after") or parts.get("before", [])}
    header = Header(list(row))
    if not is_delete:
        header.require(table.columns)
    cells: list[object] = []
    unavailable = ""
    for column in table.columns:
        name = next((header.names[index] for index in header.matches(column)), "")
        # A delete's other values may be mere defaults.
        value = None if is_delete and column not in table.key else row.get(name)
        if is_placeholder(value):
            value = before.get(name)
            if value is None or is_placeholder(value):
                value, unavailable = None, f"{unavailable}{column.slot},"
        cells.append(
            None if value is None else cell_of([decoded(value, described.get(name), column, table)], column, line)
        )
    position, tie_break = position_of(event, line)
    return [
        *cells,
        _OPS.get(event["op"], event["op"]),
        position,
        time_of(event),
        unavailable,
        origin_of(event),
        tie_break,
    ]
