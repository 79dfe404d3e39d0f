import json

import pytest

from harness import at

EVENTS = {"id": "integer", "city": "varchar", "at": "timestamp"}
HEADER = "op,id,city,at,n"


def declare(wh, **settings):
    wh.declare("events", EVENTS, capture="feed", key="id", changed_at="at", op="op", from_="events*", **settings)


def in_time(wh):
    return wh.landed("select id, city, _op from files.events order by _changed_at, _seq")


@pytest.mark.parametrize("settings", [{}, {"sequence": "n"}], ids=["by time", "by sequence"])
def test_events_land_in_any_order_and_only_once(wh, settings):
    declare(wh, **settings)
    wh.csv("events_1.csv", HEADER, "U,1,b,2025-02-01,2", "update,1,b,2025-02-01,2")
    wh.run("extract")
    wh.csv("events_2.csv", HEADER, "D,1,,2025-03-01,3", "Insert,1,a,2025-01-01,1", "upsert,1,b,2025-02-01,2")
    wh.run("extract")
    wh.csv("events_3.csv", HEADER, "delete,1,,2025-03-01,3")
    wh.run("extract")

    assert in_time(wh) == [(1, "a", "upsert"), (1, "b", "upsert"), (1, "b", "delete")]


def test_the_sequence_breaks_ties_in_time(wh):
    declare(wh, sequence="n")
    wh.csv("events_1.csv", HEADER, "u,1,last,2025-01-01,10", "u,1,first,2025-01-01,9")
    wh.run("extract")
    assert wh.live("files.events", "id", "city, _seq") == [("last", 10)]


def test_with_no_sequence_a_value_that_comes_back_within_one_instant_is_not_a_duplicate(wh):
    declare(wh)
    events = [f"{op},1,{city},2025-01-01," for op, city in ("ia", "ub", "ub", "ua", "da", "ia")]
    for count in (4, 6):
        wh.csv("events.csv", HEADER, *events[:count])
        wh.run("extract")
    assert [(city, op[0]) for _, city, op in in_time(wh)] == [
        ("a", "u"),
        ("b", "u"),
        ("a", "u"),
        ("a", "d"),
        ("a", "u"),
    ]


def test_a_growing_json_lines_file_gives_only_its_new_events(wh):
    declare(wh)
    events = [
        {"op": "i", "id": 1, "city": "a", "at": "2025-01-01T12:00:00+02:00"},
        {"op": "d", "id": 1, "at": "2025-01-02"},
    ]
    for count in (1, 2):
        wh.csv("events.jsonl", *map(json.dumps, events[:count]))
        wh.run("extract")

    assert wh.log("files.events", "city, _op, _changed_at") == [
        ("a", "upsert", at("2025-01-01 10:00")),
        ("a", "delete", at("2025-01-02")),
    ]


def test_incomplete_or_conflicting_events_are_rejected(wh):
    declare(wh, sequence="n")
    wh.csv(
        "events.csv",
        HEADER,
        "i,1,a,2025-01-01,1",
        "x,2,a,2025-01-01,2",
        "i,3,a,,3",
        "i,4,a,2025-01-01,",
        "u,1,b,2025-01-01,1",
    )
    wh.run("extract")

    assert in_time(wh) == [(1, "a", "upsert")]
    assert wh.rejects("line, reason") == [
        (3, "not insert, update, upsert or delete"),
        (4, "an event needs its time"),
        (5, "an event needs its sequence number"),
        (6, "another event has the same key, time and sequence, with other values"),
    ]


def test_a_database_table_can_be_a_feed(wh):
    wh.sqlite("create table events (op, id, city, at); insert into events values ('i', 1, 'a', '2025-01-01')")
    wh.declare("events", EVENTS, source="db", capture="feed", key="id", changed_at="at", op="op")
    wh.run("extract")
    wh.sqlite("insert into events values ('u', 1, 'b', '2025-01-02')")
    wh.run("extract")
    assert wh.log("db.events", "city") == [("a",), ("b",)]
