"""Ann is customer 1. Each of her values has the marker in it, and nobody else's does."""

import json
import os
import signal
import subprocess
import sys

import duckdb
import openpyxl
import pytest
import yaml

from privacy.searching import assert_gone, files_with, tables_with

MARK = "Zq9x"
PERSONAL = ("varchar", {"personal": True})
CUSTOMER = {"customer_id": "integer", "name": PERSONAL, "email": PERSONAL, "city": "varchar"}
ORDER = {"order_id": "integer", "customer_id": "integer", "ship_name": PERSONAL, "day": "date", "amount": "integer"}
ANN, BO = f"1,Ann {MARK},{MARK}@example.com", "2,Bo Lee,bo@example.com"


def customers(wh, *rows, day="2025-01-01", header="customer_id,name,email,city"):
    wh.csv(f"customers_{day}.csv", header, *rows)


def shop(wh, customer=CUSTOMER):
    wh.declare("customers", customer, capture="compare", key="customer_id", from_="customers_*.csv")
    wh.declare("orders", ORDER, capture="append", key="order_id", from_="orders_*.csv")
    customers(wh, f"{ANN},Oslo", f"{BO},Rome")
    wh.csv("orders_1.csv", ",".join(ORDER), f"10,1,Mrs {MARK},2025-01-05,20", "11,2,Mr Lee,2025-02-06,30")
    wh.stage("customers")
    wh.stage("orders")
    wh.dimension("customers", "customer_id")
    role = {"customers_key": {"to": "dim_customers", "on": "customer_id"}}
    wh.fact("orders", grain=["order_id"], occurred_at="day", dimensions=role, measures=["amount"])


def forget(wh, *arguments, **options):
    return wh.run("forget", *(arguments or ["files.customers", "customer_id=1"]), "--yes", **options)


def sales(wh):
    return wh.query(
        "select city, name, ship_name, amount from fct_orders join dim_customers using (customers_key) order by order_id"
    )


