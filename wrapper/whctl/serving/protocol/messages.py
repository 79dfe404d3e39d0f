"""Reads and writes the protocol's messages."""

import socket
import struct
import time
from collections.abc import Sequence

from whctl.serving.errors import FatalError, SqlError
from whctl.serving.results import Field

_FLUSHED_AT = 65_536
_NULL = struct.pack("!i", -1)


class Body:
    """A message's content, read from its start."""

    def __init__(self, content: bytes) -> None:
        self.content, self._at = content, 0

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self.content) - self._at:
            raise FatalError("08P01", "insufficient data left in message")
        self._at += count
        return self.content[self._at - count : self._at]

    def integer(self) -> int:
        return int.from_bytes(self.take(4), signed=True)

    def short(self) -> int:
        return int.from_bytes(self.take(2))

    def shorts(self) -> list[int]:
        return [self.short() for _ in range(self.short())]

    def text(self) -> str:
        return decoded(self.take(self.content.find(0, self._at) - self._at) + self.take(1)[:0])


def decoded(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise SqlError("22021", 'invalid byte sequence for encoding "UTF8"') from None


class Wire:
    """It reads no further than a message's end, so nothing that was sent before TLS began is taken for part of the session."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket, self._out = connection, bytearray()
        self.deadline: float | None = None
        """When the client's time to send is up."""

    def read(self, most: int, *, has_kind: bool = True) -> tuple[bytes, Body]:
        head = self._exactly(4 + has_kind)
        size = int.from_bytes(head[-4:]) - 4
        if not 0 <= size <= most:
            raise FatalError(
                "54000" if size > 0 else "08P01", f"invalid message length: a message may have {most:,} bytes"
            )
        return head[:-4], Body(self._exactly(size))

    def _exactly(self, count: int) -> bytes:
        found = b""
        while len(found) < count:
            self.socket.settimeout(self.deadline and max(self.deadline - time.monotonic(), 0.001))
            if not (more := self.socket.recv(count - len(found))):
                raise ConnectionResetError
            found += more
        return found

    def write(self, kind: bytes, content: bytes = b"") -> None:
        self._out += kind + (len(content) + 4).to_bytes(4) + content

    def is_full(self) -> bool:
        return len(self._out) >= _FLUSHED_AT

    def flush(self, seconds: float) -> None:
        if self._out:
            self.socket.settimeout(seconds)
            self.socket.sendall(self._out)
            self._out.clear()

    def write_error(self, error: SqlError) -> None:
        level = "FATAL" if isinstance(error, FatalError) else "ERROR"
        parts = {"S": level, "V": level, "C": error.code, "M": str(error), "H": error.hint, "R": error.routine}
        self.write(b"E", b"".join(string(key + text) for key, text in parts.items() if text) + b"\0")

    def write_fields(self, fields: Sequence[Field] | None, formats: Sequence[int]) -> None:
        if fields is None:
            return self.write(b"n")
        described = (
            string(field.name) + struct.pack("!IhIhih", 0, 0, field.type.oid, field.type.size, field.modifier, form)
            for field, form in zip(fields, formats, strict=True)
        )
        self.write(b"T", len(fields).to_bytes(2) + b"".join(described))

    def write_row(self, cells: Sequence[bytes | None]) -> None:
        self.write(
            b"D",
            len(cells).to_bytes(2)
            + b"".join([_NULL if cell is None else len(cell).to_bytes(4) + cell for cell in cells]),
        )


def string(text: str) -> bytes:
    return text.replace("\0", "").encode(errors="replace") + b"\0"


def one_each(formats: Sequence[int], count: int) -> Sequence[int]:
    """Returns a format for each of so many values. None at all stands for text, and a single one for all."""
    if not set(formats) <= {0, 1} or len(formats) not in (0, 1, count):
        raise SqlError("08P01", f"the message has {len(formats)} formats, for {count} values")
    return formats if len(formats) == count else [sum(formats)] * count
