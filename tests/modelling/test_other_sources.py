import io
import json
from decimal import Decimal

import duckdb
import openpyxl
import pytest

from harness import Warehouse

ODD = """
    create table "Select" ("Größe {{ 1/0 }}" integer primary key, "it's ""a"" name" text, "{{}}" text, "a b" text, "a_b" text,
        valid_from text, select_key text, "no" text, "2nd" integer, "名前" text);
    create table "Date" (id integer primary key, label text);
    create table "{% raw %} order; --" (id integer primary key, "from" references "Select", "To" references "Select",
        date_id references "Date", "When" date, "Sum €" real, _op text);
    insert into "Select" values (1, 'x', 'b', 'one', 'two', 'v', 'k', 'n', 2, 'あ'),
        (2, '{{ y }}', 'b', 'one', 'two', 'v', 'k', 'n', 2, 'い');
    insert into "Date" values (1, 'medjool');
    insert into "{% raw %} order; --" values (1, 1, 2, 1, '2025-01-01', 1.5, 'mine')"""
TANGLED = """
    create table units (id integer primary key, title text, head_id references people, parent_id references units);
    create table people (id integer primary key, name text, unit_id references units, email text);
    create table skills (id integer primary key, name text);
    create table people_skills (person_id references people, skill_id references skills, primary key (person_id, skill_id));
    create table rooms (site text, room integer, floor text, primary key (site, room));
    create table trips (id integer primary key, person_id references people, left_on date, allowance real);
    create table legs (trip_id references trips, leg integer, site text, room integer, km integer,
        primary key (trip_id, leg), foreign key (site, room) references rooms);
    create table taps (person_id references people, tapped_at timestamp);
    create table sessions (token text primary key, person_id references people, opened_at timestamp);
    create virtual table search using fts5 (body);
    create view everyone as select * from people;
    insert into units values (1, 'all', 1, null), (2, 'field', 2, 1);
    insert into people values (1, 'p1', 1, 'e1'), (2, 'p2', 2, 'e2');
    insert into skills values (1, 's1'), (2, 's2'), (3, 's3');
    insert into people_skills values (2, 1), (2, 2), (2, 3);
    insert into rooms values ('n', 1, 'top');
    insert into trips values (1, 2, '2025-01-01', 100), (2, 1, '2025-01-02', 50);
    insert into legs values (1, 1, 'n', 1, 10), (1, 2, 'n', 1, 20), (2, 1, 'n', 1, 40);
    insert into taps values (1, '2025-01-01 09:00'), (1, '2025-01-01 09:00');
    insert into sessions values ('s3cret', 1, '2025-01-01 09:00')"""


def build(here, source="sqlite:///data/app.db", *options):
    here.proposal = here.run("init", "wh", "--from", source, *options).out
    wh = Warehouse(here.root / "wh")
    wh.run("refresh")
    assert wh.rejects() == []
    return wh


def test_any_name_stays_a_name(here):
    here.sqlite(ODD)
    wh = build(here)

    assert wh.query(
        "select it_s_a_name, column_3, a_b, a_b_2, select_valid_from, select_select_key, 名前 from dim_select where grosse_1_0 = 2"
    ) == [("{{ y }}", "b", "one", "two", "v", "k", "い")]
    assert wh.query("select from_key, to_key, app_date_key, when_key, sum, op from fct_raw_order") == [
        (1, 2, 1, 20250101, Decimal("1.5"), "mine")
    ]


def test_cycles_pairs_and_headers_count_nothing_twice(here):
    here.sqlite(TANGLED)
    wh = build(here)

    assert wh.query("select title, sum(km) from fct_legs join dim_people using (people_key) group by 1 order by 1") == [
        ("all", 40),
        ("field", 30),
    ]
    assert wh.query("select sum(km * weight) from fct_legs join bridge_people_skills using (people_skills_key)") == [
        (70,)
    ]
    assert wh.query(
        "select distinct floor, left_on_key from fct_legs join dim_rooms using (rooms_key) where trip_id = 2"
    ) == [("top", 20250102)]
    assert wh.query("select (select sum(allowance) from fct_trips), (select count(*) from fct_taps)") == [(150, 2)]
    assert all(word in here.proposal for word in ("sessions.token", "a view", "a virtual table", "keep_deleted=true"))
    assert not any(b"s3cret" in path.read_bytes() for path in wh.root.rglob("*") if path.is_file())
    assert "whctl plan --against" in (wh.root / ".github/workflows/ci.yml").read_text()


def test_a_key_through_another_dimension_is_that_of_its_time(here):
    here.sqlite("""
        create table titles (id integer primary key, name text);
        create table shelves (id integer primary key, name text);
        create table copies (id integer primary key, title_id references titles, shelf_id references shelves, updated_at timestamp);
        create table loans (id integer primary key, copy_id references copies, lent_on date);
        insert into titles values (1, 't'); insert into shelves values (1, 'old'), (2, 'new');
        insert into copies values (1, 1, 1, '2025-01-01 00:00');
        insert into loans values (1, 1, '2025-02-01'), (2, 1, '2025-04-01')""")
    wh = build(here)
    here.sqlite("update copies set shelf_id = 2, updated_at = '2025-03-01 00:00'")
    wh.run("refresh")

    assert wh.query("select name from fct_loans as loan join dim_shelves using (shelves_key) order by loan.id") == [
        ("old",),
        ("new",),
    ]
    assert wh.recomputed("fct_loans") == 1


