import os
import random
from datetime import date

import pytest

from harness import at
from whctl.sources.files import delimited

ITEMS = {"id": "integer", "value": "varchar"}


@pytest.fixture
def items(wh):
    wh.declare("items", ITEMS, capture="compare", key=["id"])
    return wh


@pytest.fixture
def series(wh):
    wh.declare("items", ITEMS, capture="compare", key=["id"], from_="items_*.csv")
    return wh


def numbered(count, value="a"):
    return [f"{number},{value}" for number in range(1, count + 1)]


def state_on(wh, day):
    return dict(wh.live(f"(from files.items where _changed_at <= '{day}')", "id", "id, value"))


def test_lands_only_what_differs_with_deletes_first(items):
    items.csv("items.csv", "id,value", "1,a", "2,b", "3,c")
    items.run("extract", "--as-of", "2025-01-01")
    items.csv("items.csv", "id,value", "4,d", "2,B", "1,a")
    result = items.run("extract", "--as-of", "2025-02-01")

    assert items.log("files.items")[3:] == [
        (3, "c", "delete", at("2025-02-01")),
        (4, "d", "upsert", at("2025-02-01")),
        (2, "B", "upsert", at("2025-02-01")),
    ]
    assert result.out.splitlines()[-1].split() == ["files.items", "1", "1", "1", "0"]


def test_an_unchanged_file_is_not_parsed_again_even_when_touched(items, monkeypatch):
    items.csv("items.csv", "id,value", "1,a")
    items.run("extract")
    monkeypatch.delattr(delimited, "read")
    items.run("extract")
    items.csv("items.csv", "id,value", "1,a")
    items.run("extract")

    assert items.log("files.items", "id") == [(1,)]


