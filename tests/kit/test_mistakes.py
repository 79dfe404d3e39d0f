"""Models that would be wrong are stopped, with the way out."""

from harness import error_of

ORDERS = {"order_id": "integer", "code": "varchar", "status": "varchar"}


def test_staging_that_makes_the_log_lie_fails_only_once_it_matters(wh):
    wh.declare("orders", ORDERS, capture="compare", key="order_id")
    wh.declare("labels", {"status": "varchar", "label": "varchar"}, capture="compare", key="status")
    wh.stage("orders")
    wh.stage("labels")
    wh.model("stg_filtered", "select * from {{ ref('stg_orders') }} where status <> 'cancelled'")
    wh.model(
        "stg_joined",
        "select o.*, label from {{ all_changes('stg_orders') }} as o left join {{ all_changes('stg_labels') }} using (status)",
    )
    wh.fact("filtered", grain="order_id")
    wh.dimension("filtered", "order_id")
    wh.fact("joined", grain="order_id")
    wh.fact("by_code", "stg_orders", grain="code")
    wh.fact("right", "stg_orders", grain="order_id", where="status <> 'cancelled'")
    wh.csv("labels.csv", "status,label", "open,Open")
    wh.csv("orders.csv", "order_id,code,status", "1,a,open", "2,b,open", "3,c,cancelled")
    wh.run("refresh")
    assert wh.query("select order_id from fct_filtered order by 1") == [(1,), (2,)]

    wh.csv("labels.csv", "status,label", "open,Running")
    wh.csv("orders.csv", "order_id,code,status", "1,a,cancelled", "2,z,open", "3,c,open")
    result = wh.run("refresh", status=1)
    for name in ("fct_filtered", "filtered_history"):
        assert 'leaves out a later change to ["1"]' in error_of(result, name)
        assert "`where=` on fact(), after current_rows(), or with `meta.whctl.where`" in error_of(result, name)
    assert "flatten() or header_lines()" in error_of(result, "fct_joined")
    assert 'gave (code) = ["b"] to a row of orders that no longer has it' in error_of(result, "fct_by_code")

    for name in ("fct_filtered", "fct_joined", "fct_by_code", "dim_filtered"):
        (wh.root / f"models/marts/{name}.sql").unlink()
    (wh.root / "snapshots/histories.yml").unlink()
    wh.run("refresh")
    assert wh.query("select order_id from fct_right order by 1") == [(2,), (3,)]
    assert [name for (name,) in wh.query("show tables")] == ["dim_date", "dim_time", "fct_right"]


def test_keys_are_checked_under_a_per_key_sequence_and_in_corrected_keyless_files(wh):
    feed = {"capture": "feed", "key": "order_id", "changed_at": "at", "op": "op", "sequence": "version"}
    wh.declare("events", ORDERS | {"at": "date"}, **feed)
    rows = ["1,a,eu,2025-01-01,i,1", "2,b,us,2025-01-01,i,1", "1,c,eu,2025-01-02,u,2", "2,b,us,2025-01-02,u,2"]
    wh.csv("events.csv", "order_id,code,status,at,op,version", *rows)
    wh.stage("events")
    wh.model("stg_eu", "select * from {{ ref('stg_events') }} where status = 'eu'")
    wh.fact("eu", grain="order_id")
    wh.fact("moved", "stg_events", grain="code")
    wh.fact("shared", "stg_events", grain="at")
    for name, corrected in (("edited", ["2,z,", "3,a,"]), ("lost", ["3,a,"])):
        wh.declare(name, ORDERS, capture="append", from_=f"{name}_*.csv")
        wh.stage(name)
        wh.fact(name, grain="order_id")
        wh.csv(f"{name}_1.csv", "order_id,code,status", "1,a,", "2,a,")
        for lines in (["2,b,", "3,a,"], corrected):
            wh.csv(f"{name}_2.csv", "order_id,code,status", *lines)
            wh.run("extract", f"files.{name}")
    wh.write("seeds/fixes.csv", "code,column_name,wrong_value,right_value\na,order_id,1,2.6\n")
    wh.write(
        "seeds/_seeds.yml",
        "seeds: [{name: fixes, config: {column_types: {wrong_value: varchar, right_value: varchar}}}]",
    )
    wh.model("stg_fixed", "{{ corrected('stg_events', 'fixes', key='code') }}")
    result = wh.run("refresh", status=1)

    assert "no longer has it" in error_of(result, "fct_moved")
    assert "not a unique key" in error_of(result, "fct_shared")
    assert "declare `key:` on the source" in error_of(result, "fct_lost")
    assert "2.6 for order_id, which does not fit integer" in error_of(result, "stg_fixed")
    assert result.err.count(" failed. ") == 4