def test_a_folder_of_mixed_files_gets_a_technique_for_each(here):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in (["Our branches"], [], ["Branch ID", "Name", "Town"], [1, "b1", "Aix"], [2, "b2", "Metz"]):
        book.active.append(row)
    book.save(out)
    here.write("data/Branches.xlsx", out.getvalue())
    here.csv("members_2025-01-01.csv", "member_id;name", "007;a", "008;b")
    here.csv("members_2025-03-01.csv", "member_id;name;tier", "007;a;gold", "008;b;")
    for month, visit in (("01", 1), ("03", 2)):
        record = {
            "visitId": visit,
            "member": {"id": "007"},
            "branchId": visit,
            "planId": 1,
            "on": f"2025-{month}-15",
            "fee": 2.5,
        }
        here.csv(f"visits_2025_{month}.jsonl", json.dumps(record))
    duckdb.connect().execute(f"copy (select 1 as plan_id, 'basic' as name) to '{here.root}/data/plans.parquet'")
    here.csv("notes.pdf", "x")
    wh = build(here, "data")

    assert wh.query("""
        select town, tier, plan.name, fee from fct_visits join dim_branches using (branches_key) join dim_members using (members_key)
        join dim_plans as plan using (plans_key) order by visit_id""") == [
        ("Aix", None, "basic", 2.5),
        ("Metz", "gold", "basic", 2.5),
    ]
    assert all(
        text in here.proposal
        for text in ("each dated file is the whole table again", "each file brings new rows", "notes.pdf")
    )


@pytest.mark.long
def test_an_applications_tables_are_told_apart_by_their_data(here):
    def day(number):
        return f"2025-01-{number:02} 10:00"

    here.csv(
        "app_person.csv", ",id,born_on,joined_on,height", *(f"{n},{n},1990-01-01,2024-01-01,170" for n in (1, 2, 2))
    )
    here.csv("app_tag.csv", "id,name", "1,a", "2,b")
    here.csv("app_good.csv", "id,name", "1,a", "2,b")
    here.csv("app_good_tags.csv", "id,good_id,tag_id", "1,1,1", "2,1,2")
    here.csv(
        "app_sale.csv", "id,person_id,email,total,created_at", *(f"{n},1,{n}@example.com,5.00,{day(n)}" for n in (1, 2))
    )
    here.csv("app_item.csv", "sale_id,good_id,units,created_at", *(f"{n},1,1,{day(n)}" for n in (1, 2)))
    here.csv("app_refund.csv", "id,sale_id,amount,created_at", f"1,1,1.00,{day(20)}")
    here.csv("app_click.csv", "id,person_id,happened_at,token_count", "1,1,1735725600,3")
    for date in ("2025-01-01", "2025-01-02"):
        here.csv(f"till_{date}.csv", "receipt_no,sold_on,amount", *(f"{n},{date},1.00" for n in range(1, 20)))
    here.csv("Budget 2025.csv", "month_on,amount", "2025-01-01,1.00")
    wh = build(here, "data")
    here.csv("Budget 2026.csv", "month_on,amount", "2026-01-01,2.00")
    here.csv("app_item.csv", "sale_id,good_id,units,created_at", *(f"{n},1,1,{day(n)}" for n in (1, 2, 2)))
    wh.run("refresh")

    facts = ["app_click", "app_item", "app_refund", "app_sale", "budget", "till"]
    assert [name for (name,) in wh.query("show tables") if name.startswith("fct_")] == [f"fct_{name}" for name in facts]
    assert "occurred_at='created_at'" in (wh.root / "models/marts/fct_app_refund.sql").read_text()
    assert wh.query(
        "select sum(units * weight), min(app_person_key) from fct_app_item join bridge_app_good_tags using (app_good_tags_key)"
    ) == [(3, 1)]
    assert wh.query("select happened_at_key, token_count from fct_app_click") == [(20250101, 3)]
    assert wh.query("select (select sum(amount) from fct_till), (select sum(amount) from fct_budget)") == [(38, 3)]


def test_a_dry_run_writes_nothing_and_the_proposal_can_be_overruled(here):
    here.sqlite(TANGLED)

    def heading(*options, status=0):
        result = here.run("init", "wh", "--from", "sqlite:///data/app.db", "--dry-run", *options, status=status)
        return result.err if status else result.out.splitlines()[2].split()[1:]

    assert heading() == ["fct_legs", "fct_sessions", "fct_taps", "fct_trips"]
    assert heading("--dimension", "Trips", "--fact", "rooms") == ["fct_legs", "fct_rooms", "fct_sessions", "fct_taps"]
    assert "Did you mean `trips`?" in heading("--fact", "trip", status=2)
    assert "it has no key" in heading("--dimension", "taps", status=2)
    assert not (here.root / "wh").exists()
