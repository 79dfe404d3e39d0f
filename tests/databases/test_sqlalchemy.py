"""Any other database, through SQLAlchemy. Firebird stands for them."""

import os
import tracemalloc
from datetime import date, datetime, time
from decimal import Decimal

import pytest

from harness import Warehouse
from servers import on

pytestmark = on("firebird")

# The source's type, a value, the declared type, and what lands.
VALUES = [
    ("numeric(18,4)", "-92233720368547.7580", "decimal(18,4)", Decimal("-92233720368547.7580")),
    ("decimal(18,2)", "1234567890123456.78", "decimal(18,2)", Decimal("1234567890123456.78")),
    ("bigint", "9223372036854775807", "bigint", 2**63 - 1),
    ("double precision", "0.1e0 + 0.2e0", "double", 0.1 + 0.2),
    ("timestamp", "'2025-03-01 10:00:00.1234'", "timestamp", datetime(2025, 3, 1, 16, 0, 0, 123400)),
    ("date", "'0044-03-15'", "date", date(44, 3, 15)),
    ("time", "'09:05:00.25'", "time", time(9, 5, 0, 250000)),
    ("boolean", "false", "boolean", False),
    ("varchar(20)", "'007 é😀 % :x'", "varchar", "007 é😀 % :x"),
    ("blob sub_type text", "rpad(cast('é' as blob sub_type text), 70000, 'x')", "varchar", "é" + "x" * 69999),
    ("blob", "x'00ff'", "blob", b"\0\xff"),
]


def test_values_land_exactly_under_any_name(wh, db):
    columns = ", ".join(f'"Col {n}%" {case[0]}' for n, case in enumerate(VALUES))
    db.run(f'create table "order" (id int primary key, {columns})', 'insert into "order" (id) values (2)')
    db.run(f"""insert into "order" values (1, {", ".join(case[1] for case in VALUES)})""")
    declared = {f"c{n}": (case[2], {"from": f"Col {n}%"}) for n, case in enumerate(VALUES)}
    db.follow("t", {"id": "bigint"} | declared, "compare", from_="order", timezone="America/Chicago")
    wh.run("extract")
    assert wh.landed(f"select {', '.join(declared)} from db.t order by id") == [
        tuple(case[3] for case in VALUES),
        (None,) * len(VALUES),
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"capture": "compare"},
        {"capture": "static"},
        {"capture": "timestamp", "changed_at": "changed"},
        {"capture": "window", "period": "sold_on", "window": "7d"},
    ],
    ids=lambda settings: settings["capture"],
)
def test_each_technique_that_compares_follows_the_table(wh, db, settings):
    db.run("create table t (id int primary key, v varchar(9), sold_on date, changed timestamp)")
    db.run(
        *(f"insert into t values ({n}, 'a', current_date - {n * n}, timestamp '2025-01-0{n + 1}')" for n in range(6))
    )
    db.follow("t", {"id": "bigint", "v": "varchar", "sold_on": "date", "changed": "timestamp"}, **settings)
    wh.run("extract")
    db.run("update t set v = 'b', changed = '2025-01-05 10:00' where id = 1", "delete from t where id = 2")
    db.run("insert into t values (9, 'c', current_date, null)")
    wh.run("extract")
    assert sorted(wh.log("db.t", "id, v, _op")[6:]) == [(1, "b", "upsert"), (2, "a", "delete"), (9, "c", "upsert")]


def test_init_models_it_and_no_password_is_shown(wh, db):
    db.run(
        "create table shops (id int primary key, name varchar(9))",
        "create table sales (id int primary key, at_shop int references shops (id), sold_on date, amount decimal(9,2))",
        "create view large as select * from sales where amount > 1.9",
        "insert into shops values (1, 'north')",
        "insert into sales values (1, 1, '2025-01-01', 1.50)",
        "insert into sales values (2, 1, '2025-01-02', 2)",
    )
    assert "a view" in wh.run("profile", db.url).out
    wh.run("init", "made", "--from", db.url)
    made = Warehouse(wh.root / "made")
    made.run("refresh")
    made.audit()
    assert made.query("select name, sum(amount) from fct_sales join dim_shops using (shops_key) group by 1") == [
        ("north", Decimal("3.50"))
    ]
    password = os.environ["FIREBIRD_PASSWORD"]
    refused = wh.run("profile", db.url.replace("${FIREBIRD_PASSWORD}", password + "x"), status=1).err
    assert ("cannot connect" in refused, password in refused) == (True, False)


def test_what_it_cannot_do_is_named(wh, db):
    db.run("create table t (id int primary key)")
    db.declare("t", {"id": "bigint"}, "log", key="id")
    assert "Use `timestamp` or `compare`" in wh.run("extract", status=2).err
    db.run('create table "t" (id int)', 'create table u ("id" int, id int)')
    for table in "tu":
        db.declare(table, {"id": "bigint"}, "static")
        assert "differ only in case" in wh.run("extract", f"db.{table}", status=1).err
    assert "no dialect for nosuch://" in wh.run("profile", "nosuch://a:b@localhost/c", status=2).err
    assert "the module oracledb" in wh.run("profile", "oracle+oracledb://a:b@localhost/?service_name=c", status=2).err


def test_a_table_is_not_held_in_memory(wh, db):
    rows, width = 4000, 8000
    db.run(f"create table t (id int, v varchar({width}))")
    db.declare("t", {"id": "bigint", "v": "varchar"}, "static")
    wh.run("extract")
    db.run(f"""execute block as declare n int = 0; begin
        while (n < {rows}) do begin insert into t values (:n, rpad('', {width}, 'x')); n = n + 1; end end""")
    tracemalloc.start()
    try:
        wh.run("extract")
        assert tracemalloc.get_traced_memory()[1] < rows * width / 3
    finally:
        tracemalloc.stop()
    assert wh.landed("select count(*) from db.t") == [(rows,)]
