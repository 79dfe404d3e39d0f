"""Checks a change log in landing.duckdb against its seals."""

from whctl.common import sql
from whctl.engines.base import Mismatch
from whctl.landing import seals
from whctl.landing.landed_schema import LandedSchema
from whctl.landing.row_provenance import with_file_and_line

_SHOWN_AS = {"_file": "file", "_line": "line"}


def check_seals(con: sql.Connection, table_id: str, schema: LandedSchema) -> list[Mismatch]:
    """Lists the broken seals. One can point to a row only when no other row of its batch was touched."""
    mismatches = []
    for broken in seals.broken_seals(con, table_id):
        key = sql.listed(map(sql.name, schema.key or ["_row_id"]))
        culprits = f"select {key}, _changed_at, _batch_id, _seq from ({broken.culprit})"
        if is_gone := broken.lost_seq is not None:
            culprits = f"select {broken.batch_id} as _batch_id, {broken.lost_seq} as _seq"
        found = con.execute(f"from {with_file_and_line(culprits, *_SHOWN_AS)}")
        columns = [_SHOWN_AS.get(column[0], column[0]) for column in found.description]
        rows = [
            {name: value for name, value in zip(columns, row, strict=True) if value is not None}
            for row in found.fetchall()
        ]
        way_out = seals.way_out(".".join(schema.place))
        mismatches.append(Mismatch(f"{broken}, so it does not match its seal", way_out, rows, is_gone))
    return mismatches
