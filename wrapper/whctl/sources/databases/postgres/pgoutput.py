"""Decodes version 1 of pgoutput, as the PostgreSQL manual's "Logical Replication Message Formats" gives it."""

import struct
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from whctl.sources.databases.logs import Change, Image

_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_NOT_FULL = "the table was changed while its replica identity was not FULL"


class Transaction(NamedTuple):
    commit_lsn: int
    xid: int
    """The low 32 bits of the transaction's id."""


def decode(messages: Iterable[bytes]) -> Iterator[Change]:
    """Yields the changes in these messages. A change's `relation` is its table's oid."""
    columns: dict[int, list[str]] = {}
    transaction, at = Transaction(0, 0), ""
    for message in messages:
        kind = message[:1]
        if kind == b"B":
            commit_lsn, microseconds, xid = struct.unpack_from("!QqI", message, 1)
            transaction, at = Transaction(commit_lsn, xid), str(_EPOCH + timedelta(microseconds=microseconds))
        elif kind == b"R":
            columns[int.from_bytes(message[1:5])] = _column_names(message)
        elif kind == b"T":
            for (oid,) in struct.iter_unpack("!I", message[6:]):
                yield Change(oid, at, transaction=transaction)
        elif kind in b"IUD":
            oid, offset, before, after = int.from_bytes(message[1:5]), 5, None, None
            if kind != b"I" and message[5:6] != b"O":
                yield Change(oid, at, transaction=transaction, problem=_NOT_FULL)
                continue
            if kind != b"I":
                before, offset = _row(message, offset + 1, columns[oid], {})
            if kind != b"D":
                after, offset = _row(message, offset + 1, columns[oid], before or {})
            yield Change(oid, at, before, after, transaction)


def _column_names(message: bytes) -> list[str]:
    offset = message.index(0, message.index(0, 5) + 1) + 2  # past the schema, the name and the replica identity
    count, offset, names = int.from_bytes(message[offset : offset + 2]), offset + 2, []
    for _ in range(count):
        end = message.index(0, offset + 1)
        names.append(message[offset + 1 : end].decode())
        offset = end + 9  # past the type and its modifier
    return names


def _row(message: bytes, offset: int, names: list[str], before: Image) -> tuple[Image, int]:
    """Returns the row at an offset in the message, and the offset after it.

    A large value that an update left alone is marked `u`, and is taken from the row before.
    """
    row, offset = dict[str, str | None](), offset + 2
    for name in names:
        mark, offset = message[offset : offset + 1], offset + 1
        if mark == b"t":
            end = offset + 4 + int.from_bytes(message[offset : offset + 4])
            row[name], offset = message[offset + 4 : end].decode(), end
        else:
            row[name] = before[name] if mark == b"u" else None
    return row, offset