def test_an_edit_that_keeps_size_and_mtime_is_seen(items):
    path = items.csv("items.csv", "id,value", "1,a")
    before = path.stat()
    items.run("extract")
    path.write_text("id,value\n1,b\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    items.run("extract")

    assert items.log("files.items", "value") == [("a",), ("b",)]


@pytest.mark.parametrize("kept", [0, 500], ids=["empty", "cut in half"])
def test_a_mass_delete_is_refused_until_accepted(items, kept):
    items.csv("items.csv", "id,value", *numbered(1000))
    items.run("extract")
    before = items.log("files.items")
    items.csv("items.csv", "id,value", *numbered(kept, "b"))

    refused = items.run("extract", status=1)
    assert f"would delete {1000 - kept:,} of 1,000 rows" in refused.err
    assert "--accept-deletes files.items" in refused.err
    assert items.log("files.items") == before

    items.run("extract", "--accept-deletes", "files.items")
    assert len(items.live("files.items", "id", "id")) == kept


@pytest.mark.parametrize(
    ("rows", "kept", "status"), [(100, 80, 0), (100, 79, 1), (12, 3, 0), (12, 2, 1), (1, 0, 1), (0, 0, 0)]
)
def test_the_guard_refuses_all_rows_or_over_a_fifth_and_ten(items, rows, kept, status):
    items.csv("items.csv", "id,value", *numbered(rows))
    items.run("extract")
    items.csv("items.csv", "ID,value", *numbered(kept))
    assert items.run("extract", status=None).status == status


def test_a_missing_file_is_an_error_not_an_empty_extract(items):
    items.csv("items.csv", "id,value", "1,a")
    items.run("extract")
    (items.root / "data/items.csv").unlink()

    assert "no file in data matches items.*" in items.run("extract", "--accept-deletes", "files", status=1).err
    assert items.live("files.items", "id", "id") == [(1,)]


def test_undated_files_of_a_glob_are_parts_of_one_extract(series):
    series.csv("items_east.csv", "id,value", "1,a", "x,a")
    series.csv("items_west.csv", "value,id", "b,2", "b,3", "b,y")
    series.run("extract")

    assert series.live("files.items", "id", "id") == [(1,), (2,), (3,)]
    assert series.rejects("file, line") == [("items_east.csv", 3), ("items_west.csv", 4)]


def test_a_series_with_an_undated_file_is_refused(series):
    series.csv("items_2025-01-01.csv", "id,value", "1,a")
    series.csv("items_old.csv", "id,value", "1,b")
    assert "items_old.csv has no date" in series.run("extract", status=1).err


def test_a_late_extract_slots_into_its_place(series):
    series.csv("items_2025-01-01.csv", "id,value", "1,a")
    series.csv("items_2025-03-01.csv", "id,value", "1,a")
    series.run("extract")
    series.csv("items_2025-02-01.csv", "id,value", "1,b")
    series.run("extract")

    assert [state_on(series, f"2025-0{month}-15") for month in (1, 2, 3)] == [{1: "a"}, {1: "b"}, {1: "a"}]


def test_the_date_of_an_unchanged_file_bounds_a_late_extract(items):
    items.csv("items.csv", "id,value", "1,a")
    items.run("extract", "--as-of", "2025-01-01")
    items.run("extract", "--as-of", "2025-03-01")
    items.csv("items.csv", "id,value", "1,b")
    items.run("extract", "--as-of", "2025-02-01")
    assert [state_on(items, f"2025-0{month}-15") for month in (1, 2, 3)] == [{1: "a"}, {1: "b"}, {1: "a"}]

    items.run("extract")
    assert items.live("files.items", "id", "value") == [("b",)]


def test_an_edited_extract_takes_back_what_it_said_at_its_stamps(wh):
    wh.declare("items", ITEMS | {"at": "date"}, capture="compare", key="id", changed_at="at", from_="items_*.csv")
    wh.csv("items_2025-02-01.csv", "id,value,at", "1,typo,2025-01-10", "2,bogus,2025-01-10", "3,a,2025-01-10")
    wh.csv("items_2025-03-01.csv", "id,value,at", "1,b,2025-02-10", "2,bogus,2025-01-10", "3,a,2025-01-10")
    wh.run("extract")
    wh.csv("items_2025-02-01.csv", "id,value,at", "1,a,2025-01-15", "3,a,2025-01-10")
    wh.run("extract")

    assert [state_on(wh, f"2025-{day}") for day in ("01-12", "01-20", "02-20", "03-01")] == [
        {3: "a"},
        {1: "a", 3: "a"},
        {1: "b", 3: "a"},
        {1: "b", 2: "bogus", 3: "a"},
    ]


def test_a_files_date_is_counted_in_the_projects_zone(series):
    series.timezone("America/Chicago")
    series.csv("items_2025-01-01.csv", "id,value", "1,a")
    series.run("extract")
    assert series.log("files.items", "_changed_at") == [(at("2025-01-01 06:00"),)]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_a_series_reads_the_same_in_any_order_with_bad_rows_and_corrections(series, seed):
    rng = random.Random(seed)
    days = [date(2025, month, 1) for month in range(1, 8)]

    def extract():
        return {key: rng.choice(["a", "a", "b", "", "bad"]) for key in range(40) if rng.random() < 0.8}

    final = {day: extract() for day in days}
    drafts = [(day, {key: value for key, value in extract().items() if value != "bad"}) for day in rng.sample(days, 2)]
    for day, _ in drafts:  # a bad row in a correction keeps what the draft said, so corrections here are clean
        final[day] = {key: value for key, value in final[day].items() if value != "bad"}
    for day, rows in drafts + rng.sample(list(final.items()), len(days)):
        series.csv(f"items_{day}.csv", "id,value", *(f"{k},{'x,y' if v == 'bad' else v}" for k, v in rows.items()))
        if rng.random() < 0.8:
            series.run("extract", "--accept-deletes", "files", "--accept-rejects", "files")
    series.run("extract", "--accept-deletes", "files", "--accept-rejects", "files")

    expected = {}
    for day in days:
        held = {key: expected[key] for key, value in final[day].items() if value == "bad" and key in expected}
        expected = {key: value or None for key, value in final[day].items() if value != "bad"} | held
        assert state_on(series, day) == expected, day


def test_static_without_a_key_tells_equal_rows_apart(wh):
    wh.declare("rates", {"name": "varchar", "rate": "integer"}, capture="static")
    wh.csv("rates.csv", "name,rate", "a,1", "a,1", "b,2")
    wh.run("extract")
    wh.csv("rates.csv", "name,rate", "b,3", "a,1")
    wh.run("extract")

    assert wh.live("files.rates", "_row_id", "name, rate") == [("a", 1), ("b", 3)]
    assert len(wh.log("files.rates")) == 3 + 2 + 1


def test_static_without_a_key_may_change_every_row_but_not_lose_them(wh):
    wh.declare("rates", {"name": "varchar", "rate": "integer"}, capture="static")
    wh.csv("rates.csv", "name,rate", "a,1", "b,2")
    wh.run("extract")
    wh.csv("rates.csv", "name,rate", "a,5", "b,6")
    wh.run("extract")
    wh.csv("rates.csv", "name,rate")

    assert "would delete 2 of 2 rows" in wh.run("extract", status=1).err


def test_a_step_that_does_not_fit_the_memory_bound_is_given_more(wh, monkeypatch):
    monkeypatch.setattr("whctl.extract.runner.workers._MEGABYTES_PER_THREAD", 1)
    wh.csv("t.csv", "id,v", "1,a", "2,b")
    wh.declare("t", {"id": "bigint", "v": "varchar"}, capture="compare", key="id")
    wh.run("extract")
    assert wh.log("files.t", "v") == [("a",), ("b",)]