def test_a_wrong_declaration_is_named(wh):
    wh.declare("orders", ORDERS, capture="compare", key="order_id")
    wh.csv("orders.csv", "order_id,code,status", "1,a,open", "2,a,open")
    wh.stage("orders")
    wh.model("stg_bare", "select order_id, _op from {{ all_changes('stg_orders') }}")
    wh.model("stg_cte", "{{ config(materialized='ephemeral') }} select * from {{ ref('stg_orders') }}")
    wh.model("stg_clash", "{{ flatten('stg_orders', 'order_id', [{'to': 'stg_orders', 'on': 'order_id'}]) }}")
    wh.fact("shared", "stg_orders", grain="code")
    wh.fact("typo", "stg_orders", grain="order")
    wh.fact("measure", "stg_orders", grain="order_id", measures=["status"])
    wh.fact("date", "stg_orders", grain="order_id", dates={"date_key": "code"})
    wh.fact("bare", grain="order_id")
    wh.fact("cte", grain="order_id")
    wh.dimension("setting", "order_id", "stg_orders", type1=["code"])
    wh.dimension("twice", "order_id", "stg_orders", type_1=["code"], type_3=["code"])
    result = wh.run("refresh", status=1)

    messages = {
        "fct_shared": 'several rows of orders for (code) = ["a"], so that is not a unique key',
        "fct_typo": "grain names `order`, which is not a column",
        "fct_measure": "the measure status is varchar",
        "fct_date": "code is varchar, where a date or a timestamp is needed",
        "fct_bare": "stg_bare has no column _changed_at",
        "fct_cte": "must be a view or a table",
        "stg_clash": "two columns named code. Give stg_orders a `prefix`",
        "setting_history": "unknown key `type1`",
        "twice_history": "code cannot be type_3",
    }
    for name, message in messages.items():
        assert message in error_of(result, name)


def test_the_star_test_fails_on_each_kind_of_damage(wh):
    wh.declare("orders", ORDERS | {"day": "date"}, capture="compare", key="order_id")
    wh.csv("orders.csv", "order_id,code,status,day", "1,a,open,2025-01-01", "2,b,open,2025-01-01")
    wh.stage("orders")
    wh.dimension("good", "order_id", "stg_orders")
    damage = {
        "dim_a": ("insert into {{ this }} select * replace (9 as k) from {{ this }} where k = 1", ["more than one current", "overlap"]),
        "dim_b": ("update {{ this }} set k = 1", ["the key is not unique", "unknown member is missing"]),
        "dim_c": ("update {{ this }} set valid_to = valid_from where k = 1", ["empty range", "is_current is not"]),
        "fct_a": ("update {{ this }} set order_id = 1", ["the grain is not unique", "k is not the version in force"]),
        "fct_b": ("update {{ this }} set k = 99, d = 19990101", ["k is not the version in force", "d is not in dim_date"]),
    }  # fmt: skip
    fact = "fact('stg_orders', 'order_id', dimensions={'k': {'to': 'dim_good', 'on': 'order_id'}}, dates={'d': 'day'})"
    for name, (hook, _) in damage.items():
        call = fact if name.startswith("fct") else "dimension('good_history', key='k')"
        wh.model(name, f"{{{{ config(post_hook={hook!r}) }}}}\n{{{{ {call} }}}}")
    result = wh.run("refresh", status=1)

    for name, (_, problems) in damage.items():
        for problem in problems:
            assert problem in error_of(result, f"star_{name}_")


def test_a_star_without_its_test_is_refused(wh):
    wh.write("models/marts/calendar/_models.yml", "")
    assert "- name: dim_date\n    data_tests: [star]" in wh.run("refresh", status=2).err


def test_any_column_name_survives_the_kit(wh):
    key, value = 'the "key"', "it's; select"
    wh.declare("odd", {key: "integer", value: "varchar", "from": "date"}, capture="compare", key=key)
    wh.csv("odd.csv", '"the ""key""",it\'s; select,from', "1,{{ 1 + 1 }},2025-01-01")
    wh.stage("odd")
    wh.dimension("odd", key, type_3=[value], type_0=["from"])
    wh.fact(
        "odd",
        grain=key,
        occurred_at="from",
        dimensions={"odd key": {"to": "dim_odd", "on": key}},
        dates={"when": "from"},
    )
    wh.run("refresh")
    assert wh.query('select * exclude ("from") from fct_odd') == [(1, 1, 20250101, "{{ 1 + 1 }}")]
