"""The project that `init --from` writes for this month's files reads next month's."""

import json
from datetime import date, timedelta

import pytest

START = date(2025, 1, 1)


def statement(here, name, first, last, *, keyed=False, shop="Shop"):
    """Writes two equal payments a day."""
    lines = [
        f"{f'tx{day}-{n},' * keyed}{START + timedelta(day)},{shop} {day},10.00"
        for day in range(first, last)
        for n in range(2)
    ]
    here.csv(name, "id," * keyed + "date,payee,amount", *lines)


@pytest.mark.long
@pytest.mark.parametrize("keyed", [False, True], ids=["no key", "key"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Export_January2025_2025-01-31.csv", "Export_February2025_2025-02-28.csv"),
        ("bank-20250131.csv", "bank-20250228.csv"),
        ("Umsätze 31. Dezember 2024.csv", "Umsätze 1. März 2025.csv"),
        ("report-9f2c4e1a77b0.csv", "report-c03b19d2e5f4.csv"),
        ("2025/q1/sales.csv", "2025/q2/sales.csv"),
        ("transactions.csv", "transactions (1).csv"),
        ("transactions.csv", "transactions.csv"),
    ],
)
def test_the_next_export_is_found_and_its_repeats_count_once(here, first, second, keyed):
    statement(here, first, 0, 30, keyed=keyed)
    wh = here.propose()
    wh.run("extract")
    statement(here, second, 7, 37, keyed=keyed)
    assert "Warning" not in wh.run("extract").err
    [table] = wh.declared
    assert wh.rows(table, "count(*) over (), sum(amount) over ()")[0] == (74, 740)


@pytest.mark.long
def test_overlapping_files_build_and_audit(here):
    statement(here, "bank_2025-01-31.csv", 0, 30)
    statement(here, "bank_2025-02-07.csv", 7, 37)
    wh = here.propose()
    assert "count once bank (74)" in wh.proposal
    wh.run("refresh")
    statement(here, "bank_2025-02-14.csv", 14, 44)
    path = here.root / "data/bank_2025-02-14.csv"
    here.write(path, path.read_text().replace("Shop 35,10.00", "Shop 35,12.00", 1))
    wh.run("refresh")
    assert wh.query("select count(*), sum(amount) from fct_bank") == [(88, 882)]
    wh.run("audit")


def test_two_shops_files_for_the_same_days_both_count(here):
    statement(here, "till_1_2025-01-31.csv", 0, 30, shop="North")
    statement(here, "till_2_2025-01-31.csv", 0, 30, shop="South")
    wh = here.propose()
    wh.run("extract")
    assert len(wh.rows("till")) == 120
    statement(here, "till_1_2025-02-07.csv", 7, 37, shop="North")
    statement(here, "till_3_2025-02-07.csv", 7, 37, shop="North")
    wh.run("extract")
    assert sorted(set(wh.rows("till", "file_number, count(*) over (partition by file_number)"))) == [
        ("1", 74),
        ("2", 60),
        ("3", 60),
    ]


def test_a_second_accounts_file_is_not_taken_for_a_correction_of_the_first(here):
    shared = ["2025-01-15,Interest,0.01", "2025-01-31,Fee,-12.00"]
    here.csv("Bank1234_20250131.csv", "date,payee,amount", *shared, "2025-01-20,ATM,-20.00")
    wh = here.propose()
    here.csv("Bank9876_20250131.csv", "date,payee,amount", *shared, "2025-01-22,Transfer,500.00")
    assert "tell them apart with `name_pattern:`" in wh.run("extract", status=1).err


@pytest.mark.parametrize("day", ["01/{:02}/2025 as of 01/01/2025", "Jan {}, 2025 1:02:03 AM PST", "Jan-{:02}-25"])
@pytest.mark.parametrize("key", ["Order Number", "Note"])
def test_exports_overlap_even_if_their_dates_are_oddly_written(here, day, key):
    def export(name, first):
        here.csv(name, f"{key},Date,Amount", *(f'n-{n},"{day.format(n)}",1.00' for n in range(first, first + 10)))

    export("orders_2025-01-23.csv", 13)
    wh = here.propose()
    wh.run("extract")
    export("orders_2025-01-24.csv", 14)
    wh.run("extract")
    assert len(wh.rows("orders")) == 11


