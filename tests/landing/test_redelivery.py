"""An undo never strands a good delivery whose file is gone."""

import pytest

COLUMNS = {"id": "integer", "n": "integer"}


@pytest.fixture
def undo(wh, monkeypatch):
    """Takes batches back and builds nothing, since these tests read only the landing."""
    monkeypatch.setattr("whctl.commands.undo.is_published", lambda *_: True)
    return lambda *options, status=0: wh.run("undo", "--yes", *options, status=status)


def deliver(wh, name, *rows, header="id,n"):
    path = wh.csv(name, header, *rows)
    wh.run("extract")
    return path


def test_an_overwritten_delivery_is_accepted_after_later_ones_have_landed(wh, undo):
    wh.declare("till", COLUMNS, capture="append", overwritten=True)
    deliver(wh, "till.csv", "1,1")
    deliver(wh, "till.csv", "2,20", "2,20")
    undo()
    deliver(wh, "till.csv", "3,300")
    assert wh.live("files.till", "_row_id", "sum(n)") == [(301,)]
    for _ in range(2):
        wh.run("extract", "--accept-undone", "files.till")
        assert wh.live("files.till", "_row_id", "sum(n)") == [(341,)]


def test_later_extracts_that_were_archived_land_again_without_the_bad_one(wh, undo):
    wh.declare("items", COLUMNS, capture="compare", key="id", from_="items_*", deleted_when="n = 0")
    deliver(wh, "items_2025-01-01.csv", "1,1", "2,2", "3,3", "4,4")
    deliver(wh, "items_2025-02-01.csv", "1,999", "2,5", "3,999", "4,4")
    deliver(wh, "items_2025-03-01.csv", "1,1", "2,5", "3,bad", "4,0").unlink()
    deliver(wh, "items_2025-04-01.csv", "1,7", "2,5", "3,3")
    assert "from the kept rows" in undo("--batch", "2").out
    wh.run("extract")
    assert sorted(wh.log("files.items", "id, month(_changed_at), n, _op")) == [
        (1, 1, 1, "upsert"),
        (1, 4, 7, "upsert"),
        (2, 1, 2, "upsert"),
        (2, 3, 5, "upsert"),
        (3, 1, 3, "upsert"),
        (4, 1, 4, "upsert"),
        (4, 3, 0, "delete"),
    ]


def test_a_feeds_later_file_lands_again_and_a_corrected_one_is_not_brought_back(wh, undo):
    wh.declare(
        "events",
        COLUMNS | {"at": "date"},
        capture="feed",
        key="id",
        changed_at="at",
        op="op",
        sequence="s",
        from_="e_*",
    )
    wh.declare("sales", COLUMNS, capture="append", from_="s_*")
    header = "id,n,at,op,s"
    wh.csv("s_1.csv", "id,n", "1,1")
    deliver(wh, "e_1.csv", "1,999,2025-01-01,i,1", header=header)
    deliver(wh, "e_2.csv", "2,2,2025-01-02,i,5", "3,,2025-01-03,d,6", header=header).unlink()
    undo("--batch", str(wh.landed("select batch_id from _whctl.batches where files = 'e_1.csv'")[0][0]))
    wh.run("extract")
    assert wh.log("files.events", "id, n, _op, day(_changed_at), _seq") == [
        (2, 2, "upsert", 2, 5),
        (3, None, "delete", 3, 6),
    ]

    deliver(wh, "s_2.csv", "2,999")
    undo()
    wh.csv("s_2.csv", "id,n", "2,2")
    wh.run("extract", "--accept-undone", "files.sales")
    assert wh.live("files.sales", "_row_id", "n") == [(1,), (2,)]


def test_an_undo_that_would_strand_a_window_is_refused(wh, undo):
    wh.declare("days", {"day": "date", "n": "integer"}, capture="window", period="day", from_="days_*")
    deliver(wh, "days_2025-01-02.csv", "2025-01-01,1", header="day,n")
    deliver(wh, "days_2025-01-03.csv", "2025-01-02,2", header="day,n").unlink()
    assert "Put that back first" in undo("--batch", "1", status=1).err
    assert len(wh.log("files.days")) == 2
