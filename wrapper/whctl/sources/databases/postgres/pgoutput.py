"""Decodes version 1 of pgoutput, as the PostgreSQL manual's "Logical Replication Message Formats" gives it."""

import struct
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from whctl.sources.databases.logs import Change, Image

_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


class Transaction(NamedTuple):
    commit_lsn: int
    xid: int
    """The low 32 bits of the transaction's id."""


def decode(messages: Iterable[bytes]) -> Iterator[Change]:
    """Yields the changes in these messages. A change's `relation` is its table's oid, or a set of them for a truncate.

    A row before a change has only the columns of the table's replica identity.
    """
    columns: dict[int, dict[str, bool]] = {}
    transaction, at = Transaction(0, 0), ""
    for message in messages:
        kind = message[:1]
        if kind == b"B":
            commit_lsn, microseconds, xid = struct.unpack_from("!QqI", message, 1)
            transaction, at = Transaction(commit_lsn, xid), str(_EPOCH + timedelta(microseconds=microseconds))
        elif kind == b"R":
            columns[int.from_bytes(message[1:5])] = _columns(message)
        elif kind == b"T":
            yield Change(
                frozenset(oid for (oid,) in struct.iter_unpack("!I", message[6:])), at, transaction=transaction
            )
        elif kind in b"IUD":
            oid, offset = int.from_bytes(message[1:5]), 5
            before: Image | None = None
            after: Image | None = None
            if message[5:6] in (b"K", b"O"):
                before, offset = _row(message, offset + 1, columns[oid], {})
            if kind != b"D":
                after, offset = _row(message, offset + 1, columns[oid], before or {})
            if kind != b"I":  # an update that keeps the identity's values has no row before
                before = {name: value for name, value in (before or after or {}).items() if columns[oid][name]}
            yield Change(oid, at, before, after, transaction)


def _columns(message: bytes) -> dict[str, bool]:
    """Returns a table's columns, each with whether it is part of the replica identity."""
    offset = message.index(0, message.index(0, 5) + 1) + 2  # past the schema, the name and the replica identity
    count, offset, columns = int.from_bytes(message[offset : offset + 2]), offset + 2, {}
    for _ in range(count):
        end = message.index(0, offset + 1)
        columns[message[offset + 1 : end].decode()] = bool(message[offset] & 1)
        offset = end + 9  # past the type and its modifier
    return columns


def _row(message: bytes, offset: int, names: Iterable[str], before: Image) -> tuple[Image, int]:
    """Returns the row at an offset in the message, and the offset after it.

    A large value that an update left alone is marked `u`. It is taken from the row before, if that has it.
    """
    row, offset = dict[str, object](), offset + 2
    for name in names:
        mark, offset = message[offset : offset + 1], offset + 1
        if mark == b"t":
            end = offset + 4 + int.from_bytes(message[offset : offset + 4])
            row[name], offset = message[offset + 4 : end].decode(), end
        else:
            row[name] = (before.get(name) or ...) if mark == b"u" else None
    return row, offset
