"""Extraction lands the same changes when most of each log is in Iceberg, and no longer on this machine."""

import random

import pytest

from on_trino import OnTrino, in_order

pytestmark = pytest.mark.xdist_group("small")

COLUMNS = {"id": "integer", "name": "varchar", "n": "double", "stamp": "timestamp"}
ODD = {
    "id": "bigint",
    "t": "time",
    "u": "uuid",
    "b": "blob",
    "j": "json",
    "f": "float",
    "ok": "boolean",
    "d": "decimal(30,10)",
}


def declare(wh, columns):
    wh.declare("daily", columns, capture="compare", key="id", from_="daily_*")
    wh.declare("events", columns, capture="feed", key="id", changed_at="stamp", op="op", from_="events_*")
    wh.declare("keyed", columns, capture="append", key="id", from_="keyed_*")
    wh.declare("plain", columns, capture="append", from_="plain_*")
    wh.declare("odd", ODD, capture="compare", key="id")


def test_after_a_move_each_technique_goes_on_as_on_duckdb(wh, monkeypatch):
    there, rng = OnTrino(wh, "logs", monkeypatch), random.Random(0)

    def rows(name, ids):
        lines = [
            f"{n},{rng.choice(['a', 'a', 'é -- b', ''])},{n / 7},2025-01-{rng.randint(10, 12)},x{n},{rng.choice('uuud')}"
            for n in ids
        ]
        wh.csv(name, "id,name,n,stamp,extra,op", *lines)

    def assert_same_logs():
        for table in ("daily", "events", "keyed", "plain", "odd", "live"):
            schema = "db" if table == "live" else "files"
            names = [name for name, *_ in wh.landed(f"describe {schema}.{table}") if name != "_batch_id"]
            rows = f"select {', '.join(names)} from {{}}{schema}.{table}"
            assert in_order(there.query(rows.format("landing_"))) == in_order(wh.landed(rows.format(""))), table

    def extract(day):
        ours, theirs = (
            side.run("extract", "--as-of", f"2025-03-{day:02}", "--accept-deletes", "files").out for side in (wh, there)
        )
        assert theirs == ours
        assert_same_logs()

    declare(wh, COLUMNS)
    wh.sqlite(
        "create table live (id integer primary key, name text); insert into live values (1, 'a'), (2, 'b'), (3, 'c')"
    )
    wh.declare("live", {"id": "integer", "name": "varchar"}, source="db", capture="trigger", key="id")
    wh.run("capture", "install")
    odd = [
        "id,t,u,b,j,f,ok,d",
        "1,01:02:03.000004,00000000-0000-0000-0000-00000000000a,00ff,[1],0.5,true,12345678901234567890.0123456789",
    ]
    wh.csv("odd.csv", *odd, "2,,,,,,,")
    rows("daily_2025-02-01.csv", range(40))
    rows("daily_2025-02-05.csv", range(3, 43))
    for name in ("events", "keyed", "plain"):
        rows(f"{name}_1.csv", range(40))
    wh.run("extract", "--as-of", "2025-03-01")
    assert "Moved" in there.run("move").out
    assert_same_logs()
    assert [there.kept_here(f"files.{table}") for table in ("daily", "events", "keyed", "plain")] == [43, 1, 1, 1]

    rows("daily_2025-02-09.csv", range(5, 45))
    for name in ("events", "keyed", "plain"):
        rows(f"{name}_2.csv", range(30, 50))
    extract(2)

    rows("daily_2025-02-03.csv", range(1, 41))  # late
    rows("keyed_1.csv", range(2, 40))  # corrected
    rows("plain_1.csv", range(2, 40))
    wh.csv("odd.csv", *odd, "2,,,,,,false,")
    wh.declare("odd", ODD, capture="append", key="id")  # a mistake, which is then taken back
    there.run("extract", "files.odd", status=2)
    wh.declare("odd", ODD, capture="compare", key="id")
    extract(3)

    declare(wh, COLUMNS | {"extra": "varchar"})
    wh.declare("odd", ODD | {"id": "decimal(20,0)"}, capture="compare", key="id")
    extract(4)

    # The cursor came along, so only what is new is read.
    wh.sqlite("update live set name = 'z' where id = 1; delete from live where id = 2; update live set name = name")
    there.run("extract", "db")
    assert there.query("select id, name, _op from landing_db.live order by _seq")[3:] == [
        (1, "z", "upsert"),
        (2, "b", "delete"),
    ]
    assert "has a history of its own" in there.run("move", status=1).err

    backup = (landing := wh.root / "landing-trino/landing.duckdb").read_bytes()
    wh.csv("odd.csv", *odd, "2,,,,,,true,")
    there.run("extract", "files.odd")
    landing.write_bytes(backup)
    for row in ("2,,,,,,false,", "2,,,,,1,,"):  # as the backup has it, and changed
        wh.csv("odd.csv", *odd, row)
        said = there.run("extract", "files.odd", status=1).err
        assert "has batches that this project's landing does not know of" in said
