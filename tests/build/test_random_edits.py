"""Loads mixed with edits to the project. After each step the warehouse is what a rebuild from the landing gives."""

import random
import shutil
from datetime import date, timedelta

import pytest

from harness import Warehouse

pytestmark = pytest.mark.long

INCREMENTAL = "{% if is_incremental() %} where _batch_id > (select max(_batch_id) from {{ this }}) {% endif %}"
CHOICES = {
    "change": ["amount", "amount + 1"],
    "rename": ["person_history", "people_history"],
    "new key": ["id", "code"],
    "move schema": ["snapshots", "history"],
    "move the fact": ["main", "sales"],
    "swap staging": ["view", "table", "incremental"],
    "swap the fact": ["kit", "plain"],
    "swap a mart": ["table", "view", "ephemeral"],
    "hook": ["", "update {{ this }} set due = due * 2", "create or replace table copied as from {{ this }}"],
    "seed": [2, 3],
    "package": [0, 100],
}
# Surrogate keys are left out, or replaced by what they stand for.
PERSON = "(select row(id, town, valid_from) from dim_person where dim_person.person_key = stored.person_key)"


def write_project(wh, now):
    history, materialized = now["rename"], now["swap staging"]
    wh.write("../shared/macros/fee.sql", f"{{% macro fee() %}}{now['package']}{{% endmacro %}}")
    wh.write("seeds/rates.csv", f"rate\n{now['seed']}\n")
    wh.stage(
        "orders",
        f"{{{{ config(materialized='{materialized}') }}}} select orders.*, person as id, 9 - person as code,"
        f" ({now['change']}) * rate + {{{{ shared.fee() }}}} as due from {{source}} as orders, {{{{ ref('rates') }}}} {INCREMENTAL}",
    )
    config = f"{{strategy: change_log, unique_key: {now['new key']}, schema: {now['move schema']}}}"
    wh.write(
        "snapshots/people.yml", f"snapshots: [{{name: {history}, relation: \"ref('stg_people')\", config: {config}}}]"
    )
    wh.model("dim_person", f"{{{{ dimension('{history}', key='person_key') }}}}")
    is_kit = now["swap the fact"] == "kit"
    fact = """{{ fact('stg_orders', 'n', occurred_at='day', measures=['due'],
        dimensions={'person_key': {'to': 'dim_person'}}, dates={'date_key': 'day'}) }}"""
    plain = "select n, -1 as person_key, 0 as date_key, * exclude (n) from {{ current_rows('stg_orders') }}"
    config = f"{{{{ config(schema='{now['move the fact']}', post_hook={[now['hook']] * bool(now['hook'])}) }}}}"
    wh.model("fct_orders", config + (fact if is_kit else plain))
    star = "{star: {config: {severity: warn}}}" if "update" in now["hook"] else "star"
    tests = f"{{name: fct_orders, data_tests: [{star}]}}" * is_kit
    wh.write("models/marts/_models.yml", f"models: [{{name: dim_person, data_tests: [star]}}, {tests}]")
    wh.model(
        "totals",
        f"{{{{ config(materialized='{now['swap a mart']}') }}}} select sum(due) as due from {{{{ ref('fct_orders') }}}}",
    )
    wh.model("days", "select count(*) as days, (select due from {{ ref('totals') }}) as due from {{ ref('dim_date') }}")


def load(wh, rng, number):
    def day():
        return date(2024, 1, 1) + timedelta(rng.randrange(700))

    people = (f"{rng.randrange(10)},{rng.choice('abc')},{day()}" for _ in range(4))
    wh.csv(f"people_{number:02}.csv", "id,town,at", *people)
    orders = (f"{n},{n % 10},{day()},{rng.randrange(3)}" for n in range(20 + number) if rng.random() < 0.9)
    wh.csv("orders.csv", "n,person,day,amount", *orders)


def contents(wh):
    found = {}
    for schema, name, columns in wh.query("""
        select table_schema, table_name, list(column_name) from information_schema.columns where table_schema <> '_whctl' group by all"""):
        shown = "columns(lambda name: name not in ('person_key', 'dbt_scd_id'))"
        person = f", {PERSON}" * ("person_key" in columns)
        found[schema, name] = wh.query(f"select {shown}{person} from {schema}.{name} as stored order by all")
    return found


def rebuilt(wh):
    copy = wh.root.with_name("rebuilt")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(
        wh.root, copy, symlinks=True, ignore=shutil.ignore_patterns("warehouse.duckdb*", ".whctl", "target")
    )
    Warehouse(copy).run("refresh", "--no-extract")
    return contents(Warehouse(copy))


@pytest.mark.parametrize("seed", range(2))
def test_after_each_step_it_equals_a_rebuild_and_no_key_has_changed_its_member(wh, seed):
    rng, now, earlier, members = random.Random(seed), {name: options[0] for name, options in CHOICES.items()}, [], {}
    wh.write("../shared/dbt_project.yml", "name: shared")
    wh.write("packages.yml", "packages: [{local: ../shared}]")
    (wh.root / "dbt_packages").mkdir()
    (wh.root / "dbt_packages/shared").symlink_to(wh.root.parent / "shared")
    people = {"id": "integer", "town": "varchar", "at": "date"}
    wh.declare("people", people, capture="append", key="id", changed_at="at", from_="people_*")
    wh.declare(
        "orders", {"n": "integer", "person": "integer", "day": "date", "amount": "integer"}, capture="compare", key="n"
    )
    wh.stage("people", "select *, 9 - id as code from {source}")
    steps = [*CHOICES, "hook", "swap staging", *["revert", "undo", "partial run"] * 2, "load"]
    rng.shuffle(steps)

    for number, step in enumerate(["load", "load", *steps]):
        if step == "revert" and earlier:
            now = earlier.pop()
        elif step in (*CHOICES, "partial run"):
            edit = step if step in CHOICES else rng.choice(list(CHOICES))
            earlier.append(now)
            now = now | {edit: rng.choice([option for option in CHOICES[edit] if option != now[edit]])}
        write_project(wh, now)
        if step == "partial run":
            chosen = rng.choice(["stg_orders", "fct_orders", "stg_orders+", "dim_person fct_orders"])
            wh.start("run", "--select", chosen, program="dbt").communicate()  # it may rightly fail
            now = rng.choice([now, earlier[-1]])
            write_project(wh, now)
        if step in ("load", "undo") or rng.random() < 0.5:
            load(wh, rng, number)
        wh.run("refresh", "--accept-deletes", "files")
        if step == "undo":
            wh.run("undo", "--yes")

        assert contents(wh) == rebuilt(wh), f"step {number}: {step}, {now}"
        for key, person in wh.query("select person_key, id from dim_person"):
            assert members.setdefault(key, person) == person, f"step {number}: {step}"
