"""With routing on and off, a query gives the same rows, column names and types."""

import csv
import json
import platform
import random
import shutil

import duckdb
import pyarrow
import pytest

import stars
from harness import Warehouse
from whctl.navigator import Navigator

JOINED = """fct_sales as f join dim_product as p using (product_key) join dim_store as s using (store_key)
    join dim_date as d using (date_key)"""


@pytest.fixture(scope="module")
def wh(tmp_path_factory):
    """After a second load, with updates, deletes, a back-dated reclassification, a Type 1 change and a missing member."""
    wh = stars.star(tmp_path_factory.mktemp("star"))
    stars.write_products(wh, "1,c2,d0,b1,1", "3,c3,d9,b0,3", "7,c3,d9,b1,7", "11,c3,d9,b2,11", "13,c4,d0,b0,1")
    stars.write_sales(wh, 2950, seed=1)
    wh.run("refresh", "--as-of", "2025-01-10")
    return wh


@pytest.fixture(scope="module")
def navigator(wh):
    with Navigator(wh.root / "warehouse.duckdb") as navigator:
        yield navigator


def routed(navigator, query):
    on, off = (navigator.query(query, aggregates=aggregates) for aggregates in (True, False))
    assert on.schema == off.schema, query
    if platform.machine() == "x86_64":  # there, DuckDB's avg rounds twice, which moves its last bit now and then
        on, off = (
            table.cast(
                pyarrow.schema(f.with_type(pyarrow.float32()) if f.type == "double" else f for f in table.schema)
            )
            for table in (on, off)
        )
    on_rows, off_rows = (
        list(zip(*(column.to_pylist() for column in table.columns), strict=True)) for table in (on, off)
    )
    assert (
        on_rows == off_rows
        if "order by" in query.rpartition(")")[2]
        else sorted(on_rows, key=repr) == sorted(off_rows, key=repr)
    ), query
    return navigator.plan(query).aggregates


FINE = {"p.category", "p.department", "s.region", "d.year_month", "d.quarter", "d.year"}
WEEKLY = {"s.town", "s.region", "s.store_id", "d.week_start", "d.iso_year"}
OF_UNITS = {"sum(units)", "count(*)", "count(f.units)", "avg(units)", "sum(units) / count(1)"}
OF_FINE = OF_UNITS | {
    "min(units)",
    "max(f.UNITS)",
    "avg(amount)",
    "round(sum(amount), 1)",
    "sum(units * amount)",
    "count(mass)",
}
NEVER = {
    "max(amount)",
    "median(units)",
    "count(distinct units)",
    "sum(p.size)",
    "sum(distinct units)",
    "sum(units + 1)",
    "count(p.brand)",
}


def random_query(rng):
    """A query, and whether an aggregate has all that it uses."""
    pool = sorted(rng.choice([FINE, FINE, WEEKLY, FINE | WEEKLY | {"p.brand", "d.date", "f.units", "f.product_key"}]))
    groups, filtered = rng.sample(pool, rng.randrange(3)), rng.sample(pool, rng.randrange(3))
    calls = rng.sample(sorted(rng.choice([OF_UNITS, OF_FINE, OF_FINE, OF_FINE | NEVER])), rng.randint(1, 3))
    conditions = [
        rng.choice(["{} is not null", "cast({} as varchar) > '2025'", "coalesce(hash({}) % 3, 0) <> 1"]).format(c)
        for c in filtered
    ]
    used = {*groups, *filtered}
    items = [
        f"{call} filter (where {conditions.pop()})"
        if call.count("(") == 1 and conditions and rng.random() < 0.3
        else call
        for call in calls
    ]
    if rng.random() < 0.2:
        items.append(f"count(distinct {(extra := rng.choice(pool))})")
        used.add(extra)
    joins = ""
    for alias, name in rng.sample([("p", "product"), ("s", "store"), ("d", "date")], 3):
        if any(column.startswith(alias) for column in used | {"p" * ("(p." in str(calls))}) or rng.random() < 0.3:
            on = rng.choice([f"using ({name}_key)", f"on {alias}.{name}_key = f.{name}_key"])
            joins += (
                f" {rng.choice(['join', 'left join', 'inner join'])} {rng.choice(['', 'main.'])}dim_{name} {alias} {on}"
            )
    is_nested = rng.random() < 0.3
    items = [f"{item} as m{n}" if is_nested or rng.random() < 0.5 else item for n, item in enumerate(items)]
    query = f"select {', '.join(groups + items)} from fct_sales as f{joins}" + (
        f" where {' and '.join(conditions)}" if conditions else ""
    )
    if groups:
        query += " group by " + rng.choice(["all", ", ".join(groups), f"rollup ({', '.join(groups)})"])
    query += rng.choice(["", "", f" having {calls[0]} > 3"])
    query = (
        rng.choice(["with t as ({}) select * from t", "select *, 1 from ({}) union all select *, 2 from ({})"]).replace(
            "{}", query
        )
        if is_nested
        else query
    )
    return query, (used <= FINE and set(calls) <= OF_FINE) or (used <= WEEKLY and set(calls) <= OF_UNITS)


