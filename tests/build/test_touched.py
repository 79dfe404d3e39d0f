"""With the same code, a refresh runs only the nodes that new batches can affect."""

import re

TESTS = """
models:
  - name: small
    columns:
      - name: n
        data_tests:
          - accepted_values: {arguments: {values: [1]}, config: {severity: warn}}
          - not_null: {config: {store_failures: true}}
"""


def built(result):
    return set(re.findall(r"^Building (\w+)", result.err, re.MULTILINE))


def test_only_what_a_batch_touches_is_built_and_the_rest_stays_right(wh):
    for name in ("sales", "costs", "other"):
        wh.declare(
            name, {"id": "integer", "day": "date", "n": "integer"}, capture="compare", key="id", from_=f"{name}.csv"
        )
        wh.stage(name)
        wh.csv(f"{name}.csv", "id,day,n", "1,2025-02-01,2")
    for name in ("sales", "costs"):
        wh.fact(name, grain="id", dates={"date_key": "day"}, measures=["n"])
    table = "{{ config(materialized='table') }} "
    wh.model("days", table + "select count(*) as days from {{ ref('dim_date') }}")
    wh.model("clock", table + "select now()::timestamp as built_at")
    wh.model("small", table + "select n from {{ current_rows('stg_other') }}")
    wh.write("models/small.yml", TESTS)
    first = wh.run("refresh")
    [(days,)], kept = wh.query("from days"), wh.tables(("main_dbt_test__audit", "dbt_test__audit"))

    wh.csv("sales.csv", "id,day,n", "1,2025-02-01,2", "2,2019-02-01,3")
    second = wh.run("refresh")

    assert built(first) > built(second) == {"fct_sales", "days", "clock"}
    assert wh.query("from days") == wh.query("select count(*) from dim_date") != [(days,)]
    assert "accepted_values_small_n" in second.err
    assert re.findall(r"\d+ tests passed.*", second.out) == re.findall(r"\d+ tests passed.*", first.out) != []
    assert wh.tables(("main_dbt_test__audit", "dbt_test__audit")) == kept != {}
    wh.audit()

    wh.csv("other.csv", "id,day,n", "1,2025-02-01,")
    assert "not_null_small_n" in wh.run("refresh", status=1).err
    wh.csv("other.csv", "id,day,n", "1,2025-02-01,1")
    wh.csv("costs.csv", "id,day,n", "1,2025-02-01,7")
    assert "Warning" not in wh.run("refresh").err
    assert wh.query("select (select n from small), (select n from fct_costs)") == [(1, 7)]


def test_each_statement_is_logged_only_when_that_is_asked_for(wh, monkeypatch):
    log = wh.root / "logs/dbt.log"
    wh.model("one", "select 271828 as n")
    wh.run("refresh")
    assert not log.exists()
    monkeypatch.setenv("DBT_LOG_LEVEL_FILE", "debug")
    wh.run("refresh", "--full-refresh")
    assert "select 271828 as n" in log.read_text()


def test_the_calendar_loses_a_year_only_with_its_last_row(wh):
    wh.declare("sales", {"id": "integer", "day": "date"}, capture="compare", key="id")
    wh.stage("sales")
    wh.fact("sales", grain="id", dates={"date_key": "day"})
    rows = ["1,2025-02-01", "2,2025-03-01", "3,2024-02-01", "4,2024-03-01"]
    for kept, first_year in ((4, 2024), (3, 2024), (2, 2025)):
        wh.csv("sales.csv", "id,day", *rows[:kept])
        wh.run("refresh", "--accept-deletes", "files.sales")
        assert wh.query("select min(year), max(year) from dim_date") == [(first_year, 2025)]


def test_a_fact_gains_the_columns_that_new_rows_give_a_pivot(wh):
    wh.declare("sales", {"id": "integer", "tender": "varchar", "n": "integer"}, capture="compare", key="id")
    wh.stage("sales")
    pivot = "pivot (select id, tender, n from {{ current_rows('stg_sales') }}) on tender using sum(n)"
    wh.model("by_tender", "{{ config(materialized='table') }} " + pivot)
    wh.fact("sales", "by_tender", grain="id")
    wh.model("shown", "{{ config(materialized='view') }} select * from {{ ref('by_tender') }}")
    rows = ["1,card,1", "2,card,2", "3,cash,3"]
    for count in (1, 2, 3):
        wh.csv("sales.csv", "id,tender,n", *rows[:count])
        wh.run("refresh")

    assert wh.query("select id, card, cash from fct_sales order by id") == [(1, 1, None), (2, 2, None), (3, None, 3)]
    assert wh.query("select count(*) from information_schema.columns where table_name = 'shown'") == [(3,)]
