"""Decodes an event's values as its schema says or, without one, as the declaration does. What neither says is refused."""

import base64
import hashlib
import uuid
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from whctl.common.errors import SourceError
from whctl.config.tables import Column, Table
from whctl.sources.files.json_parsing import Number
from whctl.sources.values.reading import FAULTY, NOT_TEXT

_EPOCH = datetime(1970, 1, 1)
_DAY, _MILLISECOND, _MICROSECOND = 86_400 * 10**9, 10**6, 10**3
_NANOSECONDS = {
    "Date": _DAY,
    **{
        f"{unit}{kind}": size
        for unit, size in (("", _MILLISECOND), ("Micro", _MICROSECOND), ("Nano", 1))
        for kind in ("Time", "Timestamp")
    },
}
"""By the last part of a schema's name, the unit in which it counts. None of these types has a zone."""
_DECLARED_UNITS = {"unix_ms": _MILLISECOND, "unix_us": _MICROSECOND}
_TURN_ON_SCHEMAS = "turn on the converter's schemas, or "
_PLACEHOLDER = "__debezium_unavailable_value"
_BYTES = _PLACEHOLDER.encode()
_PLACEHOLDERS = (
    _PLACEHOLDER,
    base64.b64encode(_BYTES).decode(),
    _BYTES.hex(),
    str(uuid.UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3)),
    [str(byte) for byte in _BYTES],  # for an array of integers
    {_PLACEHOLDER: _PLACEHOLDER},  # for an hstore
    f'{{"{_PLACEHOLDER}":"{_PLACEHOLDER}"}}',
)


def is_placeholder(value: Any) -> bool:
    """Whether it is what Debezium sends for a large value that an update left unchanged, alone or in an array or a geometry."""
    if isinstance(value, dict) and "wkb" in value:
        value = value["wkb"]
    return value in _PLACEHOLDERS or (isinstance(value, list) and len(value) == 1 and value[0] in _PLACEHOLDERS)


def decoded(value: Any, field: dict[str, Any] | None, column: Column, table: Table) -> Any:
    """Returns the value as a JSON record would have it. `field` is its schema, if the event has one."""
    name = ((field or {}).get("name") or "").rpartition(".")[2]
    if isinstance(value, Number):
        return _counted(value, name, field, column)
    if field and name == "Decimal":
        return _decimal(value, field["parameters"]["scale"])
    if isinstance(value, dict) and value.keys() == {"scale", "value"} and (name or column.type.is_number):
        return _decimal(value["value"], value["scale"])
    if not isinstance(value, str):
        return value
    if name == "Bits" and column.type.kind != "blob":
        return Number(int.from_bytes(_from_base64(value), "little"))
    if field and field.get("type") == "bytes":
        return _bytes_as(_from_base64(value), column)
    if column.type.kind == "blob":
        if not (encoding := table.settings.binary):
            return FAULTY + "it may be hex or base64: set `binary:` to suit the connector's binary.handling.mode"
        return (bytes.fromhex(value) if encoding == "hex" else _from_base64(value)).hex()
    if not field and column.type.is_number and _is_encoded_decimal(value):
        raise SourceError(
            f"{column.name} comes in base64, with no scale: {_TURN_ON_SCHEMAS}set decimal.handling.mode=string in the connector."
        )
    return Number(value) if column.type.kind == "json" else value  # already JSON, and so to be left as it is written


def _counted(value: Number, name: str, field: dict[str, Any] | None, column: Column) -> Any:
    """Decodes a count of days or of smaller units as a date, or as a time on the source's own clock."""
    kind, unit = column.type.kind, _NANOSECONDS.get(name)
    if not unit and not field:
        unit = _DECLARED_UNITS.get(column.date_format or "") if kind in ("date", "timestamp", "time") else None
        unit = _DAY if kind == "date" and not column.date_format else unit
    if not unit:
        if kind in ("date", "timestamp", "time") and not column.date_format:
            advice = "" if field else _TURN_ON_SCHEMAS
            return f"{FAULTY}its unit is not known: {advice}set `date_format:` to unix_ms or unix_us"
        return value
    try:
        moment = _EPOCH + timedelta(microseconds=int(value) * unit // 1000)
    except OverflowError:
        return FAULTY + "not a date in the years 1 to 9999"
    if name.endswith("Time") or (kind == "time" and not name):
        return str(moment.time()) if moment.date() == _EPOCH.date() else FAULTY + "not a time of day"
    return str(moment.date() if unit == _DAY else moment)


def _decimal(encoded: str, scale: str) -> Number:
    unscaled = int.from_bytes(_from_base64(encoded), signed=True)
    return Number(f"{Decimal(f'{unscaled}e{-int(scale)}'):f}")


def _is_encoded_decimal(value: str) -> bool:
    """Whether it is base64 and no number. Some base64 looks like a number, so one such value refuses the whole file."""
    try:
        float(value)
    except ValueError:
        return bool(value) and len(value) % 4 == 0 and value.rstrip("=").replace("+", "0").replace("/", "0").isalnum()
    return False


def _from_base64(text: str) -> bytes:
    return base64.b64decode(text, altchars=b"-_" if "-" in text or "_" in text else None, validate=True)


def _bytes_as(data: bytes, column: Column) -> str:
    try:
        return data.hex() if column.type.kind in ("blob", "uuid") else data.decode()
    except UnicodeDecodeError:
        return NOT_TEXT
