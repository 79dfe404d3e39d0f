"""`whctl docs` on a small warehouse, which is built and described once."""

import hashlib
import json
import re
import shutil
from datetime import timedelta

import duckdb
import openpyxl
import pytest
import yaml

from harness import Warehouse, at
from whctl.commands.docs.charts import charts
from whctl.commands.docs.loads import read_loads

HOSTILE = "<img src=x onerror=alert(1)>"
DESCRIPTION = "=1+1 </style></script><script>alert(2)</script>\x07"
SALT = "pepper-4711"


def build(root):
    wh = Warehouse.new(root)
    wh.csv("people.csv", "id,Full Name,sex,born,tier,town_id,email", "1,Ann Lee,f,1980-01-01,gold,7,a@x.org")
    wh.csv("members.csv", "card,mail,tier", "c1,a@x.org,silver")
    wh.csv("towns.csv", "town_id,name,capital_id", "7,Bath,7")
    wh.csv("orders.csv", "order_id,buyer,ordered_on,sent_on", "1,1,2024-01-02,2024-01-03")
    wh.csv(f"lines{HOSTILE}.csv", "order_id,n,qty,price,@note", "1,1,2,5,x", "1,2,3,7,y", "1,3,bad,1,z")
    people = {"id": "integer", "name": ("varchar", {"from_": ["Name", "Full Name"]}), "sex": "varchar", "born": "date"}
    lines = dict.fromkeys(["order_id", "n", "qty", "price"], "integer") | {HOSTILE: ("varchar", {"from_": "@note"})}
    for table, key, columns in [
        ("people", "id", people | {"tier": "varchar", "town_id": "integer", "email": "varchar"}),
        ("members", "card", dict.fromkeys(["card", "mail", "tier"], "varchar")),
        ("towns", "town_id", {"town_id": "integer", "name": "varchar", "capital_id": "integer"}),
        ("orders", "order_id", {"order_id": "integer", "buyer": "integer", "ordered_on": "date", "sent_on": "date"}),
        ("lines", ["order_id", "n"], lines),
    ]:
        wh.declare(table, columns, url="${DELIVERIES}", capture="compare", key=key, from_=f"{table}*.csv")
        wh.stage(table)
    wh.stage("members", "select * rename (mail as email) from {source}")
    wh.stage("lines", "select * exclude (price), qty * price as revenue, qty * 2 as cost from {source}")
    wh.write("seeds/sexes.csv", "code,value\nf,Female\n")
    wh.model(
        "stg_clean",
        """{{ cleanse('stg_people', key='id', decode={'sex': {'with': 'sexes'}}, dummies={'born': ['1900-01-01']},
            rules={'born lately': {'column': 'born', 'min': '1905-01-01'}}) }}""",
    )
    wh.model(
        "xref",
        """{{ match(sources={'crm': {'model': 'stg_clean', 'key': 'id'}, 'club': {'model': 'stg_members', 'key': 'card'}},
            id='person_id', exact={'same email': 'email'}) }}""",
    )
    wh.stars.append("xref")
    survive = {"tier": ["club"]} | dict.fromkeys(["name", "sex", "born", "town_id"], "priority")
    wh.model("stg_whole", f"{{{{ survivors('xref', attributes={survive}) }}}}")
    town = {"to": "stg_towns", "on": "town_id", "rename": {"name": "town"}}
    capital = {"to": "stg_towns", "on": "capital_id", "key": "town_id", "prefix": "capital_", "columns": ["name"]}
    wh.model("stg_person", f"{{{{ flatten('stg_whole', key='person_id', lookups={[town, capital]}) }}}}")
    wh.dimension("person", "person_id", type_0=["born"], type_1=["name"], type_3=["tier"])
    wh.model("stg_sales", "{{ header_lines('stg_orders', 'stg_lines', grain=['order_id', 'n'], on='order_id') }}")
    buyer = {"buyer_key": {"to": "dim_person", "on": "buyer", "source": "crm"}}
    dates = {"ordered_date_key": "ordered_on", "sent_date_key": "sent_on"}
    wh.fact(
        "sales",
        grain=["order_id", "n"],
        occurred_at="ordered_on",
        dimensions=buyer,
        dates=dates,
        measures=["revenue", "margin"],
    )
    wh.model(
        "fct_days",
        "{{ periodic_snapshot('fct_sales', 'buyer', 'month', 'sent_on', balances={'owed': 'revenue - cost'}) }}",
    )
    wh.model("agg_sales", "{{ aggregate('fct_sales', ['dim_person'], measures=['revenue']) }}")
    wh.model(
        "stg_paid", "{{ config(materialized='ephemeral') }} select revenue as paid, qty from {{ ref('fct_sales') }}"
    )
    wh.model(
        "report",
        """select md5(paid || '{{ env_var("SALT") }}') as token, sum(paid) over (order by qty) as running, 1 + 1, r.range as n
        from {{ ref('stg_paid') }}, range(1) as r""",
    )
    wh.write(
        "models/marts/_report.yml",
        yaml.safe_dump(
            {
                "models": [
                    {
                        "name": "report",
                        "description": DESCRIPTION,
                        "columns": [{"name": "token", "description": DESCRIPTION}],
                    }
                ]
            }
        ),
    )
    settings = yaml.safe_load((wh.root / "dbt_project.yml").read_text())
    settings["vars"]["standard_facts"] = {"margin": {"unit": "USD", "adds": "fully", "formula": "revenue - cost"}}
    wh.write("dbt_project.yml", yaml.safe_dump(settings))
    wh.run("refresh", "--accept-rejects", "files")
    wh.csv(f"towns{HOSTILE}.csv", "wrong,header", "1,2")
    wh.run("extract", "files.towns", status=1)
    return wh


