"""A query gives what the mirror, a real PostgreSQL, gives, or else an error."""

import os
import random
from datetime import date
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

from serving import generated

ANSWERED = Path(__file__).with_name("answered.sql").read_text().splitlines()[1:]
REFUSED = Path(__file__).with_name("refused.sql").read_text().splitlines()[1:]


def answer(con, query, parameters=None, **options):
    """Returns the columns' names and types, and the rows as the server's own text."""
    cursor = con.execute(query if parameters else query.encode(), parameters, **options)
    result = cursor.pgresult
    rows = [[result.get_value(row, column) for column in range(result.nfields)] for row in range(result.ntuples)]
    return [(each.name, 25 if each.type_code == 1043 else each.type_code) for each in cursor.description], rows


def by_value(found):
    """A numeric may have more zeros at its end."""
    columns, rows = found
    return columns, [
        [
            Decimal(cell.decode()) if cell and kind == 1700 else cell
            for cell, (_, kind) in zip(row, columns, strict=True)
        ]
        for row in rows
    ]


@pytest.mark.parametrize("query", ANSWERED)
def test_where_the_engines_differ_it_is_postgresqls_answer(con, mirror, query):
    for server in (con, mirror):
        server.execute("set time zone 'America/New_York'")
    assert by_value(answer(con, query)) == by_value(answer(mirror, query))
    assert con.execute(query.encode(), binary=True).fetchall() == mirror.execute(query.encode(), binary=True).fetchall()


@pytest.mark.parametrize("query", REFUSED)
def test_what_postgresql_refuses_is_refused(con, mirror, query):
    for server in (mirror, con):
        with pytest.raises(psycopg.DatabaseError):
            server.execute(query.encode())
    assert con.execute("select 1").fetchall() == [(1,)]


@pytest.mark.long
@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_generated_queries_give_the_mirrors_values(con, mirror, zone):
    count, refused, routed = int(os.environ.get("WHCTL_TEST_SEEDS", 250)), [], 0
    for server in (con, mirror):
        server.execute(f"set time zone '{zone}'")
    for seed in range(count):
        query = generated.query(random.Random(f"{zone} {seed}"))
        try:
            found = answer(con, query)
        except psycopg.DatabaseError as error:
            refused.append(f"{error}: {query}")
            continue
        assert by_value(found) == by_value(answer(mirror, query)), query
        routed += "agg_sales (" in con.execute(f"explain {query}".encode()).fetchone()[0]
    assert len(refused) <= count / 50 and routed, "\n".join(refused)


@pytest.mark.parametrize("mark", ["%t", "%b"])
def test_parameters_of_each_type_come_back_and_filter(con, mirror, mark):
    for row in mirror.execute("select * from odd where id < 3").fetchall():
        values = [value for value in row if not isinstance(value, list)]
        query = f"select {', '.join([mark] * len(values))}"
        assert con.execute(query, values).fetchall() == mirror.execute(query, values).fetchall()
    query = f"""select count(*), sum(amount) / {mark} from fct_sales join dim_customer using (customer_key)
        where city = any({mark}) and day >= {mark} and amount > {mark} and note is distinct from {mark} limit {mark}"""
    values = [3, ["Oslo", "x'); --"], "2024-02-01", Decimal("10.005"), None, 5]
    query = query.replace(f"day >= {mark}", "day >= %s")
    assert answer(con, query, values, prepare=True) == answer(mirror, query, values, prepare=True)


def test_a_large_result_keeps_its_order(con):
    found = con.execute("select n from generate_series(1, 300000) as n order by n % 7 desc, n").fetchall()
    assert [n for (n,) in found] == sorted(range(1, 300001), key=lambda n: (-(n % 7), n))


def test_what_might_differ_is_refused(con):
    assert con.execute("select local_day from zoned where id = 2").fetchall() == [(date(1999, 12, 31),)]
    con.execute("set time zone 'Asia/Tokyo'")
    for query, parameters in [
        ("select local_day from zoned", None),
        ("select count(*) from fct_sales group by distinct rollup (units), units", None),
        ("select round(amount, %s) from fct_sales", [None]),
    ]:
        with pytest.raises(psycopg.errors.FeatureNotSupported):
            con.execute(query, parameters)
