"""Audit explains only the differences that it has counted, and fails on any remainder."""


def test_each_thing_that_staging_does_is_counted_and_a_state_that_outlived_its_source_fails(wh):
    def lines():
        return [(line["what"], line["rows"], line["sums"].get("n")) for line in wh.audit()["fct_rows"]]

    wh.declare("rows", {"id": "integer", "n": "integer"}, capture="compare", key="id")
    wh.stage(
        "rows",
        """select id, part, n, case when n = 1 then 'delete' when n = 100 then 'upsert' else _op end as _op, _changed_at, _batch_id, _seq
        from {source}, unnest(if(n = 10, [1, 2], [1])) as parts (part)""",
    )
    wh.model(
        "fct_rows",
        "select * replace (n + 1 as n) from ({{ fact('stg_rows', ['id', 'part'], measures='n') }}) where id <> 4",
    )
    wh.csv("rows.csv", "id,n", "1,1", "2,10", "3,100", "4,1000")
    wh.run("extract")
    wh.csv("rows.csv", "id,n", "1,1", "2,10", "4,1000", "4,1000")
    wh.run("refresh")
    assert [line[:2] for line in lines()] == [
        ("files.rows", 3),
        ("split into several rows by stg_rows", 1),
        ("marked as deleted by stg_rows", -1),
        ("deleted at the source, and kept by stg_rows", 1),
        ("left out by the SQL around the macro", -1),
        ("changed by the SQL around the macro", 0),
        ("fct_rows", 3),
    ]
    assert ("exact repeats", -1) in [(line["what"], line["rows"]) for line in wh.audit()["files.rows"]]

    # As a table that a stale build left: it never saw order 2 change.
    wh.stage("rows", "{{ config(materialized='table') }} select *, 1 as part from {source}")
    wh.csv("rows.csv", "id,n", "1,1", "2,20", "4,1000")
    wh.run("refresh")
    wh.tamper("delete from staging.stg_rows where n = 20; update fct_rows set n = 11 where id = 2")
    [problem] = [line for line in wh.audit("--no-source", status=1)["fct_rows"] if line["kind"] == "problem"]
    assert problem["what"] == "1 live row of stg_rows came from no live row of its source"
