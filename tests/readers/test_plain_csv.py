"""A clean file of plainly written values is converted as it is read. The result must equal the general path's."""

import csv
import random
from datetime import datetime
from decimal import Decimal

import duckdb
import pytest

from whctl.common.errors import SourceError
from whctl.config.project import find_project
from whctl.config.sources import load_tables
from whctl.sources.files import delimited
from whctl.sources.files.totals import drop_totals
from whctl.sources.values.convert import convert

NUMBERS = ["007", "1.0", "1.500", "2.6", "1e2", "0x1F", "1_000", "+5", "-0", "1,5", "(3)", "9" * 20, "12.", "1 234"]
DAYS = ["2025-02-30", "2025-1-5", "31/01/2025", "infinity", "-infinity", "epoch", "12025-01-31", "0001-01-01 (BC)"]
CLOCKS = [f"2025-03-30{clock}" for clock in (" 24:00:00", "T02:30:00", " 02:30", " 02:30:00.50", " 02:30:00+02", " 2")]
ANYWHERE = [
    "",
    "",
    " ",
    "n/a",
    "none",
    "Total",
    "Total due",
    "Notes: 1",
    "a",
    "---",
    " 7",
    "7\t",
    "\u00a07",
    "x\ny",
    '"',
]
CELLS = {  # the plain ones, and the awkward ones
    "integer": (["1", "-20", "300"], NUMBERS),
    "decimal(8,2)": (["1.50", "-0.25", "3", "2.5"], NUMBERS),
    "decimal(8,3)": (["1.500", "0.125", "3"], NUMBERS),
    "double": (["1.5", "1e30", "2.250"], [*NUMBERS, "inf", "nan", "1e999"]),
    "date": (["2025-01-31", "1999-12-01"], DAYS + CLOCKS),
    "timestamp": (["2025-01-31 10:00:00", "2025-07-01T00:00:00Z", "9999-12-31 00:00:00"], DAYS + CLOCKS),
    "time": (["10:00:00", "23:59"], ["24:00:00", "1:00 pm", "25:00"]),
    "boolean": (["true", "0"], ["yes", "T", "2"]),
    "blob": (["00ff", "abcd"], ["abc", "zz"]),
    "varchar": (["x", "two words", "7"], ["Sum", "\ufeffa", "Page 1"]),
}
SETTINGS = [
    {},
    {},
    {},
    {},
    {"missing": ["n/a", "1"]},
    {"decimal": ","},
    {"timezone": "Europe/Berlin"},
    {"footer": False},
]


def outcome(read, con, path, table):
    """Each row's values, what is wrong with it and its line, and then whether it was converted as it was read."""
    try:
        raw = read(con, path, table, table.columns)
        typed = convert(con, table, table.columns, raw)
        warnings = raw.warnings + drop_totals(con, table.columns, raw, typed)
    except SourceError as error:
        return str(error), False
    rows = con.execute(
        f"select c0::text, c1::text, c2::text, _reason, _column, _text, _line, _row from {typed}"
    ).fetchall()
    lines = {n: line + n - row for row, line in (raw.runs() if raw.runs else ()) for n in range(row, len(rows))}
    return (warnings, {row: (*cells, line or lines[row]) for *cells, line, row in rows}), bool(raw.as_written)


@pytest.mark.parametrize("seed", range(3))
def test_it_gives_the_rows_rejects_and_lines_of_the_general_path(wh, seed):
    rng, con, path, taken = random.Random(seed), duckdb.connect(), wh.root / "t.csv", []
    for _ in range(12):
        kinds, settings = rng.choices(list(CELLS), k=3), rng.choice(SETTINGS)
        wh.declare("t", dict(zip("abc", kinds, strict=True)), capture="static", **settings)
        [table] = load_tables(find_project(wh.root))
        for _ in range(5):
            rows = [[rng.choice(CELLS[kind][0]) for kind in kinds] for _ in range(rng.randint(1, 3))]
            for place in rng.sample(range(3), rng.choice([0, 1, 1, 2])):
                rng.choice(rows)[place] = rng.choice(rng.choice([CELLS[kinds[place]][1], ANYWHERE]))
            if rng.random() < 0.2:
                rows.insert(rng.randint(0, len(rows)), rng.choice([[], list("abc"), rows[0][:2], ["", "", ""]]))
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter=rng.choice(",,;")).writerows([list("abc"), *rows])
            found, is_taken = outcome(delimited.read, con, path, table)
            assert found == outcome(delimited.read_any, con, path, table)[0], (kinds, settings, path.read_bytes())
            taken.append(is_taken)
    assert 5 < sum(taken) < 55


def test_a_row_with_no_key_is_rejected_as_it_was_written(wh):
    columns = {"id": "integer", "amount": "decimal(8,2)"}
    assert wh.read("t.csv", "id,amount\n1,2.5\n,007\n3,4\n", columns, key=["id"]) == [(1, Decimal("2.5")), (3, 4)]
    assert wh.landed("select file, line, reason, record from _whctl.rejects") == [
        ("t.csv", 3, "the key is missing", '[null,"007"]')
    ]


def test_a_time_with_its_own_zone_stays_when_the_declared_zone_changes(wh):
    wh.csv("t.csv", "id,zoned,local", "1,,", "2,2025-01-31T12:00:00Z,2025-01-31 12:00:00")
    for zone in ("UTC", "Europe/Berlin"):
        columns = {"id": "integer", "zoned": "timestamp", "local": "timestamp"}
        wh.declare("t", columns, capture="compare", key=["id"], timezone=zone)
        wh.run("extract")
    assert wh.landed("select zoned, local from files.t where id = 2") == [
        (datetime(2025, 1, 31, 12), datetime(2025, 1, 31, 11))
    ]