@pytest.mark.long
def test_a_person_is_gone_from_every_place_and_does_not_come_back(wh):
    """It builds few models, so that one project can hold every place."""
    shop(wh, CUSTOMER | {"nickname": "varchar"})
    header = "customer_id,name,email,city,nickname"
    customers(wh, f"{ANN},Oslo,{MARK}y", f"{BO},Rome,Bobo", header=header)
    wh.run("extract")
    wh.run("extract", "--restart", "files.customers")
    rules = {"a short name": {"holds": "length(name) < 8", "else": "warn"}}
    wh.model(
        "stg_clean", f"{{{{ cleanse('stg_customers', key='customer_id', split={{'name': 'name'}}, rules={rules}) }}}}"
    )
    wh.dimension("customers", "customer_id", "stg_clean", type_0=["email"])
    wh.model("dim_names", "{{ mini_dimension('customers_history', key='name_key', columns=['name']) }}")
    stock = {
        "name": "stock",
        "relation": "ref('latest')",
        "config": {"strategy": "check", "check_cols": "all", "unique_key": "customer_id"},
    }
    wh.write("snapshots/stock.yml", yaml.safe_dump({"snapshots": [stock, stock | {"name": "removed"}]}))
    wh.model(
        "latest", "select customer_id, upper(name) as shouted, email, city from {{ current_rows('stg_customers') }}"
    )
    wh.model("seen", "{{ config(materialized='incremental') }} select now() as seen_at, * from {{ ref('latest') }}")
    wh.run("refresh")
    wh.run("refresh", "--target", "dev")
    wh.write("snapshots/stock.yml", yaml.safe_dump({"snapshots": [stock]}))
    wh.declare("customers", CUSTOMER, capture="compare", key="customer_id", from_="customers_*.csv")
    wh.model(
        "seen",
        "{{ config(materialized='incremental', full_refresh=false) }} select now() as seen_at, * from {{ ref('latest') }}",
    )
    customers(wh, f"1,Ann {MARK}son,new{MARK}@example.com,Bern", f"{BO},Rome", day="2025-02-01")
    bad = [
        f"12,1,{MARK} Jr,2025-03-01,ten",
        f"13,1,Ann {MARK},2025-03-01,1,5",
        "14,2,Mr Lee,2025-03-01,nine",
        "15,2,Mr Lee,x,y,z",
    ]
    wh.csv("orders_2.csv", ",".join(ORDER), *bad, "16,2,Mr Lee,2025-03-02,5")
    wh.run("refresh")
    [(then,)] = wh.landed("select cast(max(ended_at) as varchar) from _whctl.loads")
    wh.csv("orders_3.csv", ",".join(ORDER), f"17,1,Dr {MARK},2025-03-03,7", f"18,1,Sir {MARK},never,7")
    wh.run("refresh")
    wh.run("undo", "--yes")
    wh.run("query", "from dim_customers", "--known-at", then)
    wh.tamper(f"update _whctl.loads set cause = 'line 2: {MARK}@example.com' where load_id = 1", "landing")
    wh.run("docs")
    places = " ".join(tables_with(wh, MARK))
    for place in [
        "restarted.",
        "retired.",
        "undone.",
        ".rejects",
        "undone_rejects",
        ".loads",
        "earlier.",
        "broken_rules",
        "ignored_changes",
        "reserved_keys",
        "#parts",
        "#removed",
        "snapshots.stock",
        "main.seen",
    ]:
        assert place in places
    found = " ".join(files_with(wh, MARK))
    for file in (
        " landing.duckdb",
        " warehouse.duckdb",
        "dev/warehouse",
        "landing-dev/landing",
        ".whctl/past",
        "warehouse.html",
    ):
        assert file in found
    others = {
        "fct_orders": "order_id, customer_id, day, amount",
        "dim_customers where customer_id = 2": "*",
        "snapshots.stock where customer_id = 2": "*",
        "snapshots.stock": "customer_id, city, dbt_valid_from",
    }
    before = [wh.query(f"select {columns} from {rows} order by all") for rows, columns in others.items()]
    their_rejects = [row for row in wh.rejects("line, text, record") if "Lee" in row[2]]

    assert "no terminal" in wh.run("forget", "files.customers", "customer_id=1", status=2).err
    assert "files.customers" in tables_with(wh, MARK)
    said = forget(wh)

    assert_gone(wh, MARK)
    assert MARK.lower() not in (said.out + said.err).lower() and "backups" in said.out and "Still has" not in said.out
    assert [wh.query(f"select {columns} from {rows} order by all") for rows, columns in others.items()][:3] == before[
        :3
    ]
    assert set(before[3]) <= set(wh.query(f"select {others['snapshots.stock']} from snapshots.stock"))
    assert [row for row in wh.rejects("line, text, record") if "Lee" in row[2]] == their_rejects and len(
        their_rejects
    ) == 2
    assert sales(wh) == [("Oslo", None, None, 20), ("Rome", "Bo Lee", "Mr Lee", 30), ("Rome", "Bo Lee", "Mr Lee", 5)]

    landed, rejects = wh.log("files.customers"), wh.rejects("*")
    wh.run("extract", "--full")
    assert (wh.log("files.customers"), wh.rejects("*")) == (landed, rejects)
    (wh.root / "data/orders_3.csv").unlink()
    customers(wh, f"1,Old {MARK},old{MARK}@example.com,Kyiv", f"{BO},Rome", day="2024-12-01")
    wh.run("refresh", "--accept-undone", "files.orders")
    assert sales(wh)[-1] == ("Bern", None, None, 7)
    assert MARK not in wh.run("query", "from dim_customers", "--known-at", then).out
    assert any("forgotten" in line["what"] for line in wh.audit()["files.orders"])
    wh.run("undo", "--yes")
    assert_gone(wh, MARK)


