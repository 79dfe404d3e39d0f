"""What the kit gets right without being told."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from harness import error_of


def test_a_version_dated_in_the_future_is_current_from_the_first_refresh_after_its_date(wh):
    def in_force():
        return wh.query("""select
            (select list(plan order by id) from dim_plan where is_current and id > 0), (select list(plan order by id) from live),
            (select plan from fct_calls join dim_plan using (plan_key)),
            (select plan from dim_call join dim_plan using (plan_key) where call = 1)""")[0]

    wh.declare(
        "plans", {"id": "integer", "starts": "timestamp", "plan": "varchar"}, capture="compare", key=["id", "starts"]
    )
    wh.declare("calls", {"call": "integer", "id": "integer"}, capture="compare", key="call")
    wh.stage("plans")
    wh.stage("calls")
    wh.model("stg_plan", "{{ status_history('stg_plans', key='id', effective_at='starts') }}")
    wh.model("live", "select * from {{ current_rows('stg_plan') }}")
    wh.dimension("plan", "id")
    wh.dimension("call", "call", "stg_calls", arguments="outriggers={'plan_key': {'to': 'dim_plan'}}")
    wh.fact("calls", grain="call", dimensions={"plan_key": {"to": "dim_plan"}})
    wh.csv("calls.csv", "call,id", "1,1")
    rows = ["id,starts,plan", "1,2025-01-01,basic", "1,2099-01-01,gold", "2,2099-01-01,new"]
    wh.csv("plans.csv", *rows)
    wh.run("refresh")
    assert in_force() == (["basic"], ["basic"], "basic", "basic")
    assert "they start in the future" in str(wh.audit()["dim_plan"])
    assert "Nothing to do" in wh.run("refresh").out

    soon = datetime.now(UTC).replace(tzinfo=None) + timedelta(seconds=3)
    wh.csv("plans.csv", *rows, f"1,{soon},silver")
    wh.run("refresh")
    time.sleep(max(0, (soon - datetime.now(UTC).replace(tzinfo=None)).total_seconds()))
    wh.run("refresh")
    assert in_force() == (["silver"], ["silver"], "silver", "silver")


def test_a_member_that_was_deleted_before_the_first_load_keeps_its_facts(wh):
    people = {"id": "integer", "name": "varchar", "email": "varchar", "gone": "boolean"}
    wh.declare("people", people, capture="compare", key="id", deleted_when="gone")
    wh.declare("orders", {"n": "integer", "id": "integer", "day": "date"}, capture="compare", key="n")
    wh.declare("labels", {"name": "varchar", "label": "varchar"}, capture="compare", key="name")
    for table in ("people", "orders", "labels"):
        wh.stage(table)
    wh.model("stg_flat", "{{ flatten('stg_people', 'id', [{'to': 'stg_labels', 'on': 'name'}]) }}")
    wh.model("stg_clean", "{{ cleanse('stg_people', 'id', rules={'named': {'column': 'name', 'required': true}}) }}")
    wh.model("stg_by_email", "{{ rekeyed('stg_people', key='email', source_key='id') }}")
    wh.model(
        "dim_xref", "{{ match({'p': {'model': 'stg_people', 'key': 'id'}}, id='person', exact={'same': 'email'}) }}"
    )
    wh.model("stg_whole", "{{ survivors('dim_xref', ['name']) }}")
    for name, key in {"people": "id", "flat": "id", "clean": "id", "by_email": "email", "whole": "person"}.items():
        wh.dimension(name, key)
    roles = {f"{name}_key": {"to": f"dim_{name}"} for name in ("people", "flat", "clean")}
    wh.fact(
        "orders", grain="n", occurred_at="day", dimensions=roles | {"whole_key": {"to": "dim_whole", "source": "p"}}
    )
    wh.csv("labels.csv", "name,label", "Bob,B")
    wh.csv("orders.csv", "n,id,day", "1,2,2020-01-01", "2,3,2020-01-01", "3,4,2020-01-01")
    rows = ["id,name,email,gone", "1,Ann,a,false", "2,Bob,b,true", "3,Old Ann,a,true"]
    wh.csv("people.csv", *rows, "4,,d,false")
    wh.run("refresh")
    wh.csv("people.csv", *rows, "4,,d,true")
    wh.run("refresh")

    def names(dimension):
        query = f"select if({dimension}_key = -1, '-1', name) from fct_orders join dim_{dimension} using ({dimension}_key) order by n"
        return [name for (name,) in wh.query(query)]

    assert names("people") == names("flat") == ["Bob", "Old Ann", None]
    assert names("clean") == ["Bob", "Old Ann", "-1"]
    assert names("whole") == ["Bob", "Ann", None]
    assert wh.query("select name, is_current from dim_by_email where name is not null order by 1") == [
        ("Ann", True),
        ("Bob", False),
    ]
    wh.audit()


def test_unlike_keys_and_balances_of_floats_are_refused(wh):
    wh.declare("codes", {"code": "varchar", "name": "varchar"}, capture="compare", key="code")
    wh.declare("rows", {"id": "bigint", "code": "integer", "day": "date", "x": "double"}, capture="compare", key="id")
    wh.stage("codes")
    wh.stage("rows")
    wh.csv("codes.csv", "code,name", "1.6,Section")
    wh.csv("rows.csv", "id,code,day,x", "1,2,2025-01-01,0.1")
    wh.dimension("code", "code", "stg_codes")
    wh.dimension("row", "id", "stg_rows")
    wh.dimension("inferred", "code", "stg_codes", arguments="infer_from={'stg_rows': 'code'}")
    wh.fact("coded", "stg_rows", grain="id", dimensions={"code_key": {"to": "dim_code"}})
    wh.fact("rows", grain="id", dimensions={"row_key": {"to": "dim_row", "on": "code"}})
    wh.model("stg_flat", "{{ flatten('stg_rows', 'id', [{'to': 'stg_codes', 'on': 'code'}]) }}")
    wh.model(
        "fct_steps", "{{ accumulating_snapshot('stg_codes', 'code', {'seen': {'from': 'fct_rows', 'at': 'day'}}) }}"
    )
    wh.model("fct_held", "{{ periodic_snapshot('fct_rows', 'id', 'day', 'day', balances={'held': 'x'}) }}")
    result = wh.run("refresh", status=1)

    for name in ("fct_coded", "dim_inferred", "stg_flat", "fct_steps"):
        assert "Cast one of them in staging" in error_of(result, name)
    assert "cast(x as decimal" in error_of(result, "fct_held")
    assert result.err.count(" failed. ") == 5


@pytest.mark.long
def test_the_calendar_is_whole_for_any_reader_and_seeds_keep_their_codes(wh):
    wh.declare("rows", {"id": "integer", "day": "date"}, capture="compare", key="id")
    wh.csv("rows.csv", "id,day", "1,2024-05-01")
    wh.stage("rows")
    wh.model("stg_later", "select * from {{ ref('stg_rows') }}")
    wh.fact("rows", "stg_later", grain="id", dates={"date_key": "day"})
    wh.model("a_spine", "select count(date) as days from {{ ref('dim_date') }}")
    wh.write("seeds/codes.csv", "agent,phone,lot,n,x\n007,+4420,12E3,1,0.5\n12,,7,-20,\n")
    wh.spawn("build", program="dbt")
    assert wh.query("from a_spine") == [(366,)]
    assert wh.query("from seeds.codes") == [("007", "+4420", "12E3", 1, 0.5), ("12", None, "7", -20, None)]

    wh.fact("rows", "stg_later", grain="id")
    wh.run("refresh")
    assert wh.query("from a_spine") == [(0,)]