@pytest.mark.parametrize("seed", range(3))
def test_random_star_queries_are_the_same_and_routed_when_they_can_be(navigator, seed):
    rng, eligible = random.Random(seed), 0
    for _ in range(120):
        query, can_be_routed = random_query(rng)
        assert bool(routed(navigator, query)) == can_be_routed, query
        eligible += can_be_routed
    assert 40 < eligible < 100


ODD_ITEMS = [
    *(f"{name}(0.5) within group (order by {{c}})" for name in ("percentile_cont", "percentile_disc")),
    "mode() within group (order by {c})",
    "quantile_disc({c}, 0.5)",
    "len(list({c} order by {c}))",
    "list_sum(list_transform([1, 2], lambda x: x * min({c})))",
    "list_sum(list_transform([1, 2], lambda units: units + count(*)))",
    "sum(list_sum(list_transform([1], lambda units: units)))",
    "list_sum([units * 2 for units in [count(*)]])",
    "(select count(*) from dim_date as o where o.year = min(d.year))",
    "(select max(o.size) + sum(f.units) from dim_product as o)",
    "(select count(*) from fct_targets)",
    "max({c}) filter (where {c} > 1)",
    "sum(units) filter (where exists (select 1 from dim_store as o where o.store_id = s.store_id))",
    "sum(units order by {c})",
    "count(distinct ({c}, category))",
    "unnest([count(*), 1])",
    "lag(sum(units) ignore nulls) over (order by sum(units), min({c}))",
    "sum(sum(units)) over (order by min({c}) range between 1 preceding and current row)",
    "{'n': count(*)}.n",
    "wavg({c}, 1)",
    "mine(sum(units))",
    *(
        ["sum(units)", "count(*)", "coalesce(min({c}), 0) + sum(amount)", "case when count(*) > 9 then max({c}) end"]
        * 5
    ),
]
ODD_CONDITIONS = [
    "exists (select 1 from fct_targets as t where t.product_key = f.product_key)",
    "exists (select 1 from dim_product as o where o.category = p.category and o.size > 9)",
    "{c} >= (select min(o.month) from dim_date as o where o.year = d.year)",
    "f.units > (select avg(units) from fct_sales as o where o.store_key = f.store_key)",
    "{c} = any (select 1 union all select units)",
    "len(list_filter([1, 2, 2025], lambda x: x = {c})) > 0",
    "len(list_filter([1, 2], lambda x: x = units)) > 0",
    "mine({c}) > 2",
    *(["{c} in (select year from dim_date)", "{c} between 1 and 2024", "category like 'c%'", "true"] * 3),
]


def test_generated_queries_with_odd_constructs_are_the_same_routed_and_unrouted(wh, tmp_path):
    copy = Warehouse(tmp_path)
    shutil.copy(wh.root / "warehouse.duckdb", tmp_path)
    copy.tamper("create macro mine(x) as x + (select count(*) from fct_targets)")
    rng, outcomes = random.Random(0), []
    with Navigator(tmp_path / "warehouse.duckdb") as navigator:
        for _ in range(300):
            groups = rng.sample(["category", "region", "d.year"], rng.randrange(3))
            items = [f"{item} as m{n}" for n, item in enumerate(rng.sample(ODD_ITEMS, 2))]
            query = f"select {', '.join(groups + items)} from {JOINED} where {rng.choice(ODD_CONDITIONS)}"
            query = query.replace("{c}", rng.choice(["d.quarter", "d.year", "month"]))
            query += f" group by {', '.join(groups)}" * bool(groups)
            try:
                outcomes.append(bool(routed(navigator, query)))
            except duckdb.BinderException:  # DuckDB does not take every mixture
                assert not navigator.plan(query).aggregates, query
    assert outcomes.count(True) > 40 and outcomes.count(False) > 100


