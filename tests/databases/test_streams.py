import os
import secrets
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest

from databases.streams import COLUMNS, LOGS, SERVER_TRIGGERS, TRIGGERS, since_start, start
from harness import at
from servers import MYSQL, PASSWORD, POSTGRES, each, on


@each(TRIGGERS + LOGS)
def test_key_updates_large_values_and_truncation(wh, db, capture):
    start(db, capture, COLUMNS | {"w": "varchar"})
    large = secrets.token_hex(20_000)
    db.run(
        f"update t set w = '{large}' where id = 1",
        "update t set v = 'c' where id = 1",
        "update t set id = 3 where id = 1",
    )
    assert since_start(wh, f"id, v, w = '{large}', _op") == [
        (1, "a", True, "upsert"),
        (1, "c", True, "upsert"),
        (1, "c", True, "delete"),
        (3, "c", True, "upsert"),
    ]
    db.run("insert into t values (4, 'd', '')", "delete from t" if db.kind == "sqlite" else "truncate table t")
    db.run("insert into t values (2, 'e', '')")
    wh.run("extract")
    assert wh.live("db.t", "id", "id, v") == [(2, "e")]
    assert wh.landed("select id, v from db.t where _op = 'delete' and id > 2 order by id") == [(3, "c"), (4, "d")]


@each(SERVER_TRIGGERS + LOGS)
def test_a_transaction_that_is_open_during_extractions_is_not_missed(wh, db, capture):
    db.run("create table t (id bigint primary key, v text)")
    db.follow("t", COLUMNS, capture)
    with db.connect() as slow:
        db.run("begin", "insert into t values (1, 'slow')", con=slow)
        for number in (2, 3):
            db.run(f"insert into t values ({number}, 'quick')")
            if db.kind == "mysql" and capture == "trigger":
                db.run("update _whctl_t set _whctl_at = _whctl_at - interval 1 day where _whctl_id = 2")
            wh.run("extract")
        db.run("commit", con=slow)
    wh.run("extract")
    wh.run("extract")
    assert wh.log("db.t", "id") == [(2,), (3,), (1,)]


@each(TRIGGERS + LOGS)
def test_a_column_that_is_not_declared_makes_no_change_until_it_is(wh, db, capture):
    start(db, capture)
    db.run("update t set w = 'z'", "update t set v = 'c' where id = 1")
    db.declare("t", COLUMNS | {"w": "varchar"}, capture, key="id")
    if capture == "trigger":
        assert "do not copy w" in wh.run("extract", status=1).err
    wh.run("capture", "install")
    assert since_start(wh, "id, v, w") == [(1, "c", "z")]
    db.run("update t set w = 'new' where id = 2")
    assert since_start(wh, "id, v, w")[1:] == [(2, "b", "new")]


@each([TRIGGERS[0], LOGS[0]])
def test_a_stamp_dates_a_change_and_cannot_reorder_it(wh, db, capture):
    db.run(
        "create table t (id bigint primary key, v text, at timestamp)",
        "insert into t values (1, 'a', '2025-01-01 00:00')",
    )
    db.follow("t", COLUMNS | {"at": "timestamp"}, capture, changed_at="at", deleted_when="v = 'gone'")
    wh.run("extract")
    db.run(
        "update t set v = 'b', at = '2025-03-01 00:00'",
        "update t set v = 'c', at = '2025-02-01 00:00'",
        "update t set v = 'gone'",
    )
    wh.run("extract")
    rows = wh.landed("select v, _op, _changed_at from db.t order by _changed_at, _seq")
    assert [row[:2] for row in rows] == [("a", "upsert"), ("b", "upsert"), ("c", "upsert"), ("gone", "delete")]
    assert rows[1][2] == at("2025-03-01") < rows[2][2]


