"""Reads Debezium's change events, with or without the `schema` and `payload` envelope."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.spool import Row
from whctl.config.tables import Column, Table
from whctl.sources.files.json_records import Number, cell_of, records_of, within_nesting
from whctl.sources.header import Header
from whctl.sources.raw import Raw
from whctl.sources.values.reading import FAULTY

_PLACEHOLDER = "__debezium_unavailable_value"
_PLACEHOLDERS = (_PLACEHOLDER, base64.b64encode(_PLACEHOLDER.encode()).decode(), [_PLACEHOLDER])
_OPS = {"c": "insert", "r": "insert", "u": "update", "d": "delete"}
_EPOCH = datetime(1970, 1, 1)
_NANOSECONDS_IN = {"": 10**6, "Micro": 10**3, "Nano": 1}


def read(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    """Reads a file of events. The `columns` are the table's own, and then those of `whctl.config.debezium`."""
    with within_nesting():
        return Raw(stored=True, marked=True).with_rows(con, columns, _rows(path, table, len(columns)))


def _rows(path: Path, table: Table, width: int) -> Iterator[Row]:
    wanted, seen = table.settings.records, set()
    as_json = table.settings.model_copy(update={"format": "json" if path.suffix == ".json" else "jsonl", "records": ""})
    for record in records_of(path, replace(table, settings=as_json)):
        is_wrapped = isinstance(record.value, dict) and "payload" in record.value
        event = record.value["payload"] if is_wrapped else record.value
        if event is None and not record.problem:
            continue  # a tombstone, which only follows a delete
        try:
            name = event["source"].get("table")
            if event["op"] == "m" or (
                wanted and wanted not in (name, f"{event['source'].get('schema') or event['source'].get('db')}.{name}")
            ):
                continue
            seen.add(name)
            if len(seen) > 1:
                raise SourceError(f"it has events of {' and '.join(map(str, seen))}. Name one table in `records:`.")
            if event["op"] == "t":
                raise SourceError(
                    f"line {record.line} truncates the table. Take a new snapshot, and load it with --restart {table.label}."
                )
            yield *_cells(event, record.value.get("schema") if is_wrapped else None, table, record.line), record.line
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
            yield *[None] * width, record.line, record.problem or "not a Debezium change event", record.text.strip()


def _cells(event: dict[str, Any], schema: Any, table: Table, line: int) -> list[object]:
    is_delete, before = event["op"] == "d", event.get("before") or {}
    row = before if is_delete else event["after"]
    fields: list[Any] = next(
        (part["fields"] for part in (schema or {}).get("fields", []) if part["field"] == "after"), []
    )
    described, header = {field["field"]: field for field in fields}, Header(list(row))
    if not is_delete:
        header.require(table.columns)
    cells: list[object] = []
    unavailable = ""
    for column in table.columns:
        name = next((header.names[index] for index in header.matches(column)), "")
        # A delete's other values may be mere defaults.
        value = None if is_delete and column not in table.key else row.get(name)
        if value in _PLACEHOLDERS:
            value = before.get(name)
            if value is None or value in _PLACEHOLDERS:
                value, unavailable = None, f"{unavailable}{column.slot},"
        cells.append(None if value is None else cell_of([_decoded(value, described.get(name), column)], column, line))
    return [*cells, _OPS.get(event["op"], event["op"]), _position(event), _time(event), unavailable]


def _decoded(value: Any, field: dict[str, Any] | None, column: Column) -> Any:
    """Decodes a value that Debezium writes as a count of days or time units, or in base64."""
    kind = (field or {}).get("name", "").rpartition(".")[2]
    if field and kind == "Decimal" and not isinstance(value, Number):
        return _decimal(value, field["parameters"]["scale"])
    if column.type.is_number and isinstance(value, dict) and value.keys() == {"scale", "value"}:
        return _decimal(value["value"], value["scale"])
    if column.type.kind == "blob":
        return base64.b64decode(value, validate=True).hex()
    if column.type.kind == "json" and isinstance(value, str):
        return Number(value)  # already JSON, and so to be left as it is written
    if not isinstance(value, Number):
        return value
    if kind == "Date" or (not kind and column.type.kind == "date" and not column.date_format):
        return str(date(1970, 1, 1) + timedelta(days=int(value)))
    if kind.endswith(("Time", "Timestamp")):
        moment = _EPOCH + timedelta(microseconds=int(value) * _NANOSECONDS_IN[kind.partition("Time")[0]] // 1000)
        return str(moment if kind.endswith("stamp") or moment.date() != _EPOCH.date() else moment.time())
    if column.type.kind in ("timestamp", "time") and not column.date_format:
        return (
            FAULTY
            + "its unit is not known: turn on the converter's schemas, or set `date_format:` to unix_ms or unix_us"
        )
    return value


def _decimal(encoded: str, scale: str) -> Number:
    unscaled = int.from_bytes(base64.b64decode(encoded, validate=True), signed=True)
    return Number(f"{Decimal(f'{unscaled}e{-int(scale)}'):f}")


def _time(event: dict[str, Any]) -> str:
    """Returns the event's time.

    MySQL logs whole seconds, so a snapshot's time is cut to match. Old connectors give a snapshot the time 0, and then
    the event's own `ts_ms` is used.
    """
    source = event["source"]
    milliseconds = int(source.get("ts_ms") or 0) or int(event["ts_ms"])
    return f"{_EPOCH + timedelta(milliseconds=milliseconds // 1000 * 1000 if 'file' in source else milliseconds)}+00:00"


def _position(event: dict[str, Any]) -> int:
    """Returns the event's log position as one integer, which rises with a key's changes."""
    source = event["source"]
    if "file" in source:
        return (int(source["file"].rpartition(".")[2]) << 32 | int(source["pos"])) << 12 | min(
            int(source.get("row") or 0), 4095
        )
    return int(source.get("lsn") or source.get("scn") or event["ts_ms"])
