"""Writes MySQL's binary JSON as the server does. The format is described in the server's json_binary.h."""

import base64
import json
import struct
from decimal import Decimal

from pymysqlreplication.constants import FIELD_TYPE
from pymysqlreplication.util.bytes import decode_decimal, decode_variable_length

_LITERAL, _DOUBLE, _STRING, _OPAQUE = 4, 11, 12, 15
_INTEGERS = {5: "<h", 6: "<H", 7: "<i", 8: "<I", 9: "<q", 10: "<Q"}
_MOMENTS = (FIELD_TYPE.DATE, FIELD_TYPE.TIME, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP)


def json_text(document: bytes) -> str:
    return _value(document[0], memoryview(document)[1:]) if document else "null"


def _value(kind: int, data: memoryview) -> str:
    if kind < _LITERAL:
        return _container(data, is_object=kind < 2, width=4 if kind % 2 else 2)
    if kind == _LITERAL:
        return ("null", "true", "false")[data[0]]
    if kind in _INTEGERS:
        return str(struct.unpack_from(_INTEGERS[kind], data)[0])
    if kind == _DOUBLE:
        return _double(struct.unpack_from("<d", data)[0])
    if kind == _STRING:
        return _string(_sized(data))
    if kind == _OPAQUE:
        return _opaque(data[0], _sized(data[1:]))
    raise ValueError(f"unknown JSON type {kind}")


def _container(data: memoryview, *, is_object: bool, width: int) -> str:
    def number(offset: int, size: int = width) -> int:
        return int.from_bytes(data[offset : offset + size], "little")

    count, items = number(0), []
    values_at = 2 * width + (count * (width + 2) if is_object else 0)
    for index in range(count):
        entry = values_at + index * (1 + width)
        kind = data[entry]
        is_inline = kind == _LITERAL or (kind in _INTEGERS and struct.calcsize(_INTEGERS[kind]) <= width)
        item = _value(kind, data[entry + 1 :] if is_inline else data[number(entry + 1) :])
        if is_object:
            key = 2 * width + index * (width + 2)
            item = f"{_string(data[number(key) : number(key) + number(key + width, 2)])}: {item}"
        items.append(item)
    return ("{%s}" if is_object else "[%s]") % ", ".join(items)


def _sized(data: memoryview) -> memoryview:
    length, start = decode_variable_length(data)
    return data[start : start + length]


def _string(data: memoryview) -> str:
    return json.dumps(str(data, "utf-8"), ensure_ascii=False)


def _double(value: float) -> str:
    number = Decimal(repr(value)).normalize()
    whole_digits, digits = number.adjusted() + 1, len(number.as_tuple().digits)
    is_fixed = whole_digits >= -14 and (whole_digits <= 15 or digits > whole_digits)
    text = f"{number:f}" if is_fixed else f"{number:e}".replace("e+", "e")
    return text if "." in text or "e" in text else f"{text}.0"


def _opaque(field_type: int, data: memoryview) -> str:
    """Writes a value of one of SQL's types."""
    if field_type == FIELD_TYPE.NEWDECIMAL:
        return f"{decode_decimal(bytes(data)):f}"
    if field_type not in _MOMENTS:
        return json.dumps(f"base64:type{field_type}:{base64.encodebytes(data).decode().rstrip()}")
    [packed] = struct.unpack_from("<q", data)
    whole, fraction = divmod(abs(packed), 1 << 24)
    day, clock = (0, whole) if field_type == FIELD_TYPE.TIME else divmod(whole, 1 << 17)
    date = f"{(day >> 5) // 13:04}-{(day >> 5) % 13:02}-{day % 32:02}"
    time = f"{'-' * (packed < 0)}{clock >> 12:02}:{(clock >> 6) % 64:02}:{clock % 64:02}.{fraction:06}"
    return json.dumps({FIELD_TYPE.DATE: date, FIELD_TYPE.TIME: time}.get(field_type, f"{date} {time}"))
