"""What follows from a late change, a correction or a change of code."""

import pytest

from harness import END, at

PEOPLE = {"id": "integer", "city": "varchar", "phone": "varchar", "born": "varchar", "at": "date"}
ORDERS = {
    "order_id": "integer",
    "id": "integer",
    "ship_to": "integer",
    "day": "date",
    "shipped": "timestamp",
    "amount": "integer",
}
ROLE = {"person_key": {"to": "dim_person", "on": "id"}}


@pytest.fixture
def shop(wh):
    wh.declare("person", PEOPLE, capture="append", key="id", changed_at="at", from_="person_*.csv")
    wh.declare("orders", ORDERS, capture="compare", key="order_id")
    wh.stage("person")
    wh.stage("orders")
    wh.dimension("person", "id", type_1="phone", type_0="born")
    wh.fact("orders", grain="order_id", occurred_at="day", dimensions=ROLE)
    people(wh, 1, "1,Aix,111,007,2025-01-01", "1,Bonn,222,007,2025-06-01", "2,Cork,333,,2025-01-01")
    orders(
        wh,
        "1,1,2,2025-02-01,,10",
        "2,1,2,2025-04-01,,20",
        "3,1,2,2025-07-01,,30",
        "4,2,1,2025-04-01,,40",
        "5,9,1,2025-04-01,,50",
    )
    return wh


def people(wh, number, *rows):
    wh.csv(f"person_{number}.csv", ",".join(PEOPLE), *rows)


def orders(wh, *rows):
    wh.csv("orders.csv", ",".join(ORDERS), *rows)


def cities(wh, key="person_key"):
    rows = wh.query(
        f"select city from fct_orders as f join dim_person as d on f.{key} = d.person_key order by order_id"
    )
    return [city for (city,) in rows]


def keys(wh):
    return dict(wh.query("select city, person_key from dim_person where person_key <> -1"))


def test_exactly_the_facts_that_history_moved_under_are_keyed_again(shop):
    shop.run("refresh")
    before = keys(shop)
    people(shop, 2, "1,Metz,111,007,2025-03-01", "9,Oslo,999,,2025-12-01")
    shop.run("refresh")

    assert cities(shop) == ["Aix", "Metz", "Bonn", "Cork", "Oslo"]
    assert (shop.recomputed("person_history"), shop.recomputed("fct_orders")) == (2, 2)
    assert before.items() <= keys(shop).items()

    people(shop, 3, "1,Bonn,111,007,2025-02-01", "1,Bonn,111,007,2025-03-01")
    shop.run("refresh")
    assert shop.query("select city, valid_from, valid_to from dim_person where id = 1 order by 2") == [
        ("Aix", at("2025-01-01"), at("2025-02-01")),
        ("Bonn", at("2025-02-01"), END),
    ]
    assert keys(shop)["Bonn"] == before["Bonn"]
    assert cities(shop)[:3] == ["Bonn"] * 3


def test_a_placeholder_is_filled_in_place(shop):
    shop.dimension("person", "id", arguments="infer_from={'stg_orders': ['id', 'ship_to']}")
    shop.run("refresh")
    [(key, is_inferred)] = shop.query(
        "select person_key, is_inferred from fct_orders join dim_person using (person_key) where order_id = 5"
    )
    assert (key, is_inferred) == (4, True)

    people(shop, 2, "8,Riga,888,,2025-11-01", "9,Oslo,999,,2025-12-01")
    shop.run("refresh")
    assert shop.query("select person_key, city, is_inferred from dim_person where id > 7 order by 1") == [
        (4, "Oslo", False),
        (5, "Riga", False),
    ]
    assert shop.recomputed("fct_orders") == 0


def test_roles_have_their_own_keys_and_times_and_updates_reach_them(shop):
    shop.timezone("America/Chicago")
    roles = ROLE | {"ship_to_key": {"to": "dim_person", "on": "ship_to", "at": "shipped"}}
    shop.fact(
        "orders", grain="order_id", occurred_at="day", dimensions=roles, dates={"day_key": "day", "ship_key": "shipped"}
    )
    orders(shop, "1,1,1,2025-05-31,,10", "2,1,1,2025-06-01,,10")
    shop.run("refresh")
    orders(shop, "1,1,1,2025-05-31,2025-06-01T04:59Z,10", "2,1,1,2025-06-01,9999-12-31,10")
    shop.run("refresh")

    assert cities(shop) == cities(shop, "ship_to_key") == ["Aix", "Bonn"]
    assert shop.query("select day_key, ship_key from fct_orders order by 1") == [
        (20250531, 20250531),
        (20250601, 99991231),
    ]
    assert shop.query("select list(distinct year order by year) from dim_date where date_key > 0") == [([2025, 9999],)]


def test_an_attempt_on_type_0_is_reported_and_a_seed_corrects_without_a_version(shop):
    people(shop, 2, "1,Bonn,222,008,2025-07-01", "2,Cork,333,009,2025-07-01")
    assert 'ignored 1 change to Type 0 values, such as born of ["1"]' in shop.run("refresh").err
    assert shop.query("select distinct id, born from dim_person where id > 0 order by 1") == [(1, "007"), (2, "009")]
    before = keys(shop)

    fixes = "id,column_name,wrong_value,right_value,changed_before\n1,born,007,008,\n1,City,Aix,Aachen,\n2,city,Cork,Cobh,2020-01-01\n"
    shop.write("seeds/fixes.csv", fixes)
    shop.write(
        "seeds/_seeds.yml",
        "seeds: [{name: fixes, config: {column_types: {wrong_value: varchar, right_value: varchar}}}]",
    )
    shop.model("stg_fixed", "{{ corrected('stg_person', 'fixes', key='id') }}")
    shop.dimension("person", "id", "stg_fixed", type_1="phone", type_0="born")
    shop.run("refresh")

    assert keys(shop) == {"Aachen": before["Aix"], "Bonn": before["Bonn"], "Cork": before["Cork"]}
    assert shop.query("select distinct born from dim_person where id = 1") == [("008",)]
    assert shop.query("from _whctl.ignored_changes") == []