def test_a_new_navigator_sees_the_newest_load_though_the_process_holds_an_older_one(tmp_path):
    def publish(n):
        with duckdb.connect(tmp_path / "next.duckdb") as con:
            con.execute(f"create table t as select {n} as n")
        (tmp_path / "next.duckdb").replace(tmp_path / "warehouse.duckdb")

    publish(1)
    with (
        duckdb.connect(tmp_path / "warehouse.duckdb", read_only=True),
        Navigator(tmp_path / "warehouse.duckdb") as older,
    ):
        publish(2)
        with Navigator(tmp_path / "warehouse.duckdb") as newer:
            assert [each.query("from t")[0][0].as_py() for each in (older, newer)] == [1, 2]


@pytest.mark.parametrize(
    ("query", "aggregate"),
    [
        ("select category, avg(amount), avg(units) from {} group by 1", "fine"),
        ("select department, sum(amount) / sum(units) from {} group by 1", "coarse"),
        ("select max(amount) from {}", None),
        ("select max(units), min(units) from {}", "coarse"),
        ("select count(distinct amount) from {}", None),
        ("select count(distinct category) from {}", "fine"),
        ("select count(*), count(units), sum(units), avg(units) from {} where department = 'none'", "coarse"),
        ("select sum(units) from {} where brand = 'b1'", None),
        ("select sum(units) from {} where units > 3", None),
        ("select sum(units) from {} where date between '2024-11-15' and '2025-01-31'", None),
        ("select sum(units) from {} where d.date_key >= 20241115", None),
        ("select sum(case when region = 'north' then units end) from {}", None),
        ("select sum(size), sum(d.year) from {}", None),
        (
            "select category, sum(units) as units from {} group by 1 having units > 500 order by units desc, 1 limit 2",
            "fine",
        ),
        ("select category from {} group by 1 having count(*) > 300 order by sum(amount)", "fine"),
        (
            "select category, sum(units) / sum(sum(units)) over (), rank() over (order by sum(amount)), count(*) over ()"
            " from {} group by 1",
            "fine",
        ),
        ("select distinct category, sum(units) over (partition by category) from {}", None),
        ("select distinct category, count(*) over (partition by category) from {}", None),
        ("select category, sum(units) from fct_sales left join dim_product using (product_key) group by 1", "fine"),
        ("select category, count(*) from dim_product left join fct_sales using (product_key) group by 1", None),
        ("select year, count(*) from fct_sales right join dim_date using (date_key) group by 1", None),
        (
            "select category, count(*) from fct_sales f left join dim_product p"
            " on p.product_key = f.product_key and category = 'c1' group by 1",
            None,
        ),
        (
            "select category, count(*) from fct_sales f join dim_product p on p.product_key = f.product_key and category = 'c1' group by 1",
            "fine",
        ),
        ("select category, sum(units) from fct_sales join dim_product using (product_id) group by 1", None),
        (
            "select category, sum(units) from fct_sales f join dim_product p on p.product_key = f.store_key group by 1",
            None,
        ),
        ("select category, sum(units) from fct_sales, dim_product group by 1", None),
        (
            "select category, sum(units) from dim_product p, fct_sales f where p.product_key = f.product_key group by 1",
            "fine",
        ),
        ("select year, sum(units) from fct_sales join dim_date as d on d.date_key = due_key group by 1", None),
        ("select count(*) from {} where category is null and year is null", "fine"),
        ("select count(*) from fct_sales where product_key = -1", None),
        ("select count(*) from fct_sales where store_key = -1", "weekly"),
        ("select year_month, sum(on_hand) from fct_stock join dim_date using (date_key) group by 1", "stock"),
        ("select week_start, year_month, sum(units) from {} group by all", None),
        ("select round(sum(mass), 6) from {}", None),
        ("select geomean(units + 3)::int, string_agg(distinct category, ',' order by category) from {}", None),
        ("select units.sum() from {}", None),
        ("select count(*) from (select 'x' as a from fct_sales group by all)", None),
        ("select to_json(t) as j from (select sum(units) from fct_sales) as t", None),
        ("with t as (select count(*), sum(units) from fct_sales) select greatest(*columns('sum.*')) as g from t", None),
        ("select alias(sum(units)) as name from fct_sales", None),
        ("with t (n) as (select sum(units) from fct_sales) select n from t", "coarse"),
        ("select (select sum(units) from fct_sales) as n", "coarse"),
        ("select category as brand, count(*) from {} where brand = 'b1' group by 1", None),
        ("select department as units, count(*) from {} group by units, department", None),
        ("select count(*) from {} where exists (select 1 from dim_store as o where o.store_id = f.store_id)", None),
        ("select count(*) from {} where region in (select region from dim_store where town = 't0')", "weekly"),
        ("with fct_sales as (select 1 as units) select sum(units) from fct_sales", None),
        ("select count(*) from {} where random() < 2", None),
        ("select count(*) from fct_sales tablesample 100%", None),
        ("select count(f), count(f.rowid) from fct_sales as f", None),
        ("select category, count(*) from fct_states join dim_product using (product_key) group by 1", None),
        (
            "select category, count(*) from fct_states join dim_product using (product_key) where is_active group by 1",
            "states",
        ),
        (
            "select main.dim_store.region, sum(main.fct_sales.units) from main.fct_sales join main.dim_store using (store_key) group by 1",
            "weekly",
        ),
        (
            """select s.area, sum(units) from fct_sales as f
            left join (select store_key as k, region as area from dim_store) as s on s.k = f.store_key group by 1""",
            "weekly",
        ),
        ("select department, sum(amount) from (select * from {}) as virtual_table group by 1", "coarse"),
        ("select department, sum(amount) from (select * from {} limit 5000) as virtual_table group by 1", None),
        ("select date_trunc('month', d.date), extract(year from d.date), sum(amount) from {} group by 1, 2", "fine"),
        ("select date_trunc('day', d.date), sum(amount) from {} group by 1", None),
        ("select sum(amount) from {} where d.date >= date '2024-12-01' and d.date < date '2025-02-01'", "fine"),
        ("select sum(amount) from {} where d.date >= date '2024-12-02' and d.date < date '2025-02-01'", None),
        ('FROM Fct_Sales SELECT Sum("units") AS "count(*)" /* sum( */ ;', "coarse"),
    ],
)
def test_what_other_tools_get_wrong(navigator, query, aggregate):
    assert routed(navigator, query.replace("{}", JOINED)) == ([f"agg_{aggregate}"] if aggregate else [])


