"""What a column's value is made of, in SQL that people write by hand."""

import pytest

from whctl.lineage.tracing import Tracer

TABLES = {
    ("warehouse", "main", "t"): dict.fromkeys(["id", "a", "b", "tags", "_op", "_seq"], "varchar"),
    ("warehouse", "main", "u"): dict.fromkeys(["id", "c"], "varchar"),
}


def trace(query):
    traced = Tracer(TABLES, "warehouse").read(query).trace("x")
    return " ".join(sorted({f"{address[-1]}.{column}" for address, column in traced.inputs})), traced


@pytest.mark.parametrize(
    ("query", "sources"),
    [
        ("with w as (select * rename (a as y) from t) select Y as X from w", "t.a"),
        ("select * replace (b as x) from (select a as x, b from t)", "t.b"),
        ("select a + 1 as y, y * c as x from t join u using (id)", "t.a u.c"),
        ("select a as x, b from t union all select c, c from u union all (select null, id from u)", "t.a u.c"),
        ("select b, a as x from t union all select id as x, c from u", "t.a u.c"),
        (
            "select a as x from t union all by name select id, c as x from u union all by name select b from t",
            "t.a u.c",
        ),
        ("select a as x from t except select c from u", "t.a"),
        ("select lag(a) over (partition by id order by b) as x from t", "t.a"),
        ("select sum(a) over w as x from t window w as (order by b)", "t.a"),
        ("select row_number() over (order by b) as x from t", ""),
        ("select arg_max(a, b) || string_agg(tags, ',' order by id) as x from t", "t.a t.tags"),
        ("select count(*) as x from t", ""),
        ("select count(*) filter (where b = 1) as x from t", "t.b"),
        ("select case when _op = 'upsert' and _seq > 0 then a end as x from t where b > 0", "t.a"),
        ("select (select max(c) + t.a from u where u.id = t.id) as x from t", "t.a u.c"),
        ("select x from t, unnest(tags) as each (x)", "t.tags"),
        ("select x from t, lateral (select a || b as x)", "t.a t.b"),
        ("select x from t as renamed (k, x)", "t.a"),
        ("select list_transform(tags, lambda b: b + 1) as x from t", "t.tags"),
        ("with recursive r (x) as (select a from t union all select x + c from r, u) select x from r", "t.a u.c"),
        ("from t select a as x qualify row_number() over (order by b) = 1", "t.a"),
    ],
)
def test_a_value_comes_from_its_operands_and_not_from_what_orders_or_filters_rows(query, sources):
    found, traced = trace(query)
    assert (found, traced.gaps) == (sources, [])


def test_expressions_are_listed_in_the_order_in_which_they_apply():
    _, traced = trace("with w as (select upper(t.a) as y from t) select trim(w.y) || '!' as x from w")
    assert traced.formulas == ["y = upper(a)", "x = trim(y) || '!'"]


@pytest.mark.parametrize(
    "query",
    [
        "select x from read_csv('some.csv')",
        "select columns('^[ab]$') as x from t",
        "select to_json(t) as x from t",
        "select * from (pivot t on a using sum(b))",
        "select x from t pivot (sum(b) for a in ('x'))",
        "select a as x from t union all select * from read_csv('some.csv')",
        "select a as y from t",
        "select from from",
    ],
)
def test_what_cannot_be_followed_is_said_and_not_guessed(query):
    assert trace(query)[1].gaps
