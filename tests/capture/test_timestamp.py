import hashlib
from decimal import Decimal

import pytest

from harness import at

PEOPLE = {"id": "integer", "city": "varchar", "updated_at": "timestamp"}


@pytest.fixture
def people(wh):
    wh.sqlite("""
        create table People (ID integer, City text, "Updated At" text, secret text);
        insert into People values
            (1, 'a', '2025-01-01 09:00', 'x'), (2, 'a', '2025-01-02 09:00', 'x'), (3, 'a', '2025-01-05 09:00', 'x')""")
    wh.declare("people", PEOPLE, source="db", capture="timestamp", key=["id"], changed_at="updated_at")
    wh.run("extract", "--as-of", "2025-01-10")
    return wh


def changes_after(wh, script, *options):
    before = len(wh.log("db.people"))
    wh.sqlite(script)
    wh.run("extract", "--as-of", "2025-02-01", *options)
    return wh.log("db.people", "id, city, _op, _changed_at")[before:]


def test_the_first_load_is_dated_by_the_stamps_and_a_second_lands_nothing(people):
    assert people.log("db.people", "_changed_at") == [(at(f"2025-01-0{day} 09:00"),) for day in (1, 2, 5)]
    assert changes_after(people, "update People set secret = 'y'") == []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            """update People set City = 'b', "Updated At" = '2025-01-20' where ID = 1""",
            (1, "b", "upsert", "2025-01-20"),
        ),
        ("delete from People where ID = 2", (2, "a", "delete", "2025-02-01")),
        ("insert into People values (4, 'b', '2024-06-01', '')", (4, "b", "upsert", "2024-06-01")),
        (
            """update People set City = 'b', "Updated At" = '2025-01-03' where ID = 1""",
            (1, "b", "upsert", "2025-01-03"),
        ),
        ("insert into People values (4, 'b', '2025-01-05 09:00', '')", (4, "b", "upsert", "2025-01-05 09:00")),
        ("update People set City = 'b' where ID = 3", (3, "b", "upsert", "2025-02-01")),
        (
            """update People set City = 'b', "Updated At" = '2020-01-01' where ID = 1""",
            (1, "b", "upsert", "2025-02-01"),
        ),
        (
            """update People set City = 'b', "Updated At" = '2099-01-01' where ID = 1""",
            (1, "b", "upsert", "2025-02-01"),
        ),
        ("""update People set City = 'b', "Updated At" = null where ID = 1""", (1, "b", "upsert", "2025-02-01")),
    ],
    ids=[
        "update",
        "delete",
        "late insert",
        "late update",
        "new tie",
        "rewritten tie",
        "stamp set back",
        "future",
        "null",
    ],
)
def test_each_kind_of_change_is_found_and_dated(people, script, expected):
    assert changes_after(people, script) == [(*expected[:3], at(expected[3]))]


def test_a_future_stamp_does_not_blind_it_to_ties(people):
    changes_after(people, """update People set "Updated At" = '2099-01-01' where ID = 1""")
    assert changes_after(people, "update People set City = 'b' where ID = 3") == [(3, "b", "upsert", at("2025-02-01"))]


def test_only_full_finds_an_old_row_changed_without_its_stamp(people):
    assert changes_after(people, "update People set City = 'b' where ID = 1") == []
    assert changes_after(people, "", "--full") == [(1, "b", "upsert", at("2025-02-01"))]


def test_a_bad_row_is_no_delete_holds_nothing_up_and_loads_when_fixed(people):
    spoil = """update People set City = 'b', "Updated At" = 'soon' where ID = 1; insert into People values (4, 'a', '2025-01-11', '')"""
    assert [row[0] for row in changes_after(people, spoil)] == [4]
    assert people.rejects("column_name, text") == [("updated_at", "soon")]
    assert changes_after(people, """update People set "Updated At" = '2025-01-04' where ID = 1""")[0][:2] == (1, "b")
    assert people.rejects() == []


def test_a_second_row_with_an_old_key_and_stamp_is_a_conflict(people):
    assert changes_after(people, "insert into People values (1, 'z', '2025-01-01 09:00', '')") == []
    assert len(people.rejects()) == 2


def test_a_soft_delete_is_a_delete_at_its_stamp(people):
    people.declare(
        "people",
        PEOPLE,
        source="db",
        capture="timestamp",
        key="id",
        changed_at="updated_at",
        deleted_when="city = 'gone'",
    )
    people.run("extract", "--as-of", "2025-01-10")
    script = """update People set City = 'gone', "Updated At" = '2025-01-15' where ID = 1"""
    assert changes_after(people, script) == [(1, "gone", "delete", at("2025-01-15"))]
    assert changes_after(people, "update People set secret = 'z'") == []


def test_zoneless_times_are_in_the_sources_zone_and_offsets_are_kept(wh):
    wh.sqlite("""
        create table people (id, city, updated_at);
        insert into people values (1, 'a', '2025-07-01 12:00'), (2, 'a', '2025-07-01T12:00:00+02:00'), (3, 'a', '2025-07-01T12:00Z')""")
    wh.declare(
        "people",
        PEOPLE,
        source="db",
        capture="timestamp",
        key="id",
        changed_at="updated_at",
        timezone="America/Chicago",
    )
    wh.run("extract")
    assert wh.log("db.people", "updated_at") == [(at(f"2025-07-01 {hour}:00"),) for hour in (17, 10, 12)]


def test_the_source_is_only_read(people):
    def contents():
        return {path.name: hashlib.sha256(path.read_bytes()).digest() for path in (people.root / "data").iterdir()}

    before = contents()
    people.run("extract", "--full")
    assert contents() == before


def test_a_missing_database_is_not_created_and_a_missing_table_is_named(people):
    people.sqlite("alter table People rename to Peoples")
    assert "has no table people. Did you mean `Peoples`?" in people.run("extract", status=1).err
    (people.root / "data/app.db").unlink()
    assert "there is no database at sqlite:///data/app.db" in people.run("extract", status=1).err
    assert not (people.root / "data/app.db").exists()


def test_sqlites_loose_values_land_exactly_or_are_rejected(wh):
    wh.sqlite("""
        create table things (id, price, count, code, photo);
        insert into things values
            (1, 0.1 + 0.2, 9223372036854775807, '007', x'00ff'), (2, 19, 3.0, 7, null), (3, '4.50', '', ' ', null),
            (4, 2.675, 1, '', null), (5, 1, 2.6, '', null), (6, 1, 1, x'ff', null), (7, '1,234', 1, '', null)""")
    columns = {"id": "integer", "price": "decimal(8,2)", "count": "bigint", "code": "varchar", "photo": "blob"}
    wh.declare("things", columns, source="db", capture="compare", key="id")
    wh.run("extract")

    assert wh.log("db.things", "id, price, count, code, photo") == [
        (1, Decimal("0.30"), 2**63 - 1, "007", b"\x00\xff"),
        (2, Decimal("19.00"), 3, "7", None),
        (3, Decimal("4.50"), None, " ", None),
    ]
    assert wh.rejects("column_name, reason") == [
        ("price", "does not fit decimal(8,2)"),
        ("count", "does not fit bigint"),
        ("code", "binary data: declare the column blob"),
        ("price", "needs `decimal:`"),
    ]
