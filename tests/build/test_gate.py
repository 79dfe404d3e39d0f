"""Nothing untested is published, and dbt's own checks work on the kit's models."""

import pytest

from harness import error_of

ORDERS = {"id": "integer", "who": "varchar", "day": "date", "amount": "integer"}


@pytest.fixture
def wh(wh):
    wh.declare("orders", ORDERS, capture="compare", key="id")
    wh.stage("orders")
    wh.csv("orders.csv", "id,who,day,amount", "1,ann,2025-01-01,10", "2,,2025-01-02,20")
    return wh


def test_no_variable_or_setting_turns_a_test_off(wh, monkeypatch):
    wh.fact("orders", grain="who")
    for name, value in {
        "EXCLUDE_RESOURCE_TYPES": "test",
        "ENGINE_EMPTY": "true",
        "INDIRECT_SELECTION": "empty",
    }.items():
        monkeypatch.setenv(f"DBT_{name}", value)
    assert "the grain is null" in wh.run("refresh", status=1).err
    for config, message in [
        ("limit: 0", "hide its failures"),
        ("fail_calc: '0'", "hide its failures"),
        ("enabled: false", "Only what is tested is published"),
    ]:
        wh.write(
            "models/marts/_models.yml",
            f"models: [{{name: fct_orders, data_tests: [{{star: {{config: {{{config}}}}}}}]}}]",
        )
        assert message in wh.run("refresh", status=2).err
    assert not (wh.root / "warehouse.duckdb").exists()


def test_a_warning_repeats_while_its_cause_stands(wh):
    def warned(*rows):
        wh.csv("orders.csv", "id,who,day,amount", "1,ann,2025-01-01,10", *rows)
        said = wh.run("refresh").err
        return ["star_fct_orders" in said, '"named"' in said, "`whctl rejects`" in said.replace("same: see `", "")]

    wh.model(
        "stg_clean",
        "{{ cleanse('stg_orders', 'id', rules={'named': {'column': 'who', 'required': true, 'else': 'warn'}}) }}",
    )
    wh.fact("orders", "stg_clean", grain=["id", "who"])
    wh.write(
        "models/marts/_models.yml", "models: [{name: fct_orders, data_tests: [{star: {config: {severity: warn}}}]}]"
    )
    bad = ["2,,2025-01-02,20", "3,cy,2025-01-02,lots"]
    assert warned(*bad) == warned(*bad, "4,di,2025-01-03,1") == warned(*bad, "4,di,2025-01-03,1") == [True] * 3
    assert warned("4,di,2025-01-03,1") == [False] * 3


@pytest.mark.long
def test_a_contract_holds_in_a_full_build_and_in_an_incremental_one(wh):
    def contract(amount):
        columns = f"{amount}, {{name: day, data_type: date}}, {{name: who, data_type: varchar}}"
        columns += ", {name: id, data_type: integer, constraints: [{type: primary_key}]}"
        config = "{contract: {enforced: true}, grants: {select: [bi]}}"
        wh.write(
            "models/marts/_models.yml",
            f"models: [{{name: fct_orders, data_tests: [star], config: {config}, columns: [{columns}]}}]",
        )

    wh.fact("orders", grain="id")
    wh.run("refresh")
    contract("{name: amount, data_type: varchar}")
    assert "data type mismatch" in wh.run("refresh", status=1).err
    contract("{name: amount, data_type: integer, constraints: [{type: check, expression: amount > 0}]}")
    wh.run("refresh")
    wh.csv("orders.csv", "id,who,day,amount", "1,ann,2025-01-01,11", "2,,2025-01-02,20")
    wh.run("refresh")
    assert (wh.query("select id, amount from fct_orders order by 1"), wh.recomputed("fct_orders")) == (
        [(1, 11), (2, 20)],
        1,
    )
    wh.csv("orders.csv", "id,who,day,amount", "1,ann,2025-01-01,-1", "2,,2025-01-02,20")
    assert "CHECK constraint failed" in error_of(wh.run("refresh", status=1), "fct_orders")
    said = wh.spawn("run", "-s", "fct_orders", "--no-partial-parse", program="dbt", status=1).out
    assert "not supported for whctl_fact" not in said


def test_a_foreign_key_constraint_is_refused_before_it_can_block_every_later_build(wh):
    wh.model("parent", "select 1 as id")
    wh.model("child", "select 1 as id")
    enforced = "config: {contract: {enforced: true}}"
    keys = {"parent": "type: primary_key", "child": "type: foreign_key, to: \"ref('parent')\", to_columns: [id]"}
    entries = [
        f"{{name: {name}, {enforced}, columns: [{{name: id, data_type: integer, constraints: [{{{key}}}]}}]}}"
        for name, key in keys.items()
    ]
    wh.write("models/marts/_models.yml", f"models: [{', '.join(entries)}]")
    assert "Use a `relationships` test" in error_of(wh.run("refresh", status=1), "child")


def test_a_star_that_a_hook_changes_after_its_test_is_not_published(wh):
    def refresh(hook, status):
        wh.write("dbt_project.yml", f"{settings}\non-run-end: ['{hook}']\n")
        return wh.run("refresh", status=status).err

    settings = (wh.root / "dbt_project.yml").read_text()
    wh.fact("orders", grain="id")
    refresh("create or replace table main.copied as from main.fct_orders", 0)
    assert "A hook changed fct_orders after it was tested" in refresh("delete from main.fct_orders where id = 1", 1)
    assert wh.query("select sum(amount) from fct_orders") == [(30,)]


