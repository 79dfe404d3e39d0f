import duckdb
import pytest

from harness import Warehouse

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
    [
        (BEFORE | {"city": "integer"}, "id", "its history holds 'a'"),
        (BEFORE | {"code": "varchar"}, "code", "first declare the new key's columns"),
    ],
)
def test_a_change_that_would_spoil_history_is_refused(people, columns, key, message):
    before = people.log("files.people")
    people.declare("people", columns, capture="compare", key=key)
    assert message in people.run("extract", status=2).err
    assert people.log("files.people") == before


def test_another_kind_of_capture_is_refused_until_the_table_is_restarted(people):
    people.declare("people", BEFORE, capture="append")
    assert "--restart files.people" in people.run("extract", status=2).err
    people.run("extract", "--restart", "files.people")

    assert people.log("files.people", "id, city") == [(1, "b"), (2, "c")]
    assert people.landed("select estimated_size from duckdb_tables() where table_name like 'restarted.%'") == [(3,)]


def test_a_renamed_table_keeps_its_history(people):
    people.sources.clear()
    people.declare("persons", BEFORE, source="crm", from_="people.csv", **COMPARE)
    people.run("extract")
    assert people.log("crm.persons", "city") == [("a",), ("c",), ("b",)]


@pytest.mark.parametrize(
    "settings",
    [
        {"capture": "compare"},
        {"capture": "compare", "changed_at": "local"},
        {"capture": "append", "changed_at": "day"},
        {"capture": "append", "changed_at": "zoned"},
        {"capture": "feed", "changed_at": "local", "op": "op"},
    ],
    ids=lambda settings: "-".join(settings.values()),
)
def test_a_time_zone_set_later_gives_the_log_that_it_would_have_given_at_once(tmp_path, settings):
    logs = []
    for is_late in (False, True):
        wh = Warehouse.new(tmp_path / str(is_late))
        wh.declare(
            "t",
            {"id": "integer", "local": "timestamp", "zoned": "timestamp", "day": "date"},
            key="id",
            from_="*.csv",
            **settings,
        )
        for month, ids in ((2, "12"), (8, "1")):
            day = f"2025-0{month - 1}-20"
            wh.csv(
                f"2025-0{month}-01.csv",
                "id,local,zoned,day,op",
                *(f"{n},{day} 10:00,{day}T10:00+02:00,{day},u" for n in ids),
            )
        if is_late:
            wh.run("extract")
        wh.timezone("America/Chicago")
        wh.run("extract")
        logs.append(wh.log("files.t"))
    assert logs[0] == logs[1]


def test_a_file_that_reads_otherwise_under_a_new_setting_is_corrected_not_changed(wh):
    wh.csv("people.csv", "id,born,op", "1,03/04/2001,i")
    for pattern in ("%m/%d/%Y", "%d/%m/%Y"):
        columns = {"id": "integer", "born": "date"}
        wh.declare("people", columns, date_format=pattern, **COMPARE)
        wh.declare(
            "events",
            columns,
            date_format=pattern,
            from_="people.csv",
            capture="feed",
            key="id",
            changed_at="born",
            op="op",
        )
        result = wh.run("extract", status=None)

    assert wh.landed("select count(distinct _changed_at), month(arg_max(born, _seq)) from files.people") == [(1, 4)]
    assert "files.events was landed with another reading of people.csv" in result.err


def test_a_newer_format_is_refused(people):
    with duckdb.connect(people.root / "landing.duckdb") as con:
        con.execute("update _whctl.landing set format_version = 99")
    assert "format version 99" in people.run("extract", status=1).err


@pytest.mark.parametrize(
    "times", [("2025-02-28 23:00:00", "2025-03-01T02:00:00Z"), ("2025-03-01 02:00:00+00", "2025-02-28 23:00:00")]
)
def test_a_new_time_zone_is_refused_for_a_column_with_and_without_offsets(wh, times):
    wh.declare("t", {"id": "integer", "at": "timestamp"}, capture="compare", key="id")
    wh.csv("t.csv", "id,at", f"1,{times[0]}", f"2,{times[1]}")
    wh.run("extract")
    wh.timezone("America/Chicago")
    assert "both with and without an offset" in wh.run("extract", status=2).err
