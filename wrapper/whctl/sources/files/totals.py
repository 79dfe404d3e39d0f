"""Checks the totals that a file carries: total rows, which are not data, and a declared trailer."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.progress import counted
from whctl.config.tables import Column
from whctl.config.types import data_type
from whctl.sources.files.footers import LABELLED
from whctl.sources.raw import Raw
from whctl.sources.values.numbers import read_written


def drop_totals(con: sql.Connection, columns: Sequence[Column], raw: Raw, typed: str) -> list[str]:
    """Takes out of `typed` each doubtful row that sums its section, or all the rows above it. Returns a warning."""
    if raw.as_written or not sql.value(con, f"select count(_doubt) from {raw.relation}"):
        return []
    sums = [
        f"abs({column.slot} - sum({column.slot}) filter (_doubt is null) over {rows}) < 1e-12 * abs({column.slot})"
        for column in columns
        if column.type.is_number
        for rows in ("above", "section")
    ]
    adds_up = " or ".join(sums) or "count(*) over above = 0"
    totals = con.execute(f"""
        delete from {typed} where _row in (
            select _row
            from (
                select typed.*, _doubt, count(_doubt) over (order by _row desc) as _section
                from {typed} as typed join {raw.relation} as raw on raw.rowid = typed._row)
            window above as (order by _row), section as (partition by _section)
            qualify _doubt is not null and ({adds_up}) and (_doubt = '{LABELLED}' or count(*) over section > 2)
        )
        returning _line""").fetchall()
    con.execute(f"""
        update {typed} as typed set {", ".join(f"{column.slot} = null" for column in columns)}, _column = null, _text = raw._text,
            _reason = 'looks like a total, but is not the sum of the rows above it (`footer: false` loads it)'
        from {raw.relation} as raw where raw._doubt = '{LABELLED}' and raw.rowid = typed._row""")
    return [f"skipped {counted(len(totals), 'row')} of totals, from line {min(totals)[0]}."] if totals else []


def check_trailer(con: sql.Connection, columns: Sequence[Column], trailer: Mapping[str, str], typed: str) -> None:
    """Refuses a file whose rows do not come to the count and the totals in its trailer."""
    for name, written in trailer.items():
        column = next((column for column in columns if column.name == name), None)
        found = sql.value(con, f"select {f'coalesce(sum({column.slot}), 0)' if column else 'count(*)'} from {typed}")
        reading = read_written(written.strip(), column.type if column else data_type("bigint"))
        stated = [Decimal(plain) for plain in (reading.first, reading.second) if plain]
        if column and written.strip().lstrip("+-").isdigit():  # a fixed-width total leaves out its decimal point
            stated += [figure.scaleb(-column.type.scale) for figure in stated]
        if Decimal(f"{found:.12g}" if isinstance(found, float) else found) not in stated:
            raise SourceError(
                f"its trailer gives {written.strip()} for {name}, but its rows come to {found}. "
                "It is incomplete, or holds a bad row. Have it delivered again."
            )
