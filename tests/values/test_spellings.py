import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest

from harness import at
from whctl.config.tables import Column
from whctl.config.types import data_type
from whctl.sources.values.cells import read_cell

MONEY = "decimal(12,3)"


def column_of(wh, kind, cells, delimiter=",", status=0, **settings):
    content = f"n{delimiter}v\n" + "".join(f'{n}{delimiter}"{cell}"\n' for n, cell in enumerate(cells))
    rows = wh.read("a.csv", content, {"n": "integer", "v": (kind, settings)}, status)
    return rows if status else [value for _, value in rows]


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        (
            MONEY,
            ["1,234", "2.5", "$ 1,234,567.89", "(3)", "4-", "−5", "+6", ".5", "1e-3"],
            "1234 2.5 1234567.89 -3 -4 -5 6 .5 .001",
        ),
        (MONEY, ["1,234", "2,5", "1.234", "1.234,5 €", "-1 234,5", "7"], "1.234 2.5 1234 1234.5 -1234.5 7"),
        (MONEY, ["1.234", "5.678"], "1.234 5.678"),
        (MONEY, ["12,-", "1.299,–", "5,50-", "€ -"], "12 1299 -5.5 0"),
        (MONEY, ["CHF 1'234.50", "12,34,567.00"], "1234.5 1234567"),
        ("integer", ["007", "3.0", "1 000", "1,000,000", "2,000"], "7 3 1000 1000000 2000"),
    ],
)
def test_numbers_are_read_by_their_columns_convention(wh, kind, cells, expected):
    assert column_of(wh, kind, cells) == list(map(Decimal, expected.split()))


@pytest.mark.parametrize(
    ("kind", "cells", "settings", "expected"),
    [
        ("date", ["03/04/2025", "25/04/2025", "2025-04-01"], {}, [date(2025, 4, day) for day in (3, 25, 1)]),
        ("date", ["03/04/2025", "3/25/2025"], {}, [date(2025, 3, 4), date(2025, 3, 25)]),
        (
            "date",
            ["3 Apr 2025", "Thursday, April 3rd, 2025", "03-APR-2025", "2025/4/3", "20250403", "2025-04-03 00:00"],
            {},
            [date(2025, 4, 3)] * 6,
        ),
        ("date", ["03/04/2025", "3/4/2025 0:00"], {"date_format": "%d/%m/%Y"}, [date(2025, 4, 3)] * 2),
        ("date", ["2025-03-04"], {"date_format": "%Y-%d-%m"}, [date(2025, 4, 3)]),
        ("date", ["45750"], {"date_format": "excel1900"}, [date(2025, 4, 3)]),
        ("date", ["44288"], {"date_format": "excel1904"}, [date(2025, 4, 3)]),
        ("timestamp", ["1743685500"], {"date_format": "unix"}, [at("2025-04-03 13:05")]),
        (
            "timestamp",
            ["Apr 3, 2025 1:05 PM", "2025-04-03T15:05+0200", "2025-04-03 13:05:00 UTC"],
            {},
            [at("2025-04-03 13:05")] * 3,
        ),
        (
            "timestamp",
            ["2025-04-03-13.05.00.000000", "20250403T130500Z", "03APR2025:13:05:00"],
            {},
            [at("2025-04-03 13:05")] * 3,
        ),
        ("date", ["99991231", "00010101"], {}, [date.max, date.min]),
        ("time", ["9:05", "12:30 am"], {}, [time(9, 5), time(0, 30)]),
        ("boolean", ["Yes", "N", "TRUE", "0", "f"], {}, [True, False, True, False, False]),
        ("integer", ["", "NA", "#N/A", "null", "-", "\\N", "-999"], {"missing": [-999]}, [None] * 7),
        ("varchar", ["NA", "null", "", "n/a"], {"missing": "n/a"}, ["NA", "null", None, None]),
        (MONEY, ["1,234", "1.234"], {"decimal": ","}, [Decimal("1.234"), Decimal(1234)]),
    ],
)
def test_the_usual_spellings(wh, kind, cells, settings, expected):
    assert column_of(wh, kind, cells, **settings) == expected