UNIT_TESTS = """
unit_tests:
  - name: the_fact_has_the_last_state_under_the_version_of_its_day
    model: fct_orders
    given:
      - input: ref('stg_orders')
        rows:
          - {id: 7, who: zed, day: 2020-06-01, amount: 1}
          - {id: 7, who: zed, day: 2020-06-01, amount: 2}
          - {id: 8, _op: delete}
      - input: ref('dim_order')
        format: csv
        rows: |
          order_key,id,valid_from
          50,7,2020-01-01
          51,7,2021-01-01
    expect: {rows: [{id: 7, order_key: 50, date_key: 20200601, amount: AMOUNT}]}
  - name: the_dimension_has_a_placeholder
    model: dim_order
    given:
      - {input: ref('order_history'), rows: [{dbt_scd_id: 4, id: 1, dbt_valid_from: 2020-01-01}]}
      - {input: ref('stg_orders'), rows: [{id: 9}]}
    expect: {rows: [{order_key: -1, id: null}, {order_key: 4, id: 1}, {order_key: 5, id: 9}]}
  - name: combinations_are_numbered
    model: dim_flags
    given: [{input: ref('stg_orders'), rows: [{who: b}, {who: a}]}]
    expect: {rows: [{k: -1, who: null}, {k: 1, who: a}, {k: 2, who: b}]}
  - name: names_are_split
    model: stg_clean
    given: [{input: ref('stg_orders'), rows: [{id: 1, who: Ada Lovelace}]}]
    expect: {rows: [{family_name: Lovelace}]}
  - name: records_are_matched
    model: dim_xref
    given: [{input: ref('stg_orders'), rows: [{id: 1, who: a}, {id: 2, who: a}, {id: 3, who: b}]}]
    expect: {rows: [{source_key: '1', matched_key: '2'}, {source_key: '2', matched_key: '1'}, {source_key: '3', matched_key: null}]}
  - name: balances_run
    model: fct_days
    given: [{input: ref('fct_orders'), rows: [{who: a, day: 2020-01-01, amount: 1}, {who: a, day: 2020-01-03, amount: 2}]}]
    expect: {rows: [{held: 1}, {held: 1}, {held: 3}]}
  - name: a_sum_takes_live_rows
    model: total
    given:
      - {input: ref('stg_orders'), rows: [{id: 1, amount: 5}, {id: 1, amount: 6}]}
      - input: source('files', 'orders')
        format: sql
        rows: select 1 as id, 'delete' as _op, now() as _changed_at, 1 as _batch_id, 1 as _seq
    expect: {rows: [{total: 6, n: 0}]}
"""


@pytest.mark.long
def test_unit_tests_run_on_the_kits_models(wh):
    wh.dimension("order", "id", "stg_orders", arguments="infer_from={'stg_orders': 'id'}")
    wh.fact(
        "orders",
        grain="id",
        occurred_at="day",
        dimensions={"order_key": {"to": "dim_order"}},
        dates={"date_key": "day"},
    )
    wh.model("dim_flags", "{{ junk_dimension('stg_orders', key='k', columns='who') }}")
    wh.model("stg_clean", "{{ cleanse('stg_orders', 'id', split={'who': 'name'}) }}")
    wh.model("dim_xref", "{{ match({'o': {'model': 'stg_orders', 'key': 'id'}}, id='person', exact={'same': 'who'}) }}")
    wh.model("fct_days", "{{ periodic_snapshot('fct_orders', 'who', 'day', 'day', balances={'held': 'amount'}) }}")
    count = "select count(*) from {{ current_rows(source('files', 'orders')) }}"
    wh.model("total", f"select sum(amount) as total, ({count}) as n from {{{{ current_rows('stg_orders') }}}}")
    wh.write("models/_unit_tests.yml", UNIT_TESTS.replace("AMOUNT", "2"))
    wh.run("refresh")
    assert wh.query("select who, k from dim_flags where k > 0 order by k") == [("ann", 1), (None, 2)]

    wh.write("models/_unit_tests.yml", UNIT_TESTS.replace("AMOUNT", "1"))
    assert "differs from" in error_of(
        wh.run("refresh", status=1), "the_fact_has_the_last_state_under_the_version_of_its_day"
    )
    assert "PASS=6 WARN=0 ERROR=1" in wh.spawn("test", "-s", "test_type:unit", program="dbt", status=1).out


def test_an_aggregate_is_held_to_a_count_of_its_whole_fact_when_few_groups_change(wh):
    kit = wh.root / "macros/whctl/facts/materialization.sql"
    replacing = "{% do whctl_replace(query, where) %}"
    losing_a_row = "{% do whctl_run('delete from ' ~ this ~ ' where id = 1') %}"
    kit.write_text(kit.read_text().replace(replacing, replacing + losing_a_row))
    wh.fact("orders", grain="id", dates={"date_key": "day"})
    wh.model("agg_days", "{{ aggregate('fct_orders', 'dim_date', measures=['amount']) }}")
    wh.run("refresh")
    wh.csv("orders.csv", "id,who,day,amount", "1,ann,2025-01-01,10", "2,,2025-01-02,20", "3,cy,2025-03-01,5")
    assert "does not count each row of fct_orders once" in wh.run("refresh", status=1).err
