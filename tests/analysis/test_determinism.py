import duckdb
import pytest

from whctl.analysis.determinism import of_expression
from whctl.analysis.functions import built_in_functions


@pytest.mark.parametrize(
    "text",
    [
        "status <> 'now()' -- or today()",
        "upper(name) || coalesce(try_cast(code as date)::varchar, nullif(x, ''), ifnull(y, if(z, 1, 2)))",
        "year(day) = 2025 and date_trunc('month', day) < date '2025-02-01' and extract(dow from day) in (1, 2)",
        "age(ended, began) > interval 1 day and cast(x as decimal(8, 2)) > list_sum([1, 2])",
        "case when x < 0 then error('negative') end",
        "current_balance > 0 and list_transform(xs, lambda x: x + 1) = []",
    ],
)
def test_it_depends_on_the_row_alone(text):
    assert of_expression(text).is_of_the_row_alone


@pytest.mark.parametrize(
    "text",
    [
        *(
            "now()",
            "NOW ()",
            "today()",
            "current_date",
            "localtimestamp",
            "transaction_timestamp()",
            "get_current_time()",
        ),
        *(
            "age(born)",
            "ago(interval 1 day)",
            "random()",
            "uuidv7()",
            "nextval('s')",
            "getvariable('x')",
            "current_user",
        ),
        *("current_schema", "(from read_csv('a.csv'))", "(from glob('*'))", "(from range(9) using sample 1)"),
    ],
)
def test_it_changes_by_itself(text):
    assert of_expression(text).changing


@pytest.mark.parametrize("text", ["mine(x)", "x.mine()", "initcap(x)", "1 +* from"])
def test_what_is_not_understood_is_not_deterministic(text):
    assert not of_expression(text).is_deterministic


def test_a_table_is_told_from_a_cte_of_its_name():
    found = of_expression("x in (with a as (from a), b as (from a) select * from b, main.b, 'c.csv')")
    assert sorted(table.sql() for table in found.tables) == ['"c.csv"', "a", "main.b"]
    assert found.is_deterministic and not found.is_of_the_row_alone


def test_every_function_of_no_arguments_whose_value_moves_is_known_to():
    names = "select distinct function_name from duckdb_functions() where function_type in ('scalar', 'macro') and parameters = []"
    with duckdb.connect() as con:

        def value(name):
            try:
                return repr(con.execute(f'select cast("{name}"() as varchar)').fetchall())
            except duckdb.Error:
                return None

        moving = {name for (name,) in con.execute(names).fetchall() if value(name) != value(name)}
    assert {"now", "random"} <= moving <= built_in_functions().changing
