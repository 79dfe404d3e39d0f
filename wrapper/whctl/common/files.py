"""Prepares a database file to take another's place."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.stat import with_log


def compact(database: Path, copy: Path) -> None:
    """Writes the database's contents to a new file. DuckDB leaves deleted values in a file's free space, and the copy has none."""
    for leftover in with_log(copy):
        leftover.unlink(missing_ok=True)
    with sql.connect(Path(":memory:")) as con:
        con.execute(f"set temp_directory = {sql.text(f'{copy}.tmp')}")
        sql.attach(con, database, "original")
        version = sql.value(
            con, "select tags['storage_version'] from duckdb_databases() where database_name = 'original'"
        )
        con.execute(f"""
            attach {sql.text(str(copy))} as compacted (storage_version {sql.text(version.rstrip("+"))});
            copy from database original to compacted;
            checkpoint compacted""")


def move_beside(draft: Path, ready: Path, replaced: Path) -> None:
    """Moves a draft to `ready`, with the permissions of the file that it will replace, and flushes it to the disk.

    `ready` must be beside that file, since a rename cannot cross from one file system to another.
    """
    ready.unlink(missing_ok=True)
    shutil.move(draft, ready, copy_function=_copy_privately)
    if replaced.exists():
        _copy_permissions(replaced, ready)
    flush(ready)


def _copy_privately(original: str, copy: str) -> None:
    Path(copy).touch(mode=0o600)
    shutil.copy(original, copy)


def _copy_permissions(published: Path, ready: Path) -> None:
    """Copies the group, the mode, any access control list and, where this user may give files away, the owner."""
    was = published.stat()
    with suppress(PermissionError):
        os.chown(ready, was.st_uid, -1)
    if ready.stat().st_gid != was.st_gid:
        try:
            os.chown(ready, -1, was.st_gid)
        except PermissionError:
            raise WhctlError(
                f"{published.name} belongs to the group {was.st_gid}, which this user is not in, so its readers would be "
                "locked out of the new file. Add the user to that group, or give the file another."
            ) from None
    shutil.copystat(published, ready)
    os.utime(ready)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
