"""Forgetting one person leaves the others' values, in rows that they share. Ann is customer 1, and lives alone."""

import pytest
import yaml

from privacy.searching import assert_gone
from privacy.test_forget import MARK, PERSONAL, forget

CUSTOMER = ("integer", {"references": "files.customers"})


def people(wh, **more):
    columns = {"customer_id": "integer", "name": PERSONAL, "email": PERSONAL, "address_id": "integer"}
    wh.declare("customers", columns, capture="compare", key="customer_id")
    wh.declare("addresses", {"address_id": "integer", "street": PERSONAL}, capture="compare", key="address_id")
    rows = [f"1,Ann {MARK},{MARK}@example.com,10", "2,Bo Lee,bo@example.com,11", "3,Cy,cy@example.com,11"]
    wh.csv("customers.csv", ",".join(columns), *rows)
    wh.csv("addresses.csv", "address_id,street", "10,Lone Road", "11,Shared Road")
    for name, (own, *lines) in more.items():
        wh.declare(name, own, capture="compare", key=next(iter(own)))
        wh.csv(f"{name}.csv", ",".join(own), *lines)
    return ",".join(columns), *rows


@pytest.mark.long
def test_rows_that_they_share_with_others_and_values_that_others_take_over(wh):
    parties = {
        "id": "integer",
        "from_id": CUSTOMER,
        "to_id": CUSTOMER,
        "sender_name": PERSONAL,
        "recipient_name": PERSONAL,
    }
    order = {"id": "integer", "customer_id": "integer", "amount": "integer", "ship_name": PERSONAL}
    lines = people(
        wh,
        unsubscribes=({"email": PERSONAL, "reason": "varchar"}, "other@example.com,spam"),
        transfers=(
            parties | {"signer_name": PERSONAL},
            f"1,1,2,Ann {MARK},Bo Lee,Bo Lee",
            f"2,3,1,Cy,Ann {MARK},Ann {MARK}",
        ),
        orders=(order, f"1,1,5,Ann {MARK}", f"2,,6,Ann {MARK}", "3,2,7,Bo Lee"),
    )
    wh.run("refresh")
    assert "signer_name may be about the person in from_id or to_id" in forget(wh, status=2).err
    signer = ("varchar", {"personal": True, "belongs_to": "to_id"})
    wh.declare("transfers", parties | {"signer_name": signer}, capture="compare", key="id")

    said = forget(wh).out

    assert wh.landed("select sender_name, recipient_name, signer_name from files.transfers order by id") == [
        (None, "Bo Lee", "Bo Lee"),
        ("Cy", None, None),
    ]
    assert wh.landed("select email ilike 'forgotten-%' from files.customers order by customer_id") == [
        (True,),
        (False,),
        (False,),
    ]
    assert "files.orders ship_name 1" in " ".join(said.partition("Still has")[2].split())
    assert wh.landed("select street from files.addresses order by address_id") == [(None,), ("Shared Road",)]
    wh.csv("customers.csv", *lines, "4,Di,di@example.com,10")
    wh.csv("unsubscribes.csv", "email,reason", "other@example.com,spam", f"{MARK}@example.com,asked")
    wh.csv("orders.csv", ",".join(order), f"1,1,5,Ann {MARK}", f"2,,6,Ann {MARK}", "3,2,7,Bo Lee", f"4,1,Ann {MARK},8")
    said = wh.run("refresh")
    assert MARK not in said.out + said.err and wh.rejects("column_name, text") == [("amount", "(withheld)")]
    assert wh.live("files.addresses", "address_id", "street") == [("Lone Road",), ("Shared Road",)]
    assert wh.landed("select count(*) from files.customers join files.unsubscribes using (email)") == [(1,)]
    assert_gone(wh, f"{MARK}@example.com")
    wh.audit()


@pytest.mark.long
def test_tables_that_cannot_be_rebuilt_lose_only_their_values_and_gain_no_rows(wh):
    people(wh)
    wh.stage("customers")
    wh.stage("addresses")
    customers, kept = (
        "{{ current_rows('stg_customers') }}",
        "{{ config(materialized='incremental', full_refresh=false) }}",
    )
    wh.model(
        "pairs",
        f"""{kept} select current_date as day, a.customer_id, a.name, b.customer_id as friend_id, upper(b.name) as other,
            b.name || b.email as friend_label
        from {customers} as a join {customers} as b on a.customer_id + b.customer_id = 3""",
    )
    wh.model(
        "stg_homes",
        "{{ flatten('stg_customers', key='customer_id', lookups=[{'to': 'stg_addresses', 'on': 'address_id'}]) }}",
    )
    wh.model("homes", "select * from {{ current_rows('stg_homes') }}")
    wh.model("labels", f"select customer_id || '-' || address_id as code, left(name, 7) as label from {customers}")
    snapshots = [
        {
            "name": f"{name}_kept",
            "relation": f"ref('{name}')",
            "config": {"strategy": "check", "check_cols": "all", "unique_key": key},
        }
        for name, key in (("homes", "customer_id"), ("labels", "code"))
    ]
    wh.write("snapshots/stock.yml", yaml.safe_dump({"snapshots": snapshots}))
    wh.run("refresh")
    wh.model(
        "labels",
        f"select customer_id || '-' || address_id as code, left(name, 7) as label, customer_id from {customers}",
    )
    wh.run("refresh")

    assert "has changed" not in forget(wh).out

    assert_gone(wh, MARK[:3])
    assert wh.query("select name, other, friend_label, count(*) from pairs group by all order by all") == [
        ("Bo Lee", None, None, 2),
        (None, "BO LEE", "Bo Leebo@example.com", 2),
    ]
    assert wh.query("select distinct street from snapshots.homes_kept order by all") == [("Shared Road",), (None,)]
    assert wh.query("select count(*), count(label) from snapshots.labels_kept") == [(6, 4)]
    wh.run("refresh")
    assert wh.query("select count(*) from pairs") == [(6,)]
