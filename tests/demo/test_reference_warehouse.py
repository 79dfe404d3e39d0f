import json
import re
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from harness import Warehouse
from whctl.demo import simulator

AT_THE_TILLS = """
    select count(*), sum(quantity * round(unit_price * 100))
    from receipt_lines join receipts using (receipt_id) where status = 'paid'"""
BY_ATTRIBUTES = """
    select receipt_id, line_number, revenue, p.valid_from, department, s.valid_from, region, c.valid_from, state, previous_tier
    from fct_sales
    join dim_product as p using (product_key) join dim_store as s using (store_key) join dim_customer as c using (customer_key)
    order by all"""


IN_THE_STOCKROOMS = """
    select product_id, store_id, sum(units) from (
        select product_id, store_id, shipments.units from shipments join purchase_orders using (purchase_order_id)
        where received_on <= :day
        union all
        select product_id, store_id, -quantity from receipt_lines join receipts using (receipt_id)
        where status = 'paid' and date(sold_at) <= :day
        union all
        select product_id, store_id, -units from write_offs where counted_on <= :day)
    group by 1, 2 order by 1, 2"""


def stock_on(wh, day):
    """Checked against the source, which is added up by SQLite."""
    stock = wh.query(
        f"select product_id, store_id, units_on_hand from fct_inventory where period_end = '{day}' order by all"
    )
    with closing(sqlite3.connect(wh.root / "data/pos.db")) as stores:
        assert stock == stores.execute(IN_THE_STOCKROOMS, {"day": day}).fetchall()
    return stock


def assert_sales_equal_the_tills(wh):
    with closing(sqlite3.connect(wh.root / "data/pos.db")) as tills:
        lines, cents = tills.execute(AT_THE_TILLS).fetchone()
    assert lines > 5000
    assert wh.query("select count(*), sum(revenue) from fct_sales") == [(lines, Decimal(int(cents)) / 100)]


def unaccounted(lines):
    """The rows that came in, less those that were rejected, quarantined, filtered or merged, less those that were loaded."""
    entering = [line for line in lines if line["stage"] == lines[0]["stage"]]
    return (
        sum(line["rows"] for line in entering + [line for line in lines if line["kind"] == "explained"])
        - lines[-1]["rows"]
    )


def assert_traces_reach_every_table(wh):
    def tables(*arguments):
        steps = json.loads(wh.run("trace", *arguments, "--format", "json").out)
        return sorted({(step["table"], *step["key"].values()) for step in steps if step["kind"] == "change"})

    assert tables("fct_sales", "receipt_id=7", "line_number=1") == [("pos.receipt_lines", 7, 1), ("pos.receipts", 7)]
    assert {table for table, _ in tables("dim_product", "product_id=5")} == {
        "exports.products",
        "pos.categories",
        "pos.departments",
        "shop.items",
    }
    [(member, keys)] = wh.query(
        "select durable_customer_id, list(source_key order by source) from xref_customer group by 1 having count(*) = 3 order by 1 limit 1"
    )
    assert [str(key) for _, key in tables("dim_customer", f"durable_customer_id={member}")] == keys


def assert_compiled_sql_reads_plainly(wh):
    compiled = {path.stem: path.read_text() for path in wh.root.glob("target/compiled/*/models/*/*/*.sql")}
    clutter = re.compile(r"where true\b|\band true\b|\brole_\d|/\*")
    assert {name: found[0] for name, text in compiled.items() if (found := clutter.search(text))} == {}
    assert "\n\ncustomer_key_versions as (\n    select" in compiled["fct_sales"]
    assert re.search(r'\n +"revenue",\n +"cost",\n', compiled["fct_sales"])


@pytest.mark.long
def test_plain_dbt_build_works_first_and_refreshes_follow_the_chain(tmp_path):
    wh = Warehouse.new(tmp_path, "--demo", "--scale", "0.2")
    wh.spawn("build", program="dbt")
    assert_sales_equal_the_tills(wh)
    assert_compiled_sql_reads_plainly(wh)

    stock = stock_on(wh, "2025-03-30")
    for days in ("4", "10"):  # the list of stores for day 60 comes on day 100
        wh.run("demo", "advance", "--days", days)
        wh.run("refresh")
        assert_sales_equal_the_tills(wh)
    wh.sqlite(
        "update shipments set received_on = '2024-12-27', units = 500, updated_at = '2025-05-01' where shipment_id = 2",
        "pos",
    )
    assert "Building fct_sales" not in wh.run("refresh").err
    assert wh.recomputed("fct_inventory") == 1
    assert stock_on(wh, "2025-03-30") != stock
    assert stock_on(wh, "2025-04-14")[0][2] > 400
    assert wh.query("select distinct department from dim_product where category = 'Juice' order by 1") == [
        ("Drinks",),
        ("Fresh",),
    ]
    assert wh.query(
        "select count(previous_tier) > 0, count(*) > count(distinct durable_customer_id) + 1 from dim_customer"
    ) == [(True, True)]
    stores = wh.landed("select as_of from _whctl.batches where table_id = 'exports.stores' order by batch_id")
    assert stores != sorted(stores)
    assert {text for (text,) in wh.rejects("text")} == {"store credit"}

    accounts = wh.audit()
    assert len(accounts) > 17
    assert {name: unaccounted(lines) for name, lines in accounts.items()} == dict.fromkeys(accounts, 0)
    assert_traces_reach_every_table(wh)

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
