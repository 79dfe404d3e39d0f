"""`report` compares periods as periods."""

import pytest

from harness import Warehouse


@pytest.fixture(scope="module")
def wh(tmp_path_factory):
    wh = Warehouse.new(tmp_path_factory.mktemp("periods"))
    wh.declare("sales", {"day": "date", "amount": "integer"}, capture="static")
    wh.csv("sales.csv", "day,amount", "2024-02-29,1", "2025-02-10,20", "2025-03-31,300", "2025-10-01,4000")
    wh.stage("sales")
    wh.fact("sales", grain="_row_id", occurred_at="day", dates={"date_key": "day"}, measures=["amount"])
    wh.model("dim_month", "{{ derived_dimension('dim_date', 'month') }}")
    wh.model("agg_months", "{{ aggregate('fct_sales', 'dim_month') }}")
    wh.run("refresh")
    return wh


@pytest.mark.parametrize(
    ("condition", "total"),
    [
        ("month = '2025-02'", 20),
        ("month = '2025-02-01'", 20),
        ("month between '2025-02-01' and '2025-03-01'", 320),
        ("'2025-3' <= month", 4300),
        ("month in (date '2024-02-01', '2025-10')", 4001),
        ("(year_month) < date '2025-01-31' + 1", 1),
        ("month like '2025-%'", 4320),
        ("month = 2", 21),
        ("month = '02' and year = 2025", 20),
        ("week = '2025-02-12'", 20),
        ("quarter = '2025-Q1'", 320),
        ("quarter > '2025-03-01' or quarter = 9 - 8", 4321),
        ("year = '2024-06-30'", 1),
        ("fiscal_quarter = '2025-Q4'", 4000),
        ("day <= '2025-2-10'", 21),
    ],
)
def test_a_filter_takes_whole_periods(wh, condition, total):
    assert wh.run("report", "--measure", "amount", "--where", condition, "--format", "csv").out.split() == [
        "amount",
        str(total),
    ]


@pytest.mark.parametrize(
    "condition", ["month = 202502", "month = 'February'", "day = '2025-02'", "fiscal_year = '2025-01-01'"]
)
def test_a_value_that_is_not_a_period_is_refused(wh, condition):
    assert "Compare it with one like" in wh.run("report", "--measure", "amount", "--where", condition, status=2).err


def test_a_filter_on_months_is_still_routed(wh):
    assert (
        "Reads agg_months"
        in wh.run("report", "--measure", "amount", "--where", "month >= '2025-02-01'", "--explain").out
    )
