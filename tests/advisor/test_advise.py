import json
import shutil

import pytest

import stars
from harness import Warehouse

JOINED = "from fct_sales join dim_product using (product_key) join dim_store using (store_key) join dim_date using (date_key)"
QUERIES = [
    f"select category, year, sum(units * amount), max(units) {JOINED} where region = 'private' group by all",
    f"select department, count(*) {JOINED} group by all",
    f"select brand, avg(amount) {JOINED} group by all",
    f"select date, dim_product.product_id, sum(units) {JOINED} group by all",
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    wasteful = "aggregate('fct_sales', {'product_key': 'dim_product', 'due_key': 'dim_date'})"
    return stars.star(tmp_path_factory.mktemp("star"), {"agg_wasteful": wasteful})


@pytest.fixture
def wh(built, tmp_path):
    return Warehouse(shutil.copytree(built.root, tmp_path / "wh"))


def advice(wh, *options):
    rows = json.loads(wh.run("advise", *options, "--format", "json").out)
    return [row for row in rows if row["status"] == "proposed"], [row for row in rows if row["status"] == "exists"]


def test_applied_aggregates_serve_the_logged_queries_and_have_the_predicted_rows(wh):
    before = [wh.run("query", f"{query} order by all").out for query in QUERIES]
    wh.run("query", "select max(units + year(current_date)) from fct_sales")
    assert "private" not in (wh.root / ".whctl/queries.jsonl").read_text()
    proposed, [existing] = advice(wh, "--apply")
    wh.run("refresh")

    assert existing["remark"] == "summarises under 10 rows a row; unused"
    assert sum(row["queries"] for row in proposed) == 3
    for row in proposed:
        assert wh.query(f"select count(*) from {row['aggregate']}") == [(row["rows"],)]
        assert row["base_rows_per_row"] == 3000 // row["rows"] >= 10
        assert 0 <= row["sparsity"] < 1
    assert ["Reads agg_" in wh.run("query", query, "--explain").out for query in QUERIES] == [True, True, True, False]
    assert [wh.run("query", f"{query} order by all").out for query in QUERIES] == before
    assert advice(wh)[0] == []


def test_it_keeps_to_the_budget_and_reads_a_file_of_queries(wh):
    log = str(wh.write("past.sql", ";\n".join(QUERIES)))
    small, large = (advice(wh, "--log", log, "--budget", budget)[0] for budget in ("0.2KB", "1MB"))
    assert 0 < sum(row["queries"] for row in small) < sum(row["queries"] for row in large)
    assert "is not a size" in wh.run("advise", "--budget", "lots", status=2).err


def test_with_no_log_it_works_from_the_hierarchies_of_a_project_made_by_init(tmp_path):
    here = Warehouse(tmp_path)
    here.csv("aisles.csv", "aisle_id,aisle_name", "0,a", "1,b")
    here.csv("goods.csv", "good_id,name,aisle_id", *(f"{n},g{n},{n % 2}" for n in range(20)))
    here.csv(
        "sales.csv", "sale_id,good_id,sold_on,units", *(f"{n},{n % 20},2025-0{n % 3 + 1}-01,1" for n in range(500))
    )
    here.run("init", "wh", "--from", "data")
    wh = Warehouse(tmp_path / "wh")
    wh.run("refresh")
    assert "based on the hierarchies" in wh.run("advise", "--apply").err
    wh.run("refresh")

    asked = ["report", "--measure", "units", "--by", "aisle_name", "--by", "year", "--format", "csv"]
    assert wh.run(*asked).out == "aisle_name,year,units\na,2025,250\nb,2025,250\n"
    assert "Reads agg_" in wh.run(*asked, "--explain").out


def test_a_level_with_two_parents_fails_its_dimensions_test(wh):
    stars.write_products(wh, "1,c1,d0,b1,1")
    assert (
        'in the hierarchy goods, it has more than one department, found_at: category = ["c1"]'
        in wh.run("refresh", status=1).err
    )