def test_a_column_that_numbers_each_exports_rows_is_left_out(here):
    for name, first in ("a_2025-01-20.csv", 0), ("a_2025-01-25.csv", 5):
        here.csv(name, "Nr,date,amount", *(f"{n + 1},{START + timedelta(first + n)},1.00" for n in range(20)))
    wh = here.propose()
    wh.run("extract")
    assert len(wh.rows("a")) == 25
    assert "a.nr it differs from one export to the next" in wh.proposal


def test_a_first_column_that_is_unique_by_chance_is_no_key(here):
    here.csv("sales_2025-01.csv", "customer_id,date,amount", "1,2025-01-05,1.00", "2,2025-01-06,2.00")
    wh = here.propose()
    here.csv("sales_2025-02.csv", "customer_id,date,amount", "1,2025-02-05,4.00", "1,2025-02-06,8.00")
    wh.run("extract")
    assert sum(amount for (amount,) in wh.rows("sales", "amount")) == 15


def test_a_series_of_whole_tables_is_ordered_by_the_dates_in_its_names(here):
    here.csv("Members March 2025.csv", "member_id,name,town", "1,Ann,Aix", "2,Bo,Pau")
    wh = here.propose()
    here.csv("Members April 2025.csv", "member_id,name,town", "1,Ann,Metz", "2,Bo,Pau")
    wh.run("extract")
    assert wh.log("data.members", "town, month(_changed_at)") == [("Aix", 3), ("Pau", 3), ("Metz", 4)]


def test_a_pattern_does_not_take_another_tables_files(here):
    statement(here, "shop_Jan2025.csv", 0, 5)
    here.csv("shop_customers.csv", "id,name", "1,Ann")
    wh = here.propose()
    statement(here, "shop_Feb2025.csv", 31, 35)
    wh.run("extract")
    assert (len(wh.rows("shop")), len(wh.rows("shop_customers"))) == (18, 1)


def test_subfolders_and_partitions_are_proposed(here):
    for region in "north", "south%20east":
        here.csv(f"sales/region={region}/year=2025/part-0.csv", "sku,qty", "a,1")
    here.csv("north/stock.csv", "sku,qty", "a,1")
    here.csv("south/stock.csv", "sku,qty", "a,2")
    wh = here.propose()
    here.csv("sales/region=west/year=2026/part-0.csv", "sku,qty", "a,1")
    wh.run("extract")
    assert set(wh.declared) == {"sales", "north_stock", "south_stock"}
    assert sorted(wh.rows("sales", "region, year, qty")) == [
        ("north", 2025, 1),
        ("south east", 2025, 1),
        ("west", 2026, 1),
    ]


def test_an_orders_lines_become_a_fact_that_follows_later_copies_of_the_order(here):
    def export(name, *orders):
        records = [
            {"id": number, "created_at": f"2025-01-0{number}T10:00:00Z", "shipping": "5.00", "tags": ["x"]}
            | {"line_items": [{"sku": sku, "price": "1.50"} for sku in skus]}
            for number, skus in orders
        ]
        here.write(f"data/{name}", json.dumps({"shop": "s", "orders": records}))

    export("orders_2025-01-04.json", (1, "ab"), (2, "abc"), (3, "a"))
    wh = here.propose()
    assert "'shop' outside the list of records" in wh.proposal
    export("orders_2025-01-05.json", (2, "bc"), (3, ""), (4, "d"))
    wh.run("refresh")

    lines = "select orders_id, sku, created_at_key from fct_orders_line_items order by all"
    assert wh.query(lines) == [
        (1, "a", 20250101),
        (1, "b", 20250101),
        (2, "b", 20250102),
        (2, "c", 20250102),
        (4, "d", 20250104),
    ]
    assert wh.query("select sum(shipping) from fct_orders") == [(20,)]
    wh.run("audit")
