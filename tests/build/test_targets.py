"""A target touches only its own files."""

import os
import tempfile
from pathlib import Path

import pytest

from harness import Warehouse


@pytest.fixture
def wh(wh):
    wh.declare("orders", {"id": "integer"}, capture="compare", key="id")
    wh.stage("orders")
    wh.fact("orders", grain="id")
    wh.csv("orders.csv", "id", "1")
    wh.run("refresh")
    wh.csv("orders.csv", "id", "1", "2")
    return wh


def add_output(wh, path, default="duckdb"):
    output = f'  target: {default}\n  outputs:\n    other: {{type: duckdb, path: "{path}", plugins: [{{module: whctl.build.plugin}}]}}\n'
    wh.write("profiles.yml", (wh.root / "profiles.yml").read_text().replace("  target: duckdb\n  outputs:\n", output))


@pytest.mark.long
def test_every_command_on_another_target_leaves_the_main_files_as_they_are(wh):
    def main_files():
        return {path: path.read_bytes() for path in [*wh.root.glob("[wl]*.duckdb"), *wh.root.glob(".whctl/*.json")]}

    add_output(wh, "sandboxes/dev.duckdb")
    before = main_files()
    for command in (
        ["refresh"],
        ["audit"],
        ["trace", "fct_orders", "id=2"],
        ["docs"],
        ["rejects"],
        ["status", "--check"],
    ):
        wh.run(*command, "--target", "other")
    wh.spawn("build", "--target", "other", program="dbt")
    wh.csv("orders.csv", "id", "1", "2", "3")
    wh.run("refresh", "--target", "other")
    wh.run("undo", "--yes", "--target", "other")

    assert (
        wh.run("query", "select count(*) from fct_orders", "--target", "other", "--format", "csv").out.split()[1] == "2"
    )
    assert main_files() == before


def test_a_target_that_would_overwrite_anothers_file_or_strand_its_landing_is_refused(wh):
    profile = (wh.root / "profiles.yml").read_text()
    add_output(wh, "./warehouse.duckdb", default="other")
    assert "would overwrite ./warehouse.duckdb, which is duckdb's too" in wh.run("refresh", status=2).err
    assert (
        wh.run("query", "select count(*) from fct_orders", "--target", "duckdb", "--format", "csv").out.split()[1]
        == "1"
    )

    wh.write("profiles.yml", profile.replace("warehouse.duckdb", "other.duckdb"))
    assert "move landing.duckdb into landing-duckdb/" in wh.run("refresh", status=2).err


def test_publishing_follows_a_link_to_another_disk_and_keeps_the_group_and_the_mode(wh):
    group = 54321 if os.geteuid() == 0 else max(os.getgroups() or [os.getgid()])
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as share:
        link, shared = wh.root / "warehouse.duckdb", Path(share, "warehouse.duckdb")
        shared.write_bytes(link.read_bytes())
        link.unlink()
        link.symlink_to(shared)
        os.chown(shared, -1, group)
        shared.chmod(0o640)
        wh.run("refresh")

        assert link.is_symlink() and list(Path(share).iterdir()) == [shared]
        assert (shared.stat().st_gid, shared.stat().st_mode & 0o777) == (group, 0o640)
        assert Warehouse(share).query("select count(*) from fct_orders") == [(2,)]
        assert "Nothing to do" in wh.run("refresh").out
