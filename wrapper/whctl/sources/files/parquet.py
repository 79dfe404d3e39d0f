"""Reads Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.tables import Column, Table
from whctl.sources.files.found import Found
from whctl.sources.header import Header
from whctl.sources.raw import Raw
from whctl.sources.values.reading import NATIVE, NOT_TEXT


def read(con: sql.Connection, path: Path, table: Table, columns: Sequence[Column]) -> Raw:
    with _as_source_errors(path):
        stored = _stored_columns(con, path)
        cells, typed, too_wide = [], [], _with_wide_decimals(con, path)
        for column, index in zip(columns, Header([name for name, _ in stored]).indexes(columns), strict=True):
            cell, kind = ("null", "") if index is None else (sql.name(stored[index][0]), stored[index][1])
            if index in too_wide and column.type.kind != "float":
                raise SourceError(
                    f"its column {column.name} has decimals of more than 38 digits, which can be read only as doubles. "
                    "Export it with at most 38, or declare it double."
                )
            if kind == column.type.sql and not column.missing:
                typed.append(column.slot)
            else:
                cell = _as_text(cell, kind, column)
            cells.append(f"{cell} as {column.slot}")
        raw = Raw(stored=True, typed=typed, marked=True, runs=lambda: [(0, 1)], has_lines=False)
        return raw.with_query(con, f"select {', '.join(cells)} from {_scan(path)}")


def discover(path: Path, table: Table) -> list[Found]:
    with duckdb.connect() as con, _as_source_errors(path):
        stored = _stored_columns(con, path)
    return [Found([name for name, _ in stored], stored_types=[kind for _, kind in stored])]


def _scan(path: Path) -> str:
    return f"read_parquet({sql.file(path)}, hive_partitioning = false)"


def _stored_columns(con: sql.Connection, path: Path) -> list[tuple[str, str]]:
    return con.execute(f"select column_name, lower(column_type) from (describe select * from {_scan(path)})").fetchall()


def _with_wide_decimals(con: sql.Connection, path: Path) -> set[int]:
    """Returns the indexes of the columns that hold a decimal of over 38 digits, at any depth. The schema lists them depth first."""
    found, index, unlisted = set(), -1, 0
    for children, precision in con.execute(
        f"select num_children, precision from parquet_schema({sql.file(path)})"
    ).fetchall()[1:]:
        index, unlisted = index + (not unlisted), max(unlisted - 1, 0) + (children or 0)
        if (precision or 0) > 38:
            found.add(index)
    return found


@contextmanager
def _as_source_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        cause = str(error).splitlines()[0].replace(str(path), path.name)
        raise SourceError(f"it is damaged, cut short or not Parquet ({cause}).") from None


def _as_text(cell: str, kind: str, column: Column) -> str:
    if kind.endswith("]") or kind.startswith(("struct", "map")):
        return f"cast(to_json({cell}) as varchar)"
    if kind == "blob":
        return (
            f"hex({cell})"
            if column.type.kind == "blob"
            else f"coalesce(try(decode({cell})), if({cell} is null, null, '{NOT_TEXT}'))"
        )
    if column.type.is_number and kind.startswith(("double", "float", "decimal")):
        return f"'{NATIVE}' || cast({cell} as varchar)"
    if kind in ("double", "float"):  # pandas stores whole numbers so, once one is missing
        return rf"regexp_replace(cast({cell} as varchar), '\.0$', '')"
    return f"cast({cell} as varchar)"
