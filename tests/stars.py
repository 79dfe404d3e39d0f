"""A small star with awkward data, and aggregates over it."""

import random
from datetime import date, timedelta

from harness import Warehouse

MODELS = {
    "dim_category": "derived_dimension('dim_product', 'category')",
    "dim_department": "derived_dimension('dim_product', 'department')",
    "dim_region": "derived_dimension('dim_store', 'region')",
    "dim_month": "derived_dimension('dim_date', 'month')",
    "dim_week": "derived_dimension('dim_date', 'week')",
    "dim_year": "derived_dimension('dim_date', 'year')",
    "agg_fine": """aggregate('fct_sales', {'product_key': 'dim_category', 'store_key': 'dim_region', 'date_key': 'dim_month'},
        measures={'units': 'units', 'amount': 'amount', 'mass': 'mass', 'gross': 'units * amount'}, extremes=['units'])""",
    "agg_coarse": "aggregate('fct_sales', {'product_key': 'dim_department', 'date_key': 'dim_year'}, extremes='units', after='agg_fine')",
    "agg_weekly": "aggregate('fct_sales', {'store_key': 'dim_store', 'date_key': 'dim_week'}, measures=['units'])",
    "agg_states": "aggregate('fct_states', ['dim_category'])",
    "agg_stock": "aggregate('fct_stock', ['dim_category', 'dim_date'])",
    "fct_stock": """periodic_snapshot('fct_sales', ['product_id', 'store_id'], 'week', 'day', where='day is not null',
        balances={'on_hand': '-units'}, dimensions={'product_key': {'to': 'dim_product'}, 'store_key': {'to': 'dim_store'}})""",
}
SALES = {"sale": "integer", "product_id": "integer", "store_id": "integer", "day": "date", "due": "date"}
SALES |= {"units": "integer", "amount": "decimal(8,2)", "mass": "double"}


def write_products(wh, *changed):
    rows = {n: f"{n},c{n % 4},d{n % 2},b{n % 3},{n}" for n in range(12)} | {12: "12,,,b0,1"}
    wh.csv(
        "product.csv",
        "product_id,category,department,brand,size",
        *(rows | {int(row.split(",")[0]): row for row in changed}).values(),
    )


def write_sales(wh, count, seed=0):
    """Other seeds change one sale in fifty."""
    rows = []
    for sale in range(count):
        rng = random.Random(f"{sale} {seed if sale % 50 == 0 else 0}")
        day = date(2024, 11, 1) + timedelta(rng.randrange(120))
        values = [day, day + timedelta(30), rng.randint(-2, 9), rng.randrange(10_000) / 100, rng.random()]
        rows.append(
            ",".join(
                map(
                    str, [sale, rng.randrange(15), rng.randrange(5), *("" if rng.random() < 0.1 else v for v in values)]
                )
            )
        )
    wh.csv("sales.csv", ",".join(SALES), *rows)


def star(root, models=MODELS):
    wh = Warehouse.new(root)
    product = {
        "product_id": "integer",
        "category": "varchar",
        "department": "varchar",
        "brand": "varchar",
        "size": "integer",
    }
    tables = {
        "product": product,
        "store": {"store_id": "integer", "town": "varchar", "region": "varchar"},
        "sales": SALES,
    }
    tables["targets"] = {"target": "integer", "product_id": "integer", "day": "date", "goal": "integer"}
    for name, columns in tables.items():
        wh.declare(name, columns, capture="compare", key=next(iter(columns)))
        wh.stage(name)
    wh.dimension(
        "product", "product_id", arguments="hierarchies={'goods': ['category', 'department']}", type_1=["department"]
    )
    wh.dimension("store", "store_id", arguments="hierarchies={'places': ['town', 'region']}")
    roles = {"product_key": {"to": "dim_product"}, "store_key": {"to": "dim_store"}}
    wh.fact(
        "sales",
        grain="sale",
        occurred_at="day",
        dimensions=roles,
        dates={"date_key": "day", "due_key": "due"},
        measures=["units", "amount"],
    )
    wh.fact("states", "stg_sales", grain="sale", dimensions=roles, measures=["mass"], keep_superseded=True)
    wh.fact(
        "targets",
        grain="target",
        dimensions={"product_key": {"to": "dim_product"}},
        dates={"date_key": "day"},
        measures=["goal"],
    )
    for name, call in models.items():
        wh.model(name, f"{{{{ {call} }}}}")
    write_products(wh)
    write_sales(wh, 3000)
    wh.csv("store.csv", "store_id,town,region", "0,t0,north", "1,t1,north", "2,t2,south", "3,t3,")
    wh.csv("targets.csv", "target,product_id,day,goal", "1,1,2024-12-01,50", "2,1,2025-06-01,70", "3,99,2024-12-01,5")
    wh.run("refresh", "--as-of", "2024-01-01")
    return wh
