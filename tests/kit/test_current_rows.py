"""A change log is safe in anyone's SQL."""

import pytest

from harness import Warehouse, error_of

ORDERS = {"id": "integer", "who": "varchar", "amount": "integer"}
LOG = "_op, _changed_at, _batch_id, _seq"
TESTS = """
sources: []
models:
  - name: stg_renamed
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: who
        data_tests: [not_null, {relationships: {arguments: {to: "ref('stg_people')", field: who}}}, has_columns]
  - name: stg_events
    columns: [{name: event_id, data_tests: [unique]}]
  - name: stg_running
    data_tests: [{same_count: {arguments: {other: "ref('stg_orders')"}}}]
  - name: stg_fleeting
    columns: [{name: id, data_tests: [unique]}]
"""
GENERIC_TESTS = """{% test has_columns(model, column_name) %}
select * from {{ model }} as rows where {{ adapter.get_columns_in_relation(model) | length }} = 0
{% endtest %}
{% test same_count(model, other) %}
select 1 where (select count(*) from {{ model }}) <> (select count(*) from {{ other }})
{% endtest %}"""


@pytest.fixture(scope="module")
def wh(tmp_path_factory):
    """After a second load, in which order 1 shrinks, 2 goes, 3 gets its customer, and so does the person `gone`."""
    wh = Warehouse.new(tmp_path_factory.mktemp("logs"))
    wh.declare("orders", ORDERS, capture="compare", key="id")
    wh.declare("more", ORDERS, capture="compare", key="id")
    wh.declare("people", {"who": "varchar"}, capture="compare", key="who")
    wh.declare("till", ORDERS, capture="append", from_="till_*")
    wh.declare(
        "events",
        ORDERS | {"at": "date"},
        capture="feed",
        key="id",
        changed_at="at",
        op="op",
        sequence="n",
        from_="events_*",
    )
    for table in ("orders", "people", "till"):
        wh.stage(table)
    wh.stage("events", f"select id as event_id, amount, {LOG} from {{source}}")
    models = {
        "stg_renamed": f"select id as order_id, who, amount, {LOG} from {{{{ ref('stg_orders') }}}}",
        "stg_fleeting": "{{ config(materialized='ephemeral') }} select * from {{ ref('stg_orders') }}",
        "stg_large": "select * from {{ ref('stg_orders') }} where amount >= 20",
        "stg_both": "select * from {{ ref('stg_orders') }} union all select * from {{ source('files', 'more') }}",
        "stg_padded": "select * from {{ ref('stg_orders') }} union all "
        "select 90, 'old', 7, 'upsert', timestamp '2000-01-01', 0, 0",
        "stg_split": "select orders.*, part from {{ ref('stg_orders') }} as orders, range(2) as parts (part)",
        "stg_clean": "{{ cleanse('stg_orders', key='id', defaults={'who': '?'}) }}",
        "stg_running": "select *, sum(amount) over (order by id) as so_far from {{ current_rows('stg_orders') }}",
        "changes": "select _op, count(*) as n from {{ all_changes('stg_orders') }} group by _op",
    }
    logs = ["'stg_orders'", "'stg_renamed'", "'stg_large'", "'stg_both'", "'stg_split'", "'stg_clean'", "'stg_events'"]
    logs += [
        "'stg_padded'",
        "source('files', 'orders')",
        "'files', 'events'",
        "ref('stg_till')",
        "'stg_till', key='id'",
    ]
    models["sums"] = " union all ".join(
        f"select $${log}$$ as log, count(*), sum(amount) from {{{{ current_rows({log}) }}}} as rows" for log in logs
    )
    for name, text in models.items():
        wh.model(name, text)
    wh.write("models/copied.py", "def model(dbt, session):\n    return dbt.ref('changes')")
    wh.dimension("person", "who", "stg_people", arguments="infer_from={'stg_running': 'who'}")
    wh.fact("running", grain="id", dimensions={"person_key": {"to": "dim_person"}}, measures=["so_far"], where="id > 0")
    wh.csv("orders.csv", "id,who,amount", "1,ann,50", "2,ann,200", "3,,30")
    wh.csv("more.csv", "id,who,amount", "1,bob,1000")
    wh.csv("people.csv", "who", "ann", "gone")
    wh.csv("till_1.csv", "id,who,amount", "1,,1", "2,,2")
    wh.csv("events_1.csv", "id,who,amount,at,op,n", "1,,1,2025-01-01,i,1", "2,,2,2025-01-01,i,1", "1,,4,2025-01-01,u,2")
    wh.run("refresh")
    wh.write("models/staging/_tests.yml", TESTS)
    wh.write("macros/generic_tests.sql", GENERIC_TESTS)
    wh.csv("orders.csv", "id,who,amount", "1,ann,11", "3,ann,30")
    wh.csv("people.csv", "who", "ann")
    wh.csv("till_2.csv", "id,who,amount", "1,,8")
    wh.run("refresh")
    return wh