@pytest.mark.long
def test_every_kind_of_source_keeps_them_out(wh):
    columns = {
        "id": "integer",
        "customer_id": ("integer", {"references": "db.customers"}),
        "note": PERSONAL,
        "at": "timestamp",
    }
    rows = [(1, 1, f"note {MARK}", "2025-01-01 00:00:00"), (2, 2, "other", "2025-01-01 00:00:00")]
    records = [dict(zip(columns, row, strict=True)) | {"op": "insert"} for row in rows]
    wh.sqlite(
        f"create table customers (id integer primary key, name text); insert into customers values (1, 'Ann {MARK}'), (2, 'Bo')"
    )
    wh.declare("customers", {"id": "integer", "name": PERSONAL}, "db", capture="compare", key="id")
    by_database = {"timestamp": {"changed_at": "at"}, "trigger": {}, "window": {"period": "at", "window": "9999d"}}
    for capture, settings in by_database.items():
        wh.sqlite(f"""create table by_{capture} (id integer primary key, customer_id integer, note text, at text);
            insert into by_{capture} values {", ".join(map(repr, rows))}""")
        wh.declare(f"by_{capture}", columns, "db", capture=capture, key="id", **settings)
    lines = [",".join(columns), *(",".join(map(str, row)) for row in rows)]
    for name, settings in {
        "static": {"capture": "static"},
        "keyless": {"capture": "append"},
        "overlap": {"capture": "append", "overlap": True},
    }.items():
        wh.csv(f"{name}.csv", *lines)
        wh.declare(name, columns, **settings)
    wh.write("data/events.jsonl", "\n".join(map(json.dumps, records)))
    wh.declare("events", columns, capture="feed", key="id", op="op", changed_at="at")
    book = openpyxl.Workbook()
    for row in [list(columns), *rows]:
        book.active.append(row)
    book.save(wh.root / "data/book.xlsx")
    duckdb.execute(f"copy (from '{wh.root}/data/static.csv') to '{wh.root}/data/typed.parquet'")
    for name in ("book", "typed"):
        wh.declare(name, columns, capture="compare", key="id", settle_seconds=0)
    wh.write("sources/api.py", f"def notes():\n    return {records!r}\n")
    wh.declare("notes", columns, "api", "sources/api.py", capture="compare", key="id")
    wh.run("capture", "install")
    wh.run("refresh")
    tables = [f"{source}.{table['name']}" for source, entry in wh.sources.items() for table in entry["tables"]]
    assert tables_with(wh, MARK) == sorted(tables) and files_with(wh, MARK) == ["landing.duckdb"]

    forget(wh, "db.customers", "id=1")
    assert_gone(wh, MARK)
    wh.run("extract", "--full")
    for table in tables[1:]:
        assert wh.log(table, "id, note") == [(1, None), (2, "other")], table
    for capture in by_database:
        wh.sqlite(f"""update by_{capture} set note = 'new {MARK}', at = '2025-02-01 00:00:00' where id = 1;
            insert into by_{capture} values (3, 1, 'third {MARK}', '2025-02-01 00:00:00')""")
    wh.run("refresh")
    for capture in by_database:
        assert wh.live(f"db.by_{capture}", "id", 'id, note, month("at")') == [
            (1, None, 2),
            (2, "other", 1),
            (3, None, 2),
        ]
    assert wh.run("query", "select name from live.db.customers order by id", "--format", "csv").out == 'name\n""\nBo\n'
    wh.audit()
    assert_gone(wh, MARK)


