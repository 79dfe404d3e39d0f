import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from trino.exceptions import TrinoUserError

from forks import dying, forked
from on_trino import OnTrino
from whctl.config.project import find_project
from whctl.engines.trino.cluster import Cluster, ClusterError

pytestmark = pytest.mark.xdist_group("small")

SEEN = "select (select count(*) from dim_person), (select sum(n) from fct_sales), (select count(*) from fct_sales)"
KEYS = "select who, town, person_key from dim_person order by person_key"


def test_readers_keep_the_last_load_through_a_failed_test_and_a_kill_at_each_step(wh, monkeypatch):
    there = OnTrino(wh, "faults", monkeypatch)
    wh.declare("people", {"who": "integer", "town": "varchar"}, capture="compare", key="who")
    wh.declare(
        "sales", {"id": "integer", "who": "integer", "n": "integer"}, capture="append", key="id", from_="sales_*"
    )
    wh.stage("people")
    wh.stage("sales")
    wh.dimension("person", "who", "stg_people")
    wh.fact("sales", grain="id", dimensions={"person_key": {"to": "dim_person"}}, measures=["n"])
    wh.write("tests/dbt/all_there.sql", "select * from {{ ref('fct_sales') }} where person_key = -1")
    (wh.root / "models/marts/calendar/dim_time.sql").write_text("{{ config(enabled=false) }}")
    wh.csv("people.csv", "who,town", "1,Ayr", "2,Bath")
    wh.csv("sales_1.csv", "id,who,n", "1,1,1", "2,2,10")
    wh.model("extra", "select 1 as n")
    wh.model("gone", "select 1 as n")
    wh.write("seeds/codes.csv", "n\n1\n")
    wh.write("seeds/codes.yml", "seeds: [{name: codes, config: {schema: main}}]")
    profile = wh.root / "profiles.yml"
    profile.write_text(
        profile.read_text().replace("staging_catalog:", "keep_snapshots_days: 0\n        staging_catalog:")
    )
    there.run("refresh")
    assert there.query(SEEN) == [(3, 11, 2)]
    keys = there.query(KEYS)
    [(first_snapshot,)] = there.query('select snapshot_id from main."fct_sales$refs"')
    [(first_view,)] = there.query("select view_definition from information_schema.views where table_name = 'fct_sales'")

    # A mistake that loses a member, and gives the dimension another shape.
    wh.dimension("person", "who", "stg_people", where="who <> 1")
    wh.stage("people", "select who, _op, _changed_at, _batch_id, _seq from {source}")
    wh.model("extra", "{{ config(materialized='view') }} select 2 as n")
    wh.model("gone", "{{ config(materialized='ephemeral') }} select 2 as n")
    wh.write("seeds/codes.csv", "n\n2\n")
    assert "Test all_there failed on 1 row:\n  id: 1, person_key: -1" in there.run("refresh", status=1).err
    assert (there.query(SEEN), there.query(KEYS)) == ([(3, 11, 2)], keys)
    assert there.query("select extra.n, gone.n, codes.n from extra, gone, codes") == [(1, 1, 1)]
    assert "The last refresh failed" in there.run("status", "--check", status=1).out
    wh.dimension("person", "who", "stg_people")
    wh.stage("people")

    def kill(place, when=lambda *arguments: True):
        assert forked(there, "refresh", prepare=dying(place, when)).status == -9

    wh.csv("people.csv", "who,town", "1,Ayr", "2,Cork")
    wh.csv("sales_2.csv", "id,who,n", "3,1,100")
    kill(
        "after whctl.engines.trino.cluster:Cluster.rows",
        lambda _, query: query.startswith("insert into") and "sales" in query,
    )
    assert there.query(SEEN) == [(3, 11, 2)]
    kill("before whctl.engines.trino.views:write_record")
    assert there.query(SEEN) == [(3, 11, 2)]

    wh.csv("sales_3.csv", "id,who,n", "1,1,1000")
    statement = "dbt.adapters.trino.connections:ConnectionWrapper.execute"
    kill(f"after {statement}", lambda _, query, *rest: 'delete from "faults"."main"."fct_sales"' in query)
    assert there.query("select count(*) from main.fct_sales") < [(3,)]
    assert there.query(SEEN) == [(3, 11, 2)]
    kill("after whctl.engines.trino.views:write_record")
    assert there.query(SEEN) == [(4, 1110, 3)]

    there.run("refresh")
    assert there.query(SEEN) == [(4, 1110, 3)]
    assert there.query(KEYS)[:3] == keys
    assert there.query("select id, n from landing_files.sales order by _seq") == [(1, 1), (2, 10), (3, 100), (1, 1000)]
    assert there.query("select extra.n, codes.n from extra, codes") == [(2, 2)]
    assert ("gone",) not in there.query("show tables")
    assert "Nothing to do" in there.run("refresh").out

    # However long a query took to plan, it cannot set a view of an earlier load beside those of this one.
    stale = first_view.replace(str(first_snapshot), "0").replace("FOR VERSION AS OF 0", "")
    for query in (
        "select count(*) from stale",
        "select * from stale where id = 99",
        "select * from dim_person, stale limit 1",
    ):
        with pytest.raises(TrinoUserError, match="published another load"):
            there.query(f"with stale as ({stale}) {query}")

    # Only what is touched is built. Small files are merged, and the snapshots before the published one are gone.
    there.query("create table _whctl.spare (n integer)")
    for _ in range(13):
        there.query("insert into _whctl.spare values 1")
    wh.csv("sales_4.csv", "id,who,n", "3,2,100")
    assert re.findall(r"Building (\w+)", there.run("refresh").err) == ["fct_sales"]
    assert there.query('select count(*), sum(record_count) from _whctl."spare$files"') == [(1, 13)]
    assert (first_snapshot,) not in there.query('select snapshot_id from main."fct_sales$snapshots"')
    assert there.query(SEEN) == [(4, 1110, 3)]

    assert json.loads(there.run("query", "select sum(n) as n from fct_sales;", "--format", "json").out) == [{"n": 1110}]
    assert "only reads" in there.run("query", "/* select */ delete from main.fct_sales", status=2).err
    assert "does not work on Trino" in there.run("undo", status=2).err
    assert "Every difference is explained" in there.run("audit").out
    there.query("update main.fct_sales set n = 7 where id = 2")
    assert "id=2: n is 7, not 10" in there.run("audit", "--no-source", status=1).out
    there.query("update landing_files.sales set n = 7 where id = 2")
    assert "is not as it landed" in there.run("audit", "--no-source", status=1).out


def test_a_load_cancels_leftover_writes_to_its_catalog_and_nothing_else(wh, monkeypatch):
    OnTrino(wh, "faults", monkeypatch).query("create schema main")
    cluster = Cluster(find_project(wh.root, "trino"))
    cluster.rows("create table main.t as select * from unnest(sequence(1, 10000)) as t (n)")
    table = '"faults"."main"."t"'
    endless = f"select max(a.n + b.n + c.n) as n from {table} as a, {table} as b, {table} as c"
    running = """
        select query_id from system.runtime.queries where query like '%a.n + b.n%' and state = 'RUNNING' and query not like '%runtime%'"""
    with ThreadPoolExecutor() as pool:
        write, read = (pool.submit(cluster.rows, query) for query in (f"insert into {table} {endless}", endless))
        while len(cluster.rows(running)) < 2 and not (write.done() or read.done()):
            pass
        cluster.stop_leftovers()
        left = cluster.rows(running)
        for (query,) in left:
            cluster.rows(f"call system.runtime.kill_query('{query}', 'by the test')")
    assert len(left) == 1
    with pytest.raises(ClusterError, match="left over"):
        write.result()
    with pytest.raises(ClusterError, match="by the test"):
        read.result()
