"""`whctl diff` and `--known-at`."""

from datetime import timedelta

import pytest

from whctl.changes import recording

TOTAL = "select sum(amount) from fct_sales"
LATER = ["1,1,2025-02-10,10", "2,1,2025-03-10,25", "4,2,2025-03-25,80", "5,1,2025-03-01,100", "6,1,2025-04-01,200"]


def test_each_change_has_its_cause_and_leads_to_its_line(shop):
    assert shop.figures("diff", "--figure", "amount") == [
        ("amount", "2025-02", "new", 10),
        ("amount", "2025-03", "new", 140),
    ]
    shop.sales(*LATER)
    shop.stores("2,west,Bo,2025-03-22")
    shop.refresh()
    assert shop.last.out.endswith("This changed an earlier month: 2025-03, in fct_sales. `whctl diff` says why.\n")

    assert shop.figures("diff") == [
        ("rows", "2025-03", "late", 1),
        ("rows", "2025-03", "removed", -1),
        ("rows", "2025-04", "new", 1),
        ("amount", "2025-03", "late", 100),
        ("amount", "2025-03", "corrected", 5),
        ("amount", "2025-03", "removed", -40),
        ("amount", "2025-04", "new", 200),
    ]
    assert shop.figures("diff", "--by", "region", "--cause", "re-keyed", "--figure", "amount") == [
        ("amount", "2025-03", "re-keyed", -80, "south"),
        ("amount", "2025-03", "re-keyed", 80, "west"),
    ]
    assert [line[2:] for line in shop.figures("diff", "--rows", "--period", "2025-03", "--figure", "amount")] == [
        ("corrected", 5, "id=2", 3, "sales.csv", 3),
        ("late", 100, "id=5", 3, "sales.csv", 5),
        ("removed", -40, "id=3", 3, "sales.csv", None),
    ]
    assert "fct_sales: 1 row re-keyed" in shop.run("diff").out
    assert "Did you mean `region`?" in shop.run("diff", "--by", "regoin", status=2).err
    assert "Did you mean `amount`?" in shop.run("diff", "--figure", "amuont", status=2).err

    shop.sales(*LATER, "7,1,2025-04-02,1")
    shop.refresh()
    assert "earlier month" not in shop.last.out


def test_code_and_data_that_changed_in_one_refresh_are_told_apart(shop):
    shop.sales(*LATER)
    shop.scale(2)
    shop.refresh()
    assert shop.figures("diff", "--figure", "amount", "--period", "2025-03") == [
        ("amount", "2025-03", cause, change)
        for cause, change in [("late", 200), ("corrected", 10), ("removed", -80), ("code", 140)]
    ]
    assert shop.answer(TOTAL, "--known-at", shop.first) == ["300.00"]
    assert (
        "the code of that time gave other totals. Its amount for 2025-03 was published as 140.00, and is 280.00 here"
        in shop.last.err
    )

    assert shop.run("report", "--measure", "amount", "--known-at", shop.first, "--format", "csv").out.split() == [
        "amount",
        "300.00",
    ]
    shop.answer(TOTAL, "--known-at", shop.first)
    assert "Rebuilding" not in shop.last.err
    assert "Nothing had been published" in shop.run("query", TOTAL, "--known-at", "2020-01-01", status=1).err


@pytest.mark.long
def test_later_columns_undone_loads_and_restarts_do_not_leak_into_the_past(shop):
    shop.sales(*LATER)
    second = shop.refresh()
    shop.run("undo", "--yes")
    columns = {column["name"]: column["data_type"] for column in shop.sources["files"]["tables"][0]["columns"]}
    shop.declare("sales", columns | {"channel": "varchar"}, capture="compare", key="id")
    shop.csv("sales.csv", "id,store_id,sold_on,amount,channel", "1,1,2025-02-10,10,web", "2,1,2025-03-10,20,till")
    third = shop.refresh()
    shop.csv("sales.csv", "id,store_id,sold_on,amount,channel", "9,1,2025-05-01,1,web")
    shop.refresh("--restart", "files.sales")

    for time, expected in (shop.first, "150.00,0"), (second, "415.00,0"), (third, "30.00,2"):
        assert shop.answer("select sum(amount), count(channel) from fct_sales", "--known-at", time) == [expected]
        assert "Warning" not in shop.last.err


@pytest.mark.long
@pytest.mark.parametrize("loss", ["expired", "plain dbt", "deleted"])
def test_a_diff_is_rebuilt_when_the_earlier_rows_are_not_at_hand(shop, monkeypatch, loss):
    shop.sales(*LATER)
    if loss == "plain dbt":
        shop.run("extract")
        shop.spawn("build", program="dbt")
        assert "Plain dbt has built" in shop.run("diff", status=1).err
    elif loss == "deleted":
        (shop.root / "warehouse.duckdb").unlink()
    shop.refresh()
    monkeypatch.setattr(recording, "KEPT_FOR", timedelta())
    shop.sales(*LATER, "7,2,2025-04-02,1")
    shop.refresh()

    found = shop.figures("diff", "--since", shop.first, "--figure", "amount", "--by", "region")
    assert [line[2:] for line in found] == [
        ("late", 100, "north"), ("corrected", 5, "north"), ("removed", -40, "south"), ("new", 200, "north"), ("new", 1, "south")
    ]  # fmt: skip
    assert "Rebuilding" in shop.last.err


@pytest.mark.long
def test_a_stock_snapshot_is_not_answered_from_the_present(shop):
    shop.model("now", "select id, amount from {{ current_rows('stg_sales') }}")
    stock = "{% snapshot stock %}{{ config(unique_key='id', strategy='check', check_cols='all') }} from {{ ref('now') }}{% endsnapshot %}"
    shop.write("snapshots/stock.sql", stock)
    shop.refresh()
    assert "--known-at lacks stock" in shop.run("query", "from snapshots.stock", "--known-at", shop.first, status=1).err


def test_a_measure_may_be_named_rows(wh):
    wh.declare("t", {"id": "integer", "rows": "integer"}, capture="compare", key="id")
    wh.stage("t")
    wh.fact("t", grain="id", measures=["rows"])
    for lines in (["1,5"], ["1,5", "2,100"]):
        wh.csv("t.csv", "id,rows", *lines)
        wh.run("refresh")
    assert wh.run("diff", "--format", "csv").out.split()[1:] == ["fct_t,rows,,new,1", "fct_t,sum(rows),,new,100"]