@pytest.mark.long
def test_a_personal_key_has_one_pseudonym_and_keeps_its_facts(wh):
    email = f"Ann.{MARK}@example.com"
    wh.declare("users", {"email": PERSONAL, "name": PERSONAL, "invited_by": "varchar"}, capture="compare", key="email")
    wh.declare(
        "visits", {"visitor": "varchar", "day": "date", "minutes": "integer"}, capture="append", from_="visits_*.csv"
    )
    wh.csv("users.csv", "email,name,invited_by", f"{email},Ann {MARK},bo@example.com", f"bo@example.com,Bo,{email}")
    wh.csv("visits_1.csv", "visitor,day,minutes", f"{email.upper()},2025-01-01,5", "bo@example.com,2025-01-01,7")
    changes = "_op, _changed_at, _batch_id, _seq from {source}"
    wh.stage("users", f"select lower(email) as email, name, lower(invited_by) as invited_by, {changes}")
    wh.stage("visits", f"select _row_id, lower(visitor) as email, day, minutes, {changes}")
    wh.dimension("users", "email")
    wh.fact(
        "visits", grain=["_row_id"], dimensions={"users_key": {"to": "dim_users", "on": "email"}}, measures=["minutes"]
    )
    tests = [{"name": "name", "data_tests": ["not_null", "unique"]}]
    tests += [
        {
            "name": "invited_by",
            "data_tests": [{"relationships": {"arguments": {"to": "ref('stg_users')", "field": "email"}}}],
        }
    ]
    wh.write("models/staging/_tests.yml", yaml.safe_dump({"models": [{"name": "stg_users", "columns": tests}]}))
    wh.run("refresh")
    keys = wh.query("select users_key, minutes from fct_visits order by minutes")
    assert files_with(wh, MARK) == ["landing.duckdb", "warehouse.duckdb"]

    said = forget(wh, "files.users", f"email={email.lower()}")

    assert_gone(wh, MARK)
    assert MARK.lower() not in (said.out + said.err).lower()
    assert wh.query("select users_key, minutes from fct_visits order by minutes") == keys
    [(pseudonym, name, invited_by)] = wh.query("select email, name, invited_by from dim_users where name <> 'Bo'")
    assert pseudonym.startswith("forgotten-") and name.startswith("forgotten-") and invited_by == "bo@example.com"
    assert wh.query("select invited_by from dim_users where name = 'Bo'") == [(pseudonym,)]
    wh.csv("visits_2.csv", "visitor,day,minutes", f"{email},2025-02-01,9")
    wh.run("refresh", "--full")
    assert wh.query(
        f"select sum(minutes) from fct_visits join dim_users as users using (users_key) where users.email = '{pseudonym}'"
    ) == [(14,)]
    assert len(wh.log("files.users")) == 2
    assert "no personal value" in forget(wh, "files.users", f"email={email}").out
    assert_gone(wh, MARK)


@pytest.mark.long
def test_matched_records_go_too_and_stay_one_member(wh):
    shop(wh)
    wh.declare("members", {"card": PERSONAL, "name": PERSONAL, "email": PERSONAL}, capture="compare", key="card")
    wh.csv(
        "members.csv",
        "card,name,email",
        f"C{MARK},A. {MARK},{MARK}@example.com",
        "C2,B. Lee,bo@example.com",
        "C3,Cy,cy@example.com",
    )
    wh.stage("members")
    systems = {"crm": {"model": "stg_customers", "key": "customer_id"}, "club": {"model": "stg_members", "key": "card"}}
    wh.model("xref", f"{{{{ match(sources={systems}, id='person_id', exact={{'same email': 'email'}}) }}}}")
    wh.write("models/marts/_xref.yml", "models: [{name: xref, data_tests: [star]}]")
    wh.model("stg_people", "{{ survivors('xref', attributes=['name', 'email', 'city']) }}")
    wh.dimension("customers", "person_id", "stg_people")
    role = {"customers_key": {"to": "dim_customers", "on": "customer_id", "source": "crm"}}
    wh.fact("orders", grain=["order_id"], occurred_at="day", dimensions=role, measures=["amount"])
    wh.run("refresh")
    assert "files.members" in tables_with(wh, MARK)

    forget(wh)

    assert_gone(wh, MARK)
    assert wh.query("select count(*), count(distinct person_id) from xref") == [(5, 3)]
    assert sales(wh) == [("Oslo", None, None, 20), ("Rome", "Bo Lee", "Mr Lee", 30)]
    wh.run("refresh", "--full", "--full-refresh")
    assert wh.query("select count(*), count(distinct person_id) from xref") == [(5, 3)]
    assert_gone(wh, MARK)


