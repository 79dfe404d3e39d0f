"""A proposed type loses nothing that was written, and has room for next month's file."""

from datetime import date
from decimal import Decimal

import pytest

CASES = {
    "country": (["NO", "NA", "NO"], "SE", ["NO", "NA", "NO", "SE"]),
    "answer": (["no", "no"], "maybe", ["no", "no", "maybe"]),
    "active": (["Yes", "No"], "no", [True, False, False]),
    "account_number": (["1234", "5678"], "0042", ["1234", "5678", "0042"]),
    "invoice_no": (["1", "2"], "3-A", ["1", "2", "3-A"]),
    "version": (["1.1", "1.10"], "2", ["1.1", "1.10", "2"]),
    "batch": (["12E3", "7"], "8", ["12E3", "7", "8"]),
    "product_ids": (["101", "101,102"], "7", ["101", "101,102", "7"]),
    "credit": (["", ""], "2,500.00", [None, None, 2500]),
    "datum": (["20250325", "20250326"], "20250401", [date(2025, 3, 25), date(2025, 3, 26), date(2025, 4, 1)]),
    "caller": (["+4420123456", "+3312345678"], "+1", ["+4420123456", "+3312345678", "+1"]),
    "movement": (["-500.25", "+2000.10"], "+1.125", [Decimal("-500.25"), Decimal("2000.1"), Decimal("1.125")]),
    "amount": (["+000012.50", "-000003.00"], "7", [Decimal("12.5"), -3, 7]),
    "umsatz": (["-12,00", "+3,00"], "1.250", [-12, 3, 1250]),
    "out": (["12", "30"], "4.75", [12, 30, Decimal("4.75")]),
    "coins": (
        ["0.00000001", "21000000.12345678"],
        "0.123456789",
        list(map(Decimal, ["0.00000001", "21000000.12345678", "0.123456789"])),
    ),
    "exact": (["0.12345678901234567891", "1"], "2", ["0.12345678901234567891", "1", "2"]),
    "booked": (["25/03/2025", "26/03/2025"], "01/04/2025", [date(2025, 3, 25), date(2025, 3, 26), date(2025, 4, 1)]),
    "paid_on": (["3/25/25", "3/26/25"], "4/1/25", [date(2025, 3, 25), date(2025, 3, 26), date(2025, 4, 1)]),
}


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_this_months_and_next_months_values_land_as_written(here, name):
    first, later, expected = CASES[name]
    here.csv("t_2025-03.csv", f"note,{name}", *(f'row {n},"{cell}"' for n, cell in enumerate(first)))
    wh = here.propose()
    here.csv("t_2025-04.csv", f"note,{name}", f'later,"{later}"')
    wh.run("extract")
    assert [value for (value,) in wh.rows("t", f'"{name}"')] == expected