@pytest.mark.parametrize(
    ("marks", "given"), [(("?", "?"), ["c1", 2]), (("$kind", "$times"), {"kind": "c1", "times": 2})]
)
def test_a_query_with_parameters_is_routed(navigator, marks, given):
    query = f"select region, count(*) filter (category = {marks[0]}) as n, sum(amount) * {marks[1]} as total"
    query += f" from {JOINED} group by 1 order by 1"
    assert navigator.plan(query, given).aggregates == ["agg_fine"]
    assert navigator.query(query, given) == navigator.query(query, given, aggregates=False)


def test_explain_says_what_runs_and_why_and_dbt_is_not_imported(wh):
    query = f"select region, sum(amount) from {JOINED} group by 1"
    result = wh.spawn("query", query, "--explain", PYTHONPROFILEIMPORTTIME="1")

    assert "-- Reads agg_fine (" in result.out
    assert "agg_coarse cannot serve, since it does not keep region for store_key" in result.out
    assert sorted(wh.query(result.out), key=repr) == sorted(wh.query(query), key=repr)
    assert [line for line in result.err.splitlines() if line.split("|")[-1].strip().startswith("dbt")] == []
    assert "agg_" not in wh.run("query", query, "--explain", "--no-aggregates").out


def test_aggregates_are_kept_up_in_part_from_the_smallest_parent_and_equal_a_rebuild(wh, tmp_path):
    wh = Warehouse(shutil.copytree(wh.root, tmp_path / "copy"))
    assert wh.query("select star ->> 'built_from' from _whctl.stars where name = 'agg_coarse'") == [("agg_fine",)]
    assert wh.recomputed("agg_fine") > 10
    stars.write_sales(wh, 2951, seed=1)
    stars.write_products(wh, "1,c2,d0,b1,1", "3,c3,d8,b0,3", "7,c3,d8,b1,7", "11,c3,d8,b2,11", "13,c4,d0,b0,1")
    wh.run("refresh", "--as-of", "2025-02-01")
    assert wh.recomputed("agg_fine") == wh.recomputed("agg_coarse") == 1

    incremental = wh.tables()
    wh.run("refresh", "--full-refresh")
    assert wh.tables() == incremental


