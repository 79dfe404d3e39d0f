import pytest
import sqlglot

from whctl.analysis.change_logs import LogReading, Misread, Rows

HOLDS = {"log": Rows.CHANGES, "log2": Rows.CHANGES, "seed": Rows.FIXED, "this": Rows.OWN, "mart": Rows.OTHER}


def verdict(query):
    try:
        LogReading(lambda table: HOLDS[table.name]).require_passed_on(sqlglot.parse_one(query, "duckdb"))
    except Misread as misread:
        return misread.verb
    return None


@pytest.mark.parametrize(
    "query",
    [
        "from log",
        "select * replace (case when gone then 'delete' else if(back, 'upsert', _op) end as _op) from log",
        "select * replace (upper(name) as name), list_sum([id]) from log where id > 0 order by id",
        "with a as (select * from log), b as (select * from (select * from a)) select * from b",
        "with unused as (select count(*) from log) select * from log",
        "with log as (select count(*) from mart) select max(1) from log",
        "select l.*, s.code from log as l left join seed as s using (id)",
        "select l.* from seed join log as l using (id)",
        "select l.* from log as l asof left join (select id, max(n) as n from seed group by id) s on l.id >= s.id",
        "select *, (select max(n) from seed where seed.id = log.id) from log where id in (from seed)",
        "select log.*, item from log, unnest(items) as items (item), (values (1)) as one (n)",
        "select * from log union all select * from log2",
        "select * from log unpivot (n for kind in (a, b))",
        "select * from log where _batch_id > (select max(_batch_id) from this)",
        "select id, sum(n) from (select * from log as whctl_current_rows) join mart using (id) group by id",
        "select lag(n) over () from (select * from log as whctl_all_changes)",
    ],
)
def test_it_passes_each_change_on(query):
    assert verdict(query) is None


@pytest.mark.parametrize(
    ("query", "verb"),
    [
        ("select id, sum(n) from log group by id", "aggregates"),
        ("select count(*) from log", "aggregates"),
        ("with a as (select * from log group by all) select * from a", "aggregates"),
        ("select * from log pivot (sum(n) for id in (1))", "aggregates"),
        ("pivot log on id using sum(n)", "aggregates"),
        ("select *, sum(n) over (order by id) from log", "uses a window"),
        ("select * from log qualify row_number() over (partition by id) = 1", "uses a window"),
        ("select * from log order by rank() over ()", "uses a window"),
        ("select distinct * from log", "de-duplicates"),
        ("select distinct on (id) * from log", "de-duplicates"),
        ("from log union from log2", "de-duplicates"),
        ("from log except all from seed", "de-duplicates"),
        ("from log union all from mart", "adds other rows"),
        ("select * from (from log limit 5)", "takes only some"),
        ("select * from log using sample 5", "takes only some"),
        ("select * from log join log2 using (id)", "joins another"),
        ("with a as (from log) select * from a anti join a as b using (id)", "joins another"),
        ("select * from log join mart using (id)", "joins other rows"),
        ("select * from log join (select * from log2 as whctl_current_rows) using (id)", "joins other rows"),
        ("select * from seed left join log using (id)", "joins other rows"),
        ("select * from log full join seed using (id)", "joins other rows"),
        ("select * from log positional join seed", "joins other rows"),
        ("select * from (log join mart using (id))", "joins other rows"),
        ("select * from mart where id in (select id from log)", "looks things up"),
        ("select *, (select max(n) from log) from log", "looks things up"),
        ("select * from mart, lateral (select * from log where log.id = mart.id)", "looks things up"),
        ("select * from log where n > (select avg(n) from mart)", "compares other rows"),
        ("select * from log where _changed_at > (select max(_changed_at) from this)", "compares other rows"),
        ("select * replace (0 as _seq) from log", "replaces the _seq"),
        ("select * replace (upper(_op) as _op) from log", "gives a value other"),
        ("select * replace (case when gone then 'delete' end as _op) from log", "gives a value other"),
        ("with recursive r as (from log union all from r) from r", "recurses"),
    ],
)
def test_anything_else_is_named(query, verb):
    assert (verdict(query) or "").startswith(verb)
