import json
from datetime import date, datetime, time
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


ROW = {"id": "bigint", "v": "varchar"}
NOON = 1735732800000
POSITIONS = {
    "mysql": lambda n: {"file": f"binlog.00000{1 + n // 2}", "pos": 900 - 400 * (n // 2), "row": n % 2, "server_id": 1},
    "postgresql": lambda n: {"lsn": 100 + n},
    "sqlserver": lambda n: {
        "change_lsn": f"00000027:0000075{n // 2}:000{3 + n % 2}",
        "commit_lsn": "00000027:00000758:0009",
    },
    "oracle": lambda n: {"scn": str(5000 + n // 2), "rs_id": f"0x00001a.0000000{n}.0010", "ssn": 0},
    "db2": lambda n: {"connector": "db2", "change_lsn": f"00000000:00001f1f:000000000005f3a{n}"},
}


def change(v, seconds, op="u", key=1, **source):
    source = {"db": "shop", "table": "t", "ts_ms": NOON + 1000 * seconds} | source
    return {"op": op, "before": None, "after": {"id": key, "v": v}, "ts_ms": NOON, "source": source}


def history(wh):
    wh.run("extract")
    return [v for (v,) in wh.landed("select v from files.t order by _changed_at, _seq")]


@pytest.mark.long
@pytest.mark.parametrize("connector", POSITIONS)
@pytest.mark.parametrize("files", [[(3, 1, 0, 2)], [(0, 1), (1, 0, 2, 3)], [(2, 3), (1, 0)]])
def test_events_are_in_the_order_of_the_log_whatever_their_times_and_their_delivery(wh, connector, files):
    events = [change(str(n), seconds, **POSITIONS[connector](n)) for n, seconds in enumerate([5, 5, 9, 2])]
    declare(wh, ROW)
    for number, file in enumerate(files):
        deliver(wh, f"f{number}", *(events[n] for n in file))
        wh.run("extract")
    wh.run("extract", "--full")
    assert (history(wh), wh.rejects()) == (["0", "1", "2", "3"], [])


def test_a_snapshot_comes_before_the_changes_after_it_and_before_one_that_was_open_meanwhile(wh):
    declare(wh, ROW)
    deliver(wh, "a", change("snapshot", 60, "r", lsn=500))
    wh.run("extract")
    deliver(wh, "b", change("was open", 70, lsn=400), change("streamed", 10, lsn=600))
    deliver(wh, "c", change("read again", 80, "r", snapshot="incremental", lsn=None), change("last", 90, lsn=700))
    assert history(wh) == ["snapshot", "was open", "streamed", "read again", "last"]


def test_on_oracle_a_change_that_commits_after_the_snapshot_follows_it(wh):
    declare(wh, ROW)
    deliver(wh, "a", change("snapshot", 60, "r", scn="1000"), change("was open", 10, scn="990", commit_scn="1010"))
    assert history(wh) == ["snapshot", "was open"]


@pytest.mark.parametrize(
    "placeholder",
    [list(b"__debezium_unavailable_value"), {"__debezium_unavailable_value": "__debezium_unavailable_value"}],
)
def test_the_placeholder_of_an_array_or_an_hstore_is_known_too(wh, placeholder):
    declare(wh, ROW)
    deliver(wh, "a", change([1, 2], 0, lsn=1), change(placeholder, 1, lsn=2))
    assert history(wh) == ["[1,2]", "[1,2]"]


def test_after_a_failover_the_new_binlog_follows_and_any_other_reset_is_refused(wh):
    declare(wh, ROW)
    deliver(wh, "a", change("old", 0, file="binlog.612345", pos=500, server_id=1))
    deliver(wh, "b", change("new", 30, file="binlog.000001", pos=200, server_id=2))
    assert history(wh) == ["old", "new"]
    deliver(wh, "c", change("reset", 200_000, file="binlog.000001", pos=100, server_id=2))
    assert "log was reset" in wh.run("extract", status=1).err
    deliver(wh, "c", change("unplaced", 40, connector="other"))
    assert "line 1 has no log position" in wh.run("extract", status=1).err


def test_tables_of_one_name_in_two_schemas_are_kept_apart_in_one_file_or_in_two(wh):
    first, second = change("a's", 0, schema="a", lsn=1), change("b's", 1, schema="b", lsn=2)
    declare(wh, ROW, records="t")
    deliver(wh, "a", first, second)
    assert "events of shop.a.t and shop.b.t" in wh.run("extract", status=1).err
    deliver(wh, "a", first)
    deliver(wh, "b", second)
    assert "b.jsonl: its events are of shop.b.t" in wh.run("extract", status=1).err
    declare(wh, ROW, records="a.t")
    assert history(wh) == ["a's"]


MICRO = {"type": "int64", "name": "io.debezium.time.MicroTimestamp"}
IN_CHICAGO = {"date_format": "unix_us", "timezone": "America/Chicago"}


@pytest.mark.parametrize(
    ("value", "field", "declared", "settings", "landed"),
    [
        (NOON * 1000, MICRO, "timestamp", IN_CHICAGO, datetime(2025, 1, 1, 18)),
        (NOON * 1000, None, "timestamp", IN_CHICAGO, datetime(2025, 1, 1, 18)),
        (NOON * 1000, {"type": "int64"}, "timestamp", IN_CHICAGO, datetime(2025, 1, 1, 12)),
        (9223372036825200000, MICRO, "timestamp", {}, "not a date in the years"),
        (20089, {"type": "int32"}, "date", {}, "its unit is not known"),
        (3_600_000, {"name": "org.apache.kafka.connect.data.Time"}, "time", {}, time(1)),
        ("3q2+7w==", {"type": "bytes"}, "blob", {}, b"\xde\xad\xbe\xef"),
        ("w6k=", {"type": "bytes"}, "varchar", {}, "é"),
        ("AQI=", {"type": "bytes", "name": "io.debezium.data.Bits"}, "integer", {}, 513),
        ("deadbeef", {"type": "string"}, "blob", {}, "may be hex or base64"),
        ("deadbeef", None, "blob", {}, "may be hex or base64"),
        ("deadbeef", {"type": "string"}, "blob", {"binary": "hex"}, b"\xde\xad\xbe\xef"),
        ("3q2-7w==", None, "blob", {"binary": "base64"}, b"\xde\xad\xbe\xef"),
        ("/zc=", None, "decimal(9,2)", {}, "decimal.handling.mode=string"),
    ],
)
def test_a_value_is_decoded_as_the_schema_or_the_declaration_says_and_else_refused(
    wh, value, field, declared, settings, landed
):
    payload = change(value, 0, lsn=1)
    schema = {"fields": [{"field": "after", "fields": [{"field": "v"} | (field or {})]}]}
    deliver(wh, "a", {"schema": schema, "payload": payload} if field else payload)
    declare(wh, {"id": "bigint", "v": declared}, **settings)
    if isinstance(landed, str) and declared != "varchar":
        assert landed in wh.run("extract", status=1).err
    else:
        assert history(wh) == [landed]
