import json

import pytest


def profile(here, source="data"):
    result = here.run("profile", source, "--format", "json")
    return {f"{row['table']}.{row['column']}": row for row in json.loads(result.out)}


def test_types_come_from_all_the_rows(here):
    rows = [f"{n},{n},{n},{n}.5,{n},2025-01-01,yes,12345,{n}" for n in range(1, 30_000)]
    here.csv(
        "t.csv", "id,ref,size,price,weight,seen,paid,zip,units", *rows, "0,007,1,2,0.125,2025-01-01 10:00,N,54321,12x"
    )
    found = profile(here)

    types = "bigint varchar decimal(18,4) decimal(18,4) decimal(18,6) timestamp boolean varchar varchar"
    assert [row["type"] for row in found.values()] == types.split()
    assert found["t.units"]["remarks"] == "would be a number but for '12x'"
    assert [found["t.size"][figure] for figure in ("rows", "nulls", "distinct", "min", "max")] == [
        30_000,
        0,
        29_999,
        "1",
        "29999",
    ]


def test_a_files_settings_are_found_and_ambiguous_values_stay_text(here):
    lines = [
        "Umsätze",
        "",
        "Nr;Tag;Fällig;Betrag;Menge",
        "1;31.01.2025;01.02.2025;1.234,50;1.000",
        "2;01.02.2025;03.02.2025;2,00;5",
        "Summe;;;1.236,50;",
    ]
    here.write("data/de.csv", "\r\n".join(lines).encode("cp1252"))
    here.write("other/us.csv", 'day,n\n03/04/2025,"1,234"\n')
    found = profile(here)

    assert found["de.fallig"]["settings"] == "from: 'de.csv', delimiter: ';', date_format: '%d.%m.%Y'"
    assert [(found[name]["rows"], found[name]["max"]) for name in ("de.betrag", "de.menge")] == [
        (2, "1234.5000"),
        (2, "1000"),
    ]
    assert [(row["type"], row["remarks"][:12]) for row in profile(here, "other").values()] == [
        ("varchar", "kept as text")
    ] * 2


def test_it_points_out_what_looks_wrong_and_never_shows_a_secret(here):
    here.sqlite("""
        create table makers (id integer primary key, name, api_token);
        create table parts (id integer primary key, maker references makers, mass, made, volume, photo blob);
        insert into makers values (1, 'a', 's3cret');
        with recursive n (n) as (select 1 union all select n + 1 from n where n < 100)
        insert into parts select n, 1, n, '2025-01-01', n, x'ff' from n;
        insert into parts values (101, 2, 99999, '1900-01-01', 5000, null), (102, 1, null, '2025-01-01', 1, null)""")
    found = profile(here, "sqlite:///data/app.db")

    assert {name: row["remarks"] for name, row in found.items() if row["remarks"]} == {
        "makers.api_token": "left out: a password or token",
        "parts.maker": "1 row with no match in makers",
        "parts.mass": "missing in 1 row (1%); likely dummy value 99999 in 1 row; 1 outlier, as far out as 99999",
        "parts.made": "likely dummy value 1900-01-01 in 1 row",
        "parts.volume": "1 outlier, as far out as 5000",
        "parts.photo": "left out: binary data",
    }
    assert "s3cret" not in here.run("profile", "sqlite:///data/app.db").out


def test_a_name_proposes_a_key_or_a_relationship_and_the_data_decides(here):
    here.csv("Cities.csv", "id,name", "1,a", "2,b")
    here.csv("teams.csv", "team_id,name", "1,a", "1,b")
    here.csv("clubs.csv", "club_code,name", "x,a", "y,b")
    here.csv("games.csv", "Game No,home_city_id,club_code,city_id,goals", "1,1,x,7,1", "2,2,y,8,2")
    found = profile(here)

    assert [name for name, row in found.items() if row["key"]] == ["cities.id", "clubs.club_code", "games.game_no"]
    assert {name: row["references"] for name, row in found.items() if row["references"]} == {
        "games.home_city_id": "cities",
        "games.club_code": "clubs",
    }


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("nowhere", 2, "is not a folder"),
        ("sqlite:///no.db", 1, "there is no database"),
        ("oracle://a:s3cret@localhost/b", 2, "oracle://"),
        ("data", 1, "a.csv: it has no rows below its first"),
    ],
)
def test_a_source_that_cannot_be_read_is_named(here, source, status, message):
    here.csv("a.csv", "id,name")
    error = here.run("profile", source, status=status).err
    assert message in error
    assert "s3cret" not in error
