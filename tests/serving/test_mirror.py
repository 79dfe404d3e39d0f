"""The mirror has the published load, whole, and gets only what has changed."""

import re

import pytest

import servers
from serving.served import ODD, mirroring, shop, write_sales


def sent(result):
    return int(re.search(r"Sent ([\d,]+) row", result.out)[1].replace(",", ""))


def assert_same(wh, mirror):
    listed = "select table_name::text from information_schema.tables where table_schema = 'main'"
    assert sorted(mirror.execute(listed)) == sorted(wh.query(listed))
    for query in (
        "select * from fct_sales",
        "select * from dim_customer",
        "select * from contacts",
        "select id, exact, bytes from odd",
    ):
        assert sorted(mirror.execute(query), key=repr) == sorted(wh.query(query), key=repr)


def test_types_keys_and_comments(mirror):
    types = "select format_type(atttypid, atttypmod) from pg_attribute where attrelid = 'odd'::regclass and attnum > 0 order by attnum"
    assert ", ".join(name for (name,) in mirror.execute(types)) == (
        "integer, boolean, smallint, smallint, bigint, numeric(39,0), real, double precision, numeric(38,10), text, date, "
        "time without time zone, timestamp without time zone, timestamp with time zone, interval, uuid, bytea, json"
    )
    keys = "select pg_get_constraintdef(oid) from pg_constraint where conrelid = 'fct_sales'::regclass order by 1"
    assert [text.partition(" DEFERRABLE")[0] for (text,) in mirror.execute(keys)] == [
        "FOREIGN KEY (customer_key) REFERENCES dim_customer(customer_key)",
        "FOREIGN KEY (date_key) REFERENCES dim_date(date_key)",
        "PRIMARY KEY (sale)",
    ]
    comments = "select obj_description('odd'::regclass), col_description('odd'::regclass, 1)"
    assert mirror.execute(comments).fetchone() == ("It's odd", r"100% \ new")
    texts = 'select "Odd ""name", span::text, huge::text from odd where id < 3 order by id'
    assert mirror.execute(texts).fetchall() == [
        ('a"b,c\n\\.', "1 year 2 mons 3 days 04:05:06.7", "4"),
        ("", "-1 mons +2 days -00:00:03", "12345678901234567890123"),
    ]


@pytest.mark.long
def test_it_follows_changes_failures_and_erasures(tmp_path, monkeypatch):
    wh = shop(tmp_path / "wh", aggregate=False)
    total = "select sum(amount), (select count(*) from odd) from fct_sales"
    with mirroring(wh, monkeypatch) as connect, connect() as mirror, connect() as reader:
        assert sent(wh.run("refresh")) > 1500
        assert "mirror" not in wh.run("refresh").out
        mirror.execute(
            "grant select on odd to public; grant select (tiny) on odd to pg_monitor; create view public.v as select id from odd"
        )
        before = reader.execute(total).fetchone()
        reader.execute("begin isolation level repeatable read; select 1")

        write_sales(wh, 1490, seed=1)
        wh.model("odd", "{{ config(materialized='table') }} select distinct * from (" + ODD + ")")
        assert sent(wh.run("refresh")) == 30 * 2 + 10 + 3 + 3  # a view, here `zoned`, is sent whole
        assert_same(wh, mirror)
        assert reader.execute(total).fetchone() == before != mirror.execute(total).fetchone()
        reader.execute("commit")

        before = mirror.execute(total).fetchone()
        mirror.execute("alter table odd add constraint no_more check (id < 9)")
        write_sales(wh, 1490, seed=2)
        wh.model(
            "odd",
            "{{ config(materialized='table') }} select * replace (id * 9 as id, tiny::text as tiny), 1 as more from ("
            + ODD
            + ")",
        )
        failed = wh.run("refresh", status=1)
        assert (
            "no_more" in failed.err and "no_more" in (status := wh.run("status", "--check", status=1)).out + status.err
        )
        assert mirror.execute(total).fetchone() == before
        mirror.execute("alter table odd drop constraint no_more")
        assert sent(wh.run("refresh")) == 30 * 2 + 4 + 4
        assert_same(wh, mirror)
        wh.run("status", "--check")
        granted = """select has_table_privilege('public', 'odd', 'select'),
            (select attacl::text from pg_attribute where attrelid = 'odd'::regclass and attname = 'tiny')"""
        assert re.match(r"\(True, '{pg_monitor=r", str(mirror.execute(granted).fetchone()))

        mirror.execute("delete from fct_sales where sale < 51")
        assert sent(wh.run("refresh")) == 1490
        wh.model(
            "collated",
            "{{ config(materialized='table') }} select c collate nocase as c from (values ('a'), ('b'), ('A')) as t (c)",
        )
        assert sent(wh.run("refresh")) == 2 and ("b",) in mirror.execute("select c from collated").fetchall()

        wh.run("undo", "--yes")
        assert_same(wh, mirror)
        write_sales(wh, 1490, seed=3)
        wh.run("refresh", "--target", "dev")
        assert_same(wh, mirror)
        wh.run("forget", "files.customer", "customer_id=1", "--yes")
        assert_same(wh, mirror)
        assert mirror.execute("select email from dim_customer where customer_id = 1").fetchall() == [(None,)]
        assert not list((wh.root / ".whctl").glob("mirror[ei]*"))


def test_it_takes_no_table_that_it_did_not_make_and_shows_no_password(wh, monkeypatch):
    wh.model("mine", "{{ config(materialized='table') }} select 1 as n")
    with mirroring(wh, monkeypatch) as connect, connect() as mirror:
        mirror.execute("create schema main; create table main.mine as select 2 as n")
        assert "main.mine that whctl did not make" in wh.run("refresh", status=1).err
        mirror.execute("alter table mine rename to theirs")
        wh.run("refresh")
        assert mirror.execute("select * from mine, theirs").fetchall() == [(1, 2)]
        mirror.execute("update _whctl.mirrored_load set landing_id = 'another'")
        assert "mirrors another landing" in wh.run("refresh", status=1).err
        monkeypatch.setenv("MIRROR_PASSWORD", "wrong" + servers.PASSWORD)
        assert (
            servers.PASSWORD not in (said := wh.run("refresh", status=1).err)
            and "password authentication failed" in said
        )
    settings = (wh.root / "dbt_project.yml").read_text()
    wh.write("dbt_project.yml", settings.replace("${MIRROR_PASSWORD}", "written-out"))
    assert "written-out" not in (said := wh.run("refresh", status=2).err) and "${PASSWORD}" in said