@pytest.mark.parametrize(
    ("kind", "cells", "delimiter", "message"),
    [
        (
            "date",
            ["03/04/2025", "2025-12-25"],
            ",",
            "holds '03/04/2025', which may have the day first or the month first",
        ),
        ("date", ["13.04.2025", "04.13.2025"], ",", '`date_format: "%d.%m.%Y"` or'),
        (MONEY, ["1,234", "5"], ",", '`decimal: "."` or `decimal: ","`'),
        (MONEY, ["1.234", "5"], ";", "holds '1.234', which may have a decimal point or a decimal comma"),
        (MONEY, ["1.5", "2.5", "3,5", "1,234"], ",", "holds both '1.5' and '3,5'"),
        ("integer", ["1.000", "25.000", "500"], "\t", "holds '1.000', which may have"),
        ("double", ["1.234 €", "900 €"], ",", "holds '1.234 €', which may have"),
        (MONEY, ["$1", "€2"], ",", "mixes currencies ($, €)"),
        ("date", ["03/04/25"], ",", "its year has no century: set `date_format:`"),
        ("date", ["45750"], ",", "excel1900"),
    ],
)
def test_what_nothing_settles_asks_for_a_setting(wh, kind, cells, delimiter, message):
    assert message in column_of(wh, kind, cells, delimiter, status=1)


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("integer", "1", ["2.6", "3000000000", "0x10", "1_000", "5%", "1,23,4", "--1", "١٢"]),
        ("bigint", "1", ["1.23457E+15"]),
        ("decimal(5,2)", "1.5", ["1.005", "1000.00", "1e-3", "2,5"]),
        ("double", "1.5", ["1e999", "1.2.3"]),
        ("date", "2025-01-01", ["2025-02-30", "2025-01-01 10:00", "25-01-01", "epoch", "0000-00-00"]),
        ("timestamp", "2025-01-01", ["2025-01-01 25:00", "2025-01-01 10:00 EST", "infinity"]),
        ("boolean", "true", ["2", "maybe"]),
    ],
)
def test_a_value_that_does_not_fit_is_rejected_never_rounded(wh, kind, good, bad):
    assert len(column_of(wh, kind, [good] * 30 + bad + [good])) == 31
    assert [text for (text,) in wh.rejects("text")] == bad


def test_a_decimal_comma_in_one_column_casts_doubt_on_the_dots_in_another(wh):
    assert "column a holds '1.200'" in wh.read("a.tsv", "a\tb\n1.200\t3,50\n", {"a": MONEY, "b": MONEY}, status=1)


def test_a_date_format_lets_nothing_doubtful_through(wh):
    assert column_of(wh, "date", ["01122025", "1122025"], date_format="%d%m%Y") == [date(2025, 12, 1)]
    wh.timezone("America/Chicago")
    cells = ["01/02/2025 10:00 GMT", "9999-12-31 23:59:59"]
    assert column_of(wh, "timestamp", cells, date_format="%d/%m/%Y %H:%M %Z") == [at("2025-02-01 10:00"), at(cells[1])]


def reading(text, kind):
    return read_cell(text, Column("v", data_type(kind), "c0", ("v",)), stored=False)


def test_any_number_is_read_back_under_the_convention_it_was_written_in():
    rng = random.Random(1)
    for _ in range(5000):
        number = Decimal(rng.randrange(-(10 ** rng.randint(1, 14)), 10 ** rng.randint(1, 14))).scaleb(-rng.randrange(5))
        point = rng.choice(".,")
        digits = f"{abs(number):,f}".translate(
            {ord("."): point, ord(","): rng.choice(["", " ", "\u00a0", "'", ".,".replace(point, "")])}
        )
        amount = rng.choice(["{}", "${}", "{} €", "EUR {}"]).format(digits)
        found = reading(rng.choice(["-{}", "({})", "{}-"]).format(amount) if number < 0 else amount, "decimal(38,4)")
        assert Decimal(found.first if point == "." else found.second) == number


def test_any_moment_is_read_back_under_the_convention_it_was_written_in():
    rng = random.Random(1)
    for _ in range(5000):
        moment = datetime(1900, 1, 1) + timedelta(minutes=rng.randrange(100_000_000))
        day = rng.choice(
            ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%Y", "%Y/%m/%d", "%d %B %Y", "%a, %b %d, %Y", "%d-%b-%Y"]
        )
        found = reading(moment.strftime(day + rng.choice([" %H:%M", "T%H:%M:%S", " %I:%M %p"])), "timestamp")
        assert at(found.second if day.startswith("%m") else found.first) == moment


@pytest.mark.parametrize("kind", ["integer", "decimal(9,2)", "double", "date", "timestamp", "time", "boolean"])
def test_any_text_gives_a_value_or_a_reason(kind):
    rng = random.Random(1)
    pieces = [*"0123456789.,-+/:() eE$%T\n", "99", "2025", "jan", "pm", "²", "٣", "e999", "\ufdd0"]
    for _ in range(5000):
        found = reading("".join(rng.choices(pieces, k=rng.randint(1, 12))), kind)
        assert (found.first is None and found.second is None) == bool(found.reason)
