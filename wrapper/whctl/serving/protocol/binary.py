"""Converts between a value's text and its binary form, with psycopg's loaders and dumpers."""

import re
import struct
from collections.abc import Callable

from psycopg import Error, pq
from psycopg.adapt import PyFormat, Transformer

from whctl.serving.errors import SqlError
from whctl.serving.protocol.messages import decoded
from whctl.serving.types import Type

_TEXTS = ("text", "varchar", "unknown", "json")
_INFINITIES = {
    (name, text): number.to_bytes(size, signed=True)
    for name, size in (("date", 4), ("timestamp", 8), ("timestamptz", 8))
    for text, number in (("infinity", 2 ** (8 * size - 1) - 1), ("-infinity", -(2 ** (8 * size - 1))))
}
"""Python's dates have none, and its timedelta has no months. So those are converted here."""
_INTERVAL = re.compile(r"(?:(\S+) years? ?)?(?:(\S+) mons? ?)?(?:(\S+) days? ?)?(?:([-+]?)(\d+):(\d+):(\d+)\.?(\d*))?")


def encoder(kind: Type) -> Callable[[str], bytes]:
    if kind.name in _TEXTS:
        return str.encode
    if kind.name == "interval":
        return _packed_interval
    codecs = Transformer()
    load = codecs.get_loader(kind.oid, pq.Format.TEXT).load
    dump = codecs.adapters.get_dumper_by_oid(kind.oid, pq.Format.BINARY)(object, codecs).dump

    def encode(text: str) -> bytes:
        try:
            return _INFINITIES.get((kind.name, text)) or bytes(dump(load(text.encode())) or b"")
        except (Error, ValueError, OverflowError):
            raise SqlError("22008", f"the {kind.title} {text[:40]} can be sent only as text") from None

    return encode


def text_of(content: bytes, kind: Type, oid: int) -> str:
    """Reads a parameter, which the client gave the type `oid`."""
    if kind.name in _TEXTS:
        return decoded(content)
    try:
        if kind.name == "interval":
            return "{2} months {1} days {0} microseconds".format(*struct.unpack("!qii", content))
        if infinite := [text for (name, text), packed in _INFINITIES.items() if (name, packed) == (kind.name, content)]:
            return infinite[0]
        if _size_of(kind, oid) not in (-1, len(content)) or (
            kind.name.endswith("[]") and _items(content) > len(content)
        ):
            raise ValueError
        codecs = Transformer()
        value = codecs.get_loader(oid, pq.Format.BINARY).load(content)
        if isinstance(value, bytes):
            return rf"\x{value.hex()}"
        return bytes(codecs.get_dumper(value, PyFormat.TEXT).dump(value) or b"").decode()
    except (Error, ValueError, ArithmeticError, LookupError, struct.error):
        raise SqlError("22P03", f"incorrect binary data format for a parameter of type {kind.title}") from None


def _size_of(kind: Type, oid: int) -> int:
    """psycopg's loaders trust a value's length."""
    return 4 if kind.oid != oid and kind.name == "int8" else kind.size


def _items(array: bytes) -> int:
    """Counts the items of an array of one dimension, and checks that each lies within it."""
    dimensions, at = int.from_bytes(array[:4]), 20
    if dimensions > 1 or len(array) < (at if dimensions else 12):
        raise ValueError
    count = int.from_bytes(array[12:16]) if dimensions else 0
    for _ in range(min(count, len(array))):
        at += 4 + max(struct.unpack_from("!i", array, at)[0], 0)
    if dimensions and at != len(array):
        raise ValueError
    return count


def _packed_interval(text: str) -> bytes:
    parts = _INTERVAL.fullmatch(text)
    assert parts
    years, months, days, hours, minutes, seconds = (int(parts[n] or 0) for n in (1, 2, 3, 5, 6, 7))
    micros = ((hours * 60 + minutes) * 60 + seconds) * 1_000_000 + int((parts[8] or "").ljust(6, "0"))
    return struct.pack("!qii", -micros if parts[4] == "-" else micros, days, 12 * years + months)
