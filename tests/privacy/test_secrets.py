import re

import openpyxl
import pytest
import yaml

from privacy.searching import files_with


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:mysql://app:Zq9x@db.invalid/shop",
        "jdbc:postgresql://db.invalid/shop?user=app&password=Zq9x",
        "jdbc:sqlserver://db.invalid;user=app;password=Zq9x;encrypt=true",
        "jdbc:oracle:thin:app/Zq9x@db.invalid:1521/shop",
        "jdbc:db2://db.invalid/shop:password=Zq9x;",
        "app/Zq9x@db.invalid:1521/shop",
        "app:Zq9x@tcp(db.invalid)/shop",
        "host=db.invalid user=app password = 'Zq9x y'",
        "Server=db.invalid;Uid=app;Pwd={Zq9x};",
        " postgresql://app:a/b@Zq9x@db.invalid/shop",
        "postgresql://db.invalid/shop?sslpassword=Zq9x",
        "my-db.v2://app:Zq9x@db.invalid/shop",
        "s3://bucket/exports?aws_secret_access_key=Zq9x",
    ],
)
def test_a_password_in_any_form_of_url_is_neither_stored_nor_shown(wh, url):
    wh.declare("t", {"id": "integer"}, url=url, capture="static")
    said = wh.run("refresh", status=2).err
    assert "holds a password" in said and "Zq9x" not in said and files_with(wh, "Zq9x") == []
    if not re.match(r"\w+://", url):  # any other would be connected to
        assert "Zq9x" not in wh.run("profile", url, status=2).err


@pytest.mark.parametrize(
    "url",
    ["data", "exports/team@work", "sqlite:///a@b/shop.db", "/mnt/password_resets", "postgresql://app:${PW}@db/shop"],
)
def test_other_urls_are_not_taken_for_passwords(wh, url):
    wh.declare("t", {"id": "integer"}, url=url, capture="static")
    assert "password," not in wh.run("status", status=None).err


def test_the_page_shows_personal_data_and_nothing_from_the_environment(wh, monkeypatch):
    for name, value in {"SHORT": "q7", "NUMBER": "8317", "WORD": "zqword", "OWNER": "zqowner"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("WHCTL_HASH_KEY", "k" * 16)
    columns = {"email": ("varchar", {"personal": True}), "card": ("varchar", {"mask": "hash"}), "city": "varchar"}
    wh.declare("people", columns, capture="compare", key="email")
    wh.csv("people.csv", "email,card,city", "a@b.c,1,Oslo")
    wh.stage("people", "select *, split_part(email, '@', 1) as handle from {source}")
    wh.dimension("people", "email")
    wh.fact("people", grain=["email"], dimensions={"people_key": {"to": "dim_people", "on": "email"}}, measures=[])
    wh.write("macros/salt.sql", "{% macro salt() %}{{ env_var('WORD') | reverse | upper }}{% endmacro %}")
    wh.model("by_macro", "select md5(city || '{{ salt() }}') as token from {{ ref('dim_people') }}")
    wh.model(
        "direct",
        """select city || '{{ env_var("SHORT") }}' as a, length(city) + {{ env_var("NUMBER") | int + 1 }} as b
        from {{ ref('dim_people') }}""",
    )
    wh.model("plain", "select city || 'shown' as c from {{ ref('dim_people') }}")
    described = [
        {"name": "plain", "description": "Ask {{ env_var('OWNER') }}"},
        {"name": "direct", "description": "As written."},
    ]
    wh.write("models/marts/_own.yml", yaml.safe_dump({"models": described}))
    wh.run("refresh")
    wh.run("docs", "--mapping", "target/mapping.xlsx")
    book = openpyxl.load_workbook(wh.root / "target/mapping.xlsx")
    page = (wh.root / "target/warehouse.html").read_text().partition("<body>")[2].partition("<script>")[0]
    cells = " ".join(str(cell) for sheet in book for row in sheet.values for cell in row)
    for text in (page, cells):
        assert not [value for value in ("q7", "8318", "DROWQZ", "zqowner") if value in text.replace(".8318", "")]
        assert "shown" in text and "${WORD}" in text
    assert "As written." in page and "Personal data" in page
    marks = {
        (row[6], row[7]): row[11]
        for row in book["Mapping"].values
        if row[6] in ("dim_people", "fct_people") and row[11]
    }
    kinds = {"email": "personal", "handle": "personal", "card": "hashed"}
    assert marks == {(table, name): kind for table in ("dim_people", "fct_people") for name, kind in kinds.items()}
    places = {row[0] for row in book["Personal data"].values if row[2] == "email"}
    assert places == {
        "landing.files.people",
        "staging.stg_people",
        "snapshots.people_history",
        "main.dim_people",
        "main.fct_people",
    }
