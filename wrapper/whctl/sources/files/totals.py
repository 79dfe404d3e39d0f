"""Checks the totals that a file carries: total rows, which are not data, and a declared trailer."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.progress import counted
from whctl.config.tables import Column
from whctl.config.types import data_type
from whctl.sources.files.footers import BALANCE, LABELLED
from whctl.sources.raw import Raw
from whctl.sources.values.numbers import read_written

_MOST_ROWS_OF_A_REPORT = 10_000
NOT_THE_SUM = "looks like a total, but is not the sum of the other rows (`footer: false` loads it)"


def drop_totals(con: sql.Connection, columns: Sequence[Column], raw: Raw, typed: str) -> list[str]:
    """Takes out of `typed` each row that is a total. Returns a warning, if there were any."""
    if raw.as_written:
        return []
    lines = (
        _drop_doubtful(con, columns, raw, typed) if sql.value(con, f"select count(_doubt) from {raw.relation}") else []
    )
    if raw.may_have_totals and not lines and (rows := unlabelled_totals(con, columns, typed)):
        lines = con.execute(
            f"delete from {typed} where rowid in ({sql.listed(map(str, rows))}) returning coalesce(_line, _row + 2)"
        ).fetchall()
    return [f"skipped {counted(len(lines), 'row')} of totals, from line {min(lines)[0]}."] if lines else []


def unlabelled_totals(con: sql.Connection, columns: Sequence[Column], typed: str) -> list[int]:
    """Returns the `rowid` of a first or last row that has no name where all others do, and is their sum in several columns."""
    numbers, texts = [c.slot for c in columns if c.type.is_number], [c.slot for c in columns if c.type.kind == "text"]
    if len(numbers) < 2 or not texts or not 2 < (rows := sql.count(con, typed)) <= _MOST_ROWS_OF_A_REPORT:
        return []
    sums = " + ".join(
        f"coalesce((abs(2 * {slot}::double - sum({slot}) over ()) < 1e-12 * abs({slot}))::int, 0)" for slot in numbers
    )
    is_nameless = " or ".join(f"({slot} is null and count({slot}) over () = {rows - 1})" for slot in texts)
    query = f"select rowid from {typed} qualify rowid in (0, {rows - 1}) and ({is_nameless}) and {sums} > 1"
    return [row for (row,) in con.execute(query).fetchall()]


def _drop_doubtful(con: sql.Connection, columns: Sequence[Column], raw: Raw, typed: str) -> list[tuple[int]]:
    """Drops each doubtful row that sums its section, the rows above it or all rows, and returns their lines.

    A row that calls itself a total, and is not, becomes a reject. Where some totals add up, that is any whose name starts so.
    """
    sums = [
        f"abs({column.slot} - sum({column.slot}) filter (_doubt is null) over {rows}) < 1e-12 * abs({column.slot})"
        for column in columns
        if column.type.is_number
        for rows in ("above", "section", "()")
    ]
    adds_up = " or ".join(sums) or "count(*) over above = 0"
    totals = con.execute(f"""
        delete from {typed} where _row in (
            select _row
            from (
                select typed.*, _doubt, count(_doubt) over (order by _row desc) as _section
                from {typed} as typed join {raw.relation} as raw on raw.rowid = typed._row)
            window above as (order by _row), section as (partition by _section)
            qualify _doubt = '{BALANCE}'
                or (_doubt is not null and ({adds_up}) and (_doubt = '{LABELLED}' or count(*) over section > 2))
        )
        returning _line""").fetchall()
    is_named_so = f"regexp_matches(raw._text, '(?i)^\\W*total ') and {bool(totals)}"
    con.execute(f"""
        update {typed} as typed set {", ".join(f"{column.slot} = null" for column in columns)}, _column = null, _text = raw._text,
            _reason = '{NOT_THE_SUM}'
        from {raw.relation} as raw
        where raw.rowid = typed._row and (raw._doubt = '{LABELLED}' or (raw._doubt is not null and {is_named_so}))""")
    return totals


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
