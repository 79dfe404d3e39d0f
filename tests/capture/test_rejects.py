import json

import pytest

ORDERS = {"id": "integer", "amount": "decimal(10,2)", "note": "varchar"}


@pytest.fixture
def orders(wh):
    wh.declare("orders", ORDERS, capture="compare", key=["id"])
    return wh


def rows(count, **replaced):
    return ["id,amount,note", *(replaced.get(f"row{n}", f"{n},{n}.50,note {n}") for n in range(1, count + 1))]


def live_ids(wh):
    return [row[0] for row in wh.live("files.orders", "id", "id")]


def test_one_bad_amount_is_rejected_with_its_line_and_the_rest_load(orders):
    orders.csv("orders.csv", *rows(1000, row617="617,12.5x,typo"))
    result = orders.run("extract")

    assert len(live_ids(orders)) == 999
    assert "line 618: amount '12.5x': not a number" in result.err
    [reject] = json.loads(orders.run("rejects", "--format", "json").out)
    assert reject == {
        "table": "files.orders",
        "file": "orders.csv",
        "line": 618,
        "column": "amount",
        "text": "12.5x",
        "reason": "not a number",
        "record": '["617","12.5x","typo"]',
    }


def test_a_bad_row_is_recorded_once_and_closed_when_fixed(orders):
    orders.csv("orders.csv", *rows(5, row3="3,x,"))
    orders.run("extract")
    orders.csv("orders.csv", "title", *rows(6, row3="3,x,"))
    assert "rejected" not in orders.run("extract").err
    assert orders.rejects() == [(5, "amount", "x")]

    orders.csv("orders.csv", *rows(6))
    orders.run("extract")
    assert orders.rejects() == []
    assert [row["fixed"] for row in json.loads(orders.run("rejects", "--all", "--format", "json").out)] == [True]
    assert live_ids(orders) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "spoiled",
    [
        "3,oops,note 3",
        "3,3.50",
        "3,3.50,note,3",
        ",3.50,note 3",
        "three,3.50,note 3",
        '3,3.50,"note" 3',
        "3,1,a\n3,2,a",
    ],
    ids=["bad value", "short", "long", "null key", "bad key", "stray quote", "conflict"],
)
def test_a_bad_row_is_never_taken_for_a_delete_and_hides_no_real_one(orders, spoiled):
    orders.csv("orders.csv", *rows(8))
    orders.run("extract")
    orders.csv("orders.csv", *rows(7, row3=spoiled))
    orders.run("extract")
    assert live_ids(orders) == [1, 2, 3, 4, 5, 6, 7]

    orders.csv("orders.csv", *rows(6, row3=spoiled))
    orders.run("extract")
    assert orders.live("files.orders", "id", "id, note") == [(n, f"note {n}") for n in range(1, 7)]

    orders.csv("orders.csv", *rows(6, row3=""))
    orders.run("extract")
    assert live_ids(orders) == [1, 2, 4, 5, 6]


def test_a_ragged_row_is_not_a_delete_wherever_its_key_column_is(orders):
    orders.csv("orders.csv", "note,id,amount", "a,71,1", "b,72,1", "c,73,1")
    orders.run("extract")
    orders.csv("orders.csv", "note,id,amount", "a,71,1", "b, with a comma,72,1")
    orders.run("extract")
    assert live_ids(orders) == [71, 72]


def test_a_garbled_row_does_not_let_half_a_file_past_the_guard(orders):
    orders.csv("orders.csv", *rows(100))
    orders.run("extract")
    orders.csv("orders.csv", *rows(50), "@@@@")
    assert "would delete 49 of 100" in orders.run("extract", status=1).err


def test_an_exact_repeat_is_one_row(orders):
    orders.csv("orders.csv", "id,amount,note", "1,1,a", "1,1.00,a")
    orders.run("extract")
    assert (orders.log("files.orders", "id"), orders.rejects()) == ([(1,)], [])


@pytest.mark.parametrize(
    ("total", "bad", "status"), [(100, 10, 0), (100, 11, 1), (2000, 20, 0), (2000, 21, 1), (2, 2, 1)]
)
def test_a_file_is_refused_past_one_percent_and_ten_rows_or_when_all_are_bad(orders, total, bad, status):
    orders.csv("orders.csv", *rows(total, **{f"row{n}": f"{n},x," for n in range(1, bad + 1)}))
    result = orders.run("extract", status=status)

    assert len(live_ids(orders)) == (0 if status else total - bad)
    assert ("--accept-rejects files.orders" in result.err) == bool(status)


def test_accepted_rejects_need_no_accepting_again(orders):
    spoiled = {f"row{n}": f"{n},x," for n in range(1, 21)}
    orders.csv("orders.csv", *rows(30, **spoiled))
    orders.run("extract", "--accept-rejects", "files.orders")
    orders.csv("orders.csv", *rows(31, **spoiled))
    orders.run("extract")
    assert (len(live_ids(orders)), len(orders.rejects())) == (11, 20)


def test_one_tables_failure_lets_the_others_land(orders):
    orders.declare("others", {"id": "integer"}, capture="static")
    orders.csv("others.csv", "id", "1")
    assert "files.orders: no file" in orders.run("extract", status=1).err
    assert orders.log("files.others", "id") == [(1,)]
