"""Turns the errors of a full disk or a damaged file into a clear message, whichever layer raised them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from whctl.common.errors import SourceError, StorageError, WhctlError

_NO_ROOM = re.compile("(?im)^.*(?:No space left on device|File too large|quota exceeded).*$")
_DAMAGE = re.compile(
    "(?m)^.*(?:Corrupt database file|not a valid DuckDB database file|Could not read enough bytes"
    "|Failure while replaying WAL|WAL was created for).*$"
)
_FULL = "The disk is full. Free some space, and run this again."
_DAMAGED = (
    "A database file is damaged, or has another's .wal file beside it. If it is warehouse.duckdb, "
    "`whctl refresh --full-refresh` mends it. If it is landing.duckdb, restore that from its backup."
)


def is_damage(error: Exception) -> bool:
    return not isinstance(error, SourceError) and bool(_DAMAGE.search(str(error)))


@contextmanager
def explaining_storage() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # DuckDB's errors are known by name, so that the command line need not import it to start.
        kind, is_duckdb = type(error).__name__, "duckdb" in type(error).__module__
        if isinstance(error, StorageError) or not (is_duckdb or isinstance(error, WhctlError | OSError)):
            raise
        if found := _NO_ROOM.search(str(error)):
            raise StorageError(f"{_FULL}\n{found[0].strip()}") from None
        if is_damage(error) and (found := _DAMAGE.search(str(error))):
            raise StorageError(f"{_DAMAGED}\n{found[0].strip()}") from None
        if kind in ("IOException", "FatalException"):
            raise StorageError(str(error)) from None
        raise
