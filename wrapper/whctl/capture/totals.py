"""Checks the totals that a file carries: total rows, which are not data, and a declared trailer."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from whctl import sql
from whctl.config.tables import Column
from whctl.config.types import data_type
from whctl.errors import SourceError
from whctl.readers.footers import LABELLED
from whctl.values.numbers import read_written


def drop_totals(con: sql.Connection, columns: Sequence[Column]) -> list[str]:
    """Takes out of `typed` each doubtful row that sums the rows above it. Returns a warning for each."""
    numbers = [column.slot for column in columns if column.type.is_number]
    warnings = []
    for row, line, doubt in con.execute("select _row, _line, _doubt from typed where _doubt is not null").fetchall()[
        -1:
    ]:
        # A rejected row counts too: the total was taken before whctl saw the file.
        sums = ", ".join(f"sum({slot}) as {slot}" for slot in numbers)
        agrees = " or ".join(f"abs(total.{s} - above.{s}) <= 1e-12 * abs(total.{s})" for s in numbers)
        adds_up = f"""
            select ({agrees}) and above.n > {0 if doubt == LABELLED else 1}
            from typed as total, (select {sums}, count(*) as n from typed where _row < {row} and _doubt is null) as above
            where total._row = {row}"""
        if sql.value(con, adds_up):
            con.execute(f"delete from typed where _row = {row}")
            warnings.append(f"skipped the total on line {line}.")
    con.execute(f"""
        update typed set {", ".join(f"{column.slot} = null" for column in columns)}, _column = null, _text = raw._text,
            _reason = 'a subtotal, or a total that is not the sum of the rows above it (`footer: false` loads it)'
        from raw where typed._doubt = '{LABELLED}' and raw.rowid = typed._row""")
    return warnings


def check_trailer(con: sql.Connection, columns: Sequence[Column], trailer: Mapping[str, str]) -> None:
    for name, written in trailer.items():
        column = next((column for column in columns if column.name == name), None)
        found = sql.value(con, f"select {f'coalesce(sum({column.slot}), 0)' if column else 'count(*)'} from typed")
        reading = read_written(written.strip(), column.type if column else data_type("bigint"))
        stated = [Decimal(plain) for plain in (reading.first, reading.second) if plain]
        if column and written.strip().lstrip("+-").isdigit():  # a fixed-width total leaves out its decimal point
            stated += [figure.scaleb(-column.type.scale) for figure in stated]
        if Decimal(f"{found:.12g}" if isinstance(found, float) else found) not in stated:
            raise SourceError(
                f"its trailer gives {written.strip()} for {name}, but its rows come to {found}. "
                "It is incomplete, or holds a bad row. Have it delivered again."
            )
