"""Undo on the landing alone. A project with no profiles.yml stops before dbt, with the batches already taken back."""

import json
import random
import shutil

import pytest

from harness import Warehouse

COLUMNS = {"id": "integer", "v": "integer", "day": "date"}


def undo(wh, *options):
    (wh.root / "profiles.yml").unlink(missing_ok=True)
    result = wh.run("undo", "--yes", *options, status=2)
    assert "The batches were taken back, but nothing was published" in result.err
    return result.out


def state(wh, table):
    """All that later extractions and builds depend on, but for the numbering of batches."""
    return [
        wh.log(table, "* exclude (_batch_id)"),
        wh.landed("select file, line, record, is_open from _whctl.rejects order by all"),
        wh.landed("select key, record from _whctl.holds order by all"),
        wh.landed("select seq from _whctl.withdrawn order by all"),
        wh.landed("select name, digest from _whctl.files order by all"),
        wh.landed("select * exclude (batch_id) from _whctl.places order by batch_id, first_seq"),
    ]


def rows(rng, day):
    """Some of eight keys, changed or not, and now and then unreadable."""
    return [
        (key, rng.choice([1, 1, 1, 2, "x"]) if key else 1, f"2025-01-0{rng.choice([1, day])}")
        for key in range(8)
        if not key or rng.random() < 0.8
    ]


KEY = {"key": "id"}
FEED = {"capture": "feed", "key": "id", "changed_at": "day", "op": "op", "from_": "t_*"}
SERIES = ["t_2025-01-02.csv", "t_2025-01-03.csv"]
# The settings, and the names of the first delivery and the second. With no names, the source is SQLite.
CASES = {
    "compare": ({"capture": "compare"} | KEY, ["t.csv"] * 2),
    "static": ({"capture": "static"}, ["t.csv"] * 2),
    "series": ({"capture": "compare", "from_": "t_*"} | KEY, SERIES),
    "series, late": ({"capture": "compare", "from_": "t_*"} | KEY, SERIES[::-1]),
    "series, corrected": ({"capture": "compare", "from_": "t_*"} | KEY, SERIES[:1] * 2),
    "window": ({"capture": "window", "period": "day", "from_": "t_*"} | KEY, SERIES),
    "append": ({"capture": "append", "from_": "t_*"}, SERIES),
    "append, corrected": ({"capture": "append"} | KEY, ["t.csv"] * 2),
    "append, overwritten": ({"capture": "append", "overwritten": True}, ["t.csv"] * 2),
    "feed": (FEED, SERIES),
    "sqlite compare": ({"capture": "compare"} | KEY, None),
    "sqlite timestamp": ({"capture": "timestamp", "changed_at": "day"} | KEY, None),
    "sqlite window": ({"capture": "window", "period": "day", "window": "1d"} | KEY, None),
}


@pytest.mark.long
@pytest.mark.parametrize("case", CASES)
def test_a_bad_load_undone_and_corrected_equals_the_corrected_load_alone(wh, tmp_path, case):
    (settings, names), rng = CASES[case], random.Random(case)
    source = "files" if names else "db"
    wh.declare("t", COLUMNS, source, settle_seconds=0, **settings) if names else wh.declare(
        "t", COLUMNS, source, **settings
    )

    def load(project, step, delivered):
        if names:
            project.csv(names[step], "id,v,day,op", *(f"{key},{v},{day},u" for key, v, day in delivered))
        else:
            project.sqlite(
                f"drop table if exists t; create table t (id, v, day); insert into t values {str(delivered)[1:-1]}"
            )
        project.run("extract", "--as-of", f"2025-01-0{2 + step}", "--accept-deletes", source)

    load(wh, 0, rows(rng, 2))
    plain, before = Warehouse(shutil.copytree(wh.root, tmp_path / "plain")), state(wh, f"{source}.t")
    load(wh, 1, [*rows(rng, 3), (9, 9, "2025-01-03")])
    assert state(wh, f"{source}.t")[0] != before[0]
    undo(wh)
    assert state(wh, f"{source}.t")[:4] == before[:4]

    corrected = rows(rng, 3)
    for project in (wh, plain):
        load(project, 1, corrected)
    assert state(wh, f"{source}.t") == state(plain, f"{source}.t")


