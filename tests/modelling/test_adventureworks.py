import csv
import gzip
import re
import subprocess

import pytest

import servers
from harness import Warehouse


@pytest.mark.long
@servers.on("postgres")
def test_a_companys_database_is_modelled_with_no_edits(tmp_path, public_data, db):
    dump = gzip.decompress((public_data / "adventureworks/adventureworks.sql.gz").read_bytes())
    url = servers.address("postgres")._replace(path=f"/{db.name}").geturl()
    subprocess.run(["psql", "-q", url], input=dump, capture_output=True, check=True)
    subprocess.run(["psql", url, "-c", f"grant pg_read_all_data, pg_write_all_data to {db.name}"], check=True)
    wh = Warehouse.new(tmp_path / "aw", "--from", db.url)
    wh.run("refresh")

    def report(*arguments):
        return list(csv.reader(wh.run("report", *arguments, "--format", "csv").out.splitlines()))[1:]

    units = ("--measure", "fct_salesorderdetail.orderqty", "--measure", "fct_purchaseorderdetail.orderqty")
    by_category = {
        name: (int(sold or 0), int(bought or 0))
        for name, sold, bought in report(*units, "--by", "productcategory_name")
    }
    assert by_category["Bikes"][0] == 7922
    assert (
        by_category["Components"][1]
        == db.run(
            """select sum(orderqty) from purchasing.purchaseorderdetail join production.product using (productid)
        join production.productsubcategory using (productsubcategoryid) where productcategoryid = 2"""
        )[0][0]
    )

    marts = {path.stem: path.read_text() for path in wh.root.glob("models/marts/*.sql")}
    joins = [(name, other) for name, text in marts.items() for other in re.findall(r"'to': '(dim_\w+)'", text)]
    assert [name for name in marts if name[:3] == "dim" and not any(name in pair for pair in joins)] == []
    summed = [name for kind, name, _, adds, _ in report("--list") if kind == "measure" and adds == "fully"]
    assert [name for name in summed if re.search("price|rate$|cost|bin$|revision", name) and "count(" not in name] == []
    assert all("occurred_at='orderdate'" in marts[f"fct_purchaseorder{part}"] for part in ("header", "detail"))
    assert wh.query("select sum(subtotal * weight) = (select sum(subtotal) from fct_salesorderheader) from fct_salesorderheader "
        "join bridge_salesorderheadersalesreason using (salesorderheadersalesreason_key)") == [(True,)]  # fmt: skip
    prices = (
        "select productlistpricehistory_listprice::double from dim_product where productid = 707 order by valid_from"
    )
    assert wh.query(prices) == [(None,), (33.6442,), (33.6442,), (34.99,)]
    columns = [name for name, *_ in wh.query("describe dim_customer")]
    assert {"emailaddress", "phonenumber"} <= set(columns)
    assert [name for name in columns if re.search("guid|ytd|lastyear|sickleave", name)] == ["rowguid"]

    def sizes():
        return {name: wh.query(f"select count(*) from {name}") for name in marts if name[:3] == "dim"}

    before = sizes()
    db.run("update sales.salesterritory set salesytd = salesytd + 1, costlastyear = 5, modifieddate = now()")
    wh.run("refresh")
    assert sizes() == before
    assert wh.query("select distinct costlastyear from dim_salesterritory where salesterritory_key > 0") == [(5,)]
