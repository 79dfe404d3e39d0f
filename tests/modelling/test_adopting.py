import pytest

from harness import END, at
from pages import follow

PROJECT = {
    "dbt_project.yml": "name: shop # ours\nprofile: shop\nvars:\n  vat: 0.2\nmodels:\n  shop:\n    +materialized: table\n",
    "profiles.yml": "shop:\n  target: dev\n  outputs:\n    dev:\n      type: duckdb # local\n      path: shop.duckdb\n",
    "seeds/zones.csv": "code,city\n007,Leeds\n012,York\n",
    "models/sources.yml": """
sources:
  - name: raw
    config: {meta: {external_location: "data/{name}.csv"}}
    tables: [{name: customers}, {name: orders}]
models:
  - name: spending
    columns: [{name: customer_id, data_tests: [unique, not_null]}]
""",
    "models/stg_orders.sql": "{{ config(materialized='view') }} select * from {{ source('raw', 'orders') }}",
    "models/spending.sql": "select customer_id, {{ gross('sum(amount)') }} as spent from {{ ref('stg_orders') }} group by 1",
    "models/all_orders.sql": """{{ config(materialized='incremental') }} select * from {{ ref('stg_orders') }}
        {% if is_incremental() %} where order_id > (select max(order_id) from {{ this }}) {% endif %}""",
    "macros/gross.sql": "{% macro gross(amount) %}round({{ amount }} * (1 + {{ var('vat') }}), 2){% endmacro %}",
    "snapshots/customers.yml": """
snapshots:
  - name: customers_snapshot
    relation: source('raw', 'customers')
    config: {schema: snapshots, unique_key: customer_id, strategy: timestamp, updated_at: updated_at, hard_deletes: invalidate}
""",
}
CUSTOMERS = [
    ["1,Ann,Leeds,2024-01-05 09:00:00", "2,Bo,Bath,2024-01-06 09:00:00", "3,Cy,Ely,2024-01-07 09:00:00"],
    ["1,Ann,York,2024-02-10 12:00:00", "2,Bo,Bath,2024-01-06 09:00:00", "4,Di,Rye,2024-02-11 09:00:00"],
    ["1,Ann,Hull,2024-03-15 08:30:00", "2,Bo,Bath,2024-01-06 09:00:00", "4,Di,Rye,2024-02-11 09:00:00"],
]
ORDERS = [
    "1,1,2024-01-20,5.00",
    "2,1,2024-01-21,10.00",
    "3,1,2024-02-20,20.00",
    "4,1,2024-03-20,40.00",
    "5,2,2024-03-21,1.50",
]
VERSIONS = "select customer_id, city, valid_from, valid_to from dim_customers where customers_key > 0 order by all"


def stock_project(here):
    for name, text in PROJECT.items():
        here.write(name, text)
    return here


@pytest.mark.long
def test_a_stock_project_is_adopted_by_following_the_page(here):
    wh = stock_project(here)
    for load, customers in enumerate(CUSTOMERS):
        wh.csv("customers.csv", "customer_id,name,city,updated_at", *customers)
        wh.csv("orders.csv", "order_id,customer_id,ordered_on,amount", *(ORDERS[1:] if load else ORDERS[:2]))
        wh.spawn("build", program="dbt")

    def theirs():
        names = ("zones", "spending", "all_orders", "main_snapshots.customers_snapshot")
        return {name: wh.query(f"from {name} order by all", "shop") for name in names}

    before = theirs()
    printed, shown = follow("docs/adopting.md", wh)

    assert printed == shown != []
    assert theirs() == before
    assert (before["zones"][0][0], len(before["all_orders"])) == (7, 5)
    assert "type: duckdb # local" in (wh.root / "profiles.yml").read_text()
    versions = wh.query(VERSIONS, "shop")
    assert versions == [(*row[:3], row[3] or END) for row in wh.query(
        "select customer_id, city, dbt_valid_from, dbt_valid_to from main_snapshots.customers_snapshot order by all", "shop"
    )]  # fmt: skip
    by_city = "select city, sum(amount) from fct_orders join dim_customers using (customers_key) group by 1"
    assert dict(wh.query(by_city, "shop")) == {"Leeds": 10, "York": 20, "Hull": 40, "Bath": 1.5}
    wh.audit()

    wh.csv("customers.csv", "customer_id,name,city,updated_at", *CUSTOMERS[2][:2], "4,Di,Deal,2024-04-01 09:00:00")
    wh.run("refresh")
    assert [row for row in wh.query(VERSIONS, "shop") if row[0] != 4] == [row for row in versions if row[0] != 4]
    assert [row[1] for row in wh.query(f"from ({VERSIONS}) where customer_id = 4 order by 3", "shop")] == [
        "Rye",
        "Deal",
    ]
    wh.spawn("build", program="dbt")
    assert len(theirs()["all_orders"]) == 5


