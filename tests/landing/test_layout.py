import duckdb
import pytest

BEFORE = {"id": "integer", "city": "varchar"}
AFTER = BEFORE | {"tier": "varchar"}
COMPARE = {"capture": "compare", "key": "id"}


@pytest.fixture
def people(wh):
    wh.declare("people", BEFORE, **COMPARE)
    for city in "ab":
        wh.csv("people.csv", "id,city,tier", f"1,{city},gold", "2,c,basic")
        wh.run("extract")
    return wh


def test_a_new_column_is_filled_without_a_change(people):
    people.declare("people", AFTER, **COMPARE)
    people.run("extract")
    assert people.log("files.people", "id, city, tier") == [(1, "a", "gold"), (2, "c", "basic"), (1, "b", "gold")]


def test_a_new_column_that_the_source_lacks_is_an_error_and_can_be_taken_back(people):
    people.declare("people", BEFORE | {"teir": "varchar"}, **COMPARE)
    assert "it has no column teir" in people.run("extract", status=1).err
    people.declare("people", AFTER, **COMPARE)
    people.run("extract")
    assert people.log("files.people", "tier") == [("gold",), ("basic",), ("gold",)]


@pytest.mark.parametrize(
    "settings",
    [
        {"capture": "static"},
        {"capture": "append"},
        {"capture": "append", "key": "id"},
        {"capture": "timestamp", "key": "id", "changed_at": "at"},
        {"capture": "feed", "key": "id", "changed_at": "at", "op": "op"},
    ],
    ids=lambda settings: "-".join(settings.values()),
)
def test_every_technique_fills_a_new_column_in_place(wh, settings):
    wh.csv("people.csv", "id,city,tier,at,op", "1,a,gold,2025-01-01,i", "2,a,basic,2025-01-01,i")
    wh.declare("people", BEFORE | {"at": "date"}, **settings)
    wh.run("extract")
    before = wh.log("files.people", "*")
    wh.declare("people", AFTER | {"at": "date"}, **settings)
    wh.run("extract")

    assert wh.log("files.people", "* exclude (tier)") == before
    assert wh.log("files.people", "tier") == [("gold",), ("basic",)]


def test_a_series_gives_a_new_column_its_real_history(wh):
    wh.csv("p_2025-01-01.csv", "id,city", "1,a")
    wh.csv("p_2025-02-01.csv", "id,city,tier", "1,a,basic")
    wh.csv("p_2025-03-01.csv", "id,city,tier", "1,a,gold")
    wh.csv("p_2025-04-01.csv", "id,city,tier", "1,b,gold")
    for columns in (BEFORE, AFTER):
        wh.declare("people", columns, from_="p_*.csv", **COMPARE)
        wh.run("extract")

    states = [wh.live(f"(from files.people where month(_changed_at) <= {m})", "id", "city, tier") for m in range(1, 5)]
    assert states == [[("a", "basic")], [("a", "basic")], [("a", "gold")], [("b", "gold")]]


def test_a_column_taken_out_and_put_back_keeps_its_history(people):
    people.declare("people", {"id": "integer"}, **COMPARE)
    people.run("extract")
    assert len(people.log("files.people", "*")[0]) == 5
    people.declare("people", BEFORE, **COMPARE)
    people.run("extract")
    assert people.log("files.people", "city") == [("a",), ("c",), ("b",)]


def test_a_renamed_column_keeps_its_history(people):
    people.declare(
        "people",
        {"person_id": ("bigint", {"from": "id"}), "town": ("varchar", {"from": "City"})},
        capture="compare",
        key="person_id",
    )
    people.run("extract")
    assert people.log("files.people", "person_id, town") == [(1, "a"), (2, "c"), (1, "b")]


@pytest.mark.parametrize(
    ("columns", "key", "message"),
    [(BEFORE | {"city": "integer"}, "id", "its history holds 'a'"), (BEFORE, "city", "was landed with the key [id]")],
)
def test_a_change_that_would_spoil_history_is_refused(people, columns, key, message):
    before = people.log("files.people")
    people.declare("people", columns, capture="compare", key=key)
    assert message in people.run("extract", status=2).err
    assert people.log("files.people") == before


def test_a_newer_format_is_refused(people):
    with duckdb.connect(people.root / "landing.duckdb") as con:
        con.execute("update _whctl.landing set format_version = 99")
    assert "format version 99" in people.run("extract", status=1).err
