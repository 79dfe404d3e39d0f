"""What a released whctl stored opens whole, and keeps its rows and keys."""

from pathlib import Path

STARS = "select n, customer_key, town, amount from fct_orders join dim_customer using (customer_key) order by n"


def test_a_project_of_format_2_is_refused_until_its_kit_is_renewed_and_then_goes_on(wh):
    wh.declare("customer", {"id": "integer", "town": "varchar"}, capture="compare", key="id")
    wh.declare(
        "orders", {"n": "integer", "id": "integer", "day": "date", "amount": "integer"}, capture="compare", key="n"
    )
    wh.stage("customer")
    wh.stage("orders")
    wh.dimension("customer", "id", arguments="infer_from={'stg_orders': 'id'}")
    wh.fact("orders", grain="n", occurred_at="day", dimensions={"customer_key": {"to": "dim_customer"}})
    for database in ("landing", "warehouse"):
        wh.tamper((Path(__file__).with_name("format_2") / f"{database}.sql").read_text(), database)
    published = wh.query("from dim_customer order by all"), wh.query(STARS)

    (wh.root / "macros/whctl/version.sql").write_text("{% macro whctl_kit_version() %}{{ return(0) }}{% endmacro %}")
    assert "`whctl upgrade`" in wh.run("refresh", "--no-extract", status=2).err
    wh.run("upgrade")
    assert "still lacks 1 bad row" in wh.run("refresh", "--no-extract").err
    assert (wh.query("from dim_customer order by all"), wh.query(STARS)) == published

    # A rebuild would number these otherwise: 9 was inferred, as key 2, before 1 came.
    wh.csv("customer.csv", "id,town", "1,Rye", "2,Ely", "9,Hay")
    wh.csv(
        "orders.csv",
        "n,id,day,amount",
        "1,2,2025-01-05,10",
        "2,9,2025-01-06,20",
        "3,2,2025-03-01,40",
        "4,1,2025-03-01,80",
    )
    wh.run("refresh")
    assert wh.query(STARS) == [(1, 1, "Ayr", 10), (2, 2, "Hay", 20), (3, 4, "Ely", 40), (4, 3, "Rye", 80)]
    assert wh.rejects() == []
    wh.audit()
