from datetime import date, timedelta

import pytest

from servers import on

COLUMNS = {"id": "bigint", "day": "date", "v": "varchar"}


@pytest.mark.parametrize("key", [[], ["id"]])
def test_a_file_replaces_the_period_from_its_earliest_row(wh, key):
    wh.declare("t", COLUMNS, capture="window", period="day", key=key, from_="t_*.csv")
    wh.csv("t_2025-01-04.csv", "id,day,v", "1,2025-01-01,a", "2,2025-01-02,b", "3,2025-01-03,c", "4,2025-01-03,d")
    wh.csv("t_2025-01-06.csv", "id,day,v", "2,2025-01-02,b", "3,2025-01-03,new", "5,2025-01-05,e")
    wh.run("extract")
    expected = [(1, "a"), (2, "b"), (3, "new"), (5, "e")]
    assert wh.live("files.t", "id" if key else "_row_id", "id, v") == expected

    landed = wh.log("files.t")
    wh.run("extract", "--full")
    assert wh.log("files.t") == landed
    wh.csv("t_2025-01-05.csv", "id,day,v", "3,2025-01-03,late")
    assert "older than a window that has landed" in wh.run("extract", status=1).err


@on("sqlite", "postgres", "mariadb")
def test_a_table_is_read_from_a_window_before_its_last_extraction(wh, db):
    def ago(days):
        return date.today() - timedelta(days=days)

    db.run("create table t (id bigint, day date, v text)", "insert into t values (5, null, 'a')")
    db.run(*(f"insert into t values ({n}, '{ago(days)}', 'a')" for n, days in enumerate([60, 50, 25, 24], 1)))
    db.declare("t", COLUMNS, "window", period="day", window="10d", key="id")
    wh.run("extract", "--as-of", str(ago(20)))
    db.run("delete from t where id in (1, 3)", "update t set v = 'b'")
    wh.run("extract")

    assert wh.live("db.t", "id", "id, v") == [(1, "a"), (2, "a"), (4, "b"), (5, "b")]
    assert wh.landed("select rows_read from _whctl.batches order by batch_id") == [(5,), (2,)]
    wh.run("extract", "--full")
    assert wh.live("db.t", "id", "id, v") == [(1, "a"), (2, "b"), (4, "b"), (5, "b")]


@on("sqlite")
def test_a_date_in_another_spelling_stays_in_the_window(wh, db):
    db.run(
        "create table t (id bigint, day date, v text)",
        f"insert into t values (1, '15 Dec {date.today().year + 1}', 'a')",
    )
    db.declare("t", COLUMNS, "window", period="day", window="10d", key="id")
    wh.run("extract")
    wh.run("extract")
    assert wh.log("db.t", "id, _op") == [(1, "upsert")]