def digests(wh):
    return [hashlib.sha256((wh.root / f"{name}.duckdb").read_bytes()).digest() for name in ("warehouse", "landing")]


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    """Builds a warehouse, and runs `whctl docs` after removing the sources, their variable and target/."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SALT", SALT)
        patch.setenv("DELIVERIES", "data")
        wh = build(tmp_path_factory.mktemp("docs") / "shop")
        patch.delenv("DELIVERIES")
        for folder in ("data", "target"):
            shutil.rmtree(wh.root / folder, ignore_errors=True)
        before = digests(wh)
        wh.run("docs", "--mapping", "out/mapping.xlsx")
        assert digests(wh) == before
        yield wh


def mapping_of(path):
    """Returns each target column's landing columns, rules and type of history."""
    found = {}
    for row in openpyxl.load_workbook(path)["Mapping"].iter_rows(min_row=2, values_only=True):
        found.setdefault(f"{row[6]}.{row[7]}", ([], row[5], row[9]))[0].extend(filter(None, [row[2]]))
    return found


def test_the_workbook_maps_each_column_and_keeps_text_as_text(described):
    path = described.root / "out/mapping.xlsx"
    mapping = mapping_of(path)
    for target, landed, rule, history in [
        ("dim_person.person_key", "", "A number for each version", "surrogate key"),
        ("dim_person.person_id", "people.id members.card", "match by “same email”", "natural key"),
        ("dim_person.name", "people.name", "Survives from crm", "Type 1"),
        ("dim_person.sex_source", "", "The system whose sex survived", "Type 2"),
        ("dim_person.sex", "people.sex", "Decoded with sexes", "Type 2"),
        ("dim_person.born", "people.born", "1900-01-01 becomes null.\nstg_clean: Rule “born lately”", "Type 0"),
        ("dim_person.tier", "people.tier members.tier", "the first of club and crm", "Type 3"),
        ("dim_person.previous_tier", "people.tier members.tier", "before its last change", "Type 3"),
        ("dim_person.town", "towns.name", "Looked up in stg_towns, by town_id", "Type 2"),
        ("dim_person.capital_name", "towns.name", "Looked up in stg_towns, by capital_id", "Type 2"),
        ("fct_sales.n", "lines.n", "Copied.", "natural key"),
        (
            "fct_sales.buyer_key",
            "orders.buyer",
            "in dim_person by buyer, through the match of the crm",
            "surrogate key",
        ),
        ("fct_sales.sent_date_key", "orders.sent_on", "the day of sent_on", "surrogate key"),
        ("fct_sales.revenue", "lines.qty lines.price", "revenue = qty * price", "measure"),
        ("fct_sales.margin", "lines.qty lines.price", "The standard formula revenue - cost", "measure"),
        ("fct_days.owed", "lines.qty lines.price", "up to the end of the month, of revenue - cost", "measure"),
        ("agg_sales.revenue", "lines.qty lines.price", "The sum of revenue", "measure"),
        ("report.token", "lines.qty lines.price", "md5(paid || ?) (? may be from ${SALT})", None),
        ("report.(1 + 1)", "", "? + ?", None),
        ("report.n", "", "Not derived: in report, range comes from a table function", None),
    ]:
        columns, rules, kind = mapping[target]
        assert (" ".join(columns).replace("files.", ""), kind) == (landed, history), target
        assert rule in rules, target
    assert [target for target, (_, rules, _) in mapping.items() if "Not derived" in rules] == ["report.n"]
    cells = [cell for row in openpyxl.load_workbook(path).active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"}
    assert {cell.value for cell in cells if cell.quotePrefix} == {"@note", DESCRIPTION.replace("\x07", "\ufffd")}
    assert not any(SALT in cell.value for cell in cells)


def test_the_page_shows_the_warehouse_and_keeps_text_as_text(described, browser):
    path = described.root / "target/warehouse.html"
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: complaints.append(what))
    page.goto(path.as_uri())

    def cells(selector):
        return [
            [" ".join(text.split()) for text in row.locator("th, td").all_inner_texts()]
            for row in page.locator(selector).all()
        ]

    assert cells("#matrix tr") == [
        ["Fact", "dim_date", "dim_person"],
        ["fct_days", "●", ""],
        ["fct_sales", "● ordered, sent", "● buyer"],
    ]
    assert page.locator("#star-fct_sales .name").all_text_contents() == [
        "fct_sales",
        "dim_person",
        "dim_date",
        "agg_sales",
    ]
    failed, published = cells("#loads tbody tr")
    assert published[2:6] == ["refresh", "published", "6", "1"]
    assert failed[2:4] == ["extract", "failed"]
    assert page.locator(".chart").first.locator("title").first.text_content().endswith(": 6")

    assert f"towns{HOSTILE}.csv" in failed[-1] and f"lines{HOSTILE}.csv" in published[-1]
    assert DESCRIPTION in page.locator("#table-report > p").text_content()
    assert page.locator("#table-fct_sales tbody th code").filter(has_text=HOSTILE).count() == 1
    assert (page.locator("img").count(), page.locator("script").count(), page.locator(".notice").count()) == (0, 1, 1)
    assert re.match(r"The last extract, at .* UTC, failed", page.get_by_role("alert").inner_text())
    assert SALT not in path.read_text() and "DELIVERIES" not in path.read_text()

    page.get_by_role("searchbox").fill("DIM_PERSON full name")
    assert cells("#mapping tbody:visible tr") == [
        [
            "name varchar",
            "Name or Full Name files: people*.csv",
            "files.people.name varchar",
            "stg_people stg_clean stg_whole stg_person person_history",
            "Survives from crm, the only system that has it. in stg_whole",
            "Type 1",
        ]
    ]
    page.locator("#star-fct_sales a.aggregate").click()
    assert page.locator("#table-agg_sales").is_visible()
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert (requests, complaints) == ([path.as_uri()], [])

    # Were anything to slip past the escaping, the policy would keep it from running.
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None


