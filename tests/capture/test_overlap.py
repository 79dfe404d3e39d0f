import random
from datetime import date, timedelta

import pytest

COLUMNS = {"id": "integer", "day": "date", "amount": "integer"}
START = date(2025, 1, 1)


def declare(wh, key=(), columns=COLUMNS, **settings):
    wh.declare("t", columns, capture="append", from_="t*.csv", overlap=True, period="day", key=list(key), **settings)


def export(wh, name, rows):
    wh.csv(name, "id,day,amount", *(f"{number},{START + timedelta(day)},{amount}" for number, day, amount in rows))


def live(wh, key=()):
    return wh.live("files.t", "id" if key else "_row_id", f"id, day - date '{START}', amount")


def daily(first, last):
    return [(day, day, 1) for day in range(first, last)]


@pytest.mark.long
@pytest.mark.parametrize("key", [(), ("id",)])
@pytest.mark.parametrize("seed", range(4))
def test_weekly_exports_in_any_order_give_what_the_source_has(wh, key, seed):
    """The source changes and removes recent rows, and each export starts in the middle of a day."""
    rng, source, exports = random.Random(seed), [], []
    for today in range(56):
        source += [(10 * today + n if key else 0, today, rng.randint(1, 3)) for n in range(rng.randint(2, 4))]
        if today >= 27 and today % 7 == 6:
            for index in sorted(rng.sample(range(len(source) - 30, len(source) - 4), 3), reverse=True):
                source[index : index + 1] = [(*source[index][:2], 100 + today)] * rng.randrange(2)
            recent = [row for row in source if row[1] > today - 28]
            exports.append(
                (f"t_{START + timedelta(today)}.csv" if seed % 2 else f"t_{rng.random()}.csv", recent[bool(exports) :])
            )
    declare(wh, key)
    for name, rows in rng.sample(exports, len(exports)) if seed > 1 else exports:
        export(wh, name, rows)
        wh.run("extract")
    assert live(wh, key) == sorted(source)
    wh.run("extract", "--full")
    assert live(wh, key) == sorted(source)


def test_late_rows_and_an_uneven_start_delete_nothing(wh):
    declare(wh)
    export(wh, "t_1.csv", daily(0, 30))
    export(wh, "t_2.csv", [(99, 5, 1), *daily(30, 60)])
    export(wh, "t_3.csv", [(36, 36, 1), (38, 38, 1), *daily(40, 70)])
    wh.run("extract")
    assert live(wh) == sorted([(99, 5, 1), *daily(0, 70)])


def test_a_file_of_changes_deletes_nothing(wh):
    declare(wh, ["id"])
    export(wh, "t_1.csv", daily(0, 30))
    export(wh, "t_2.csv", [(1, 1, 2), (20, 20, 2), (30, 30, 1)])
    wh.run("extract")
    assert sum(amount for *_, amount in live(wh, "id")) == 33


def test_a_rejected_row_is_not_taken_for_a_dropped_one_and_an_undo_brings_one_back(wh):
    declare(wh, ["id"])
    export(wh, "t_1.csv", daily(0, 30))
    wh.run("extract")
    export(wh, "t_2.csv", [*daily(5, 20), (20, 20, "x"), *daily(22, 35)])
    assert "files.t 5 0 1 1" in " ".join(wh.run("extract").out.split())
    assert live(wh, "id") == daily(0, 21) + daily(22, 35)
    wh.run("undo", "--yes")
    assert live(wh, "id") == daily(0, 30)


def test_files_that_differ_on_the_same_days_or_reuse_keys_are_refused(wh):
    declare(wh)
    export(wh, "t_1.csv", daily(0, 30))
    export(wh, "t_2.csv", [(day + 100, day, 1) for day in range(5, 35)])
    assert "repeats only 0 of its 25 rows there" in wh.run("extract", status=1).err

    declare(wh, ["id"])
    export(wh, "t_2.csv", [(number, number + 30, 1) for number in range(30)])
    assert "30 of its keys have landed before" in wh.run("extract", "--restart", "files.t", status=1).err


def test_a_column_declared_after_the_files_are_gone_doubles_nothing(wh):
    declare(wh, columns={"day": "date", "amount": "integer"})
    export(wh, "t_1.csv", daily(0, 30))
    wh.run("extract")
    (wh.root / "data/t_1.csv").unlink()
    declare(wh)
    wh.run("extract")
    export(wh, "t_2.csv", daily(5, 35))
    assert "take it out of the declaration" in wh.run("extract", status=1).err
    assert len(live(wh)) == 30


def test_a_pending_row_goes_once_a_newer_file_has_its_booking(wh):
    declare(wh)
    wh.csv("t_1.csv", "id,day,amount", "0,2025-01-01,1", "0,2025-01-02,2", "0,,4")
    wh.csv("t_2.csv", "id,day,amount", "0,2025-01-01,1", "0,2025-01-02,2", "0,2025-01-03,4")
    wh.run("extract")
    assert live(wh) == [(0, 0, 1), (0, 1, 2), (0, 2, 4)]


@pytest.mark.parametrize("key", [(), ("id",)])
def test_a_repeat_does_not_land_but_outlasts_the_row_that_it_repeats(wh, key):
    declare(wh, key)
    export(wh, "t_2025-01-31.csv", daily(0, 30))
    export(wh, "t_2025-02-07.csv", daily(5, 35))
    wh.run("extract")
    assert len(wh.log("files.t")) == 35

    export(wh, "t_2025-01-31.csv", daily(0, 2) + daily(3, 20) + daily(21, 30))
    wh.run("extract")
    assert live(wh, key) == daily(0, 2) + daily(3, 35)

    export(wh, "t_2025-02-07.csv", daily(5, 20) + daily(21, 35))
    wh.run("extract")
    assert live(wh, key) == daily(0, 2) + daily(3, 20) + daily(21, 35)
    wh.run("refresh")
    wh.audit()


def test_a_file_that_comes_late_does_not_overrule_a_newer_repeat(wh):
    declare(wh, ["id"])
    export(wh, "t_2025-01-31.csv", daily(0, 30))
    export(wh, "t_2025-02-14.csv", daily(10, 40))
    wh.run("extract")
    export(wh, "t_2025-02-07.csv", [*daily(5, 7), (7, 7, 5), *daily(8, 20), (20, 20, 9), *daily(22, 35)])
    wh.run("extract")
    assert live(wh, "id") == [*daily(0, 7), (7, 7, 5), *daily(8, 40)]


def test_an_undone_file_that_is_gone_lands_again_with_its_repeats(wh):
    declare(wh, ["id"])
    export(wh, "t_1.csv", daily(0, 30))
    wh.run("extract")
    export(wh, "t_2.csv", daily(5, 20) + daily(21, 35))
    wh.run("extract")
    wh.run("undo", "--yes")
    (wh.root / "data/t_2.csv").unlink()
    wh.run("extract", "--accept-undone", "files.t")
    assert live(wh, "id") == daily(0, 20) + daily(21, 35)
