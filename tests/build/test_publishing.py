import json
import shutil
import signal
import subprocess
import sys
import time

import duckdb
import pytest

from harness import Warehouse

TOTALS = "select (select sum(amount) from fct_orders), (select sum(amount) from main.total)"


def deliver(wh, amount):
    wh.csv("orders.csv", "id,amount", *(f"{n},{amount}" for n in range(100)))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    wh = Warehouse.new(tmp_path_factory.mktemp("published"))
    wh.declare("orders", {"id": "integer", "amount": "integer"}, capture="compare", key="id")
    wh.stage("orders")
    wh.dimension("order", "id", "stg_orders")
    wh.fact("orders", grain="id", dimensions={"order_key": {"to": "dim_order", "on": "id"}}, measures="amount")
    wh.model("total", "select sum(amount) as amount from {{ ref('fct_orders') }}")
    wh.write("tests/dbt/no_refunds.sql", "select id, amount from {{ ref('fct_orders') }} where amount < 0 order by id")
    deliver(wh, 1)
    wh.run("refresh", "--as-of", "2025-01-01")
    return wh


@pytest.fixture
def wh(published, tmp_path):
    return Warehouse(shutil.copytree(published.root, tmp_path / "wh", ignore=shutil.ignore_patterns("target")))


def wait_for(process, text):
    for line in process.stderr:
        if text in line:
            return
    raise AssertionError(f"the refresh never said {text!r}")


