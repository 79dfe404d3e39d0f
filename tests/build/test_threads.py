"""dbt may build with any number of threads."""


def test_dimensions_that_number_placeholders_of_one_snapshot_give_each_its_own_key(wh):
    wh.write("profiles.yml", (wh.root / "profiles.yml").read_text().replace("threads: 2", "threads: 6"))
    wh.declare("people", {"id": "integer", "name": "varchar"}, capture="compare", key="id")
    wh.stage("people")
    wh.dimension("person", "id", "stg_people")
    wh.csv("people.csv", "id,name", "1,Ann")
    roles = ["buyer", "payer", "owner", "agent"]
    for role in roles:
        wh.declare(role, {"id": "integer", "n": "integer"}, capture="compare", key="id")
        wh.stage(role)
        wh.model(f"dim_{role}", f"{{{{ dimension('person_history', key='k', infer_from={{'stg_{role}': 'id'}}) }}}}")
    for load in (1, 2):
        for place, role in enumerate(roles, 1):
            wh.csv(f"{role}.csv", "id,n", *(f"{100 * place + n},0" for n in range(load)))
        wh.run("refresh")
        members = " union all ".join(f"select k from dim_{role} where is_inferred" for role in roles)
        assert wh.query(f"select count(*), count(distinct k) from ({members})") == [(4 * load, 4 * load)]
