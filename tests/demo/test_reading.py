"""What an analyst gets from the demo: each report equals hand-written SQL, and the page says what it should."""

import json
import shutil
from collections import Counter
from datetime import date, datetime, time
from decimal import Decimal

import duckdb
import openpyxl
import pytest

from forks import dying, forked
from harness import Warehouse

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("reading")]

SALES = """fct_sales as f join dim_product as p using (product_key) join dim_store as s using (store_key)
    join dim_customer as c using (customer_key) join dim_date as d using (date_key)"""
STOCK = (
    "fct_inventory join dim_product using (product_key) join dim_store using (store_key) join dim_date using (date_key)"
)
MONTHS = f"select year_month as m, category, sum(revenue) as r from {SALES} group by all"
REPORTS = {
    "-m count(fct_returns) -m count(fct_sales) -b year": """
        select year, (select count(*) from fct_returns where date_key // 10000 = year), count(*) from {SALES} group by 1 order by 1""",
    "-m avg(revenue) -m count -m revenue/count -b category": """
        select category, avg(revenue), count(*), sum(revenue) / count(*) from {SALES} group by 1 order by 1""",
    "-m revenue -m count(dim_customer) -m count(product_key) -m count(dim_date) -b region": """
        select region, sum(revenue), count(distinct durable_customer_id), count(distinct p.product_id), count(distinct d.date)
        from {SALES} group by 1 order by 1""",
    "-m avg(units_on_hand) -b month -b region": """
        select year_month, region, sum(units_on_hand) / (select count(distinct period_end) from fct_inventory
            where strftime(period_end, '%Y-%m') = year_month) from {STOCK} group by 1, 2 order by 1, 2""",
    "-m revenue -b category --top 3": "select category, sum(revenue) from {SALES} group by 1 order by 2 desc limit 3",
    "-m margin_rate -b region -b year --sort -year --sort margin_rate": """
        select region, year, sum(margin) / sum(revenue) from {SALES} group by 1, 2 order by 2 desc, 3""",
    "-m revenue -b day_name": "select day_name, sum(revenue) from {SALES} group by day_of_week, 1 order by day_of_week",
    "-m revenue -m count(dim_customer) -m margin_rate -b region -b department --subtotals": """
        select region, department, [null, 'region', null, 'all'][1 + grouping(region, department)],
            sum(revenue), count(distinct durable_customer_id), sum(margin) / sum(revenue)
        from {SALES} group by rollup (1, 2) order by grouping(region), region, grouping(department), department""",
    "-m revenue -b year -b category --subtotals --top 2": """
        select year, category, [null, 'year', null, 'all'][1 + grouping(year, category)] as kind, sum(revenue) as r
        from {SALES} group by rollup (1, 2) qualify row_number() over (partition by year, kind order by r desc) <= 2
        order by year, kind nulls first, r desc""",
    "-m units_on_hand -b year --subtotals": """
        with days as (select year, date, sum(units_on_hand) as n from {STOCK} group by all)
        select year, null, arg_max(n, date) from days group by 1 union all select null, 'all', arg_max(n, date) from days order by 1""",
    "-m revenue -b month --compare period": """
        select year_month, sum(revenue) as r, lag(r) over (order by year_month) as b, r - b from {SALES} group by 1 order by 1""",
    "-m revenue -b category -b month -w month='2026-01' --compare year": """
        select category, '2026-01', now.r, b.r, now.r - b.r
        from (from ({MONTHS}) where m = '2026-01') as now
        full join (from ({MONTHS}) where m = '2025-01') as b using (category) order by 1""",
    "-m revenue -b month -w month='2025-03' -w is_weekend --compare period": """
        select '2025-03', sum(revenue) filter (month = 3) as r, sum(revenue) filter (month = 2) as b, r - b
        from {SALES} where year = 2025 and is_weekend""",
    "-m units_on_hand -b quarter -w year=2026 --compare period": """
        select 2026, 1, sum(units_on_hand) filter (date = (select max(period_end) from fct_inventory)) as n,
            sum(units_on_hand) filter (date = '2025-12-31') as b, n - b from {STOCK}""",
    "-m count(fct_sales) -b week -w week='2026-01-14' --compare year": """
        select date '2026-01-12', count(*) filter (iso_year = 2026) as n, count(*) filter (iso_year = 2025) as b, n - b
        from {SALES} where iso_week = 3""",
    "-m revenue -w day>='2026-01-01' -w day<='2026-01-10' --compare year": """
        select sum(revenue) filter (year = 2026) as r, sum(revenue) filter (year = 2025) as b, r - b
        from {SALES} where month = 1 and day_of_month <= 10""",
}


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """The demo, over parts of two years, with a quarantined row. No test changes it."""
    wh = Warehouse.new(tmp_path_factory.mktemp("chain"), "--demo", "--scale", "0.1")
    orders = wh.root / "models/staging/conformed/stg_web_orders.sql"
    orders.write_text(
        orders.read_text().replace("rules={", "rules={'it is lucky': {'holds': 'hash(order_id) % 13 > 0'}, ")
    )
    wh.run("demo", "advance", "--days", "330")
    wh.run("refresh")
    return wh