def test_current_rows_are_right_through_any_staging(wh):
    assert {log: figures for log, *figures in wh.query("from sums")} == {
        "'stg_orders'": [2, 41],
        "'stg_renamed'": [2, 41],
        "'stg_large'": [1, 30],
        "'stg_both'": [3, 1041],
        "'stg_padded'": [3, 48],
        "'stg_split'": [4, 82],
        "'stg_clean'": [2, 41],
        "'stg_events'": [2, 6],
        "source('files', 'orders')": [2, 41],
        "'files', 'events'": [2, 6],
        "ref('stg_till')": [3, 11],
        "'stg_till', key='id'": [2, 10],
    }
    assert wh.query("from changes order by 1") == wh.query("from copied order by 1") == [("delete", 1), ("upsert", 5)]


def test_a_window_reaches_a_star_that_can_be_audited_traced_and_documented(wh):
    assert wh.query("from fct_running order by id") == [(1, 1, "ann", 11, 11), (3, 1, "ann", 30, 41)]
    assert wh.audit()["fct_running"][-1]["sums"] == {"so_far": 52}
    assert wh.run("trace", "fct_running", "id=1", "--format", "csv").out.count("change,files.orders") == 2
    assert "incomplete for fct_running" not in wh.run("docs").err


def test_generic_tests_fail_on_live_rows_and_misreadings_stop_the_build(wh):
    o = "{{ ref('stg_orders') }}"
    refused = {
        "total": (f"select who, sum(amount) from {o} group by 1", "aggregates"),
        "narrow": (f"select id, amount from {o}", "drops _op"),
        "spelt_out": ("select count(*) from landing.files.more", "aggregates the change log files.more"),
        "through_a_cte": ("select distinct * from {{ ref('stg_fleeting') }}", "de-duplicates"),
        "merged": (f"{{{{ config(materialized='incremental', unique_key='id') }}}} select * from {o}", "unique_key"),
        "unfiltered": (f"{{{{ config(materialized='incremental') }}}} select * from {o}", "lacks the filter"),
        "asked": ("{% set sums = run_query('select sum(amount) from ' ~ ref('stg_orders')) %} select 1", "aggregates"),
        "by_name": (f"select sum(amount) from query_table('{o}')", "cannot parse"),
        "fct_in": ("{{ fact('stg_till', '_row_id', where='id in (from ' ~ ref('stg_people') ~ ')') }}", "looks things up"),
        "fct_around": (f"select f.* from ({{{{ fact('stg_till', '_row_id') }}}}) f join {o} using (id)", "around its macro"),
    }  # fmt: skip
    for name, (text, _) in refused.items():
        wh.model(name, text)
    wh.write("models/in_python.py", "def model(dbt, session):\n    return dbt.ref('stg_orders')")
    wh.write(
        "snapshots/stock.yml",
        "snapshots: [{name: stock, relation: \"ref('stg_till')\", config: {strategy: check, check_cols: all, unique_key: id}}]",
    )
    wh.csv("orders.csv", "id,who,amount", "1,gone,11", "3,,30")
    result = wh.run("refresh", status=1)

    for name, (_, cause) in (refused | {"in_python": ("", "in Python"), "stock": ("", "stock strategy")}).items():
        assert cause in error_of(result, name)
        assert "current_rows(" in error_of(result, name) and "all_changes(" in error_of(result, name)
    failed = [line.split()[1].split("_stg_")[0] for line in result.err.splitlines() if line.startswith("Test ")]
    assert sorted(failed) == ["not_null", "relationships"]
    assert "it aggregates the change log stg_orders" in wh.spawn("run", "-s", "total", program="dbt", status=1).out
