import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import Warehouse

SHOP = """
    create table customers (id integer primary key, name text, code text not null unique, city text);
    create table products (id integer primary key, name text);
    create table sales (id integer primary key, customer_code text references customers (code),
        product_id references products, sold_on date, amount real);
    create table refunds (id integer primary key, customer_id references customers, refunded_on date, amount real);
    insert into customers values (1, 'Ann', 'B', 'Leeds'), (2, 'Bo', 'A', 'York');
    insert into products values (1, 'tea'), (2, 'jam');
    insert into sales values (1, 'A', 1, '2025-01-01', 1), (2, 'B', 2, '2025-01-02', 10), (3, 'B', 1, '2025-01-03', 100);
    insert into refunds values (1, 1, '2025-02-01', 5)"""
URL = "sqlite:///data/app.db"


def files_of(wh):
    return {path: path.read_text() for folder in ("models", "snapshots") for path in (wh.root / folder).rglob("*.*")}


@pytest.mark.long
def test_added_tables_use_the_dimensions_that_are_there_and_change_no_file(here):
    here.sqlite(SHOP)
    here.run("init", ".", "--from", URL, "--star", "sales")
    assert sorted(path.stem for path in here.root.glob("models/marts/fct_*")) == ["fct_sales"]
    for path, text in files_of(here).items():
        path.write_text(text.replace("dim_customers", "dim_client") + ("# mine\n" if path.suffix == ".yml" else ""))
    (here.root / "models/marts/dim_customers.sql").rename(here.root / "models/marts/dim_client.sql")
    here.run("refresh")
    here.sqlite(
        "create table visits (customer_id references customers, seen_at timestamp); insert into visits values (2, '2025-03-01')"
    )
    assert "no table reads visits" in here.run("refresh").err
    assert "visits" not in here.run("refresh").err
    before = files_of(here)

    shown = here.run("add", "--from", URL, "refunds", "--dry-run").out
    assert "Uses dim_client" in shown
    assert "models/marts/fct_refunds.sql" in shown
    assert files_of(here) == before

    here.run("add", "--from", URL, "refunds", "--yes")
    here.write("more/reviews.csv", "review_id,product_id,reviewed_on,stars\n1,2,2025-04-01,4\n2,2,2025-04-02,5\n")
    here.run("add", "--from", "more", "--yes")
    here.run("refresh")
    assert before.items() <= files_of(here).items()
    by_city = "select city, sum(amount) from {} join dim_client using (customers_key) group by 1".format
    assert dict(here.query(by_city("fct_sales"))) == {"York": 1, "Leeds": 110}
    assert dict(here.query(by_city("fct_refunds"))) == {"Leeds": 5}
    assert here.query("select name, sum(stars) from fct_reviews join dim_products using (products_key) group by 1") == [
        ("jam", 9)
    ]
    assert "already" in here.run("add", "--from", URL, "refunds").out


def test_tables_can_be_chosen_and_the_proposal_fits_the_terminal(here, monkeypatch):
    here.sqlite(SHOP)
    monkeypatch.setenv("COLUMNS", "50")

    def proposed(*options):
        return here.run("init", "wh", "--from", URL, "--dry-run", *options).out

    assert max(map(len, proposed().splitlines())) <= 50
    assert "fct_sales" in proposed("--exclude", "ref*")
    assert "fct_refunds" not in proposed("--exclude", "ref*")
    assert "dim_products" not in proposed("--include", "refunds", "--include", "customers")
    assert "refunds" in here.run("init", "wh", "--from", URL, "--include", "refnds", status=2).err


@pytest.mark.long
@pytest.mark.parametrize("name", ["northwind", "sakila"])
def test_adding_tables_one_at_a_time_gives_the_rows_of_proposing_them_at_once(tmp_path, public_data, name):
    database = shutil.copyfile(public_data / f"{name}/{name}.sqlite", tmp_path / "source.db")
    url = f"sqlite:///{database}"
    whole, grown = Warehouse.new(tmp_path / "whole", "--from", url), Warehouse.new(tmp_path / "grown")
    with closing(sqlite3.connect(database)) as source:
        tables = [name for (name,) in source.execute("select name from sqlite_master where type = 'table' order by 1")]
        tables = [
            name for name in tables if "sqlite" not in name and source.execute(f'select * from "{name}"').fetchone()
        ]
    for table in tables:
        grown.run("add", "--from", url, table, "--yes")

    def rows(wh):
        wh.run("refresh")
        stars = wh.query(
            "select table_name from information_schema.tables where table_name similar to '(dim|fct|bridge)_.*'"
        )
        return {
            star: wh.query(f"select columns(lambda c: c <> 'valid_from' and c[1] <> '_') from {star} order by all")
            for (star,) in stars
        }

    assert rows(grown) == rows(whole)


def test_a_new_part_of_a_dimension_that_is_there_gets_a_model_of_its_own(here):
    here.sqlite(SHOP)
    here.run("init", ".", "--from", URL)
    here.sqlite(
        "create table tiers (id integer primary key references customers, tier text); insert into tiers values (1, 'gold')"
    )

    assert "models/marts/dim_tiers.sql" in here.run("add", "--from", URL, "--dry-run").out


@pytest.mark.long
def test_a_key_that_the_user_computes_in_staging_is_computed_alike_in_new_tables(here):
    here.sqlite(SHOP)
    here.run("init", ".", "--from", URL, "--star", "refunds")
    staging = "select * exclude (code), {} as code from {{{{ source('app', 'customers') }}}}".format
    for unusable in ("name || code", "{{ whctl_name('code') }}"):
        here.model("stg_app__customers", staging(unusable))
        assert (
            "refers to customers.code, and whctl cannot tell"
            in here.run("add", "--from", URL, "sales", "--yes", status=2).err
        )
    here.model("stg_app__customers", staging("lower(code)"))
    here.run("add", "--from", URL, "sales", "--yes")
    here.run("refresh")

    by_city = (
        "select city, sum(amount) from fct_sales join dim_customers using (customers_key) group by all order by all"
    )
    assert here.query(by_city) == [("Leeds", 110), ("York", 1)]


@pytest.mark.long
def test_a_deleted_row_stays_with_the_member_that_had_its_code_when_it_was_last_seen(here):
    here.sqlite(
        f"{SHOP}; alter table customers add modified_at timestamp; update customers set modified_at = '2025-01-01 09:00:00'"
    )
    here.run("init", ".", "--from", URL, "--star", "sales")
    fact = here.root / "models/marts/fct_sales.sql"
    fact.write_text(fact.read_text().replace("grain=", "keep_deleted=true, grain="))
    here.run("refresh", "--as-of", "2025-03-01")
    here.sqlite("""
        delete from sales where id = 1;
        update customers set code = 'Z', modified_at = '2025-03-05 09:00:00' where id = 2;
        insert into customers values (3, 'Cy', 'A', 'Hull', '2025-03-05 09:00:00');
        insert into sales values (4, 'A', 1, '2025-03-06', 1000)""")
    here.run("refresh", "--as-of", "2025-03-10")

    by_city = (
        "select city, sum(amount) from fct_sales join dim_customers using (customers_key) group by all order by all"
    )
    assert here.query(by_city) == [("Hull", 1000), ("Leeds", 110), ("York", 1)]
    here.audit()