def arguments(text):
    return ["report", *({"-m": "--measure", "-b": "--by", "-w": "--where"}.get(word, word) for word in text.split())]


def plain(rows):
    def cell(value):
        return (
            str(value)
            if isinstance(value, date)
            else round(float(value), 8)
            if isinstance(value, Decimal | float)
            else value
        )

    return [list(map(cell, row)) for row in rows]


def reported(wh, *given):
    return json.loads(wh.run(*given, "--format", "json").out)


@pytest.mark.parametrize("asked", REPORTS)
def test_a_report_equals_hand_written_sql_routed_or_not(chain, asked):
    expected = plain(chain.query(REPORTS[asked].format(SALES=SALES, STOCK=STOCK, MONTHS=MONTHS)))
    assert expected and expected[-1][-1] is not None
    for options in ([], ["--no-aggregates"]):
        assert plain(row.values() for row in reported(chain, *arguments(asked), *options)) == expected


def test_counts_averages_and_subtotals_use_aggregates(chain):
    said = chain.run(*arguments("-m count -m avg(revenue) -b region -b category --subtotals --top 2 --explain")).out
    assert said.count("Reads agg_") == 3 and "Reads fct_" not in said


def test_all_that_is_listed_can_be_asked_for(chain):
    listed = reported(chain, "report", "--list")
    assert {"kind": "measure", "name": "margin_rate", "facts": "fct_sales", "unit": "share", "adds": "never"} in listed
    assert {"units_on_hand", "fct_inventory.units_sold", "count(dim_customer)", "month", "category"} <= {
        row["name"] for row in listed
    }
    for fact in ("fct_sales", "fct_purchase_orders", "fct_inventory"):
        own = [row for row in listed if fact in row["facts"].split(", ")]
        given = [word for row in own for word in ("--measure" if row["kind"] == "measure" else "--by", row["name"])]
        counted = [f"{fact}.{word}" if word.startswith("count(") and "fct_" not in word else word for word in given]
        assert "select" in chain.run("report", *counted, "--sql").out
    shared = {row["name"] for row in reported(chain, *arguments("--list -m revenue -m units_on_hand"))}
    assert "region" in shared and not {"tier", "refund"} & shared


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("-m margin_rat", "Did you mean `margin_rate`?"),
        ("-m avg(revenu)", "`revenue`"),
        ("-m count(fct_sale)", "`fct_sales`"),
        ("-m count", "count(fct_sales)"),
        ("-m count(dim_customer)", "fct_sales.count(dim_customer)"),
        ("-m revenue -b wek", "`week`"),
        ("-m revenue -b region --sort revnue", "`revenue`"),
        ("-m revenue -b region --compare period", "needs a period"),
        ("-m revenue --format xlsx", "needs --out"),
        ("-m revenue --out warehouse.duckdb", "ends as its format does"),
        ("-b region", "--list"),
    ],
)
def test_a_mistake_is_named(chain, asked, message):
    assert message in chain.run(*arguments(asked), status=2).err


def test_a_workbook_has_typed_cells_and_no_formula(chain, tmp_path):
    def cells(*given):
        chain.run(*given, "--out", str(file := tmp_path / "out.xlsx"))
        return [[(cell.value, cell.data_type) for cell in row] for row in openpyxl.load_workbook(file).active]

    query = """select '=1+1' as "=name", '007', 1.50, 3, true, date '2025-01-02', timestamptz '2025-01-02 03:04:05+01', time '01:02:03',
        null, 1234567890123456789, date '0001-01-01', 'nan'::double, [1], chr(7)"""
    heading, row = cells("query", query, "--format", "xlsx")
    assert heading[0] == ("=name", "s")
    assert [value for value, _ in row] == [
        *("=1+1", "007", 1.5, 3, True, datetime(2025, 1, 2), datetime(2025, 1, 2, 2, 4, 5), time(1, 2, 3)),
        *(None, "1234567890123456789", "0001-01-01", "nan", "[1]", "\ufffd"),
    ]
    assert "".join(kind for _, kind in row) == "ssnnbdddnsssss"
    by_year = chain.query(f"select year, sum(revenue)::double from {SALES} group by 1 order by 1")
    assert [tuple(value for value, _ in row) for row in cells(*arguments("-m revenue -b year"))[1:]] == by_year
    before = (tmp_path / "out.xlsx").read_bytes()
    assert (
        "cannot hold"
        in chain.run("query", "select repeat('a', 40000)", "--out", str(tmp_path / "out.xlsx"), status=2).err
    )
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.fixture(scope="module")
def written(chain, tmp_path_factory):
    """The page of a copy of the project, in another folder."""
    copy = Warehouse(
        shutil.copytree(chain.root, tmp_path_factory.mktemp("copy") / "shop", ignore=shutil.ignore_patterns("data"))
    )
    copy.run("docs")
    return copy


@pytest.fixture
def page(written, browser):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto((written.root / "target/warehouse.html").as_uri())
    return page


def text(page, selector):
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def column(name):
    return f'tbody[data-name="{name}"]'


