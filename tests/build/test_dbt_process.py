"""A refresh from the command line runs dbt in a second process. Other tests have dbt in their own, and start none."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

WAITING = """{{ config(materialized='table') }}
select count(*) as n from range(1000000000000)"""


@pytest.fixture
def wh(wh):
    wh.declare("items", {"id": "integer", "price": "integer"}, capture="compare", key="id")
    wh.stage("items")
    wh.csv("items.csv", "id,price", "1,5")
    return wh


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(") ")[2][0] != "Z"


def test_its_steps_warnings_and_failures_reach_the_user(wh):
    wh.model("total", "select sum(price) as total from {{ current_rows('stg_items') }}")
    wh.write("tests/dbt/is_small.sql", "{{ config(severity='warn') }} select * from {{ ref('total') }} where total > 1")
    wh.write("tests/dbt/is_not_huge.sql", "select * from {{ ref('total') }} where total > 100")
    result = wh.spawn("refresh")
    assert "Building total" in result.err and "is_small" in result.err.partition("Warning: ")[2]
    assert result.err.count("Warning") == 1
    assert "passed, 1 warned" in result.out

    wh.csv("items.csv", "id,price", "1,777")
    failed = wh.spawn("refresh", status=1).err
    assert "is_not_huge" in failed and "777" in failed and "Traceback" not in failed
    assert wh.query("from total") == [(5,)]


@pytest.mark.parametrize(("victim", "sent"), [(0, signal.SIGKILL), (0, signal.SIGINT), (1, signal.SIGKILL)])
def test_neither_process_outlives_the_other(wh, victim, sent):
    wh.model("slow", WAITING)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job, it would be ignored
    with wh.start("refresh") as process, ExitStack() as cleanup:
        cleanup.callback(process.kill)
        signal.signal(signal.SIGINT, before)
        assert "Building slow\n" in iter(process.stderr.readline, "")
        [second] = [
            int(pid)
            for path in Path(f"/proc/{process.pid}/task").glob("*/children")
            for pid in path.read_text().split()
        ]
        os.kill((process.pid, second)[victim], sent)
        errors = process.communicate(timeout=30)[1]
    deadline = time.monotonic() + 10
    while is_running(second) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(second) and process.returncode and "Traceback" not in errors
    assert ("The process that runs dbt was ended by signal 9" in errors) == bool(victim)
    assert not (wh.root / "warehouse.duckdb").exists()


def test_a_python_model_has_the_commands_input_and_its_pool_ends_with_it(wh):
    wh.write(
        "models/marts/asked.py",
        """
import concurrent.futures, multiprocessing, sys
pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
def model(dbt, session):
    return session.sql(f"select {pool.submit(len, sys.stdin.read()).result()} as n")
""",
    )
    command = [str(Path(sys.executable).with_name("whctl")), "refresh"]
    subprocess.run(command, cwd=wh.root, input=b"abc", capture_output=True, timeout=60, check=True)
    assert wh.query("from asked") == [(3,)]
