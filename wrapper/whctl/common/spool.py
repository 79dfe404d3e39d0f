"""Moves rows from Python into a DuckDB temporary table, through a file, in bounded memory."""

import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from whctl.common import sql

Row = Sequence[object]

_MOST_ROWS_PER_LINE = 500
_LINE_BYTES = 1 << 20
"""Lines hold fewer rows when their values are large."""


def spool(
    con: sql.Connection,
    table: str,
    columns: Mapping[str, str],
    rows: Iterable[Row],
    default: Callable[[Any], object] | None = None,
) -> str:
    """Creates `table` with these columns and types, and the rows in order, and returns its name. A short row ends in nulls."""
    encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"), default=default).encode
    with tempfile.TemporaryDirectory(prefix="whctl-") as folder:
        path, longest = Path(folder, "rows.jsonl"), 0
        with path.open("wb") as out:
            remaining, count = iter(rows), 1
            while batch := list(islice(remaining, count)):
                size = out.write(f'{{"rows":{encode(batch)}}}\n'.encode())
                longest, count = (
                    max(longest, size),
                    max(1, min(2 * count, _MOST_ROWS_PER_LINE, count * _LINE_BYTES // size)),
                )
        cells = ", ".join(f"cast(cells[{i}] as {kind}) as {name}" for i, (name, kind) in enumerate(columns.items(), 1))
        con.execute(f"""
            create or replace temp table {table} as
            select {cells}
            from (
                select unnest(rows) as cells
                from read_json({sql.file(path)}, format = 'newline_delimited', columns = {{'rows': 'varchar[][]'}},
                               maximum_object_size = {max(2 * longest, 1 << 24)})
            )""")
    return table