def test_a_change_to_sql_a_macro_a_seed_or_a_type_is_followed_unasked(shop):
    shop.write("macros/net.sql", "{% macro net() %}amount{% endmacro %}")
    shop.write("seeds/names.csv", "city,name\nAix,Aix\nBonn,Bonn\nCork,Cork\n")
    shop.stage("orders", "select * replace ({{ net() }} as amount) from {source}")
    shop.stage(
        "person", "select p.* replace (name as city) from {source} as p left join {{ ref('names') }} using (city)"
    )
    people(shop, 2, "2,Cork,444,,2025-03-01")
    shop.run("refresh")
    before = keys(shop)

    shop.write("macros/net.sql", "{% macro net() %}amount * 2{% endmacro %}")
    shop.write("seeds/names.csv", "city,name\nAix,Aachen\nBonn,Bonn\nCork,Cork\n")
    shop.run("refresh")
    assert shop.query("select sum(amount) from fct_orders") == [(300,)]
    assert keys(shop)["Aachen"] == before["Aix"]

    shop.dimension("person", "id")
    shop.run("refresh")
    assert shop.query(
        "select phone, person_key from fct_orders join dim_person using (person_key) where order_id = 4"
    ) == [("444", 4)]
    assert shop.query("select person_key from dim_person where phone = '333'") == [(before["Cork"],)]


@pytest.mark.long
def test_a_newly_declared_column_adds_no_version_even_under_plain_dbt(shop):
    shop.declare(
        "person",
        {name: kind for name, kind in PEOPLE.items() if name != "born"},
        capture="append",
        key="id",
        changed_at="at",
        from_="person_*.csv",
    )
    shop.dimension("person", "id", type_1="phone")
    shop.run("refresh")
    before = keys(shop)
    shop.declare("person", PEOPLE, capture="append", key="id", changed_at="at", from_="person_*.csv")
    shop.spawn("build", program="dbt")

    assert shop.query("select city, person_key, born from dim_person where id > 0 order by 1") == [
        (city, key, None if city == "Cork" else "007") for city, key in sorted(before.items())
    ]


def test_sql_that_mixes_keys_is_still_right_when_one_row_changes(shop):
    shop.stage("orders", "select *, count(*) over () as changes from {{ all_changes('files', 'orders') }}")
    shop.model(
        "fct_shares",
        "select *, amount / sum(amount) over () as share from (\n{{ fact('stg_plain', grain='order_id') }}\n)",
    )
    shop.model("stg_plain", "select * from {{ source('files', 'orders') }}")
    orders(shop, "1,1,1,2025-02-01,,10")
    shop.run("refresh")
    orders(shop, "1,1,1,2025-02-01,,10", "2,1,1,2025-02-01,,30")
    shop.run("refresh")

    assert shop.query("select changes from fct_orders") == [(2,), (2,)]
    assert shop.query("select share from fct_shares order by 1") == [(0.25,), (0.75,)]


def test_rows_soft_deleted_before_they_were_first_seen_still_count_as_that(wh):
    wh.declare(
        "heads", {"head": "integer", "state": "varchar"}, capture="compare", key="head", deleted_when="state = 'void'"
    )
    wh.declare(
        "lines", {"line": "integer", "head": "integer", "at": "date"}, capture="compare", key="line", changed_at="at"
    )
    wh.csv("heads.csv", "head,state", "1,paid", "2,void")
    wh.csv("lines.csv", "line,head,at", "1,1,2025-01-01", "2,2,2025-01-01")
    wh.stage("heads")
    wh.stage("lines", 'select * rename ("at" as touched_on) from {source}')
    wh.model("stg_sales", "{{ header_lines('stg_heads', 'stg_lines', 'line', 'head') }}")
    wh.model("stg_flat", "{{ flatten('stg_lines', 'line', [{'to': 'stg_heads', 'on': 'head'}]) }}")
    wh.fact("sales", grain="line")
    wh.fact("flat", grain="line")
    wh.dimension("lines", "line")
    wh.run("refresh")
    wh.csv("lines.csv", "line,head,at", "1,1,2025-02-01", "2,2,2025-01-01")
    wh.run("refresh")

    assert wh.query("select line from fct_sales") == [(1,)]
    assert wh.query("select state from fct_flat order by line") == [("paid",), ("void",)]
    assert wh.query("select count(*) from dim_lines where line = 1") == [(1,)], "a renamed stamp made a version"


def test_a_snapshots_filter_ends_a_version_and_stock_strategies_still_work(shop):
    shop.dimension("person", "id", where="city <> 'Bonn'")
    stock = "{{ config(strategy='check', unique_key='order_id', check_cols='all') }} select order_id, amount from {{ ref('fct_orders') }}"
    shop.write("snapshots/stock.sql", f"{{% snapshot stock %}}{stock}{{% endsnapshot %}}")
    shop.run("refresh")
    orders(shop, "1,1,2,2025-02-01,,11")
    shop.run("refresh")

    assert shop.query("select city, valid_to from dim_person where id = 1") == [("Aix", at("2025-06-01"))]
    assert shop.query("select amount, dbt_valid_to is null from snapshots.stock where order_id = 1 order by 1") == [
        (10, False),
        (11, True),
    ]
