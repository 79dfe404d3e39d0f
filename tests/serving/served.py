"""A real `whctl serve`, a real mirror, and a small star whose values are awkward for one of the two engines."""

import io
import random
import re
import secrets
import sys
from contextlib import contextmanager
from datetime import datetime, timedelta
from unittest.mock import patch
from urllib.parse import urlsplit

import psycopg

import servers
from harness import Warehouse

PASSWORD = "pä ss:w0rd'x"
SALES = {"sale": "integer", "customer_id": "integer", "day": "date", "sold_at": "timestamp", "units": "integer"}
SALES |= {"amount": "decimal(10,2)", "rate": "decimal(7,4)", "mass": "double", "is_gift": "boolean", "note": "varchar"}
NOTES = ["a", "B", "b ", "É", "ß", "10", "9", "x_y", "50%", "it's", r"a\b", "日本"]
ODD = r"""select * from (values
    (1, true, 1::tinyint, 2::smallint, 3::bigint, 4::hugeint, 1.5::float, 0.1::double, 12.30::decimal(38, 10), 'a"b,c' || chr(10) || '\.',
        date '2024-02-29', time '01:02:03.5', timestamp '2024-02-29 01:02:03.000004', timestamptz '2024-06-01 12:00:00+00',
        interval '14 months 3 days 04:05:06.7', uuid '00000000-0000-0000-0000-000000000001', '\x00\xFF'::blob, [1, 2]),
    (2, false, -128, -32768, -9223372036854775808, 12345678901234567890123, 1e-7::float, 1e21, -0.0000000001, '',
        date '9999-12-31', time '23:59:59', timestamp '0001-01-01', timestamptz '1999-12-31 23:59:59.25+00',
        interval '-1 month' + interval '2 days' - interval '3 seconds', uuid 'ffffffff-0000-0000-0000-000000000001', ''::blob, []),
    (3, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null),
    (3, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null)
) as t (id, flag, tiny, small, big, huge, single, dbl, exact, "Odd ""name", day, clock, moment, instant, span, guid, bytes, list)"""


def write_sales(wh, count=1500, seed=0):
    """Other seeds change one sale in fifty."""
    rows = []
    for sale in range(count):
        rng = random.Random(f"{sale} {seed if sale % 50 == 0 else 0}")
        at = datetime(2023, 11, 1) + timedelta(seconds=rng.randrange(500 * 86400))
        values = [
            at,
            rng.randint(-3, 9),
            f"{rng.randint(-500, 99999) / 100:.2f}",
            f"{rng.randrange(20000) / 10000:.4f}",
        ]
        values += [rng.randrange(-80, 8000) / 8, rng.random() < 0.2, rng.choice(NOTES)]
        rows.append(
            ",".join(map(str, [sale, rng.randrange(22), at.date(), *("" if rng.random() < 0.1 else v for v in values)]))
        )
    wh.csv("sales.csv", ",".join(SALES), *rows)


def shop(root, *, aggregate=True):
    wh = Warehouse.new(root)
    customer = {
        "customer_id": "integer",
        "email": ("varchar", {"personal": True}),
        "city": "varchar",
        "region": "varchar",
    }
    wh.declare("customer", customer, capture="compare", key="customer_id")
    wh.declare("sales", SALES, capture="compare", key="sale")
    wh.stage("customer")
    wh.stage("sales")
    wh.dimension("customer", "customer_id", arguments="hierarchies={'places': ['city', 'region']}")
    roles = {"customer_key": {"to": "dim_customer"}}
    wh.fact(
        "sales",
        grain="sale",
        occurred_at="day",
        dimensions=roles,
        dates={"date_key": "day"},
        measures=["units", "amount"],
    )
    if aggregate:
        wh.model("dim_month", "{{ derived_dimension('dim_date', 'month') }}")
        wh.model("dim_region", "{{ derived_dimension('dim_customer', 'region') }}")
        wh.model("agg_sales", "{{ aggregate('fct_sales', {'customer_key': 'dim_region', 'date_key': 'dim_month'}) }}")
    table = "{{ config(materialized='table') }}"
    wh.model("odd", table + ODD)
    wh.model("zoned", "{{ config(materialized='view') }} select id, instant::date as local_day from {{ ref('odd') }}")
    wh.model("collated", table + "select c collate nocase as c from (values ('a'), ('B'), ('A')) as t (c)")
    wh.model("contacts", table + "select upper(email) as shouted, city from {{ ref('dim_customer') }}")
    wh.write(
        "models/marts/_odd.yml",
        """models: [{name: odd, description: "It's odd", columns: [{name: id, description: "100% \\\\ new"}]}]""",
    )
    cities = [("Oslo", "north"), ("Ålesund", "north"), ("rome", "South"), ("Zug", "")]
    wh.csv("customer.csv", ",".join(customer), *(f"{n},c{n}@example.com,{','.join(cities[n % 4])}" for n in range(20)))
    write_sales(wh)
    return wh


def add_user(wh, name, *options, password=PASSWORD):
    with patch.object(sys, "stdin", io.StringIO(f"{password}\n")):
        return wh.run("user", "add", name, "--password-stdin", *options, status=None)


class Served:
    def __init__(self, wh, process, port):
        self.wh, self.process, self.port = wh, process, port

    def connect(self, user="boss", **options):
        own = {"host": "127.0.0.1", "port": self.port, "user": user, "password": PASSWORD, "dbname": "warehouse"}
        return psycopg.connect(**own | {"autocommit": True} | options)


@contextmanager
def serving(wh, *options):
    """`boss` sees personal columns, and `ann` does not. The server must end cleanly, having said nothing of a fault."""
    add_user(wh, "boss", "--sees-personal")
    add_user(wh, "ann")
    process = wh.start("serve", "--port", "0", *options)
    try:
        port = re.search(r":(\d+)/", process.stdout.readline())
        assert port, process.stderr.read()
        yield Served(wh, process, int(port[1]))
    finally:
        process.terminate()
        _, said = process.communicate(timeout=30)
    assert (process.returncode, said) == (0, "")


@contextmanager
def mirroring(wh, environment):
    """Gives the project a mirror in a new database, as a user who only owns that. Yields a function that connects to it."""
    admin, name = servers.address("postgres"), f"test_{secrets.token_hex(4)}"
    environment.setenv("MIRROR_PASSWORD", servers.PASSWORD)
    settings = (wh.root / "dbt_project.yml").read_text()
    url = f"postgresql://{name}:${{MIRROR_PASSWORD}}@{admin.hostname}:{admin.port}/{name}"
    wh.write("dbt_project.yml", settings.replace("\nvars:\n", f"\nvars:\n  mirror: {url}\n"))
    own = {
        "host": admin.hostname,
        "port": urlsplit(url).port,
        "user": name,
        "password": servers.PASSWORD,
        "dbname": name,
    }
    own |= {"autocommit": True, "options": "-c datestyle=ISO -c timezone=UTC -c search_path=main -c jit=off"}
    with psycopg.connect(admin.geturl(), autocommit=True) as con:
        con.execute(f"create user {name} password '{servers.PASSWORD}'")
        con.execute(f"create database {name} owner {name} template template0 encoding utf8 locale 'C.UTF-8'")
        try:
            yield lambda **other: psycopg.connect(**own | other)
        finally:
            con.execute(f"drop database {name} with (force)")
            con.execute(f"drop user {name}")
