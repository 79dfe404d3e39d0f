"""Writes the values of a logged row as `Server.as_text` has the server write them."""

import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from pymysqlreplication.constants import NONE_SOURCE

from whctl.common.errors import SourceError
from whctl.sources.databases.logs import Image
from whctl.sources.databases.mysql.binary_json import json_text
from whctl.sources.databases.mysql.database import BINARY, in_hex
from whctl.sources.values.reading import FAULTY

_ZERO_DATE = FAULTY + "a date with zeros in it"
# MySQL's latin1 is Windows-1252, but for the five bytes which that leaves undefined. Those stand for themselves.
_LATIN1 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)}


def rows_of(event: Any) -> Iterator[tuple[Image | None, Image | None] | None]:
    """Yields each row before and after its change, or None for one that was logged without all of its columns."""
    for column in event.columns:  # the library's own decoding raises an error at a byte that it does not know
        if column.character_set_name not in (None, "binary", "latin-1") and not (
            column.enum_values or column.set_values
        ):
            column.logged_in, column.character_set_name = column.character_set_name, "latin-1"
    # The library's own JSON has no null, and loses the types of dates.
    event.packet.read_binary_json = lambda size, _: json_text(event.packet.read_length_coded_pascal_string(size))
    is_insert = type(event).__name__.startswith("Write")
    for row in event.rows:
        sides = ("before_", "after_") if "after_values" in row else (None, "") if is_insert else ("", None)
        if any(NONE_SOURCE.COLS_BITMAP in row[f"{side}none_sources"].values() for side in sides if side is not None):
            yield None
        else:
            before, after = (
                None if side is None else _image(event, row[f"{side}values"], row[f"{side}none_sources"])
                for side in sides
            )
            yield before, after


def _image(event: Any, values: dict[str, Any], nones: dict[str, str]) -> Image:
    """Returns a logged row, with its text decoded and its zero dates marked. The library gives None for an empty set too."""
    for column in event.columns:
        value = values[column.name]
        if value is None and nones.get(column.name, NONE_SOURCE.NULL) != NONE_SOURCE.NULL:
            values[column.name] = "" if nones[column.name] == NONE_SOURCE.EMPTY_SET else _ZERO_DATE
        elif isinstance(value, set):
            values[column.name] = ",".join(member for member in column.set_values if member in value)
        elif isinstance(value, str) and hasattr(column, "logged_in") and not value.isascii():
            values[column.name] = _decoded(value, column.logged_in)
    return values


def _decoded(text: str, encoding: str) -> str:
    if encoding in ("cp1252", "latin1"):
        return text.translate(_LATIN1)
    try:
        return text.encode("latin-1").decode(encoding)
    except (UnicodeDecodeError, LookupError):
        return FAULTY + "not valid text in its character set"


def cell(value: Any, stored: str) -> object:
    """Formats a logged value as `Server.as_text` would.

    It restores the zero bytes that end a fixed-width binary value, which the log leaves off.
    """
    kind, _, size = stored.partition(")")[0].partition("(")
    if BINARY.match(kind):
        data = value if isinstance(value, bytes) else value.encode()
        return in_hex(data.ljust(int(size) if kind == "binary" else 0, b"\0"))
    if kind == "uuid":
        return str(uuid.UUID(bytes=(value or b"").ljust(16, b"\0")))
    if kind == "bit":
        return str(int(value, 2))
    if kind == "year":
        return "0" if value == 1900 else str(value)
    places = int(size) if size.isdigit() else 0
    if isinstance(value, datetime):
        text = value.isoformat(" ", "microseconds")
        if kind == "timestamp":
            return f"{text}+00" if value > datetime(1970, 1, 1) else "0000-00-00"
        return text[: 20 + places].rstrip(".")
    if isinstance(value, timedelta):
        if places and value < timedelta():
            return FAULTY + "a negative time with a fraction cannot be read from the binlog"
        minutes, seconds = divmod(abs(value) // timedelta(seconds=1), 60)
        fraction = f".{abs(value).microseconds:06}"[: places + 1].rstrip(".")
        return f"{'-' * (value < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"
    if isinstance(value, bytes):
        raise SourceError(
            f"the binlog's form of the type {stored} cannot be read. Use `trigger`, `timestamp` or `compare`."
        )
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