def company(wh):
    wh.sqlite(f"""
        create table employees (id integer primary key, name text, manager_id integer);
        create table addresses (id integer primary key, street text);
        create table customers (id integer primary key, name text, employee_id integer, address_id integer);
        create table orders (id integer primary key, customer_id integer, employee_id integer, ship_name text);
        create table order_lines (id integer primary key, order_id integer, engraving text);
        create table payslips (id integer primary key, employee_id integer, account text);
        create table transfers (id integer primary key, payer_id integer, payer_name text, payee_id integer, payee_name text);
        insert into employees values (1, 'Eve Boss', null), (2, 'Max Clerk', 1);
        insert into addresses values (1, '1 {MARK} Road'), (2, '2 Shared Road');
        insert into customers values (1, 'Ann {MARK}', 1, 1), (2, 'Bo', 1, 2), (3, 'Cy', 2, 2);
        insert into orders values (1, 1, 1, 'Mrs {MARK}'), (2, 2, 1, 'Mr Bo');
        insert into order_lines values (1, 1, 'For {MARK}'), (2, 2, 'For Bo');
        insert into payslips values (1, 1, 'Eve 1'), (2, 2, 'Max 2');
        insert into transfers values (1, 1, 'Ann {MARK}', 2, 'Bo')""")
    customer = ("integer", {"references": "db.customers"})
    tables = {
        "employees": {"name": PERSONAL, "manager_id": ("integer", {"references": "db.employees"})},
        "addresses": {"street": PERSONAL},
        "customers": {"name": PERSONAL, "employee_id": "integer", "address_id": "integer"},
        "orders": {"customer_id": "integer", "employee_id": "integer", "ship_name": PERSONAL},
        "order_lines": {"order_id": "integer", "engraving": PERSONAL},
        "payslips": {"employee_id": "integer", "account": PERSONAL},
        "transfers": {"payer_id": customer, "payer_name": PERSONAL, "payee_id": customer, "payee_name": PERSONAL},
    }
    for name, columns in tables.items():
        wh.declare(name, {"id": "integer"} | columns, "db", capture="compare", key="id")
    wh.run("refresh")
    return lambda: {
        value
        for name in tables
        for row in wh.landed(f"select * exclude (_op) from db.{name}")
        for value in row
        if isinstance(value, str)
    }


def test_only_what_is_about_the_person_goes(wh):
    values = company(wh)
    before = values()
    said = forget(wh, "db.employees", "id=1").out
    assert before - values() == {"Eve Boss", "Eve 1"} and "seems to be about another" in said
    before = values()
    wh.write("people.csv", "\ufeffID\r\n1\r\n2\r\n99\r\n")
    said = forget(wh, "db.customers", "--keys", "people.csv").out
    assert {value for value in values() if "Bo" in value or MARK in value} == set()
    assert values() == {"Max Clerk", "Max 2", "Cy", "2 Shared Road"}
    assert "skipped: 4" in said and "1 row that others have too" in said