def test_a_clash_of_macro_names_is_reported_and_nothing_is_written(here):
    wh = stock_project(here)
    wh.write("macros/mine.sql", "{% macro fact(a) %}1{% endmacro %} {# {% macro bridge() %} #}")
    before = {path: path.read_bytes() for path in wh.root.rglob("*") if path.is_file()}

    message = wh.run("init", ".", status=2).err

    assert "fact, in macros/mine.sql" in message
    assert "bridge" not in message
    assert {path: path.read_bytes() for path in wh.root.rglob("*") if path.is_file()} == before


def snapshot_of(wh, rows, columns="id, city, dbt_valid_from, dbt_valid_to"):
    wh.declare("people", {"id": "integer", "city": "varchar"}, capture="compare", key="id", from_="people.csv")
    wh.tamper(f"create or replace table old as from (values {rows}) as versions({columns})", "stock")
    return "import-snapshot", "old", "files.people", "--database", "stock.duckdb"


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ("(1, 'a', '2024-01-01', '2024-02-01'), (1, 'b', '2024-03-01', null)", ""),
        ("(1, 'a', '2024-01-01', '2024-02-01'), (1, 'b', '2024-03-01', '9999-12-31')", ""),
        (
            "(1, 'a', '2024-01-01', '2024-02-01', 'False'), (1, 'a', '2024-02-01', '2024-03-01', 'True'), "
            "(1, 'b', '2024-03-01', null, 'False')",
            ", dbt_is_deleted",
        ),
    ],
)
def test_each_way_of_noting_a_delete_lands_one(wh, rows, columns):
    wh.csv("people.csv", "id,city", "1,b")
    wh.run(*snapshot_of(wh, rows, "id, city, dbt_valid_from, dbt_valid_to" + columns))
    wh.run("extract")

    assert wh.log("files.people", "city, _op, _changed_at") == [
        ("a", "upsert", at("2024-01-01")),
        ("a", "delete", at("2024-02-01")),
        ("b", "upsert", at("2024-03-01")),
    ]


def test_a_snapshot_that_would_give_false_versions_is_refused(wh):
    wh.csv("people.csv", "id,city", "1,a", "2,b")

    def refusal(rows):
        return wh.run(*snapshot_of(wh, rows), status=1).err

    assert "--without city" in refusal("(1, 'A', '2024-01-01', null), (2, 'B', '2024-01-01', null)")
    assert "start together" in refusal("(1, 'a', '2024-01-01', null), (1, 'c', '2024-01-01', null)")
    assert "No key of the snapshot's" in refusal("(8, 'a', '2024-01-01', null)")
    wh.run("extract")
    assert "--restart" in refusal("(1, 'z', '2024-01-01', '2024-02-01'), (1, 'a', '2024-02-01', null)")
    assert wh.log("files.people", "city") == [("a",), ("b",)]

    wh.run("import-snapshot", "old", "files.people", "--database", "stock.duckdb", "--restart")
    wh.run("extract")
    assert wh.log("files.people", "id, city") == [(1, "z"), (1, "a"), (2, "b")]


def test_a_row_that_came_back_with_a_date_before_its_delete_stays(wh):
    rows = (
        "(1, 'a', '2024-01-01', '2024-06-01', 'False'), (1, 'a', '2024-06-01', '2024-03-01', 'True'), "
        "(1, 'b', '2024-03-01', null, 'False')"
    )
    wh.csv("people.csv", "id,city", "1,b")
    wh.run(*snapshot_of(wh, rows, "id, city, dbt_valid_from, dbt_valid_to, dbt_is_deleted"))
    wh.run("extract")

    assert wh.log("files.people", "city, _op, _changed_at") == [
        ("a", "upsert", at("2024-01-01")),
        ("b", "upsert", at("2024-03-01")),
    ]
