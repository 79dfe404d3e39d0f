import pytest
from sqlglot import exp, parse_one

from whctl.analysis.column_values import NotUnderstoodError, value_of


def code_in(query):
    def value_in(table, name):
        return exp.column(name) if table.name == "t" and name in ("code", "name") else None

    found = value_of(parse_one(query, "duckdb"), "code", value_in)
    return found and found.sql("duckdb").lower()


@pytest.mark.parametrize(
    ("query", "value"),
    {
        "select * from t": "code",
        "from t": "code",
        "select name from t": None,
        "select * exclude (code) from t": None,
        "select * rename (code as sku) from t": None,
        "select * exclude (code) rename (name as code) from t": "name",
        "select * replace (lower(code) as code) from t": "lower(code)",
        "select s.*, 1 as n from seed join t as s using (name)": "code",
        "select *, lower(code) as code from t": "code",
        "select lower(code) as clean, clean as code from t": "lower(code)",
        "select upper(name) as name, name as code from t": "name",
        "with c as (select trim(code) as clean from t) select lower(clean) as CODE from c": "lower(trim(code))",
        "select n * 2 as code from (select code + 1 as n from t) as c": "(code + 1) * 2",
    }.items(),
)
def test_a_column_is_followed_to_its_table(query, value):
    assert code_in(query) == value


@pytest.mark.parametrize(
    "query",
    [
        "select lower(columns('code')) from t",
        "select code from t union all select name from t",
        "select seed.code from t join seed using (name)",
        "select (select max(code) from t) as code from t",
        "select * from t as renamed (name, code)",
    ],
)
def test_what_cannot_be_followed_is_not_guessed(query):
    with pytest.raises(NotUnderstoodError):
        code_in(query)