@pytest.mark.long
def test_rows_that_are_linked_to_them_later_are_erased_before_they_are_published(wh):
    values = company(wh)
    forget(wh, "db.customers", "id=1")
    assert wh.log("db.transfers", "payer_name, payee_name") == [(None, "Bo")]
    wh.sqlite(f"""
        insert into orders values (3, 1, 1, 'Dr {MARK}'); insert into order_lines values (3, 3, 'To {MARK}');
        insert into addresses values (3, '3 {MARK} Lane'); update customers set address_id = 3 where id = 1;
        create table calls (id integer primary key, customer_id integer, phone text);
        insert into calls values (1, 1, '{MARK}'), (2, 2, '555')""")
    wh.declare(
        "calls", {"id": "integer", "customer_id": "integer", "phone": PERSONAL}, "db", capture="compare", key="id"
    )
    renamed = {
        "number": ("integer", {"from_": "id"}),
        "full_name": ("varchar", {"from_": "name"}),
        "address_id": "integer",
    }
    wh.declare("customers", renamed, "db", capture="compare", key="number")
    wh.run("refresh")
    assert_gone(wh, MARK)
    assert wh.log("db.calls", "phone") == [(None,), ("555",)] and "For Bo" in values()
    wh.run("extract", "--full")
    assert wh.log("db.order_lines", "engraving") == [(None,), ("For Bo",), (None,)]
    wh.declare("orders", {"id": "integer", "ship_name": PERSONAL}, "db", capture="compare", key="id")
    assert "customer_id must stay declared" in wh.run("extract", status=2).err


def test_it_is_refused_if_a_total_would_change_or_nobody_is_found(wh):
    shop(wh)
    wh.fact("orders", grain=["order_id"], occurred_at="day", where="ship_name <> 'test'", measures=["amount"])
    wh.run("refresh")
    before = wh.log("files.orders"), wh.tables()
    assert "fct_orders's amount for 2025-01 by -20" in forget(wh, status=1).err
    assert "No row of files.customers" in forget(wh, "files.customers", "customer_id=1.2", status=1).err
    assert MARK not in forget(wh, "files.customers", f"{MARK}=1", status=2).err
    assert (wh.log("files.orders"), wh.tables()) == before
    assert files_with(wh, MARK) == ["landing.duckdb", "warehouse.duckdb"]


@pytest.mark.long
def test_a_personal_measure_stays_and_an_undeclared_copy_is_reported(wh):
    shop(wh, CUSTOMER | {"remark": "varchar"})
    customers(wh, f"{ANN},Oslo,write to {MARK}@example.com", f"{BO},Rome,", header="customer_id,name,email,city,remark")
    wh.declare(
        "orders",
        ORDER | {"amount": ("integer", {"personal": True})},
        capture="append",
        key="order_id",
        from_="orders_*.csv",
    )
    wh.run("refresh")
    said = " ".join(forget(wh).out.split())
    assert (
        "files.orders: amount a fact's totals are made from it" in said and "landing: files.customers remark 1" in said
    )
    assert sales(wh)[0] == ("Oslo", None, None, 20)
    wh.declare(
        "customers", CUSTOMER | {"remark": PERSONAL}, capture="compare", key="customer_id", from_="customers_*.csv"
    )
    wh.run("refresh")
    assert_gone(wh, MARK)


KILLED = """
import os, pathlib, signal, sys
from whctl.cli import main
replace = pathlib.Path.replace
def dying(path, target):
    if path.name == sys.argv[1] and path.parent == pathlib.Path.cwd():
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(path, target)
pathlib.Path.replace = dying
main(["forget", "files.customers", "customer_id=1", "--yes"])
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("renaming", "name"), [(".landing.next.duckdb", f"Ann {MARK}"), (".warehouse.next.duckdb", None)]
)
def test_a_kill_leaves_both_files_old_or_both_new(wh, renaming, name):
    shop(wh)
    wh.run("refresh")
    assert (
        subprocess.run([sys.executable, "-c", KILLED, renaming], cwd=wh.root, env=os.environ, check=False).returncode
        == -signal.SIGKILL
    )
    assert [row[3] for row in sales(wh)] == [20, 30]
    wh.run("refresh")
    assert sales(wh)[0][1] == name and wh.log("files.customers", "name")[0] == (name,)
    if name:
        forget(wh)
    assert_gone(wh, MARK)
