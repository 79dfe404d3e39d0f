from datetime import datetime
from decimal import Decimal

SCRIPT = """
import os, pyarrow
from datetime import datetime, timedelta, timezone
from decimal import Decimal

def orders(cursor):
    start = cursor or 0
    at = datetime(2025, 1, 1, tzinfo=timezone(timedelta(hours=1)))
    print("a page")
    yield {"id": start + 1, "total": Decimal("1.500"), "buyer": {"name": "a"}, "at": at}
    if os.environ.get("API_TOKEN"):
        raise OSError(f"401 for https://example.com/?key=k3y with {os.environ['API_TOKEN']}")
    yield pyarrow.record_batch({"id": [start + 2]})
    return start + 2

def nothing():
    return []
"""
COLUMNS = {"id": "bigint", "total": "decimal(9,2)", "buyer_name": "varchar", "at": "timestamp"}


def test_a_cursor_commits_with_its_rows(wh, monkeypatch):
    wh.write("hooks/api.py", SCRIPT)
    wh.declare("orders", COLUMNS, "api", "hooks/api.py", capture="append")
    assert "a page" not in wh.run("extract").out
    monkeypatch.setenv("API_TOKEN", "t0ken")
    error = wh.run("extract", status=1).err
    monkeypatch.delenv("API_TOKEN")
    wh.run("extract")

    assert "api.py failed on line" in error
    assert not any(secret in error for secret in ("k3y", "t0ken"))
    assert wh.log("api.orders", "id") == [(1,), (2,), (3,), (4,)]
    assert wh.log("api.orders", 'total, buyer_name, "at"')[0] == (Decimal("1.5"), "a", datetime(2024, 12, 31, 23))


def test_a_whole_table_is_compared_and_guarded(wh):
    wh.write("hooks/api.py", SCRIPT)
    wh.declare("orders", COLUMNS, "api", "hooks/api.py", capture="compare", key="id")
    wh.run("extract")
    wh.run("extract")
    assert wh.log("api.orders", "id") == [(1,), (2,)]
    wh.declare("orders", COLUMNS, "api", "hooks/api.py", capture="compare", key="id", from_="nothing")
    assert "would delete 2 of 2 rows" in wh.run("extract", status=1).err
