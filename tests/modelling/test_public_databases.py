import csv
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal

import pytest

from harness import REPOSITORY, Warehouse

GROSS = "sum(line.unit_price * quantity)"
IN_SOURCE = """
    select {}, cast(round(sum(d.UnitPrice * Quantity) * 100) as integer)
    from "Order Details" as d join Orders using (OrderID) join Customers using (CustomerID)
    join Products using (ProductID) join Categories using (CategoryID) group by 1"""


def modelled(tmp_path, source):
    Warehouse(tmp_path).run("init", "wh", "--from", source)
    wh = Warehouse(tmp_path / "wh")
    wh.run("refresh")
    assert wh.rejects() == []
    return wh


def in_cents(database, query):
    with closing(sqlite3.connect(database)) as source:
        return {group: Decimal(cents) / 100 for group, cents in source.execute(query)}


def export(database, folder):
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(database)) as source:
        for (table,) in source.execute(
            "select name from sqlite_master where type = 'table' and name not like 'sqlite%'"
        ).fetchall():
            rows = source.execute(f'select * from "{table}"')
            with (folder / f"{table}.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([[column[0] for column in rows.description], *rows])


@pytest.mark.long
@pytest.mark.parametrize("source", ["sqlite:///shop.db", "exports"])
def test_northwind_gives_its_figures_and_keeps_history(tmp_path, public_data, source):
    database = shutil.copyfile(public_data / "northwind/northwind.sqlite", tmp_path / "shop.db")
    export(database, tmp_path / "exports")
    wh = modelled(tmp_path, source)

    def gross_by(group):
        return dict(wh.query(f"""
            select {group}, {GROSS} from fct_order_details as line join dim_customers as customer using (customers_key)
            join dim_products using (products_key) join dim_date on date_key = order_date_key group by 1"""))  # fmt: skip

    assert wh.query("select count(*), count(*) filter (shipped_date_key = -1), sum(freight) from fct_orders") == [
        (830, 21, Decimal("64942.69"))
    ]
    assert wh.query(f"select count(*), sum(quantity), {GROSS} from fct_order_details as line") == [
        (2155, 51_317, Decimal("1354458.59"))
    ]
    assert "freight" not in [name for name, *_ in wh.query("describe fct_order_details")]
    by_country = gross_by("customer.country")
    assert (by_country["USA"], gross_by("category_name")["Beverages"]) == (Decimal("263566.98"), Decimal("286526.95"))
    assert gross_by("year_month") == in_cents(database, IN_SOURCE.format("substr(OrderDate, 1, 7)"))

    with closing(sqlite3.connect(database)) as shop:
        shop.executescript(f"""
            update Customers set Country = 'Atlantis', Phone = '1' where CustomerID = 'ALFKI';
            insert into Orders (OrderID, CustomerID, OrderDate) values (99999, 'ALFKI', '{date.today() + timedelta(1)}');
            insert into "Order Details" values (99999, 1, 10, 3, 0);
            delete from "Order Details" where OrderID = 10248; delete from Orders where OrderID = 10248""")
    export(database, tmp_path / "exports")
    wh.run("refresh")
    assert gross_by("customer.country") == by_country | {"Atlantis": 30, "France": by_country["France"] - 440}
    assert gross_by("category_name") == in_cents(database, IN_SOURCE.format("CategoryName"))
    assert wh.query("select distinct phone from dim_customers where customer_id = 'ALFKI'") == [("1",)]


@pytest.mark.long
def test_sakila_gives_its_figures_by_country_category_and_month(tmp_path, public_data):
    database = shutil.copyfile(public_data / "sakila/sakila.sqlite", tmp_path / "rentals.db")
    wh = modelled(tmp_path, "sqlite:///rentals.db")
    paid = "select {}, cast(round(sum(amount) * 100) as integer) from payment {} group by 1".format

    assert wh.query("select count(*), sum(amount) from fct_payment") == [(16_049, Decimal("67416.51"))]
    assert wh.query("select count(*), count(*) filter (return_date_key = -1) from fct_rental") == [(16_044, 183)]
    assert "occurred_at='rental_date'" in (wh.root / "models/marts/fct_rental.sql").read_text()
    assert dict(
        wh.query("select country, sum(amount) from fct_payment join dim_customer using (customer_key) group by 1")
    ) == in_cents(
        database,
        paid(
            "country",
            "join customer using (customer_id) join address using (address_id) join city using (city_id) join country using (country_id)",
        ),
    )
    assert dict(
        wh.query(
            "select year_month, sum(amount) from fct_payment join dim_date on date_key = payment_date_key group by 1"
        )
    ) == in_cents(database, paid("substr(payment_date, 1, 7)", ""))
    by_category = (
        "fct_payment join bridge_film_category using (film_category_key) join dim_category using (category_key)"
    )
    assert dict(wh.query(f"select name, sum(amount * weight) from {by_category} group by 1")) == in_cents(
        database,
        paid(
            "name",
            "join rental using (rental_id) join inventory using (inventory_id) "
            "join film_category using (film_id) join category using (category_id)",
        ),
    )
    assert wh.query("select sum(amount * weight) from fct_payment join bridge_film_actor using (film_actor_key)") == [
        (Decimal("67416.51"),)
    ]
    assert wh.query("select count(distinct country) from fct_rental join dim_store using (store_key)") == [(2,)]
    assert wh.landed(
        "select count(*) from information_schema.columns where column_name in ('password', 'picture')"
    ) == [(0,)]


def test_the_rules_name_nothing_from_these_databases():
    code = "".join(path.read_text() for path in (REPOSITORY / "wrapper/whctl/commands/init").rglob("*.py"))
    assert "def propose(" in code
    assert (
        re.findall(
            r"(?i)adventure|salesperson|businessentity|specialoffer|rowguid|northwind|sakila|freight|shipper|ship_?via|reports_?to|territor|employee|\bfilm|rental|\bactor|\bstaff",
            code,
        )
        == []
    )
