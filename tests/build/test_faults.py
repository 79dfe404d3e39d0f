"""Kills, full disks and damaged files. Each run of a series starts from what the fault before it left."""

import json
import resource
import shutil
import signal
import subprocess
from contextlib import contextmanager

import duckdb
import pytest

from forks import dying, forked
from harness import END, Warehouse, at
from whctl.common.stat import signature

VERSIONS = "select price, valid_from, valid_to from dim_item where id = 1 order by valid_from"
JANUARY, FEBRUARY, MARCH = at("2025-01-01"), at("2025-02-01"), at("2025-03-01")
ONE = [(1, JANUARY, END)]
TWO = [(1, JANUARY, FEBRUARY), (2, FEBRUARY, END)]


def deliver(wh, month, price):
    wh.csv(f"items_2025-0{month}-01.csv", "id,price", *(f"{n},{price}" for n in range(100)))


def seen(wh):
    """The history that a reader finds, once the other table and every other row are seen to agree with it."""
    versions = wh.query(VERSIONS)
    assert wh.query("from total") == [(100 * versions[-1][0], 100 * len(versions))]
    return versions


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    wh = Warehouse.new(tmp_path_factory.mktemp("published"))
    shutil.rmtree(wh.root / "models/marts/calendar")
    wh.declare("items", {"id": "integer", "price": "integer"}, capture="compare", key="id", from_="items_*")
    wh.stage("items")
    wh.dimension("item", "id", "stg_items")
    wh.model("total", "select sum(price) filter (is_current), count(price) from {{ ref('dim_item') }}")
    deliver(wh, 1, 1)
    wh.run("refresh")
    shutil.copytree(wh.root, wh.root.with_name("original"))
    return wh


@pytest.fixture
def wh(published):
    """Always at one path, so that dbt need not parse the project again."""
    shutil.rmtree(published.root)
    shutil.copytree(published.root.with_name("original"), published.root)
    return published


def kill(wh, place, *command, when=lambda *arguments: True):
    result = forked(wh, *command, prepare=dying(place, when))
    assert result.status == -signal.SIGKILL, f"{place}: {result.err}"


def test_a_refresh_killed_at_each_step_leaves_a_whole_load_and_the_next_is_right(wh):
    deliver(wh, 2, 2)
    for place in [
        "after whctl.landing.loads:_write",
        "after whctl.landing.log:Log.append",
        "after whctl.landing.batches:record",
        "before whctl.landing.landed_schema:mark_extracted",
        "after whctl.engines.duckdb.publish:WarehouseFile.copy",
    ]:
        kill(wh, place, "refresh")
        assert seen(wh) == ONE
    kill(wh, "before whctl.cli.output:_Progress.step", "refresh", when=lambda _, step: step == "Building total")
    assert seen(wh) == ONE
    kill(wh, "after whctl.engines.duckdb.publish:move_beside", "refresh")  # all but the rename
    assert seen(wh) == ONE
    kill(wh, "after whctl.engines.duckdb.publish:WarehouseFile.publish", "refresh")
    assert seen(wh) == TWO
    assert "was killed" in wh.run("status", "--check", status=1).out

    wh.run("refresh")
    wh.run("status", "--check")
    assert seen(wh) == TWO
    assert wh.landed("select count(*), count(distinct _batch_id) from files.items") == [(200, 2)]


