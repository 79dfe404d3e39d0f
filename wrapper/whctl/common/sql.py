"""DuckDB connections, and the quoting that keeps users' text from becoming SQL."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from whctl.common.errors import BusyError, ConfigError, WhctlError
from whctl.common.sizes import bytes_in

Connection = duckdb.DuckDBPyConnection

_LEAST_MEMORY = "100MB"
_temp_numbers = itertools.count()


def name(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def file(path: Path) -> str:
    """Quotes a path for DuckDB's read functions, which would otherwise expand it as a glob."""
    return text(re.sub(r"[*?[]", r"[\g<0>]", str(path)))


def listed(columns: Iterable[str], of: str = "") -> str:
    return ", ".join(f"{of}.{column}" if of else column for column in columns)


def same(columns: Iterable[str], left: str, right: str) -> str:
    """Returns the condition that two rows agree in these columns, where null agrees with null."""
    return " and ".join(f"{left}.{column} is not distinct from {right}.{column}" for column in columns) or "true"


def rezone(time: str, from_zone: str, to_zone: str) -> str:
    """Returns SQL that converts a timestamp from one zone to another.

    It leaves the first and last days of the calendar alone, since they stand for "always" and "never" in any zone.
    """
    converted = f"timezone({text(to_zone)}, timezone({text(from_zone)}, {time}))"
    is_real = f"{time} between timestamp '0001-01-02' and timestamp '9999-12-30 23:59:59'"
    return time if from_zone == to_zone else f"(case when {is_real} then {converted} else {time} end)"


def value(con: Connection, query: str, *parameters: object) -> Any:
    """Returns the first column of the first row, or None when there is no row."""
    rows = con.execute(query, parameters).fetchall()
    return rows[0][0] if rows else None


def temp_name(purpose: str) -> str:
    """Returns a name that no other temporary table has."""
    return f"temp_{purpose}_{next(_temp_numbers)}"


def temp_table(con: Connection, purpose: str, query: str) -> str:
    """Stores a query's rows in a new temporary table, and returns its name."""
    table = temp_name(purpose)
    con.execute(f"create temp table {table} as {query}")
    return table


def count(con: Connection, relation: str) -> int:
    return int(value(con, f"select count(*) from {relation}"))


@contextmanager
def dropping_temp_tables(con: Connection) -> Iterator[None]:
    """Drops the tables and views that `temp_name` named in this block. After an error, they are left to an outer block."""
    first = next(_temp_numbers)
    yield
    if next(_temp_numbers) == first + 1:
        return
    made = con.execute(f"""
        select kind, name from (
            select 'view' as kind, view_name as name from duckdb_views() where temporary and not internal
            union all
            select 'table', table_name from duckdb_tables() where temporary)
        where try_cast(regexp_extract(name, '^temp_.*_([0-9]+)$', 1) as bigint) > {first}""").fetchall()
    if made:
        con.execute(";".join(f"drop {kind} temp.{table}" for kind, table in made))


@contextmanager
def transaction(con: Connection) -> Iterator[None]:
    con.begin()
    try:
        yield
    except BaseException:
        con.rollback()
        raise
    con.commit()


@contextmanager
def in_any_order(con: Connection) -> Iterator[None]:
    """Lets DuckDB insert rows in any order within the block.

    Rows inserted in order leave row groups part empty, and the next checkpoint compresses them all a second time. Enter
    it outside a transaction, since one that has failed would not let the setting be put back.
    """
    con.execute("set session preserve_insertion_order = false")
    try:
        yield
    finally:
        with suppress(duckdb.FatalException):  # the database is closed, and the first error says why
            con.execute("reset session preserve_insertion_order")


def memory_limit(at_most: str | None = None) -> str | None:
    """Returns the lower of WHCTL_MEMORY_LIMIT and `at_most`, or None if neither is set."""
    limit = os.environ.get("WHCTL_MEMORY_LIMIT", "").strip()
    if limit and _bytes_in(limit) < _bytes_in(_LEAST_MEMORY):
        raise ConfigError(
            f"WHCTL_MEMORY_LIMIT is {limit!r}. Give a size of at least {_LEAST_MEMORY}, such as 4GB or 512MiB, or unset it."
        )
    return min(filter(None, (limit, at_most)), key=_bytes_in, default=None)


def _bytes_in(size: str) -> float:
    return bytes_in(size) or 0


def limit_memory(con: Connection) -> None:
    if limit := memory_limit():
        con.execute(f"set memory_limit = {text(limit)}")


def ignore_machine_locale(con: Connection) -> None:
    con.execute("set global TimeZone = 'UTC'; set global Calendar = 'gregorian'")


def connect(path: Path, *, read_only: bool = False) -> Connection:
    memory_limit()  # refuses an invalid limit before the file is locked
    try:
        con = duckdb.connect(path, read_only=read_only)
    except duckdb.Error as error:
        raise open_error(path, error) from None
    ignore_machine_locale(con)
    limit_memory(con)
    con.execute("set enable_progress_bar = false")
    return con


def attach(con: Connection, path: Path, alias: str) -> None:
    try:
        con.execute(f"attach {text(str(path))} as {alias} (read_only)")
    except duckdb.Error as error:
        raise open_error(path, error) from None


def open_error(path: Path, error: duckdb.Error) -> WhctlError:
    if "Could not set lock" not in str(error):
        return WhctlError(f"Cannot open {path.name}: {error}")
    holder = re.search(r"held in (.*?\(PID \d+\))", str(error))
    return BusyError(
        f"{path.name} is held open by {holder[1] if holder else 'another process'}. "
        "Close it there, or wait for it to finish, and run this again."
    )
