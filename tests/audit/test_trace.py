import json


def trace(wh, *arguments):
    return json.loads(wh.run("trace", *arguments, "--format", "json").out)


def provenance(steps):
    return [(step["key"], step["load"], step["file"], step["line"]) for step in steps if step["kind"] == "change"]


def test_a_fact_row_leads_to_its_files_and_lines_and_to_its_versions(built):
    assert provenance(trace(built, "fct_sales", "order_id=2")) == [
        ({"id": 2}, 1, "orders_2025-02-01.csv", 3),
        ({"id": 2}, 2, "orders_2025-03-01.csv", 2),
    ]
    [version] = [step["values"] for step in trace(built, "fct_sales", "order_id=8") if step["kind"] == "points to"]
    assert (version["customer_id"], version["valid_from"]) == (1, "2025-02-01 00:00:00")
    assert "amount=21.00" in built.run("trace", "fct_sales", "order_id=2").out


def test_a_row_that_is_not_in_the_fact_says_why(built):
    [change] = trace(built, "fct_sales", "order_id=5")
    assert (change["line"], change["note"]) == (6, "quarantined by the rule: not negative")
    assert "No row of fct_sales has order_id=7" in built.run("trace", "fct_sales", "order_id=7", status=1).err


def test_a_surrogate_key_leads_to_its_members_changes_and_a_group_to_its_rows(built):
    [(key,)] = built.query("select customer_key from dim_customer where city = 'Oslo'")
    steps = trace(built, "dim_customer", f"customer_key={key}")
    assert [step["values"]["city"] for step in steps] == ["Oslo", "Oslo", "Bern"]
    assert [step["key"] for step in trace(built, "agg_sales", f"customer_key={key}")[1:]] == [{"order_id": 1}]


def test_a_wrong_argument_is_named_in_the_error(built):
    for arguments, said in [
        (["fct_sale", "order_id=1"], "fct_sales"),
        (["fct_sales", "orderid=1"], "order_id"),
        (["fct_sales", "order_id"], "COLUMN=VALUE"),
        (["fct_sales", "order_id=1.5"], "order_id is integer"),
    ]:
        assert said in built.run("trace", *arguments, status=2).err
