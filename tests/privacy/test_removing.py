import pytest
import yaml

from privacy.searching import assert_gone, files_with, tables_with

MARK = "Zq9x"


@pytest.mark.long
def test_what_leaves_the_project_leaves_the_warehouse_and_can_be_purged(wh):
    staff = {"id": "integer", "team": "varchar", "illness": "varchar"}
    wh.declare("staff", staff, capture="compare", key="id")
    wh.declare("reviews", {"id": "integer", "text": "varchar"}, capture="compare", key="id")
    for name in ("staff", "reviews"):
        wh.stage(name)
        wh.dimension(name, "id")
    wh.model("latest", "select id, text from {{ current_rows('stg_reviews') }}")
    stock = {
        "name": "stock",
        "relation": "ref('latest')",
        "config": {"strategy": "check", "check_cols": "all", "unique_key": "id"},
    }
    wh.write("snapshots/stock.yml", yaml.safe_dump({"snapshots": [stock]}))
    for n in (1, 2):
        wh.csv("staff.csv", "id,team,illness", f"1,a{n},ill{MARK}{n}", f"x,b,ill{MARK}", f"3,c,ill{MARK},more")
        wh.csv("reviews.csv", "id,text", f"1,said{MARK}{n}")
        wh.run("refresh")
    assert files_with(wh, f"ill{MARK}") == files_with(wh, f"said{MARK}") == ["landing.duckdb", "warehouse.duckdb"]

    for path in (
        "models/staging/stg_reviews.sql",
        "models/marts/dim_reviews.sql",
        "models/marts/latest.sql",
        "snapshots/stock.yml",
    ):
        (wh.root / path).unlink()
    wh.sources, wh.snapshots, wh.stars = {}, {}, []
    wh.declare("staff", {"id": "integer", "team": "varchar"}, capture="compare", key="id")
    wh.dimension("staff", "id")
    assert "Not extracted as now declared" in wh.run("purge", "--yes", status=1).err
    wh.run("refresh")
    assert files_with(wh, f"ill{MARK}") == ["landing.duckdb"]
    assert [name.rpartition(".")[2] for name in tables_with(wh, f"said{MARK}")] == ["stock#removed", "reviews"]

    before = wh.tables()
    assert "no longer declared" in wh.run("purge", "files.staff.team", "--yes", status=2).err
    wh.run("purge", "files.staff.illness", "--yes")
    wh.run("extract", "--full")
    assert_gone(wh, f"ill{MARK}")
    assert tables_with(wh, f"said{MARK}")
    wh.run("purge", "--yes")
    assert_gone(wh, MARK)
    assert wh.tables() == before and len(wh.rejects()) == 2
    wh.audit()
    assert "Nothing is kept" in wh.run("purge", "--yes").out