def test_newer_code_is_announced_and_the_published_columns_are_kept(described):
    path = described.root / "models/marts/report.sql"
    published = path.read_text()
    try:
        path.write_text(published.replace("as running", "as total"))
        newer = described.run("docs", "--out", "newer.html", "--mapping", "newer.xlsx")
        path.write_text("{{ unclosed")
        described.run("docs", "--out", "broken.html")
    finally:
        path.write_text(published)
    assert "code is newer than the published warehouse" in newer.err
    assert "code is newer than the published warehouse" in (described.root / "newer.html").read_text()
    mapping = mapping_of(described.root / "newer.xlsx")
    assert "report.total" not in mapping and mapping["report.running"][1].startswith("Not derived")
    broken = (described.root / "broken.html").read_text()
    assert "dbt cannot compile the project" in broken and "sent_date_key" in broken


def test_dbt_generates_its_own_docs_after_a_refresh(described, tmp_path):
    wh = Warehouse(shutil.copytree(described.root, tmp_path / "shop"))
    wh.spawn("docs", "generate", program="dbt")
    catalog = json.loads((wh.root / "target/catalog.json").read_text())
    assert "margin" in catalog["nodes"]["model.warehouse.fct_sales"]["columns"]
    assert "revenue" in catalog["nodes"]["model.warehouse.stg_lines"]["columns"]
    assert "price" in catalog["sources"]["source.warehouse.files.lines"]["columns"]


def test_docs_need_a_published_warehouse_and_overwrite_no_other_kind_of_file(wh):
    assert "Nothing has been published" in wh.run("docs", status=1).err
    assert "ends in .html" in wh.run("docs", "--out", "warehouse.duckdb", status=2).err
    assert "ends in .xlsx" in wh.run("docs", "--mapping", "seeds/codes.csv", status=2).err


def test_a_hundred_thousand_loads_make_a_bar_a_week(wh):
    wh.csv("t.csv", "id", "1", "2", "3")
    wh.declare("t", {"id": "integer"}, capture="append", from_="t.csv")
    wh.run("extract")
    with duckdb.connect(wh.root / "landing.duckdb") as con:
        con.execute("""
            update _whctl.batches set load_id = null, extracted_at = '2023-12-31';
            delete from _whctl.loads;
            insert into _whctl.loads
            select
                n + 1, 'refresh', timestamp '2024-01-01' + to_minutes(5 * n) as began, began + to_seconds(if(n = 9, 300, 2)),
                if(n = 9, 'failed', 'published'), null
            from range(100000) as numbers (n)""")
        loads = read_loads(con, "(select 1 as _batch_id, null as file, null as label where false)")
    # A week has 2,016 loads, so these fill 49 weeks and part of another. The batch from before them has a week of its own.
    assert (loads.count, loads.period) == (100_001, "week")
    assert [bar.loads for bar in loads.bars] == [1, *[2016] * 49, 1216]
    assert [bar.starts for bar in loads.bars[1:]] == [at("2024-01-01") + timedelta(weeks=n) for n in range(50)]
    assert [load.id for load in loads.recent] == [*range(100_000, 99_990, -1), 10]
    rows, _, durations = charts(loads)
    assert (rows.summary, durations.summary) == ("3 in all", "at most 5 min")
    assert [mark.has_failed for mark in durations.marks] == [False, True, *[False] * 49]