@each(TRIGGERS + LOGS[:2])
def test_only_capture_changes_the_source_and_a_gap_asks_to_resynchronise(wh, db, capture):
    db.run("create table t (id bigint primary key, v text)", "insert into t values (1, 'a'), (2, 'b')")
    db.declare("t", COLUMNS, capture, key="id")
    printed = wh.run("capture", "install", "--sql").out
    assert "Run `whctl capture install`" in wh.run("extract", status=1).err
    if db.kind == "sqlite":
        db.con.executescript(printed)
    else:
        url = urlsplit(db.url)
        client = {
            "postgres": [
                "psql",
                "-v",
                "ON_ERROR_STOP=1",
                "-h",
                url.hostname,
                "-p",
                str(url.port),
                "-U",
                db.name,
                db.name,
            ],
            "mysql": ["mariadb", "--no-defaults", "-h", url.hostname, "-P", str(url.port), "-u", db.name, db.name],
        }
        environment = os.environ | {"PGPASSWORD": PASSWORD, "MYSQL_PWD": PASSWORD}
        subprocess.run(client[db.kind], input=printed, text=True, env=environment, check=True)
    wh.run("extract")
    assert ("holds" if capture == "log" else "change tables hold 0 rows") in wh.run("status").out

    wh.run("capture", "remove")
    db.run("update t set v = 'c' where id = 1")
    assert "Run `whctl capture install`" in wh.run("extract", status=1).err
    wh.run("capture", "install")
    assert "whctl refresh --full db.t" in wh.run("extract", status=1).err
    wh.run("extract", "--full")
    db.run("delete from t where id = 2")
    assert since_start(wh) == [(1, "c", "upsert"), (2, "b", "delete")]


@each(TRIGGERS + LOGS)
def test_a_table_with_no_unique_key_is_refused_and_stays_writable(wh, db, capture):
    db.run("create table t (id bigint, v text)", "insert into t values (1, 'a')")
    db.declare("t", COLUMNS, capture, key="id")
    assert "db.t: the source has no primary key" in wh.run("capture", "install", status=1).err
    assert db.run("update t set v = 'b'", "select v from t") == [("b",)]


@on("sqlite")
def test_a_row_that_replace_removes_without_a_trigger_is_found(wh, db):
    start(db, "trigger")
    db.run("create unique index one_w on t (w)", "replace into t values (3, 'c', 'x')")
    assert since_start(wh) == [(3, "c", "upsert"), (1, "a", "delete")]


@on(*POSTGRES)
def test_the_slot_follows_the_slowest_table_and_only_what_has_landed(wh, db, tmp_path):
    start(db, "log")
    db.run("create table u (id bigint primary key, v text)")
    db.follow("u", COLUMNS, "log")
    wh.run("extract")
    backup = shutil.copy(wh.root / "landing.duckdb", tmp_path)
    db.run("insert into u values (1, 'kept')", "update t set v = 'c' where id = 1")
    waiting = f"select count(*) from pg_logical_slot_peek_binary_changes('{db.name}', null, null,"
    waiting += f" 'proto_version', '1', 'publication_names', '{db.name}')"
    wh.run("extract", "db.t")
    assert db.run(waiting) != [(0,)]
    assert since_start(wh) == [(1, "c", "upsert")]
    assert (wh.log("db.u", "v"), db.run(waiting)) == ([("kept",)], [(0,)])

    shutil.copy(backup, wh.root)
    assert "another landing has read from it" in wh.run("extract", status=1).err


@on(*POSTGRES)
def test_a_replica_identity_that_loses_the_key_is_refused(wh, db):
    start(db, "log")
    db.run("alter table t alter w set not null", "create unique index by_w on t (w)")
    db.run("alter table t replica identity using index by_w", "delete from t where id = 1")
    assert "replica identity lacks its key" in wh.run("extract", status=1).err
    wh.run("capture", "install")
    assert "while its replica identity lacked its key" in wh.run("extract", status=1).err


@pytest.mark.parametrize(
    ("db", "setting", "bad", "good", "sign"),
    [
        *((server, "binlog_format", "MIXED", "ROW", "logged as a statement") for server in MYSQL),
        *((server, "binlog_row_image", "MINIMAL", "FULL", "binlog_row_image was not FULL") for server in MYSQL),
        *((server, "binlog_row_metadata", "MINIMAL", "FULL", "binlog_row_metadata was not FULL") for server in MYSQL),
        ("mariadb", "log_bin_compress", "ON", "OFF", "under log_bin_compress"),
        ("mysql", "binlog_transaction_compression", "ON", "OFF", "under binlog_transaction_compression"),
    ],
    indirect=["db"],
)
def test_a_setting_that_loses_rows_is_refused_also_after_it_is_put_back(wh, db, setting, bad, good, sign):
    start(db, "log")
    db.run(f"set global {setting} = '{bad}'")
    try:
        with db.connect() as con:
            db.run("update t set v = repeat('c', 999) where id = 1", con=con)
        assert f"{setting}={good}, not {bad}" in wh.run("extract", status=1).err
    finally:
        db.run(f"set global {setting} = '{good}'")
    assert sign in wh.run("extract", status=1).err
    wh.run("extract", "--full")
    assert since_start(wh, "id, length(v)") == [(1, 999)]


