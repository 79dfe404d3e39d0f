"""A stored table is reused only when its record proves that it is what the project would make now."""

import pytest

from harness import error_of

INCREMENTAL = """{{{{ config(materialized='incremental') }}}} select *, amount * {} as scaled from {{{{ ref('stg_orders') }}}}
{{% if is_incremental() %}} where _batch_id > (select max(_batch_id) from {{{{ this }}}}) {{% endif %}}"""


def orders(wh, *amounts):
    wh.declare("orders", {"id": "integer", "amount": "integer"}, capture="compare", key="id")
    wh.csv("orders.csv", "id,amount", *(f"{n},{amount}" for n, amount in enumerate(amounts, 1)))
    if not (wh.root / "models/staging/stg_orders.sql").exists():
        wh.stage("orders")


def is_skipped(wh):
    return "Nothing to do" in wh.run("refresh").out


def test_a_linked_package_and_a_variable_with_a_computed_name_are_code(wh, tmp_path, monkeypatch):
    wh.write("../shared/dbt_project.yml", "name: shared")
    wh.write("../shared/seeds/rates.csv", "rate\n2\n")
    wh.write("packages.yml", "packages: [{local: ../shared}]")
    (wh.root / "dbt_packages").mkdir()
    (wh.root / "dbt_packages/shared").symlink_to(tmp_path / "shared")
    wh.write(
        "macros/setting.sql", "{% macro setting(name) %}{{ env_var('SHOP_' ~ name) if execute else 0 }}{% endmacro %}"
    )
    wh.stage("orders", "select *, amount * rate * {{ setting('VAT') }} as due from {source}, {{ ref('rates') }}")
    orders(wh, 10)
    wh.fact("orders", grain="id")
    for rate, vat in ((2, 5), (3, 5), (3, 7)):
        wh.write("../shared/seeds/rates.csv", f"rate\n{rate}\n")
        monkeypatch.setenv("SHOP_VAT", str(vat))
        wh.run("refresh")
        assert wh.query("select due from fct_orders") == [(10 * rate * vat,)]
    wh.write("../shared/target/run.log", "noise")
    assert is_skipped(wh)


@pytest.mark.long
def test_whatever_reads_the_clock_or_a_file_is_built_at_each_refresh(wh):
    orders(wh, 10)
    wh.write("budget.csv", "n\n1\n")
    changing = {
        "models/marts/a.sql": "select * from 'budget.csv'",
        "models/marts/b.sql": "select '{{ run_started_at }}' as built",
        "models/marts/c.sql": "{{ config(post_hook='update {{ this }} set n = epoch(now())') }} select 1.0::double as n",
        "tests/dbt/d.sql": "select 1 where current_date < date '2000-01-01'",
    }
    for name, text in changing.items():
        path = wh.write(name, text)
        wh.run("refresh")
        assert not is_skipped(wh), name
        path.unlink()
    wh.run("refresh")
    assert is_skipped(wh)


@pytest.mark.long
def test_a_fact_is_right_through_hooks_formulas_and_a_spell_as_a_plain_table(wh):
    def total(*amounts):
        orders(wh, *amounts)
        wh.run("refresh")
        return wh.query("select sum(amount) from fct_orders")[0][0]

    fact = "{{ fact('stg_orders', 'id') }}"
    wh.model("fct_orders", "{{ config(post_hook='update {{ this }} set amount = amount * 2') }}" + fact)
    assert (total(1), total(1, 2)) == (2, 6)
    wh.model("fct_orders", fact)
    assert total(1, 2, 4) == 7
    wh.model("fct_orders", "select * replace (0 as amount) from {{ current_rows('stg_orders') }}")
    wh.spawn("run", "-s", "fct_orders", program="dbt")
    wh.model("fct_orders", fact)
    assert total(1, 2, 4, 8) == 15
    assert (total(1, 2, 4, 8, 16), wh.recomputed("fct_orders")) == (31, 1)

    settings = (wh.root / "dbt_project.yml").read_text()
    formula = "vars:\n  standard_facts: {age: {unit: s, adds: never, formula: epoch(now())}}\n"
    wh.write("dbt_project.yml", settings.replace("vars:\n", formula))
    wh.fact("orders", grain="id", measures=["age"])
    total(1, 2, 4, 8, 16)
    total(1, 2, 4, 8, 16, 32)
    assert wh.query("select count(distinct age) from fct_orders") == [(1,)]


