"""Finds damage in a copy of the warehouse, and leaves of that copy only what is sound."""

from pathlib import Path

import duckdb

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.storage import is_damage


def drop_what_is_damaged(database: Path, log: Path) -> list[Path]:
    """Removes a damaged database, or only its write-ahead log if it is sound without that. Returns what it removed."""
    dropped = []
    for suspect in (log, database):
        if suspect.exists() and database.exists():
            if _is_sound(database):
                break
            suspect.unlink()
            dropped.append(suspect)
    return dropped


def _is_sound(database: Path) -> bool:
    """Whether every column can be read. DuckDB checks a block only when it reads it."""
    try:
        with sql.connect(database, read_only=True) as con:
            for name in con.execute("select database_name, schema_name, table_name from duckdb_tables()").fetchall():
                con.execute(f"select max(hash(*columns(*))) from {sql.name(*name)}").fetchall()
    except (WhctlError, duckdb.Error) as error:
        if is_damage(error):
            return False
        raise
    return True
