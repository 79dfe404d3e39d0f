import csv
import json
import re

import pytest
import typer

from harness import REPOSITORY, Warehouse
from whctl.cli import app

ODD = """select 1.10 as n, 12345678901234567890.12 as n, null as nothing, '[red]a,"b"' || chr(27) as text, date '2025-01-01' as day"""


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    wh = Warehouse.new(tmp_path_factory.mktemp("empty"))
    assert "Run `whctl refresh`" in wh.run("query", "select 1", status=1).err
    assert "2 tests passed" in wh.run("refresh").out
    return wh


def test_each_format_keeps_values_exact_and_text_as_text(empty):
    assert list(csv.reader(empty.run("query", ODD, "--format", "csv").out.splitlines()))[1] == [
        "1.10", "12345678901234567890.12", "", '[red]a,"b"\x1b', "2025-01-01"
    ]  # fmt: skip
    assert json.loads(empty.run("query", ODD, "--format", "json").out, parse_float=str) == [
        {"n": "1.10", "n_1": "12345678901234567890.12", "nothing": None, "text": '[red]a,"b"\x1b', "day": "2025-01-01"}
    ]
    alike = empty.run("query", "select 1 as a, 2 as a, 3 as a_1", "--format", "json").out
    assert json.loads(alike) == [{"a": 1, "a_2": 2, "a_1": 3}]
    assert '[red]a,"b"\\x1b' in empty.run("query", ODD).out


@pytest.mark.parametrize(("sql", "message"), [("select nope", "nope"), ("create table t (n int)", "read-only")])
def test_a_bad_query_is_a_message(empty, sql, message):
    assert message in empty.run("query", sql, status=1).err


def test_the_project_is_found_upward_or_named_before_or_after_the_command(empty, tmp_path):
    assert Warehouse(empty.root / "models").run("query", "select 42", "--format", "csv").out == "42\n42\n"
    elsewhere = Warehouse(tmp_path)
    assert "No dbt_project.yml" in elsewhere.run("status", status=2).err
    assert "Nothing to do" in elsewhere.run("refresh", "--project-dir", str(empty.root)).out
    assert "Published at" in elsewhere.run("--project-dir", str(empty.root), "status").out


@pytest.mark.parametrize(("time", "message"), [("yesterday", "is not a time"), ("2999-01-01", "is in the future")])
def test_a_bad_as_of_is_bad_usage(empty, time, message):
    assert message in empty.run("extract", "--as-of", time, status=2).err


def test_the_example_in_a_new_projects_sources_works_once_it_is_uncommented(wh):
    example = (wh.root / "models/staging/_sources.yml").read_text().partition("#\n")[2]
    wh.write("models/staging/_sources.yml", re.sub(r"(?m)^# ", "", example))
    wh.sqlite(
        "create table customers (customer_id, state, updated_at); insert into customers values (7, 'OH', '2025-01-01')",
        "shop",
    )
    wh.run("extract")
    assert wh.log("shop.customers", "customer_id, state") == [(7, "OH")]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "already has README.md" in Warehouse(tmp_path).run("init", ".", status=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["README.md"]


def test_upgrade_renews_the_kit_and_keeps_the_old_one(wh):
    fact = wh.root / "macros/whctl/facts/fact.sql"
    ours = fact.read_text()
    fact.write_text("edited")
    stale = wh.write("macros/whctl/stale.sql", "")

    assert "Renewed 2 files" in wh.run("upgrade").out
    assert (fact.read_text(), stale.exists()) == (ours, False)
    assert (wh.root / ".whctl/kit_before_upgrade/facts/fact.sql").read_text() == "edited"
    assert "up to date" in wh.run("upgrade").out


def test_the_hook_runs_in_the_project_before_extraction_and_its_failure_stops_it(wh):
    wh.write(
        "dbt_project.yml",
        (wh.root / "dbt_project.yml").read_text().replace("vars:", "vars:\n  before_extract: fetch.py"),
    )
    wh.write("fetch.py", "print('fetching')\nopen('a.csv', 'w').write('n\\n7\\n')")
    wh.declare("a", {"n": "integer"}, url=".", capture="static", settle_seconds=0)
    assert "fetching" not in wh.run("extract").out
    assert wh.log("files.a", "n") == [(7,)]

    wh.write("fetch.py", "\n1 / 0")
    assert "fetch.py failed on line 2: ZeroDivisionError" in wh.run("extract", status=1).err


def test_every_command_option_and_setting_is_in_the_docs():
    from whctl.config.settings import ColumnSettings, SourceSettings, TableSettings

    def words(command):
        yield from (option for parameter in command.params for option in parameter.opts if option.startswith("--"))
        for name, subcommand in getattr(command, "commands", {}).items():
            yield name
            yield from words(subcommand)

    commands = (REPOSITORY / "docs/commands.md").read_text()
    assert [
        word for word in words(typer.main.get_command(app)) if not re.search(rf"(?<![\w-]){word}(?![\w-])", commands)
    ] == []
    docs = "".join(path.read_text() for path in (REPOSITORY / "docs").glob("*.md"))
    settings = {
        field.alias or name
        for model in (SourceSettings, TableSettings, ColumnSettings)
        for name, field in model.model_fields.items()
    }
    assert [name for name in settings if not re.search(f"`{name}[`:]", docs)] == []
