"""Each technique against its source. No model reads these tables, so one empty publish serves them all."""

import shutil

import pytest

from harness import Warehouse
from servers import on

COLUMNS = {"id": "integer", "n": "integer"}


@pytest.fixture
def wh(built, tmp_path):
    wh = Warehouse.new(tmp_path / "wh")
    wh.run("extract")
    shutil.copy(built.root / "warehouse.duckdb", wh.root)
    wh.tamper("""update _whctl.build set record = json_merge_patch(record, '{"nodes": [], "seals": null, "last_batch_id": 1000}');
        delete from _whctl.published""")
    return wh


def lines(wh, name="files.t"):
    return [(line["what"], line["rows"], (line["sums"] or {}).get("n")) for line in wh.audit()[name]]


def test_a_series_of_extracts_with_a_repeat_a_reject_and_a_soft_delete(wh):
    wh.declare("t", COLUMNS, capture="compare", key="id", from_="t_*.csv", deleted_when="n < 0")
    wh.csv("t_2025-01-01.csv", "id,n", "1,1", "2,2", "3,4")
    last = wh.csv("t_2025-01-02.csv", "id,n", "1,1", "1,1", "2,bad", "3,-4")
    wh.run("extract", "--accept-deletes", "files.t")
    assert lines(wh) == [
        ("rows read", 4, -2),
        ("rejected", -1, 0),
        ("exact repeats", -1, -1),
        ("deletes, or marked as deleted", -1, 4),
        ("earlier states that stay while their rows are rejected", 1, 2),
        ("live rows", 2, 3),
    ]
    last.unlink()
    assert "moved away" in lines(wh)[0][0]


def test_an_appended_file_that_was_edited_waits_to_be_corrected(wh):
    wh.declare("t", COLUMNS, capture="append", from_="t*.csv")
    wh.csv("t1.csv", "id,n", "1,1", "1,1", "2,2")
    wh.csv("t2.csv", "id,n", "1,1")
    wh.run("extract")
    wh.csv("t1.csv", "id,n", "1,1", "1,1", "2,10")
    assert lines(wh) == [("rows read", 4, 13), ("2 changes not yet extracted", 0, -8), ("live rows", 4, 5)]
    wh.run("extract")
    assert lines(wh) == [("rows read", 4, 13), ("live rows", 4, 13)]
    wh.tamper("delete from files.t where _seq = (select min(_seq) from files.t)", "landing")
    wh.run("reseal", "files")
    assert wh.audit_problems() == [("source", "files.t", ["id=1, n=1: a row is missing"])]


def test_a_feed_with_a_duplicate_and_a_delete(wh):
    wh.declare("t", COLUMNS | {"at": "timestamp"}, capture="feed", key="id", op="op", changed_at="at", from_="t*.csv")
    wh.csv("t1.csv", "id,n,op,at", "1,1,i,2025-01-01", "2,2,i,2025-01-01")
    wh.csv("t2.csv", "id,n,op,at", "1,1,upsert,2025-01-01", "2,,d,2025-01-02")
    wh.run("extract")
    assert lines(wh) == [
        ("rows read", 4, 4),
        ("deletes, or marked as deleted", -1, 0),
        ("events that came before", -1, -1),
        ("replaced or deleted by later rows", -1, -2),
        ("live rows", 1, 1),
    ]


def test_old_rows_may_be_gone_from_a_window_but_may_not_have_changed(wh):
    wh.sqlite(
        "create table t (id, n, day); insert into t values (1, 1, '2020-01-01'), (2, 2, '2020-01-01'), (3, 4, date())"
    )
    wh.declare("t", COLUMNS | {"day": "date"}, source="db", capture="window", key="id", period="day", window="30d")
    wh.run("extract")
    wh.sqlite("delete from t where id = 1; update t set n = 8 where id = 2")
    assert wh.audit_problems() == [("source", "db.t", ["id=2: n is 2, not 8"])]
    wh.run("extract", "--full")
    assert lines(wh, "db.t") == [("rows read", 2, 12), ("from before the window", 1, 1), ("live rows", 3, 13)]


def test_a_function_is_called_once_and_only_for_a_whole_table(wh):
    script = "def t():\n    open('calls', 'a').write('t')\n    yield {{'id': 1, 'n': {}}}\nu = t\n"
    wh.write("api.py", script.format(1))
    wh.declare("t", COLUMNS, source="api", url="api.py", capture="compare", key="id")
    wh.declare("u", COLUMNS, source="api", url="api.py", capture="append")
    wh.run("extract")
    wh.write("api.py", script.format(5))
    assert lines(wh, "api.t") == [("rows read", 1, 5), ("1 change not yet extracted", 0, -4), ("live rows", 1, 1)]
    assert (wh.root / "calls").read_text() == "ttt"


@pytest.mark.parametrize(("db", "capture"), [("sqlite", "trigger"), ("postgres", "log")], indirect=["db"])
def test_changes_that_wait_in_a_stream_are_left_there(wh, db, capture):
    db.run("create table t (id bigint primary key, n bigint)", "insert into t values (1, 1), (2, 2)")
    db.follow("t", COLUMNS, capture)
    wh.run("extract")
    db.run("update t set n = 4 where id = 1", "update t set n = 8 where id = 1", "delete from t where id = 2")
    assert lines(wh, "db.t") == [("rows read", 1, 8), ("3 changes not yet extracted", 1, -5), ("live rows", 2, 3)]
    wh.run("extract")
    assert wh.log("db.t", "id, n, _op")[2:] == [(1, 4, "upsert"), (1, 8, "upsert"), (2, 2, "delete")]


@on("postgres")
def test_a_source_that_cannot_be_read_fails_and_shows_no_secret(wh, db, monkeypatch):
    db.run("create table t (id bigint primary key, n bigint)", "insert into t values (1, 1)")
    db.follow("t", COLUMNS, "compare")
    wh.run("extract")
    monkeypatch.setenv("DB_PASSWORD", "a-wrong-secret")
    result = wh.run("audit", status=1)
    assert "Source db.t: it cannot be read" in result.out
    assert "a-wrong-secret" not in result.out + result.err