def holding(path, statement="select 1"):
    """Another process, with the database open for writing."""
    code = "import duckdb, sys; con = duckdb.connect(sys.argv[1]); con.execute(sys.argv[2]); print(flush=True); input()"
    process = subprocess.Popen(
        [sys.executable, "-c", code, path, statement], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    process.stdout.readline()
    return process


def test_a_reader_sees_one_whole_load_all_through_a_refresh(wh):
    deliver(wh, 2)
    seen, process = [], wh.start("refresh")
    while process.poll() is None:
        seen += wh.query(TOTALS)
        time.sleep(0.01)
    seen += wh.query(TOTALS)

    assert process.returncode == 0, process.stderr.read()
    assert list(dict.fromkeys(seen)) == [(100, 100), (200, 200)]


def test_an_open_reader_keeps_its_load_and_blocks_nothing(wh):
    with duckdb.connect(wh.root / "warehouse.duckdb", read_only=True) as reader:
        deliver(wh, 2)
        wh.spawn("refresh")
        assert reader.execute(TOTALS).fetchall() == [(100, 100)]
    assert wh.query(TOTALS) == [(200, 200)]


def test_a_failed_test_shows_its_rows_and_publishes_nothing(wh):
    deliver(wh, -1)
    error = wh.run("refresh", status=1).err

    assert "Test no_refunds failed on 100 rows:\n  id: 0, amount: -1\n" in error
    assert "Nothing was published" in error
    assert wh.query(TOTALS) == [(100, 100)]
    assert "The last refresh failed" in wh.run("status").out

    (wh.root / "tests/dbt/no_refunds.sql").unlink()
    wh.run("refresh", "--no-extract")
    assert wh.query(TOTALS) == [(-100, -100)]


def test_a_refused_extract_publishes_nothing(wh):
    before = (wh.root / "warehouse.duckdb").read_bytes()
    wh.csv("orders.csv", "id,amount")
    wh.run("refresh", status=1)
    assert (wh.root / "warehouse.duckdb").read_bytes() == before


def test_while_a_refresh_runs_another_stops_at_once_and_status_works(wh):
    deliver(wh, 2)
    first = wh.start("refresh")
    for stage in ("Extracting", "Building fct_orders"):
        wait_for(first, stage)
        first.send_signal(signal.SIGSTOP)
        try:
            assert f"whctl refresh (PID {first.pid})" in wh.run("refresh", status=1).err
            assert f"Running now: whctl refresh (PID {first.pid})" in wh.run("status").out
            assert json.loads(wh.run("status", "--format", "json").out)[0]["new"] == 100
            with pytest.raises(duckdb.IOException, match="lock"):
                duckdb.connect(wh.root / "warehouse.duckdb")
        finally:
            first.send_signal(signal.SIGCONT)
    first.communicate()
    assert first.returncode == 0


def test_a_writer_stops_a_refresh_and_its_leftover_log_does_no_harm(wh):
    writer = holding(wh.root / "warehouse.duckdb", "create table notes as select 'mine' as note")
    deliver(wh, 2)
    assert f"(PID {writer.pid})" in wh.run("refresh", status=1).err
    writer.kill()
    writer.wait()
    assert (wh.root / "warehouse.duckdb.wal").exists()

    wh.run("refresh")
    assert not (wh.root / "warehouse.duckdb.wal").exists()
    assert wh.query(TOTALS) + wh.query("from notes") == [(200, 200), ("mine",)]


def test_with_nothing_to_do_dbt_is_not_imported(wh):
    wh.run("refresh")
    result = wh.spawn("refresh", PYTHONPROFILEIMPORTTIME="1")
    imported = [line.split("|")[-1].strip() for line in result.err.splitlines()]

    assert "Nothing to do" in result.out
    assert "duckdb" in imported
    assert [name for name in imported if name.startswith("dbt")] == []


def test_an_environment_variable_is_part_of_the_code(wh, monkeypatch):
    wh.model("total", "select {{ env_var('FACTOR') }} * sum(amount) as amount from {{ ref('fct_orders') }}")
    for factor in (2, 3):
        monkeypatch.setenv("FACTOR", str(factor))
        wh.run("refresh")
        assert wh.query(TOTALS) == [(100, 100 * factor)]


def test_every_published_relation_works_with_that_file_alone(wh, tmp_path):
    wh.model("amounts", "{{ config(materialized='view') }} select amount from {{ current_rows('stg_orders') }}")
    wh.model("raw", "{{ config(materialized='view') }} select * from read_csv('data/orders.csv')")
    for _ in range(2):
        wh.run("refresh", "--full-refresh")
    alone = Warehouse(tmp_path / "alone")
    alone.root.mkdir()
    shutil.copy(wh.root / "warehouse.duckdb", alone.root / "renamed.duckdb")

    names = alone.query("select table_schema, table_name from information_schema.tables", "renamed")
    counts = {name: alone.query(f'select count(*) from {schema}."{name}"', "renamed")[0][0] for schema, name in names}
    assert (counts["amounts"], counts["dim_date"]) == (100, 1)
    assert alone.query("select tags['storage_version'] from duckdb_databases() where path is not null", "renamed") == [
        ("v1.4.0+",)
    ]


@pytest.mark.long
def test_a_refresh_after_a_partial_plain_dbt_run_is_right(wh):
    deliver(wh, 2)
    wh.run("extract")
    wh.stage("orders", "select * replace (amount * 10 as amount) from {source}")
    wh.spawn("run", "--select", "fct_orders", program="dbt")  # through the staging view as it was published
    assert wh.query(TOTALS) == [(200, 100)]

    wh.run("refresh")
    assert wh.query(TOTALS) == [(2000, 2000)]
    assert wh.query("select count(*) from fct_orders join dim_order using (order_key) where is_current") == [(100,)]


def test_a_default_selector_does_not_narrow_a_refresh(wh):
    wh.write("selectors.yml", "selectors: [{name: few, default: true, definition: dim_date}]")
    deliver(wh, 2)
    wh.run("refresh")
    assert wh.query(TOTALS) == [(200, 200)]


@pytest.mark.long
def test_a_dry_run_from_another_folder_builds_in_the_project_and_loses_no_key(wh):
    before, inside = wh.tables(), Warehouse(wh.root / "data")
    inside.spawn("build", "--empty", "--project-dir", "..", "--profiles-dir", "..", program="dbt")
    assert "After `dbt build --empty`" in wh.spawn("snapshot", program="dbt", status=1).out
    wh.run("refresh")
    assert (wh.tables(), list(inside.root.glob("*.duckdb"))) == (before, [])
