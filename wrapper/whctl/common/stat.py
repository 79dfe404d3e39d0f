"""File signatures, which show that a file is unchanged without reading it."""

import os
from pathlib import Path


def signature(stat: os.stat_result) -> str:
    # The ctime moves even when a tool puts the old mtime back.
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def with_log(database: Path) -> tuple[Path, Path]:
    """Returns the paths of a database file and its write-ahead log.

    DuckDB follows a symbolic link, and keeps the log beside the link's target.
    """
    real = database.resolve()
    return real, real.with_name(real.name + ".wal")


def database_signature(database: Path) -> str:
    return " ".join(signature(path.stat()) for path in with_log(database) if path.exists())