def test_an_undo_killed_at_each_step_takes_back_one_load(wh):
    deliver(wh, 2, 2)
    wh.run("extract")
    deliver(wh, 3, 999)
    wh.run("refresh")
    bad = seen(wh)
    for place, rows in [
        ("after whctl.landing.loads:_write", 300),
        ("before whctl.landing.undo:_put_manifest_back", 300),
        ("after whctl.commands.undo:take_back", 300),
        ("before whctl.landing.loads:save_summary", 200),
        ("after whctl.engines.duckdb.publish:WarehouseFile.copy", 200),
        ("after whctl.engines.duckdb.publish:move_beside", 200),
    ]:
        kill(wh, place, "undo", "--yes")
        assert (seen(wh), wh.landed("select count(*) from files.items")) == (bad, [(rows,)])
    kill(wh, "before whctl.landing.loads:Load.end", "undo", "--yes")
    assert seen(wh) == TWO

    assert "takes back no more" in wh.run("undo", "--yes").out
    assert "items_2025-03-01.csv: left out" in wh.run("refresh").err
    assert seen(wh) == TWO
    deliver(wh, 3, 3)
    wh.run("refresh")
    assert seen(wh) == [TWO[0], (2, FEBRUARY, MARCH), (3, MARCH, END)]


@contextmanager
def small_disk(folder, size):
    """A real one where it can be mounted. Elsewhere a limit on the size of files fails writes in the same way."""
    folder.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True, check=False).returncode:
        yield limit(size)
        return
    try:
        yield lambda: None
    finally:
        subprocess.run(["umount", folder], check=True)


def limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_is_a_message_and_loses_nothing(wh):
    def is_refused(prepare):
        result = forked(wh, "refresh", prepare=prepare)
        assert "The disk is full" in result.err and "Traceback" not in result.err, result.err
        return (result.status, seen(wh)) == (1, ONE)

    deliver(wh, 2, 2)
    assert is_refused(limit(2000))  # for a batch in the landing
    assert is_refused(limit(100_000))  # for its checkpoint
    size = (wh.root / "warehouse.duckdb").stat().st_size
    with small_disk(wh.root / ".whctl", size // 2) as prepare:  # for the private copy
        assert is_refused(prepare)
    assert is_refused(limit(size))  # for dbt to add to that copy
    with small_disk(wh.root / "target", 4096) as prepare, small_disk(wh.root / "logs", 4096):  # for dbt's own files
        assert is_refused(prepare)
    assert "The disk is full" in wh.run("status", "--check", status=1).out
    wh.run("refresh")
    assert seen(wh) == TWO


def damage(wh, offset):
    with (wh.root / "warehouse.duckdb").open("r+b") as file:
        file.seek(offset)
        file.write(b"\xab" * 64)


@pytest.mark.long
def test_a_damaged_warehouse_is_a_message_and_is_rebuilt_with_no_source(wh):
    deliver(wh, 2, 2)
    wh.run("extract")
    shutil.rmtree(wh.root / "data")

    def is_rebuilt(warning):
        assert "`whctl refresh --full-refresh` mends it" in wh.run("query", "from snapshots.item_history", status=1).err
        assert warning in wh.run("refresh", "--no-extract").err
        return seen(wh) == TWO

    damage(wh, 0)
    assert is_rebuilt("kept as warehouse.duckdb.damaged")
    assert (wh.root / "warehouse.duckdb.damaged").read_bytes()[:1] == b"\xab"

    for is_unnoticed in (False, True):
        [(block,)] = wh.query("select max(block_id) from pragma_storage_info('snapshots.item_history')")
        damage(wh, 3 * 4096 + block * 262_144 + 100)
        if is_unnoticed:  # as when the disk itself decays: the file's times do not move, and a build stumbles on it
            note = {"signature": signature((wh.root / "warehouse.duckdb").stat())}
            wh.write(".whctl/warehouse.json", json.dumps(note))
            wh.model("anything_new", "select 1 as n")
        assert is_rebuilt("kept as warehouse.duckdb.damaged")

    with duckdb.connect(wh.root / "other.duckdb") as other:
        other.execute("create table t (n integer)")
        shutil.copy(wh.root / "other.duckdb.wal", wh.root / "warehouse.duckdb.wal")
    assert is_rebuilt("does not belong to warehouse.duckdb")

    before = wh.tables()
    (wh.root / "warehouse.duckdb").unlink()
    shutil.rmtree(wh.root / ".whctl")
    wh.run("refresh", "--no-extract")
    assert wh.tables() == before
