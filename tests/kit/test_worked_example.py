"""The tables in docs/history.md are what whctl, and stock dbt, really give."""

from harness import REPOSITORY

DELIVERIES = [
    "7,OH,555-0101,2025-01-01",
    "7,NY,555-0101,2025-06-01",
    "7,NY,555-0199,2025-07-01",
    "7,CA,555-0101,2025-03-01",
]
STOCK = """
{% snapshot NAME %}
{{ config(unique_key='customer_id', updated_at='updated_at', STRATEGY) }}
select customer_id, state, phone, updated_at from {{ all_changes('stg_customer') }} order by _seq desc limit 1
{% endsnapshot %}"""


def test_the_docs_show_real_results(wh):
    columns = {"customer_id": "integer", "state": "varchar", "phone": "varchar", "updated_at": "timestamp"}
    wh.declare("customer", columns, capture="append", key="customer_id", changed_at="updated_at", from_="*.csv")
    wh.stage("customer")
    wh.dimension("customer", "customer_id", type_1=["phone"])
    for name, strategy in {
        "stamped": "strategy='timestamp'",
        "checked": "strategy='check', check_cols=['state']",
    }.items():
        wh.write(f"snapshots/{name}.sql", STOCK.replace("NAME", name).replace("STRATEGY", strategy))
    for number, row in enumerate(DELIVERIES):
        wh.csv(f"{number}.csv", ",".join(columns), row)
        wh.run("refresh")

    docs = (REPOSITORY / "docs/history.md").read_text()
    stock = "select state, phone, dbt_valid_from::date, dbt_valid_to::date from snapshots.{} order by 3"
    ours = "select customer_key, state, phone, valid_from::date, valid_to::date from dim_customer where customer_key > 0 order by 4"
    for query in (ours, stock.format("stamped"), stock.format("checked")):
        table = "".join("| " + " | ".join(str(cell or "null") for cell in row) + " |\n" for row in wh.query(query))
        assert f"---|\n{table}\n" in docs
