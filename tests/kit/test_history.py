"""Cases that other tools get wrong. They share one project, so that dbt runs only a few times."""

import pytest

from harness import END, Warehouse, at

STAMPED = {"capture": "timestamp", "changed_at": "updated_at"}
ORDERS = [
    (1, "2000-05-01"),
    (2, "2000-09-14"),
    (3, "2000-09-15"),
    (4, "2001-01-21"),
    (5, "2001-02-28"),
    (6, "2001-03-01"),
]


def build(root, **environment):
    wh = Warehouse.new(root)
    wh.declare(
        "member",
        {"id": "varchar", "value": "varchar", "phone": "varchar"},
        capture="compare",
        key="id",
        from_="m_*.csv",
    )
    wh.declare("pair", {"a": "varchar", "b": "varchar", "value": "integer"}, capture="compare", key=["a", "b"])
    wh.declare(
        "lines",
        {"order_id": "integer", "line": "integer", "units": "integer"},
        capture="append",
        key=["order_id", "line"],
        from_="lines_*.csv",
    )
    wh.declare("east", {"id": "integer", "updated_at": "timestamp"}, key="id", timezone="Etc/GMT-2", **STAMPED)
    wh.declare(
        "customer",
        {"id": "integer", "state": "varchar", "since": "date"},
        capture="append",
        key="id",
        changed_at="since",
    )
    wh.declare(
        "orders",
        {"order_id": "integer", "id": "integer", "day": "date", "a": "varchar", "b": "varchar"},
        capture="static",
        key="order_id",
    )
    for table in ("member", "pair", "lines", "east", "customer", "orders"):
        wh.stage(table)
    wh.dimension("member", "id", type_1=["phone"])
    wh.dimension("pair", ["a", "b"])
    wh.dimension("east", "id")
    wh.dimension("customer", "id")
    wh.fact("lines", grain=["order_id", "line"], measures=["units"])
    roles = {"customer_key": {"to": "dim_customer", "on": "id"}, "pair_key": {"to": "dim_pair", "on": ["a", "b"]}}
    wh.fact("orders", grain=["order_id"], occurred_at="day", dimensions=roles, dates={"date_key": "day"})

    wh.csv("m_2025-01-01.csv", "id,value,phone", "gap,a,1", "null,,1", "phone,a,1", "late,a,1")
    wh.csv("m_2025-03-01.csv", "id,value,phone", "null,,1", "phone,b,1", "late,a,1")
    wh.csv("pair.csv", "a,b,value", "a-b,c,1", "a,b-c,2")
    wh.csv("lines_1.csv", "order_id,line,units", "1,1,1", "1,2,1", "2,1,1", "2,2,1")
    wh.csv("east.csv", "id,updated_at", "1,2025-06-01 12:00", "2,2025-06-01 12:00")
    wh.csv("customer.csv", "id,state,since", "7,NY,2001-01-22", "7,OH,2000-06-01", "7,NJ,2001-03-01", "7,CA,2000-09-15")
    wh.csv("orders.csv", "order_id,id,day,a,b", *(f"{n},7,{day},a,b-c" for n, day in ORDERS), "7,8,,a-b,c")
    wh.spawn("refresh", "--as-of", "2025-06-01T10:15Z", **environment)

    wh.csv("m_2025-02-01.csv", "id,value,phone", "null,x,1", "phone,a,1", "late,b,1")
    wh.csv("m_2025-04-01.csv", "id,value,phone", "gap,a,1", "null,,1", "phone,b,2", "late,a,1")
    wh.csv("lines_2.csv", "order_id,line,units", "1,2,5", "2,1,5")
    wh.csv("east.csv", "id,updated_at", "2,2025-06-01 12:00")
    wh.spawn("refresh", "--as-of", "2025-06-01T10:30Z", **environment)
    return wh


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("history"), TZ="UTC")


def versions(wh, member, columns="value"):
    rows = wh.query(f"select {columns}, valid_from, valid_to from dim_member where id = '{member}' order by valid_from")
    return [(*row[:-2], row[-2].month, None if row[-1] == END else row[-1].month) for row in rows]


def test_present_absent_twice_then_present_is_two_versions_with_one_gap(built):
    assert versions(built, "gap") == [("a", 1, 2), ("a", 4, None)]


def test_null_then_x_then_null_is_three_versions(built):
    assert versions(built, "null") == [(None, 1, 2), ("x", 2, 3), (None, 3, None)]


def test_a_late_extract_splits_the_version_it_falls_in(built):
    assert versions(built, "late") == [("a", 1, 2), ("b", 2, 3), ("a", 3, None)]


def test_a_type_1_change_makes_no_version_and_shows_in_all(built):
    assert versions(built, "phone", "value, phone") == [("a", "2", 1, 3), ("b", "2", 3, None)]


def test_a_batch_replaces_only_its_own_composite_grains(built):
    assert built.query("from fct_lines order by all") == [(1, 1, 1), (1, 2, 5), (2, 1, 5), (2, 2, 1)]
    assert built.recomputed("fct_lines") == 2


def test_composite_keys_that_would_join_to_the_same_text_stay_apart(built):
    found = built.query(
        "select distinct fact.a, value from fct_orders as fact join dim_pair using (pair_key) order by 2"
    )
    assert found == [("a-b", 1), ("a", 2)]


def test_a_stamp_in_another_zone_and_a_delete_meet_in_utc(built):
    assert built.query("select valid_from, valid_to, is_current from dim_east where id = 1") == [
        (at("2025-06-01 10:00"), at("2025-06-01 10:30"), False)
    ]


def test_each_order_counts_in_the_state_of_its_day(built):
    found = built.query("select state from fct_orders join dim_customer using (customer_key) order by order_id")
    assert [state for (state,) in found] == ["OH", "OH", "CA", "CA", "NY", "NJ", None]


def test_a_fact_with_no_member_and_no_date_is_kept_on_the_unknown_members(built):
    assert built.query("select customer_key, date_key from fct_orders where order_id = 7") == [(-1, -1)]


def test_the_calendar_covers_the_years_of_the_facts(built):
    assert built.query("select min(date_key) filter (date_key > 0), max(date_key), count(*) from dim_date") == [
        (20000101, 20011231, 366 + 365 + 1)
    ]


def test_keys_are_handed_out_in_order(built):
    assert built.query("select list(customer_key order by valid_from) from dim_customer") == [([-1, 1, 2, 3, 4],)]


@pytest.mark.long
def test_the_machines_zone_and_locale_change_nothing(built, tmp_path):
    elsewhere = build(tmp_path, TZ="Pacific/Kiritimati", LC_ALL="th_TH.UTF-8", LANG="th_TH.UTF-8")
    assert elsewhere.tables() == built.tables()