@pytest.mark.long
def test_an_incremental_model_is_added_to_until_what_it_was_made_from_changes(wh):
    def rows():
        return wh.query("select scaled, built from marked join staging.stg_scaled using (_seq) order by _seq")

    orders(wh, 1)
    wh.model("stg_scaled", INCREMENTAL.format(10))
    wh.model(
        "marked",
        """{{ config(materialized='incremental') }}
        select _seq, {{ is_incremental() }} as built from {{ all_changes('stg_scaled') }}
        {% if is_incremental() %} where _seq not in (select _seq from {{ this }}) {% endif %}""",
    )
    wh.run("refresh")
    orders(wh, 1, 2)
    wh.model("unrelated", "select 1 as n")
    wh.run("refresh")
    assert rows() == [(10, False), (20, True)]

    orders(wh, 1, 2, 9999)
    wh.run("refresh")
    wh.run("undo", "--yes")
    assert rows() == [(10, False), (20, False)]

    orders(wh, 1, 2, 3)
    wh.stage("orders", "select * replace (-amount as amount) from {source}")
    wh.spawn("run", "-s", "stg_scaled", program="dbt")  # over the old view
    wh.run("refresh")
    assert rows() == [(-10, False), (-20, False), (-30, False)]


def test_rows_that_could_not_be_made_again_are_given_up_only_by_the_user(wh):
    def daily(config):
        text = "select now() as day, sum(amount) as total from {{ current_rows('stg_orders') }}"
        wh.model("daily", f"{{{{ config(materialized='incremental', {config}) }}}} {text}")

    orders(wh, 1)
    daily("")
    wh.run("refresh")
    wh.run("refresh")
    wh.stage("orders", "select * replace (amount * 2 as amount) from {source}")
    assert "`full_refresh: false`" in error_of(wh.run("refresh", status=1), "daily")
    daily("full_refresh=false")
    wh.run("refresh")
    assert wh.query("select total from daily order by day") == [(1,), (1,), (2,)]
    daily("meta={'whctl': {'rebuild': true}}")
    wh.run("refresh")
    assert wh.query("select total from daily") == [(2,)]


@pytest.mark.long
def test_what_the_project_no_longer_makes_is_not_published_and_a_stock_snapshot_can_come_back(wh):
    def relations():
        names = "select table_schema || '.' || table_name from information_schema.tables where table_schema <> '_whctl'"
        return {name for (name,) in wh.query(names)} - {"main.dim_date", "main.dim_time"}

    stock = """{% snapshot stock %}{{ config(strategy='check', check_cols='all', unique_key='id') }}
        select * from {{ current_rows('stg_orders') }}{% endsnapshot %}"""
    orders(wh, 1)
    wh.write("snapshots/stock.sql", stock)
    wh.dimension("order", "id", "stg_orders")
    wh.model(
        "moved", "{{ config(schema='old', post_hook='create or replace table by_hook as select 1') }} select 1 as n"
    )
    wh.model("fleeting", "select 1 as n")
    wh.run("refresh")
    wh.model("by_plain_dbt", "select 1 as n")
    wh.spawn("run", "-s", "by_plain_dbt", program="dbt")
    wh.tamper("create table by_hand as select 1")
    assert len(relations()) == 9

    for name in (
        "marts/by_plain_dbt.sql",
        "marts/dim_order.sql",
        "marts/_models.yml",
        "../snapshots/stock.sql",
        "../snapshots/histories.yml",
    ):
        (wh.root / "models" / name).unlink()
    wh.model("moved", "select 1 as n")
    wh.model("fleeting", "{{ config(materialized='ephemeral') }} select 1 as n")
    assert "The snapshot stock is no longer in the project" in wh.run("refresh").err
    assert relations() == {"main.moved", "main.by_hand"}
    assert wh.query("select count(*) from duckdb_schemas() where schema_name = 'old'") == [(0,)]

    orders(wh, 2)
    wh.write("snapshots/stock.sql", stock.replace("config(", "config(schema='elsewhere', "))
    wh.run("refresh")
    assert wh.query("select amount from elsewhere.stock order by dbt_valid_from") == [(1,), (2,)]