def is_in_view(page, selector):
    """Whether it is on the screen, and nothing covers it."""
    return page.locator(selector).first.evaluate("""element => {
        const box = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(box.left + 2, box.top + Math.min(box.height / 2, 10)))
    }""")


def test_the_page_explains_measures_grains_types_and_dates(page):
    assert page.get_by_role("alert").count() == 0  # it was only copied
    assert "units_on_hand each A balance: do not sum it over time" in text(page, "#star-fct_inventory")
    assert "each. A balance: do not sum it over time" in text(page, column("fct_inventory.units_on_hand"))
    sales = text(page, "#star-fct_sales")
    assert (
        "revenue USD Adds up" in sales
        and "margin_rate share A ratio, and no column: the sum of margin over the sum of revenue" in sales
    )
    assert "One row per line of a receipt" in sales and "Grain: receipt_id, line_number." in sales
    assert page.locator("#types dt").all_inner_texts() == [f"Type {n}" for n in range(4)]
    for name in ("period_end", "date_key"):
        assert "pos.receipts.sold_at" in text(page, column(f"fct_inventory.{name}"))


def test_the_pages_rejects_are_those_of_the_command(written, page):
    listed, ever = reported(written, "rejects"), reported(written, "rejects", "--all")
    rows = [row.locator("th, td").all_inner_texts() for row in page.locator("#rejects tbody tr").all()]
    assert {(table, reason): int(count) for table, _, reason, count, _ in rows} == Counter(
        (row["table"], row["reason"]) for row in listed
    )
    assert any("quarantined by" in row["reason"] for row in listed)
    assert int(text(page, '#loads td[data-label="Rejects"]').replace(",", "")) == len(ever)
    files = {row["file"] or row["table"] for row in ever}
    assert len(files) > 5 and f"and {len(files) - 5} more." in text(page, "#loads .remarks")


def test_the_filter_finds_lands_and_survives(page):
    def shown():
        return page.locator("#mapping tbody:visible").evaluate_all(
            "rows => rows.map(row => [row.dataset.name, row.dataset.history])"
        )

    box = page.get_by_role("searchbox")
    box.fill("Type 2")
    assert {history for _, history in shown()} == {"Type 2"}
    page.evaluate("scrollTo(0, 1e6)")
    box.fill("dim_customer.state")
    assert shown() == [["dim_customer.state", "Type 2"]] and is_in_view(page, column("dim_customer.state"))
    page.locator("#table-dim_customer .stars a").first.click()
    page.locator("#star-fct_sales .star .aggregate").first.click()
    assert len(shown()) > 100 and is_in_view(page, "article[id^='table-agg_sales'] h3")
    page.go_back()
    page.go_back()
    page.wait_for_function("document.querySelector('input').value")
    for leave in (lambda: None, page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        leave()
        assert (box.input_value(), len(shown())) == ("dim_customer.state", 1)
    page.emulate_media(media="print")
    assert len(shown()) == 1 and text(page, "#filtered:visible") == "Filtered by “dim_customer.state”: 1 column."


@pytest.mark.parametrize("width", [1280, 390])
def test_the_reader_can_find_the_way_at_any_width(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.locator(column("dim_customer.tier")).evaluate("row => row.scrollIntoView()")
    assert all(
        is_in_view(page, each) for each in ("#menu a:first-child", "#menu a:last-child", "#table-dim_customer h3")
    )
    page.locator(f"{column('fct_sales.store_key')} a").click()
    assert is_in_view(page, "#table-dim_store h3")
    page.locator("#table-dim_store .stars a", has_text="fct_sales").click()
    assert is_in_view(page, "#star-fct_sales h3")
    parts = page.locator('#stars figure a:visible, #stars td, #loads td[data-label="Outcome"], #menu a')
    assert parts.count() > 50 and parts.evaluate_all(
        "parts => parts.every(part => part.getBoundingClientRect().right <= innerWidth)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_an_interrupted_load_and_a_stale_source_are_at_the_top(wh, browser):
    wh.csv("t.csv", "id", "1")
    wh.declare("t", {"id": "integer"}, capture="append")
    wh.sources["files"]["tables"][0]["config"]["freshness"] = {"warn_after": {"count": 1, "period": "hour"}}
    wh.declare("u", {"id": "integer"}, capture="append", from_="t.csv")
    wh.run("refresh")
    with duckdb.connect(wh.root / "landing.duckdb") as con:
        con.execute(
            "update _whctl.tables set checked_at = '2020-01-01'; update _whctl.batches set extracted_at = '2020-01-01'"
        )
    assert (
        forked(
            wh, "refresh", "--full-refresh", "--no-extract", prepare=dying("before whctl.build.dbt_run:build")
        ).status
        == -9
    )
    wh.run("docs")
    page = browser.new_page()
    page.goto((wh.root / "target/warehouse.html").as_uri())
    assert "was interrupted" in text(page, ".notice") and "Stale: files.t was last" in text(page, ".notice")
    assert is_in_view(page, ".notice") and page.locator("main > :first-child").get_attribute("role") == "alert"
