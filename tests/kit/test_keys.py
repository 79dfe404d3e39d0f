"""A surrogate key never comes to mean another member, and a durable id outlasts a restart."""

import pytest

PEOPLE = {"id": "integer", "code": "integer", "name": "varchar", "at": "date"}


def snapshot(wh, name, key="id", keep=()):
    entries = [
        f"  - {{name: {each}, relation: \"ref('stg_people')\", config: {{strategy: change_log, unique_key: {key}}}}}\n"
        for each in (name, *keep)
    ]
    wh.write("snapshots/histories.yml", "snapshots:\n" + "".join(entries))


@pytest.mark.long
def test_keys_follow_a_dimension_through_renames_removal_and_a_new_key(wh):
    def keys(dimension="dim_person"):
        wh.run("refresh")
        return dict(wh.query(f"select coalesce(name, id::varchar), k from {dimension} where k > 0"))

    def dimension(history, name="dim_person"):
        wh.model(name, f"{{{{ dimension('{history}', key='k', infer_from={{'stg_visits': 'id'}}) }}}}")

    def remove(name):
        (wh.root / f"models/marts/{name}.sql").unlink()
        wh.stars.remove(name)
        wh.write("models/marts/_models.yml", "")

    wh.declare("people", PEOPLE, capture="compare", key="id", changed_at="at")
    wh.declare("visits", {"id": "integer"}, capture="static")
    wh.stage("people")
    wh.stage("visits")
    wh.csv("visits.csv", "id", "7")
    wh.csv("people.csv", "id,code,name,at", "1,2,Ann,2025-03-01")
    snapshot(wh, "first")
    dimension("first")
    keys()
    wh.csv("people.csv", "id,code,name,at", "1,2,Ann,2025-03-01", "2,1,Bob,2025-03-01", "3,3,Cy,2025-01-01")
    snapshot(wh, "first", keep=["second"])  # which numbers Cy first
    known = {"Ann": 1, "7": 2, "Cy": 3, "Bob": 4}
    assert keys() == known

    dimension("second")
    assert "has yet to take over" in wh.spawn("run", "-s", "dim_person", program="dbt", status=1).out
    assert keys() == known

    remove("dim_person")
    wh.write("snapshots/histories.yml", "")
    wh.run("refresh")
    snapshot(wh, "third")
    dimension("third", "dim_human")
    assert keys("dim_human") == known

    snapshot(wh, "third", key="code")  # Ann now has the 2 that was Bob's
    wh.model("dim_human", "{{ dimension('third', key='k') }}")
    assert keys("dim_human") == {"Cy": 3, "Bob": 5, "Ann": 6}


def test_a_junk_dimension_keeps_its_keys_under_a_new_name_and_not_for_other_columns(wh):
    def keys(name, column):
        for path in (wh.root / "models/marts").glob("dim_*.sql"):
            path.unlink()
        wh.stars.clear()
        wh.model(name, f"{{{{ junk_dimension('stg_flags', key='k', columns='{column}') }}}}")
        wh.run("refresh")
        return dict(wh.query(f"select {column}, k from {name} where k > 0"))

    wh.declare("flags", {"gift": "varchar", "rush": "varchar"}, capture="append", from_="flags_*")
    wh.stage("flags")
    wh.csv("flags_1.csv", "gift,rush", "y,y")
    keys("dim_flags", "gift")
    wh.csv("flags_2.csv", "gift,rush", "n,y")
    assert keys("dim_options", "gift") == {"y": 1, "n": 2}
    assert keys("dim_options", "rush") == {"y": 3}


def test_durable_ids_survive_restarts(wh):
    def ids(*options):
        wh.run("refresh", *options)
        return dict(wh.query("select source_key, person from dim_xref where source = 'web'"))

    for table in ("pos", "web"):
        wh.declare(table, {"id": "integer", "email": "varchar"}, capture="compare", key="id")
        wh.stage(table, "select * replace (id + 100 as id) from {source}")
    sources = {table: {"model": f"stg_{table}", "key": "id"} for table in ("pos", "web")}
    wh.model("dim_xref", f"{{{{ match(sources={sources}, id='person', exact={{'same email': 'email'}}) }}}}")
    wh.csv("pos.csv", "id,email", "1,ann", "2,bob")
    wh.csv("web.csv", "id,email", "7,ann", "8,bob")
    wh.run("extract", "files.pos")
    wh.csv("pos.csv", "id,email", "1,ann")
    first = ids()

    assert ids("--restart", "files.pos") == first  # which forgets the record that gave Bob his id
    assert ids("--restart", "files") == first
    (wh.root / "warehouse.duckdb").unlink()
    assert ids()["107"] == first["107"]
