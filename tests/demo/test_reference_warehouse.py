import sqlite3
from contextlib import closing
from decimal import Decimal

from harness import Warehouse
from whctl.demo import simulator

AT_THE_TILLS = """
    select count(*), sum(quantity * round(unit_price * 100))
    from receipt_lines join receipts using (receipt_id) where status = 'paid'"""
BY_ATTRIBUTES = """
    select receipt_id, line_number, amount, p.valid_from, department, s.valid_from, region, c.valid_from, state, previous_tier
    from fct_sales
    join dim_product as p using (product_key) join dim_store as s using (store_key) join dim_customer as c using (customer_key)
    order by all"""


def assert_sales_equal_the_tills(wh):
    with closing(sqlite3.connect(wh.root / "data/pos.db")) as tills:
        lines, cents = tills.execute(AT_THE_TILLS).fetchone()
    assert lines > 5000
    assert wh.query("select count(*), sum(amount) from fct_sales") == [(lines, Decimal(int(cents)) / 100)]


def test_plain_dbt_build_works_first_and_refreshes_follow_the_chain(tmp_path):
    wh = Warehouse.new(tmp_path, "--demo", "--scale", "0.2")
    wh.spawn("build", program="dbt")
    assert_sales_equal_the_tills(wh)

    for days in ("4", "10"):  # the list of stores for day 60 comes on day 100
        wh.run("demo", "advance", "--days", days)
        wh.run("refresh")
        assert_sales_equal_the_tills(wh)
    assert 0 < wh.recomputed("fct_sales") < 5000
    assert wh.query("select distinct department from dim_product where category = 'Juice' order by 1") == [
        ("Drinks",),
        ("Fresh",),
    ]
    assert wh.query(
        "select count(previous_tier) > 0, count(*) > count(distinct customer_id) + 1 from dim_customer"
    ) == [(True, True)]
    stores = wh.landed("select as_of from _whctl.batches where table_id = 'exports.stores' order by batch_id")
    assert stores != sorted(stores)
    assert {text for (text,) in wh.rejects("text")} == {"store credit"}

    incremental = wh.query(BY_ATTRIBUTES)
    (wh.root / "warehouse.duckdb").unlink()
    wh.run("refresh", "--no-extract")
    assert wh.query(BY_ATTRIBUTES) == incremental


def test_the_chain_is_the_same_in_one_step_or_several(tmp_path):
    def contents(name, *steps):
        simulator.create_if_missing(tmp_path / name, scale=0.1)
        for days in steps:
            simulator.advance(tmp_path / name, days)
        with closing(sqlite3.connect(tmp_path / name / "pos.db")) as tills:
            return sorted(tills.iterdump()), {
                path.name: path.read_bytes() for path in (tmp_path / name / "exports").iterdir()
            }

    assert contents("once", 40) == contents("in_steps", 1, 12, 27)
