import json
import random

import pytest

from harness import Warehouse
from kit.random_histories import deliver
from on_trino import OnTrino, assert_same_stars


def test_the_reference_warehouse_is_the_same_over_three_loads(tmp_path, monkeypatch):
    wh = Warehouse.new(tmp_path, "--demo", "--scale", "0.1")
    there = OnTrino(wh, "reference", monkeypatch)
    for days, as_of in [(0, "2025-04-01"), (4, "2025-04-05"), (10, "2025-04-15")]:  # day 60's stores come on day 100
        if days:
            wh.run("demo", "advance", "--days", str(days))
        for side in (wh, there):
            side.run("refresh", "--as-of", as_of)
        assert min(assert_same_stars(wh, there).values()) > 3
    for log in ("landing_pos.receipt_lines", "landing_shop.items"):
        assert there.query(f"select count(*) > 0 from {log} where _op = 'delete'") == [(True,)]
    assert there.query('select count(*) from main."fct_sales$partitions"') == [(4,)]

    report = ["report", "--measure", "margin_rate", "--measure", "units_on_hand", "--by", "category", "--by", "month"]
    ours, theirs = (json.loads(side.run(*report, "--format", "json").out) for side in (wh, there))
    assert len(ours) > 40
    for row in ours + theirs:
        row["margin_rate"] = row["margin_rate"] and round(row["margin_rate"], 9)
    assert theirs == ours
    assert "Reads agg_sales_category_region_month" in there.run(*report, "--explain").out
    assert (
        there.run("rejects", "--format", "csv").out.count("\n")
        == wh.run("rejects", "--format", "csv").out.count("\n")
        > 3
    )


@pytest.mark.xdist_group("small")
def test_any_delivery_of_a_history_gives_the_models_warehouse(wh, monkeypatch):
    deliver(OnTrino(wh, "histories", monkeypatch), random.Random(0), [0.6, 0.95, 1])


@pytest.mark.xdist_group("small")
def test_the_rest_of_the_kit_is_the_same_in_another_zone_and_under_plain_dbt(wh, monkeypatch):
    there = OnTrino(wh, "kit", monkeypatch)
    wh.timezone("America/Sao_Paulo")  # whose 2018-11-04 had no midnight
    dated = {"capture": "feed", "changed_at": "stamp", "op": "op"}
    stamp = {"stamp": "timestamp"}
    wh.declare(
        "people",
        {"person": "smallint", "town": "varchar", "born": "date"} | stamp,
        key="person",
        deleted_when="town = 'gone'",
        from_="people_*",
        **dated,
    )
    wh.declare(
        "owners",
        {"account": "integer", "person": "smallint"} | stamp,
        key=["account", "person"],
        from_="owners_*",
        **dated,
    )
    wh.declare(
        "moves",
        {"move": "integer", "account": "integer", "day": "date", "amount": "decimal(8,2)"},
        capture="append",
        key="move",
        from_="moves_*",
    )
    for table in ("people", "owners", "moves"):
        wh.stage(table)
    wh.write("seeds/fixes.csv", "person,column_name,wrong_value,right_value\n1,town,Ayre,Ayr\n")
    wh.model("stg_fixed", "{{ corrected('stg_people', 'fixes', key='person') }}")
    wh.dimension("person", "person", "stg_fixed", type_0="born", reused_keys=True)
    wh.dimension(
        "owner", ["account", "person"], "stg_owners", arguments="outriggers={'person_key': {'to': 'dim_person'}}"
    )
    wh.model(
        "bridge_owners",
        "{{ bridge('owner_history', key='owners_key', group='account', member={'person_key': {'to': 'dim_person'}},"
        " owner='stg_moves') }}",
    )
    wh.model("stg_spans", "{{ status_history('stg_moves', 'account', 'day', last_day='day', row_key='move') }}")
    lookups = [
        {"to": "stg_people", "on": "person", "columns": "town", "optional": True},
        {"to": "stg_spans", "on": "account", "dated": True},
    ]
    wh.model("stg_owned", f"{{{{ flatten('stg_owners', key=['account', 'person'], lookups={lookups}) }}}}")
    wh.fact("owned", grain=["account", "person"], keep_superseded=True)
    wh.model(
        "bridge_latest",
        "{{ bridge('owner_history', key='latest_key', group='account', member={'person_key': {'to': 'dim_person'}},"
        " owner='stg_moves', latest=true) }}",
    )
    owners = {"owners_key": {"to": "bridge_owners"}}
    wh.fact("moves", grain="move", occurred_at="day", dimensions=owners, measures=["amount"])
    wh.model(
        "fct_months",
        f"""{{{{ periodic_snapshot('fct_moves', 'account', 'month', 'day', balances={{'balance': 'amount'}},
            levels={{'last_move': 'amount'}}, order_by='account', dimensions={owners}) }}}}""",
    )
    wh.model("stg_large", "select * from {{ ref('stg_moves') }} where amount > 2")
    wh.model(
        "stg_shares", "select move, sum(amount) over (order by move) as so_far from {{ current_rows('stg_large') }}"
    )
    wh.model("dim_town", "{{ derived_dimension('dim_person', 'town') }}")
    wh.fact("shares", grain="move")
    wh.model(
        "towns",
        "{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='person') }}"
        " select person, town from {{ current_rows('stg_people') }}",
    )
    given = """{input: "ref('stg_shares')", rows: [{move: 1}]}"""
    unit_test = f"{{name: shares, model: fct_shares, given: [{given}], expect: {{rows: [{{move: 1}}]}}}}"
    wh.write(
        "models/_checks.yml",
        f"models: [{{name: stg_moves, columns: [{{name: move, data_tests: [unique]}}]}}]\nunit_tests: [{unit_test}]",
    )
    wh.csv(
        "people_1.csv",
        "person,town,born,stamp,op",
        "1,Ayre,1980-01-01,2018-01-01,i",
        "2,,,2018-01-01,i",
        "2,,,2018-10-01,d",
        "3,gone,,2018-02-01,i",
    )
    wh.csv("owners_1.csv", "account,person,stamp,op", "7,1,2018-01-01,i", "7,2,2018-11-04 01:00,i")
    wh.csv(
        "moves_1.csv",
        "move,account,day,amount",
        "1,7,2018-08-03,1.50",
        "2,7,2018-11-03,2.25",
        "3,,2018-11-04,4",
        "6,,2018-11-04,3",
    )
    wh.run("refresh")
    assert "ERROR=0" in wh.spawn("build", "--target", "trino", program="dbt").out
    assert there.query("select sum(amount), count(*) from main.fct_moves") == wh.query(
        "select sum(amount), 4 from fct_moves"
    )
    assert there.query("show tables") == []

    wh.csv(
        "people_2.csv",
        "person,town,born,stamp,op",
        "1,Bath,1999-01-01,2018-11-03 23:59:59.999999,u",
        "2,Cork,,2018-12-01,i",
    )
    wh.csv("moves_2.csv", "move,account,day,amount", "4,7,2018-09-30,-1", "5,7,2019-01-01,1", "6,,2018-11-04,1")
    for side in (wh, there):
        assert "ignored 1 change to Type 0" in side.run("refresh").err
    assert assert_same_stars(wh, there)["fct_months"] == 9
