"""A corrected key carries the history over, as if it had been declared from the start."""

import duckdb
import pytest

from harness import Warehouse
from whctl.landing.seals import broken_seals

COLUMNS = {"id": "integer", "email": "varchar", "town": "varchar"}
EXPORTS = [
    ["1,a@x,Aix", "2,b@x,Pau", "3,c@x,Aix"],
    ["1,new@x,Aix", "2,b@x,Metz", "3,c@x,Aix"],
    ["1,c@x,Aix", "2,b@x,Metz", "4,d@x,Pau"],
]


def load(wh, key, exports, start=0, columns=COLUMNS, capture="compare", status=0):
    wh.declare("t", columns, capture=capture, key=key, from_="t_*.csv")
    for number, lines in enumerate(exports, start + 1):
        wh.csv(f"t_2025-01-0{number}.csv", "id,email,town", *lines)
    return wh.run("extract", status=status)


@pytest.mark.parametrize(
    ("old", "new"),
    [("email", "id"), ("id", "email"), (["id", "town"], "id"), ("id", ["id", "town"]), ([], "id")],
    ids=str,
)
def test_the_log_is_the_one_that_the_new_key_would_have_given(wh, tmp_path, old, new):
    for number, lines in enumerate(EXPORTS[:2] if not old else [], 1):
        wh.declare("t", COLUMNS, capture="static", from_="now.csv")
        wh.csv("now.csv", "id,email,town", *lines)
        wh.run("extract", "--as-of", f"2025-01-0{number}")
    if old:
        load(wh, old, EXPORTS[:2])
        for path in wh.root.glob("data/*"):
            path.unlink()
    load(wh, new, EXPORTS[2:], start=2)

    fresh = Warehouse.new(tmp_path / "fresh")
    load(fresh, new, EXPORTS)
    assert sorted(wh.log("files.t")) == sorted(fresh.log("files.t"))
    with duckdb.connect(wh.root / "landing.duckdb") as con:
        assert broken_seals(con, "files.t") == []


def test_appended_rows_that_a_coarse_key_had_overwritten_come_back(wh):
    load(wh, "id", [["1,a@x,Aix", "1,b@x,Aix"]], capture="append")
    load(wh, ["id", "email"], [], capture="append")
    assert wh.live("files.t", "id, email", "email") == [("a@x",), ("b@x",)]


def test_a_dropped_columns_values_follow_the_key(wh):
    load(wh, "email", EXPORTS[:2])
    for path in wh.root.glob("data/*"):
        path.unlink()
    for key in "email", "id":
        load(wh, key, [EXPORTS[1]], start=2, columns={"id": "integer", "email": "varchar"})
    load(wh, "id", [], start=2)
    assert wh.log("files.t", "town")[:3] == [("Aix",), ("Pau",), ("Aix",)]


@pytest.mark.parametrize(
    ("capture", "lines", "message"),
    [
        ("compare", EXPORTS[0], "has several live rows at once with town = Aix"),
        ("append", EXPORTS[0], "has several rows with town = Aix"),
        ("compare", ["1,a@x,"], "has a row with town = null"),
    ],
)
def test_a_history_that_is_not_unique_under_the_key_is_refused_and_kept(wh, capture, lines, message):
    load(wh, "id", [lines], capture=capture)
    before = wh.log("files.t")
    assert message in load(wh, "town", [], capture=capture, status=2).err
    assert wh.log("files.t") == before


def test_a_wrong_key_that_is_put_back_leaves_the_log_as_it_was(wh):
    def extract(key):
        wh.declare("t", {"id": "integer", "name": "varchar", "at": "date"}, capture="compare", key=key, changed_at="at")
        wh.run("extract")
        return sorted(wh.log("files.t"))

    wh.csv("t.csv", "id,name,at", "1,North,2025-01-01", "2,Dock,2025-01-01")
    extract("id")
    wh.csv("t.csv", "id,name,at", "1,South,2025-03-01", "3,Dock,2025-02-01")
    before = extract("id")
    assert extract("name") != before
    assert extract("id") == before
