"""A refresh looks only at what is new, but only while nothing else can have changed."""

import json

import pytest

from harness import at


def progress(wh, name):
    return json.loads(wh.query(f"select state from _whctl.progress where node like '%.{name}'")[0][0])


@pytest.mark.long
def test_what_a_refresh_does_not_scan_cannot_have_changed(wh):
    wh.declare(
        "sales",
        {"id": "integer", "who": "integer", "day": "date", "n": "integer"},
        capture="append",
        key="id",
        from_="sales_*",
    )
    wh.declare(
        "people",
        {"who": "integer", "town": "varchar", "t": "timestamp"},
        capture="append",
        key="who",
        changed_at="t",
        from_="people_*",
    )
    wh.stage("sales")
    wh.stage("people")
    wh.model("stg_shares", "select *, n * 100 // sum(n) over () as share from {{ all_changes('stg_sales') }}")
    wh.dimension("person", "who", "stg_people")
    wh.fact("sales", grain="id", occurred_at="day", dimensions={"person_key": {"to": "dim_person"}}, measures=["n"])
    wh.fact("shares", grain="id")
    wh.csv("people_1.csv", "who,town,t", "1,Ayr,2025-01-01", "2,Ayr,2025-01-01")
    wh.csv(
        "sales_1.csv", "id,who,day,n", "1,1,2025-02-01,1", "2,1,2025-03-01,1", "3,2,2025-03-01,1", "4,3,2020-01-01,1"
    )
    wh.run("refresh")

    wh.csv("people_2.csv", "who,town,t", "1,Bath,2025-03-01 23:00", "3,Cork,2025-06-01")
    wh.csv("sales_2.csv", "id,who,day,n", "5,2,2025-04-01,6")
    wh.run("refresh")
    keyed = "select id, town, valid_from from fct_sales join dim_person using (person_key) order by id"
    first = at("2025-01-01")
    expected = [
        (1, "Ayr", first),
        (2, "Bath", at("2025-03-01 23:00")),
        (3, "Ayr", first),
        (4, "Cork", at("2025-06-01")),
        (5, "Ayr", first),
    ]
    assert wh.query(keyed) == expected
    assert (wh.recomputed("fct_sales"), wh.recomputed("fct_shares")) == (3, None)
    assert wh.query("select share from fct_shares order by id") == [(10,), (10,), (10,), (10,), (60,)]

    # The checksums that were only added to are the ones that a scan gives.
    added_up = progress(wh, "fct_sales")
    wh.model("stg_shares", "select * from {{ ref('stg_sales') }}")
    wh.run("refresh")
    scanned = progress(wh, "fct_sales")
    assert (wh.recomputed("fct_sales"), scanned["inputs"], scanned["contents"]) == (
        0,
        added_up["inputs"],
        added_up["contents"],
    )

    wh.tamper("update fct_sales set n = 9 where id = 1")
    failed = wh.spawn("test", "-s", "fct_sales", program="dbt", status=1).out
    assert "FAIL 1 star_fct_sales" in failed
    assert "has been written to or replaced since" in wh.run("status").out
    wh.run("refresh")
    assert (wh.query("select sum(n) from fct_sales"), wh.recomputed("fct_sales")) == ([(10,)], None)

    hook = "{{ config(post_hook='update {{ this }} set n = (select count(*) from {{ this }})') }}"
    wh.model("fct_hooked", hook + "{{ fact('stg_sales', 'id', dates={'day_key': 'day'}) }}")
    wh.model("agg_hooked", "{{ aggregate('fct_hooked', 'dim_date', measures=['n']) }}")
    wh.run("refresh")
    wh.csv("sales_3.csv", "id,who,day,n", "6,2,2025-04-01,1")
    wh.run("refresh")
    assert wh.query("select sum(n) from agg_hooked") == [(36,)]

    (wh.root / "landing.duckdb").unlink()
    for result in (wh.run("refresh", status=1), wh.run("audit", status=1), wh.spawn("build", program="dbt", status=2)):
        assert "landing.duckdb is missing, and warehouse.duckdb holds history" in result.err + result.out
    assert not (wh.root / "landing.duckdb").exists()
    assert "landing.duckdb is missing" in wh.run("status", "--check", status=1).out
