"""`whctl plan`, the development target, and `refresh --select`."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from changes.conftest import SALES

TOTAL = "select sum(amount) from fct_sales"


def words(text):
    return " ".join(text.split())


def test_a_plan_predicts_the_next_refresh_and_touches_nothing(shop):
    shop.stores("1,north,Cy,2025-03-01")
    shop.refresh()
    shop.scale(2, ", 'a|b' as note")
    shop.dimension("stores", "store_id")
    shop.model("by_store", "select store_id, sum(amount) as amount from {{ ref('fct_sales') }} group by 1")
    before = shop.files()

    shown = words(shop.run("plan").out)
    for line in [
        "by_store added",
        "fct_sales note added, varchar",
        "dim_stores stores_key 1 0 1 0 1",
        "fct_sales id 0 0 4 1 0",
        "fct_sales changed id=1 amount: 10.00 → 20.00",
        "fct_sales amount 2025-03 140.00 140.00",
        "A refresh would publish: 4 tests passed.",
    ]:
        assert line in shown
    predicted = shop.figures("plan")
    assert shop.files() == before
    assert not list(shop.root.glob(".whctl/**/*.duckdb"))

    shop.refresh()
    assert predicted == shop.figures("diff") == [("amount", "2025-02", "code", 10), ("amount", "2025-03", "code", 140)]


def test_a_plan_from_a_clone_shows_what_fails_and_still_shows_the_figures(shop, tmp_path):
    ignored = shutil.ignore_patterns("*.duckdb", ".whctl", "data")
    clone = type(shop)(shutil.copytree(shop.root, tmp_path / "clone", ignore=ignored))
    clone.sources = shop.sources
    clone.scale(-1)
    clone.write("tests/dbt/positive.sql", "from {{ ref('fct_sales') }} where amount < 0")
    before = {path: path.read_bytes() for path in shop.root.rglob("*") if path.is_file()}

    page = clone.run("plan", "--against", str(shop.root), "--format", "markdown", status=1).out
    assert "A refresh would not publish." in page
    assert "Test positive failed on 4 rows" in page
    assert "| fct_sales | amount | 2025-03 | -280.00 | -280.00 |" in page

    clone.declare("sales", {"id": "integer", "store_id": "integer"}, capture="compare", key="store_id")
    assert "has several live rows at once with store_id" in clone.run("plan", "--against", str(shop.root), status=1).out
    assert "there is no" in clone.run("plan", "--against", str(tmp_path), status=2).err
    assert {path: path.read_bytes() for path in shop.root.rglob("*") if path.is_file()} == before


@pytest.mark.long
def test_a_killed_plan_leaves_production_as_it_was_and_waiting_changes_are_not_called_code(shop):
    shop.sales("1,1,2025-02-10,10", "2,1,2025-03-10,20", "3,2,2025-03-20,40", "4,2,2025-03-25,80", "5,1,2025-04-01,7")
    shop.run("extract")
    shop.scale(2)
    before = shop.files()
    for step in "Copying", "Building fct_sales":
        with shop.start("plan") as process:
            next(line for line in process.stderr if line.startswith(step))
            time.sleep(0.02)
            process.kill()
        assert shop.files() == before

    predicted = shop.figures("plan")
    assert ("amount", "2025-04", "new", 14) in predicted
    shop.refresh("--no-extract")
    assert shop.figures("diff") == predicted


@pytest.mark.long
def test_the_generated_ci_job_refuses_what_a_refresh_would(here):
    here.csv("sales.csv", "id,sold_on,amount", "1,2025-01-01,1.00")
    wh = here.propose()
    step = yaml.safe_load((wh.root / ".github/workflows/ci.yml").read_text())["jobs"]["build"]["steps"][-1]

    def job(production):
        """Runs the step as GitHub's `shell: bash` does."""
        given = {
            "PRODUCTION": production,
            "GITHUB_STEP_SUMMARY": "summary.md",
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
        }
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]], cwd=wh.root, env=os.environ | given, check=False
        ).returncode

    assert job("") == 0
    wh.write("models/marts/_models.yml", "models: []")
    assert (job(""), job(str(wh.root))) == (2, 1)
    assert "Only what is tested is published" in (wh.root / "summary.md").read_text()


def test_the_development_target_starts_from_production_and_can_be_reset(shop):
    before = shop.files()
    shop.sales("1,1,2025-02-10,11", "2,1,2025-03-10,20", "3,2,2025-03-20,40", "4,2,2025-03-25,80")
    shop.refresh("--target", "dev")
    assert shop.figures("diff", "--target", "dev") == [("amount", "2025-02", "corrected", 1)]
    assert "Rebuilding" not in shop.last.err
    assert shop.answer(TOTAL, "--target", "dev") == ["151.00"]

    shop.scale(2)
    shop.refresh("--target", "dev", "--reset", "--no-extract", "--select", "stg_sales+")
    assert shop.answer(TOTAL, "--target", "dev") == ["300.00"]
    assert "Name that target" in shop.run("refresh", "--reset", status=2).err
    assert shop.files() == before


def test_a_selection_is_published_only_if_the_rest_is_up_to_date(shop):
    shop.model("total", "select sum(amount) as amount from {{ ref('fct_sales') }}")
    shop.refresh("--select", "total")
    assert "Building fct_sales" not in shop.last.err

    shop.sales("1,1,2025-02-10,11", "2,1,2025-03-10,20", "3,2,2025-03-20,40", "4,2,2025-03-25,80")
    assert "leaves total out of date" in shop.run("refresh", "--select", "fct_sales", status=1).err
    assert shop.answer(TOTAL) == ["150.00"]

    shop.refresh("--select", "fct_sales+", "--write-json")
    assert shop.answer("from total") == ["151.00"]
    ran = [result["unique_id"] for result in json.loads((shop.root / "target/run_results.json").read_text())["results"]]
    assert "model.warehouse.total" in ran and "model.warehouse.dim_stores" not in ran
    assert "model.warehouse.dim_stores" in json.loads((shop.root / "target/manifest.json").read_text())["nodes"]
    assert "Nothing to do" in shop.run("refresh").out
    shop.audit()
    assert "matches no model" in shop.run("refresh", "--select", "nothing", status=2).err


@pytest.mark.parametrize(
    "command",
    [["plan"], ["diff"], ["query", "select 1", "--known-at", "2025-01-01"], ["refresh", "--select", "x"]],
    ids=lambda given: given[0],
)
def test_on_trino_each_says_that_it_does_not_work(wh, command):
    assert "does not work on Trino" in wh.run(*command, "--target", "trino", status=2).err


def test_a_declaration_is_not_published_before_it_is_extracted(shop):
    shop.declare("sales", SALES, capture="compare", key=["id", "store_id"])
    assert "Not extracted as now declared: files.sales" in shop.run("refresh", "--no-extract", status=1).err


def test_only_production_writes_productions_exports(shop):
    hook = """on-run-end: ["copy (select sum(amount) from {{ ref('fct_sales') }}) to 'total.csv' (header false)"]\n"""
    shop.write("dbt_project.yml", (shop.root / "dbt_project.yml").read_text() + hook)
    shop.refresh()
    shop.scale(2)
    shop.run("plan")
    shop.run("refresh", "--target", "dev")
    shop.answer("from fct_sales", "--known-at", shop.first)
    assert "code has changed since then" in shop.last.err
    assert [(shop.root / name).read_text() for name in ("total.csv", "landing-dev/exports/total.csv")] == [
        "150.00\n",
        "300.00\n",
    ]
