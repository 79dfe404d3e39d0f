import signal
import time
from datetime import UTC, datetime, timedelta

import pytest

from harness import at
from whctl.config.project import find_project
from whctl.config.sources import load_tables
from whctl.extract.runner.schedule import is_open


def declare(wh, name, source="files", **settings):
    wh.csv(f"{name}.csv", "id", "1")
    wh.declare(name, {"id": "bigint"}, source, capture="compare", key="id", **settings)


@pytest.mark.parametrize(
    ("hours", "instant", "expected"),
    [
        ("22:00-06:00", "2025-03-08 02:59", False),
        ("22:00-06:00", "2025-03-08 03:00", True),
        ("22:00-06:00", "2025-03-08 10:59", True),
        ("22:00-06:00", "2025-03-09 09:59", True),
        ("22:00-06:00", "2025-03-09 10:00", False),  # the clocks have gone forward
        ("01:00-02:00", "2025-11-02 05:30", True),
        ("01:00-02:00", "2025-11-02 06:30", True),  # the same hour again
        ("01:00-02:00", "2025-11-02 07:00", False),
    ],
)
def test_hours_go_by_the_sources_clock(wh, hours, instant, expected):
    declare(wh, "t", hours=hours, timezone="America/New_York")
    assert is_open(load_tables(find_project(wh.root))[0], at(instant)) is expected


def test_a_table_is_read_when_due_and_open_and_after_its_prerequisites(wh):
    now = datetime.now(UTC)
    declare(wh, "hourly", every="1h")
    declare(wh, "closed", hours=f"{now + timedelta(hours=2):%H:%M}-{now + timedelta(hours=3):%H:%M}")
    declare(wh, "waits", "other", after="files.closed")
    declare(wh, "follows", "other", after="files.hourly")
    wh.run("extract")
    wh.csv("hourly.csv", "id", "1", "2")
    shown = wh.run("extract").out

    assert all(
        text in shown for text in ("hourly (not due)", "closed (out of hours)", "waits (waits for files.closed)")
    )
    assert (wh.log("files.hourly", "id"), wh.log("other.follows", "id")) == ([(1,)], [(1,)])
    wh.run("extract", "--ignore-schedule")
    assert (wh.log("files.hourly", "id"), wh.log("other.waits", "id")) == ([(1,), (2,)], [(1,)])
    (wh.root / "data/hourly.csv").unlink()
    assert (
        "other.follows: not read, since it comes after files.hourly"
        in wh.run("extract", "--ignore-schedule", status=1).err
    )
    declare(wh, "hourly", after="other")
    assert "goes in a circle" in wh.run("extract", status=2).err


def test_independent_sources_run_side_by_side(wh):
    wh.write("meeting.py", "import threading\nboth = threading.Barrier(2, timeout=20)\n")
    wh.write("api.py", "from meeting import both\ndef t():\n    yield {'id': both.wait()}\n")
    for source in ("a", "b"):
        wh.declare("t", {"id": "bigint"}, source, "api.py", capture="static")
    wh.run("extract")
    assert sorted(wh.log("a.t", "id") + wh.log("b.t", "id")) == [(0,), (1,)]


def test_every_goes_on_through_a_failure_and_a_signal_lets_the_refresh_finish(wh):
    wh.write(
        "api.py",
        """import pathlib, time
def t():
    calls = pathlib.Path('calls')
    calls.write_text(calls.read_text() + 'x')
    assert calls.read_text() == 'xx', 'not yet'
    time.sleep(1)
    yield {'id': 1}
""",
    )
    calls = wh.write("calls", "")
    wh.declare("t", {"id": "bigint"}, "api", "api.py", capture="static")
    wh.model("ids", "select id from {{ current_rows(source('api', 't')) }}")
    process = wh.start("refresh", "--every", "1s")
    while calls.read_text() != "xx":
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)

    assert "not yet" in process.communicate(timeout=120)[1]
    assert (process.returncode, wh.query("from ids"), calls.read_text()) == (0, [(1,)], "xx")
