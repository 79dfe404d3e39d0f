"""On 2 November 2025, New York's clocks showed 01:00 to 02:00 twice: from 05:00 UTC, and again from 06:00."""

from itertools import permutations

import pytest

EVENTS = {"1,01:20,1": "05:20", "1,01:50,2": "05:50", "1,01:10,3": "06:10"}
PLACED = "strftime(_changed_at, '%H:%M')"


def declare(wh, table, **columns):
    feed = {
        "capture": "feed",
        "key": "id",
        "changed_at": "at",
        "op": "op",
        "sequence": "n",
        "timezone": "America/New_York",
    }
    wh.declare(table, {"id": "integer", "at": "timestamp"} | columns, from_=f"{table}_*", **feed)


def deliver(wh, name, *events):
    wh.csv(name, "id,at,n,op", *(f"{event.replace(',', ',2025-11-02 ', 1)},u" for event in events))


def test_the_sequence_decides_in_any_order_of_arrival_and_a_repeat_is_known(wh):
    orders = list(permutations(EVENTS))
    for number, order in enumerate(orders):
        declare(wh, f"t{number}")
        for place, event in enumerate(order):
            deliver(wh, f"t{number}_{place}.csv", event)
        deliver(wh, f"t{number}_9.csv", *order, "2,01:30,1", "1,02:30,4", "1,00:30,0")
    assert "rejected 1" not in wh.run("extract").err

    for number in range(len(orders)):
        found = wh.landed(f"select {PLACED} from files.t{number} order by id, _seq")
        assert [time for (time,) in found] == ["04:30", *EVENTS.values(), "07:30", "06:30"]
    assert wh.landed('select bool_and("at" = _changed_at) from files.t1') == [(True,)]


def test_a_time_with_its_own_offset_stays(wh):
    declare(wh, "t")
    deliver(wh, "t_1.csv", "1,00:10,0", "1,01:50-04:00,1", "1,01:55-04:00,2")
    wh.run("extract")
    assert wh.log("files.t", PLACED) == [("04:10",), ("05:50",), ("05:55",)]


@pytest.mark.long
def test_history_audit_and_undo_follow_an_event_that_is_moved(wh):
    versions = "select strftime(valid_from, '%H:%M'), state from dim_t where id = 1 order by 1"
    declare(wh, "t", state="varchar")
    wh.stage("t")
    wh.dimension("t", "id")
    for number, row in enumerate(["1,2025-11-02 01:50,1,u,open", "1,2025-11-02 01:10,2,u,closed"]):
        wh.csv(f"t_{number}.csv", "id,at,n,op,state", row)
        wh.run("refresh")
    assert wh.query(versions) == [("05:50", "open"), ("06:10", "closed")]
    wh.audit()
    wh.run("undo", "--yes")
    assert wh.query(versions) == [("06:50", "open")]
