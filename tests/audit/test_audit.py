import hashlib
import re

import pytest


def figures(lines, measure):
    return [(line["what"], line["rows"], line["sums"].get(measure)) for line in lines]


def test_every_row_is_accounted_for_and_nothing_is_written(shop):
    def contents():
        files = [*shop.root.glob("*.duckdb*"), *(shop.root / "data").iterdir()]
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}

    before = contents()
    accounts = shop.audit()
    assert contents() == before
    assert figures(accounts["files.orders"], "amount") == [
        ("rows read", 9, 976.5),
        ("rejected", -1, -80),
        ("replaced or deleted by later rows", -1, -20),
        ("1 change not yet extracted", -1, -640),
        ("live rows", 6, 236.5),
    ]
    assert figures(accounts["fct_sales"][:2], "amount") == [
        ("files.orders", 6, 236.5),
        ("filtered out by stg_orders", -1, -320),
    ]
    assert figures(accounts["fct_sales"][2:], "revenue") == [
        ("stg_orders", 5, -167),
        ("quarantined by stg_sales", -1, 320),
        ("stg_sales", 4, 153),
        ("filtered out by `where` status <> 'void'", -1, -80),
        ("fct_sales", 3, 73),
    ]
    assert figures(accounts["agg_sales"], "revenue") == [("fct_sales", 3, 73), ("agg_sales", 3, 73)]
    assert [line["rows"] for line in accounts["db.customers"] + accounts["dim_customer"]] == [3, 3, 3, 3]
    # Revenue is twice the amounts, test orders aside. The source and the landing differ by the replaced row and the one
    # not yet extracted.
    assert re.search(
        r"fct_sales +rows +9 +6 +3 +explained *\n +revenue +1153.00 +-167.00 +73.00", shop.run("audit").out
    )


def test_what_is_landed_and_not_published_or_moved_away_is_explained(shop):
    shop.run("extract")
    (shop.root / "data/orders_2025-03-01.csv").unlink()
    (shop.root / "models/marts/fct_sales.sql").write_text("edited since")
    accounts = shop.audit("files")
    assert figures(accounts["files.orders"], "amount") == [
        ("rows read", 7, 950.5),
        ("rejected", -1, -80),
        ("from files that were moved away, replaced or left out", 2, 26),
        ("replaced or deleted by later rows", -1, -20),
        ("live rows", 7, 876.5),
        ("1 change landed, and not yet published", -1, -640),
        ("live rows, as published", 6, 236.5),
    ]


def test_a_row_changed_without_its_stamp_is_found_and_a_full_extraction_mends_it(shop):
    shop.sqlite("update customers set name = 'Bob' where id = 2; update customers set credit = 'lots' where id = 3")
    [(stage, name, keys)] = shop.audit_problems("db")
    assert (stage, name, keys[0]) == ("source", "db.customers", "id=2: name is 'Bo', not 'Bob'")
    assert keys[1].startswith("id=3: has become a bad row")
    assert "whctl refresh --full db.customers" in shop.run("audit", "db", status=1).out
    shop.audit("--no-source")
    shop.run("extract", "--full", "db.customers")
    shop.sqlite("update customers set credit = 1, updated_at = '2025-03-01' where id = 1")
    shop.run("extract", "db.customers")
    assert ("lots",) in shop.rejects("text")
    shop.audit("db")


@pytest.mark.parametrize(
    ("edit", "name", "key"),
    [
        ("update files.orders set amount = 11 where id = 1", "files.orders", "id=1, .*orders_2025-02-01.csv', line=2"),
        ("update db.customers set city = 'Riga' where city = 'Oslo'", "db.customers", "id=1, _changed_at=2025-01-01"),
        ("update db.customers set _op = 'delete' where id = 2", "db.customers", "id=2,"),
        ("delete from files.orders where id = 3", "files.orders", "line=4: is gone"),
        (
            "insert into files.orders select * replace (9 as id, 99 as _seq) from files.orders where id = 1",
            "files.orders",
            "id=9,",
        ),
    ],
)
def test_an_edit_to_the_landing_names_the_landing(shop, edit, name, key):
    shop.tamper(edit, "landing")
    [(stage, account, [found])] = shop.audit_problems()
    assert (stage, account) == ("landing", name)
    assert re.search(key, found)


TAMPERINGS = [
    ("update agg_sales set revenue = 41 where revenue = 42", "aggregate", "agg_sales", "revenue is 41.00, not 42.00"),
    ("delete from fct_sales where order_id = 8", "fact", "fct_sales", "order_id=8: a row is missing"),
    ("insert into fct_sales from fct_sales where order_id = 2", "fact", "fct_sales", "order_id=2: has a row that"),
    ("update fct_sales set status = 'due' where order_id = 1", "fact", "fct_sales", "order_id=1: status is 'due'"),
    (
        "update fct_sales set customer_key = -1 where order_id = 1",
        "fact",
        "fct_sales",
        "order_id=1: customer_key is -1",
    ),
    ("update staging.stg_sales set revenue = 1 where order_id = 1", "staging", "stg_sales", "order_id=1: revenue is 1"),
    ("delete from staging.stg_sales where order_id = 3", "staging", "stg_sales", "order_id=3: a row is missing"),
    (
        "update dim_customer set city = 'Riga' where city = 'Oslo'",
        "dimension",
        "dim_customer",
        "city is 'Riga', not 'Oslo'",
    ),
    (
        "update snapshots.customer_history set name = 'Al' where city = 'Oslo'",
        "dimension",
        "customer_history",
        "customer_id=1: name",
    ),
]


@pytest.mark.parametrize(("edit", "stage", "name", "key"), TAMPERINGS)
def test_an_edit_to_the_warehouse_names_its_stage_alone(shop, edit, stage, name, key):
    shop.tamper(edit)
    [(found_stage, account, [found])] = shop.audit_problems("--no-source")
    assert (found_stage, account) == (stage, name)
    assert key in found


def test_a_refresh_refuses_an_edited_landing_until_it_is_resealed_and_a_rebuild_mends_the_rest(shop):
    shop.tamper("update db.customers set city = 'erased' where city = 'Oslo'", "landing")
    shop.tamper("; ".join(edit for edit, *_ in TAMPERINGS))
    refusal = shop.run("refresh", status=1).err
    assert "whctl reseal db.customers" in refusal
    assert "Nothing was published" in refusal
    assert "Accepted db.customers: batch" in shop.run("reseal", "db.customers").out
    assert shop.audit_problems("db")[0][:2] == ("landing", "db.customers")
    shop.run("refresh", "--no-extract", "--full-refresh")
    assert "was edited, and that was accepted" in shop.audit()["db.customers"][0]["what"]
    assert shop.query("select city from dim_customer where customer_id = 1 order by valid_from") == [
        ("erased",),
        ("Bern",),
    ]