@pytest.mark.long
def test_an_aggregate_left_stale_by_a_partial_dbt_run_is_not_used_and_fails_its_test(wh, tmp_path):
    wh = Warehouse(shutil.copytree(wh.root, tmp_path / "copy"))
    for count in (2990, 2980):
        stars.write_sales(wh, count, seed=1)
        wh.run("extract")
        wh.spawn("run", "--select", "fct_sales", program="dbt")
    assert wh.run("query", "select count(*) as n from fct_sales", "--format", "csv").out == "n\n2980\n"
    assert "out of date" in wh.run("query", "select count(*) from fct_sales", "--explain").out
    assert "FAIL" in wh.spawn("test", "--select", "agg_fine", program="dbt", status=1).out

    wh.run("refresh")
    with Navigator(wh.root / "warehouse.duckdb") as navigator:
        assert routed(navigator, "select count(*) from fct_sales") == ["agg_coarse"]


def report(wh, *arguments, status=0):
    result = wh.run("report", *arguments, "--format", "json", status=status)
    return result.err if status else [tuple(row.values()) for row in json.loads(result.out)]


def test_a_report_over_two_facts_equals_two_queries_and_keeps_every_group(wh):
    summed = "select category, year_month, sum({}) from {} join dim_product using (product_key) join dim_date using (date_key) group by all"
    units, goals = (
        {row[:2]: row[2] for row in wh.query(summed.format(*given))}
        for given in (("units", "fct_sales"), ("goal", "fct_targets"))
    )
    asked = ["--measure", "units", "--measure", "goal", "--measure", "units/goal", "--by", "category", "--by", "month"]
    found = report(wh, *asked)

    assert {row[:2]: row[2:4] for row in found} == {
        group: (units.get(group), goals.get(group)) for group in units | goals
    }
    assert len(found) == len(units | goals) > max(len(units), len(goals))
    assert [row[4] for row in found if row[:2] == ("c2", "2024-12")] == [units["c2", "2024-12"] / 50]
    assert "Reads agg_fine" in wh.run("report", *asked, "--explain").out
    assert wh.query(wh.run("report", *asked, "--sql").out) == found


def test_a_balance_is_taken_at_the_end_of_each_period(wh):
    with (wh.root / "data/sales.csv").open() as file:
        sales = [row for row in csv.DictReader(file) if row["day"] and row["units"] and row["store_id"] in "01"]

    def stock(day):
        return -sum(int(row["units"]) for row in sales if row["day"] <= day)

    north = ["--measure", "on_hand", "--where", "region = 'north'"]
    assert report(wh, *north, "--by", "year") == [(2024, stock("2024-12-29")), (2025, stock("9"))]
    assert report(wh, *north) == [(stock("9"),)]
    assert report(wh, *north, "--where", "year_month = '2024-11'") == [(stock("2024-11-24"),)]
    assert report(wh, *north, "--where", "month = '2024-11'") == [(stock("2024-11-24"),)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "--measure units --measure goal --by region",
            "fct_targets has no dim_store, so it cannot be reported by region",
        ),
        ("--measure units --by du_key.month", "Did you mean `due_key`?"),
        ("--measure unit", "Did you mean `units`?"),
        ("--measure units --by categry", "Did you mean `category`?"),
        ("--measure units --by valid_from", "dim_product.valid_from or dim_store.valid_from"),
        ("--measure units --where 1;drop", "is not a SQL condition"),
    ],
)
def test_a_report_that_cannot_be_made_says_why(wh, arguments, message):
    assert message in report(wh, *arguments.split(), status=2)
