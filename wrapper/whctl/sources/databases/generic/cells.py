"""Names SQLAlchemy's types as profiling and drift detection know them, and writes a driver's values as text."""

import json
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from sqlalchemy import types

from whctl.config.tables import Column
from whctl.sources.values.reading import FAULTY, NATIVE, NOT_TEXT

_NAMES: dict[type | tuple[type, ...], str] = {
    types.Boolean: "boolean",
    types.Integer: "bigint",
    types.Float: "double",
    types.Date: "date",
    types.Time: "time",
    types.Uuid: "uuid",
    types.JSON: "json",
    types.String: "text",
    (types.LargeBinary, types.BINARY, types.VARBINARY): "blob",
}


def type_name(stored: types.TypeEngine[Any]) -> str:
    if isinstance(stored, types.DateTime):
        return "timestamp with time zone" if stored.timezone else "datetime"
    if name := next((name for kind, name in _NAMES.items() if isinstance(stored, kind)), None):
        return name
    if isinstance(stored, types.Numeric):
        return f"decimal({stored.precision},{stored.scale or 0})" if stored.precision else "decimal"
    return type(stored).__name__.lower()


def as_text(value: Any, stored: str, column: Column) -> str | None:
    """Writes a value exactly, or marks it as faulty where the driver has already lost part of it."""
    match value:
        case None:
            return None
        case str():
            return value.encode().hex() if column.type.kind == "blob" else value
        case bool():
            return str(int(value)) if column.type.is_number else str(value).lower()
        case float() if stored.startswith("decimal"):
            return FAULTY + "the driver gives this decimal as a float, which may have lost digits"
        case int() | float() | Decimal():
            return NATIVE * column.type.is_number + (f"{value:f}" if isinstance(value, Decimal) else repr(value))
        case datetime() if stored.endswith("time zone") and not value.tzinfo:
            return FAULTY + "the driver gives this time without its zone: read a view that converts it to UTC"
        case datetime() | time():
            return value.isoformat().replace("T", " ")
        case bytes() | bytearray() | memoryview():
            return value.hex() if column.type.kind in ("blob", "uuid") else _decoded(bytes(value))
        case dict() | list():
            return json.dumps(value, ensure_ascii=False, default=str)
        case _ if hasattr(value, "read"):  # a large object, which the driver streams
            return as_text(value.read(), stored, column)
    return str(value)


def _decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return NOT_TEXT
