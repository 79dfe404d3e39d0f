import duckdb
import pytest
from whctl.build.row_wise import row_wise

ROW_WISE = [
    "select * from LOG",
    "select id, upper(name) || 'x' as name, try_cast(name as date), list_sum([id]) from LOG where id > 0",
    "with a as (select * from LOG), b as (select * from (select id from a)) select * from b",
    "select l.*, s.code from LOG as l left join SEED as s on s.code = l.name",
    "select * from LOG where name in (select code from SEED)",
    "select * from memory.main.below",
]
NOT_ROW_WISE = [
    "select *, row_number() over () from LOG",
    "select distinct * from LOG",
    "select id, name from LOG group by all",
    "select * from LOG limit 5",
    "select * from LOG using sample 5",
    "select * from LOG qualify row_number() over (partition by id) = 1",
    "select * from LOG union select * from LOG",
    "select * from LOG where id not in (select id + 1 from LOG)",
    "with a as (select * from LOG) select * from a where exists (select 1 from a as b where b.id > a.id)",
    "with a as (select * from LOG), b as (select * from LOG) select a.* from a anti join b on a.id < b.id",
    "select l.* from LOG as l left join memory.main.other as o on o.id = l.id",
    "select l.* from LOG as l right join SEED as s on s.code = l.name",
    "select l.* from LOG as l positional join SEED",
    "select l.* from SEED as s left join LOG as l on s.code = l.name",
    "select * from LOG cross join range(3)",
    "select * from memory.main.other",
    "select * from memory.main.ranked",
    "select *, mine(id) from LOG",
    *(
        f"select *, {value} as x from LOG"
        for value in ["now()", "today()", "current_date", "localtimestamp", "random()", "uuid()", "age(date '2020-01-01')",
                      "transaction_timestamp()", "get_current_timestamp()", "getvariable('x')", "uuidv7()"]
    ),
]  # fmt: skip


@pytest.fixture(scope="module")
def digest():
    con = duckdb.connect()
    con.execute("""
        create table log (id integer, name varchar); create table other (id integer); create table seed (code varchar);
        create macro mine(x) as (select max(id) from log);
        create view below as select * from memory.main.log;
        create view ranked as select *, rank() over (order by id) from memory.main.log""")

    def digest(query):
        con.execute(
            "create or replace view staged as "
            + query.replace("LOG", "memory.main.log").replace("SEED", "memory.main.seed")
        )
        tables = {"view": '"memory"."main"."staged"', "log": '"memory"."main"."log"', "verdict": "verdict"}
        row_wise(con, tables, seeds=['"memory"."main"."seed"'])
        return con.execute("from verdict").fetchall()[0][0]

    return digest


def test_each_view_that_maps_rows_one_by_one_has_a_digest_of_its_own(digest):
    assert [query for query in ROW_WISE if not digest(query)] == []
    assert len(set(map(digest, ROW_WISE))) == len(ROW_WISE)


def test_a_view_whose_old_rows_could_change_has_none(digest):
    assert [query for query in NOT_ROW_WISE if digest(query)] == []