@on(*MYSQL)
def test_the_binlog_is_followed_across_files_until_one_is_purged(wh, db):
    start(db, "log")
    db.run("update t set v = 'c' where id = 1", "flush binary logs", "update t set v = 'd' where id = 1")
    assert since_start(wh, "v") == [("c",), ("d",)]
    assert "MB of binlog" in wh.run("status").out
    needed = db.run("show binary logs")[-1][0]
    db.run("flush binary logs")
    while needed in [row[0] for row in db.run("show binary logs")]:
        db.run("flush engine logs", f"purge binary logs to '{db.run('show binary logs')[-1][0]}'")
    assert "has been purged. Resynchronise" in wh.run("extract", status=1).err


@each(TRIGGERS[3:] + LOGS[2:])
def test_a_cascade_that_the_server_does_not_tell_of_is_refused(wh, db, capture):
    start(db, capture)
    db.run("create table p (id bigint primary key)", "insert into p values (1), (2)")
    db.run("alter table t add constraint to_p foreign key (id) references p (id) on delete cascade")
    db.run(f"revoke all on `{db.name}`.* from {db.name}", f"grant select, trigger on `{db.name}`.* to {db.name}")
    assert "foreign key to_p cascades" in wh.run("extract", status=1).err


@each(SERVER_TRIGGERS + LOGS)
def test_values_that_an_alter_changes_are_found(wh, db, capture):
    db.run(
        "create table t (id bigint primary key, v decimal(9,2), w text)",
        "insert into t values (1, 1.26, 'x'), (2, 2, 'y')",
    )
    db.follow("t", {"id": "bigint", "v": "decimal(9,2)"}, capture)
    wh.run("extract")
    retype = (
        "alter v type decimal(9,1), alter w type int using length(w)"
        if db.kind == "postgres"
        else "modify v decimal(9,1)"
    )
    db.run("update t set v = 3 where id = 2", f"alter table t {retype}")
    assert since_start(wh, "id, v::double") == [(2, 3), (1, 1.3)]
    wh.run("extract")
    assert wh.landed("select arg_max(is_full, batch_id) from _whctl.batches") == [(False,)]


@each(SERVER_TRIGGERS + LOGS)
def test_a_column_that_was_renamed_for_a_while_is_not_taken_for_null(wh, db, capture):
    start(db, capture)
    db.run("alter table t rename column v to x", "update t set x = 'c'", "alter table t rename column x to v")
    assert "some were recorded without v" in wh.run("extract", status=1).err


@each(TRIGGERS[:2])
@pytest.mark.parametrize("which", ["id = new.id", "id = new.id + 1"])
def test_what_another_trigger_writes_comes_last(wh, db, capture, which):
    start(db, capture)
    lower = f"update t set v = lower(v) where {which} and v <> lower(v);"
    if db.kind == "sqlite":
        db.run(f"create trigger lowering after update on t begin {lower} end")
    else:
        db.run(
            f"create function f() returns trigger language plpgsql as 'begin {lower} return null; end'",
            'create trigger "Lowering" after update on t for each row execute function f()',
        )
    db.run("update t set v = 'HI'")
    wh.run("extract")
    assert wh.live("db.t", "id", "id, v") == db.run("select id, v from t order by id")


@each(TRIGGERS)
def test_a_table_that_was_swapped_out_no_longer_feeds_the_log(wh, db, capture):
    start(db, capture)
    db.run(
        "alter table t rename to former",
        "create table t (id bigint primary key, v text)",
        "insert into t select id, v from former",
    )
    wh.run("capture", "install")
    wh.run("extract", "--full")
    db.run("update former set v = 'old'")
    assert since_start(wh) == []
    wh.run("capture", "remove")
    assert db.run("update former set v = 'x'", "select count(*) from former where v = 'x'") == [(2,)]