def test_a_named_batch_stays_out_while_later_files_load_again(wh):
    wh.declare("t", {"n": "integer"}, capture="append", from_="*.csv")
    for n in (1, 2, 3, 4):
        wh.csv(f"{n}.csv", "n", n)
    wh.run("extract")
    (wh.root / "data/4.csv").unlink()
    assert "Pass --yes" in wh.run("undo", status=2).err

    shown = undo(wh, "--batch", "2")
    assert "2.csv will be left out" in shown and "reads 3.csv again" in shown and "lands 4.csv again" in shown
    assert wh.landed('select n from _whctl."undone.files.t.2" order by n') == [(2,), (3,), (4,)]
    assert "already undone" in wh.run("undo", "--batch", "3", status=2).err
    assert "2.csv: left out" in wh.run("extract").err
    assert wh.log("files.t", "n, _batch_id > 4") == [(1, False), (3, True), (4, True)]

    wh.run("extract", "--accept-undone", "files.t")
    listed = json.loads(wh.run("status", "--batches", "--format", "json").out)
    assert [(batch["files"][0], bool(batch["undone"])) for batch in listed] == [
        ("2", False), ("4", False), ("3", False), ("4", True), ("3", True), ("2", True), ("1", False)
    ]  # fmt: skip


def test_a_first_batch_is_read_again_once_its_declaration_is_mended(wh):
    wh.csv("t.csv", "id,day", "1,01/02/2025")
    wh.declare("t", {"id": "integer", "day": ("date", {"date_format": "%m/%d/%Y"})}, capture="compare", key="id")
    wh.run("extract")
    assert "it will be empty" in undo(wh)
    assert "left out" in wh.run("extract").err
    assert wh.landed("select checked_at, (select count(*) from files.t) from _whctl.tables") == [(None, 0)]
    assert "nothing to undo" in wh.run("undo", status=1).err

    wh.declare("t", {"id": "integer", "day": ("date", {"date_format": "%d/%m/%Y"})}, capture="compare", key="id")
    wh.run("extract")
    assert wh.log("files.t", "month(day)") == [(2,)]


def test_a_column_that_a_bad_load_filled_is_filled_again_even_after_a_rename(wh):
    wh.declare("t", {"id": "integer"}, capture="compare", key="id")
    wh.csv("t.csv", "id,v", "1,bad")
    wh.run("extract")
    for columns in ({"v": "varchar"}, {"w": ("varchar", {"from_": "v"})}):
        wh.declare("t", {"id": "integer"} | columns, capture="compare", key="id")
        wh.run("extract")
    undo(wh)
    assert wh.log("files.t", "id, w") == [(1, None)]
    wh.csv("t.csv", "id,v", "1,good")
    wh.run("extract")
    assert wh.log("files.t", "id, w, _batch_id") == [(1, "good", 1)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("db", "capture"),
    [("sqlite", "trigger"), ("postgres", "log"), ("mariadb", "log"), ("mysql", "log")],
    indirect=["db"],
)
def test_events_are_replayed_in_order_or_dropped_for_a_whole_reading(wh, db, capture):
    db.run("create table t (id bigint primary key, v text)", "insert into t values (1, '1'), (2, 'x')")
    db.follow("t", {"id": "bigint", "v": "integer"}, capture)
    wh.run("extract")
    for changes in (
        ["update t set v = '2' where id = 1"],
        ["update t set v = '3' where id = 1", "update t set v = '4' where id = 2"],
    ):
        db.run(*changes)
        wh.run("extract")
    landed = wh.log("db.t")
    if capture == "trigger":
        db.run("delete from _whctl_t")
    undo(wh)
    assert "replays these changes" in undo(wh)
    assert (wh.log("db.t", "v"), wh.rejects("text")) == ([(1,)], [("x",)])

    db.run("update t set v = '5' where id = 1")
    wh.run("extract")
    assert (wh.log("db.t")[:4], wh.log("db.t", "v")[4:], wh.rejects()) == (landed, [(5,)], [])

    undo(wh, "--no-replay")
    wh.run("extract")
    assert sorted(wh.log("db.t", "id, v")) == [(1, 1), (1, 5), (2, 4)]


def test_what_a_function_gave_is_replayed_under_a_new_declaration_unless_it_is_to_be_asked_again(wh):
    def source(factor):
        wh.write("api.py", f"def t(last):\n    n = (last or 0) + 1\n    yield {{'n': n * {factor}}}\n    return n")

    source(1)
    wh.declare("t", {"n": "integer"}, "api", "api.py", capture="append")
    wh.run("extract")
    wh.run("extract")
    undo(wh)
    source(10)
    wh.declare("t", {"m": ("bigint", {"from_": "n"})}, "api", "api.py", capture="append")
    wh.run("extract")
    assert wh.log("api.t", "m") == [(1,), (2,), (30,)]
    undo(wh, "--no-replay")
    wh.run("extract")
    assert wh.log("api.t", "m") == [(1,), (20,)]