def test_rows_that_could_not_be_made_again_outlast_their_models_absence(wh):
    def counts():
        wh.run("refresh")
        return wh.query("select (select count(*) from a), (select count(*) from b), (select count(*) from stock)")[0]

    kept = "{{{{ config(materialized='incremental', full_refresh=false, {}) }}}} select 1 as n"
    stock = """{% snapshot stock %}{{ config(target_schema='main', strategy='check', check_cols='all', unique_key='id') }}
        select * from {{ current_rows('stg_orders') }}{% endsnapshot %}"""
    orders(wh, 1)
    wh.write("snapshots/stock.sql", stock)
    wh.model("a", kept.format(""))
    wh.model("b", kept.format(""))
    wh.model("Total", "select 1 as n")
    wh.run("refresh")
    orders(wh, 2)
    assert counts() == (2, 2, 2)

    (wh.root / "snapshots/stock.sql").unlink()
    (wh.root / "models/marts/Total.sql").rename(wh.root / "models/marts/total.sql")
    wh.model("stock", "select 'a model of the same name' as n")
    wh.model("a", kept.format("enabled=false"))
    wh.model("b", kept.format("schema='elsewhere'"))
    assert "The incremental model a is no longer in the project" in wh.run("refresh").err
    assert wh.query("select table_name from duckdb_tables() where table_name ilike 'total' or table_name = 'a'") == [
        ("total",)
    ]

    (wh.root / "models/marts/stock.sql").unlink()
    wh.write("snapshots/stock.sql", stock)
    wh.model("a", kept.format(""))
    wh.model("b", kept.format(""))
    assert counts() == (3, 4, 2)


def test_an_incremental_copy_of_a_log_takes_each_change_once(wh):
    orders(wh, 1)
    wh.model(
        "stg_large",
        INCREMENTAL.format(1).replace("{{ ref('stg_orders') }}", "(from {{ ref('stg_orders') }} where amount > 5)"),
    )
    wh.run("refresh")
    orders(wh, 1, 7)
    wh.run("refresh")
    assert wh.query("select amount from staging.stg_large") == [(7,)]  # though it had no highest batch to go by

    wh.model("stg_twice", INCREMENTAL.format(1) + " union all select *, amount from {{ ref('stg_orders') }}")
    wh.run("refresh")
    orders(wh, 1, 7, 9)
    assert "it added changes that it already had" in error_of(wh.run("refresh", status=1), "stg_twice")


@pytest.mark.long
def test_a_models_name_stands_for_its_latest_version(wh):
    def totals(latest):
        versions = f"latest_version: {latest}, versions: [{{v: 1}}, {{v: 2}}]"
        wh.write("models/staging/_versions.yml", f"models: [{{name: stg_priced, {versions}}}]")
        stars = f"{{name: fct_orders, data_tests: [star], {versions}}}, {{name: agg_orders, data_tests: [star]}}"
        wh.write("models/marts/_models.yml", f"models: [{stars}]")
        wh.run("refresh")
        wh.audit()
        sums = (f"(select sum(amount) from {name})" for name in ("fct_orders_v1", "fct_orders_v2", "agg_orders"))
        asked = f"select {', '.join(sums)}"
        return wh.run("query", asked, "--format", "csv").out.split()[-1]

    orders(wh, 1, 20)
    for version, where in ((1, "true"), (2, "id > 1")):
        wh.model(
            f"stg_priced_v{version}",
            f"select * replace (amount * {version} as amount), date '2025-01-01' as day from {{{{ ref('stg_orders') }}}}",
        )
        wh.fact(
            f"orders_v{version}",
            "stg_priced",
            grain="id",
            where=where,
            measures=["amount"],
            dates={"date_key": "day"},
        )
    wh.model("agg_orders", "{{ aggregate('fct_orders', ['dim_date']) }}")
    assert (totals(1), totals(2)) == ("21,20,21", "42,40,40")


def test_a_view_that_fails_when_it_is_read_is_named(wh):
    orders(wh, 1)
    wh.model(
        "broken",
        "{{ config(materialized='view') }} select *, cast('x' || id as integer) as n from {{ ref('stg_orders') }}",
    )
    assert "Model broken failed when its rows were read. Conversion Error" in wh.run("refresh", status=1).err
