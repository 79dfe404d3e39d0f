import json
from datetime import date, datetime
from decimal import Decimal

import pytest

PRODUCTS = {"id": "bigint", "description": "varchar", "weight": "double"}


def declare(wh, columns, **settings):
    wh.declare("t", columns, capture="feed", format="debezium", key="id", from_="*.json*", **settings)


def event(op, lsn, after=None, before=None, table="t"):
    return {
        "op": op,
        "before": before,
        "after": after,
        "ts_ms": 1,
        "source": {"table": table, "lsn": lsn, "ts_ms": 1735689600000},
    }


def deliver(wh, name, *events):
    wh.csv(f"{name}.jsonl", *map(json.dumps, events))


@pytest.mark.parametrize("step", [1, -1])
def test_the_mysql_events_replay_in_any_order(wh, public_data, step):
    lines = (public_data / "debezium/mysql-schema-exclude.jsonl").read_text().splitlines()[::step]
    wh.csv("a.jsonl", *lines[:12])
    wh.csv("b.json", *(json.dumps(json.loads(line), indent=2) for line in lines[5:]))
    declare(wh, PRODUCTS)
    wh.run("extract")

    live = dict(wh.live("files.t", "id", "id, description"))
    assert (list(live), live[106], len(wh.log("files.t"))) == (list(range(101, 111)), "18oz carpenter hammer", 16)


def test_the_postgres_delete_that_names_no_key_is_rejected(wh, public_data):
    wh.write("data/a.jsonl", (public_data / "debezium/postgres-replica-identity.jsonl").read_bytes())
    declare(wh, PRODUCTS)
    wh.run("extract")
    assert wh.rejects("line, reason") == [(16, "the key is missing")]
    assert wh.live("files.t", "id", "id") == [(number,) for number in range(101, 112)]


def test_the_envelope_says_how_values_are_encoded(wh):
    names = {
        "price": "org.apache.kafka.connect.data.Decimal",
        "day": "io.debezium.time.Date",
        "seen": "io.debezium.time.MicroTimestamp",
    }
    fields = [{"field": field, "name": name, "parameters": {"scale": "2"}} for field, name in names.items()]
    row = {"id": 1, "price": "/zc=", "day": 20089, "seen": 1735689600000001, "doc": '{"a": 1}'}
    deliver(
        wh, "a", {"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": event("c", 1, row)}, None
    )
    deliver(wh, "b", event("c", 2, row | {"id": 2, "price": "1.50"}))
    declare(wh, {"id": "bigint", "price": "decimal(9,2)", "day": "date", "seen": "timestamp", "doc": "json"})

    assert "its unit is not known" in wh.run("extract", status=1).err
    assert wh.log("files.t", "price, day, seen, doc") == [
        (Decimal("-2.01"), date(2025, 1, 1), datetime(2025, 1, 1, 0, 0, 0, 1), '{"a": 1}')
    ]


def test_the_placeholder_is_never_stored(wh):
    def left_out(key, lsn):
        return event("u", lsn, {"id": key, "v": lsn, "large": "__debezium_unavailable_value"})

    deliver(wh, "a", left_out(1, 2), event("c", 1, {"id": 1, "v": 1, "large": "kept"}))
    deliver(wh, "b", left_out(1, 3), left_out(2, 4), left_out(1, 2), event("c", 5, {"id": 9}, table="other"))
    declare(wh, {"id": "bigint", "v": "bigint", "large": "varchar"}, records="t")
    wh.run("extract")

    assert wh.log("files.t", "v, large") == [(1, "kept"), (2, "kept"), (3, "kept")]
    assert wh.rejects("line, column_name") == [(2, "large")]
