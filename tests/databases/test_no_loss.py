"""No change is lost or invented, whatever is done to the source."""

import os
import secrets
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

import servers
from databases.streams import COLUMNS, TRIGGERS, assert_landed_is_source, full_extracts, since_start, start
from harness import Warehouse
from servers import MYSQL, PASSWORD, POSTGRES, each, on


@on("postgres18")
def test_triggers_read_from_a_standby_keep_a_transaction_that_was_open(wh, db):
    def extract():
        [(written,)] = db.run("select pg_current_wal_lsn()")
        while not db.run(f"select 1 from pg_stat_replication where replay_lsn >= '{written}'", con=db.admin):
            time.sleep(0.02)
        wh.run("extract")

    start(db, "trigger")
    db.through("standby")
    db.declare("t", COLUMNS, "trigger", key="id")
    with db.connect() as early, db.connect() as slow:
        db.run("begin", "update t set v = 'first' where id = 2", con=early)
        db.run("begin", "update t set v = 'slow' where id = 1", con=slow)  # its id is above any that has committed
        db.run("insert into t values (3, 'quick')", "commit", con=early)
        extract()
        db.run("insert into t values (4, 'later')")
        extract()
        db.run("commit", con=slow)
    extract()
    extract()
    assert wh.log("db.t", "v")[2:] == [("first",), ("quick",), ("later",), ("slow",)]
    db.declare("t", COLUMNS, "log", key="id")
    assert "is a standby" in wh.run("extract", status=1).err


def restore(source, target):
    def at(db):
        return ["-h", "127.0.0.1", "-p", str(urlsplit(db.url).port), "-U", db.name, db.name]

    options = {"env": os.environ | {"PGPASSWORD": PASSWORD}, "check": True, "capture_output": True}
    dump = subprocess.run(["pg_dump", "--no-owner", "--no-privileges", *at(source)], **options).stdout
    subprocess.run(["psql", "-v", "ON_ERROR_STOP=1", *at(target)], input=dump, **options)


@on("postgres")
def test_a_dump_into_a_younger_cluster_replays_no_old_change(wh, db):
    def age(db, transactions):
        db.run(f"do $$ begin for n in 1..{transactions} loop perform pg_current_xact_id(); commit; end loop; end $$")
        return int(db.run("select pg_current_xact_id()::text")[0][0])

    with servers.new("postgres18", wh) as younger:
        age(db, max(0, age(younger, 1) + 500 - age(db, 1)))
        start(db, "trigger")
        db.run("insert into t values (3, 'gone')", "update t set v = 'c' where id = 1")
        wh.run("extract")
        db.run("delete from t where id = 3")
        restore(db, younger)
        younger.run("update t set v = 'd' where id = 1")
        younger.follow("t", COLUMNS, "trigger")
        wh.run("extract", "--full")
        for transactions in (1, age(db, 1) - age(younger, 1) - 3, 1, 1, 10):
            age(younger, transactions)
            wh.run("extract")
    assert wh.log("db.t", "id, v, _op")[2:] == [
        (3, "gone", "upsert"),
        (1, "c", "upsert"),
        (3, "gone", "delete"),
        (1, "d", "upsert"),
    ]


@each(TRIGGERS)
@pytest.mark.parametrize("trimmed", ["_whctl_id = 2", "true"])
def test_trimming_is_noticed_only_when_it_takes_rows_that_were_not_read(wh, db, capture, trimmed):
    start(db, capture)
    db.run("update t set v = 'read' where id = 1")
    wh.run("extract")
    db.run("delete from _whctl_t")
    wh.run("extract")
    db.run(
        "update t set v = 'lost' where id = 1",
        "update t set v = 'c' where id = 2",
        f"delete from _whctl_t where {trimmed}",
    )
    assert "trimmed of rows that had not been read" in wh.run("extract", status=1).err
    wh.run("extract", "--full")
    db.run("update t set v = 'on' where id = 1")
    assert_landed_is_source(db)
    assert full_extracts(wh) == 2


@on("postgres", *MYSQL)
def test_a_change_table_cannot_be_truncated_unnoticed(wh, db):
    start(db, "trigger")
    db.run("update t set v = 'lost'")
    if db.kind == "mysql":
        with pytest.raises(Exception, match="Cannot truncate"):
            db.run("truncate table _whctl_t")
    else:
        db.run("truncate table _whctl_t")
        assert "trimmed of rows" in wh.run("extract", status=1).err


@on("postgres")
def test_what_changed_while_the_triggers_were_off_or_with_a_composite_type_is_found(wh, db):
    db.run(
        "create type pair as (a int, b int)",
        "create table t (id bigint primary key, v pair)",
        "insert into t values (1, (1, 2))",
    )
    db.follow("t", COLUMNS, "trigger")
    wh.run("extract")
    names = [name for (name,) in db.run("select tgname from pg_trigger where tgrelid = 't'::regclass")]
    db.run("alter table t disable trigger user", "update t set v = (3, 4)")
    db.run(*(f'alter table t enable always trigger "{name}"' for name in names))
    assert_landed_is_source(db)
    db.run("alter type pair drop attribute b")
    assert_landed_is_source(db)


@contextmanager
def paused_before_t(wh, db):
    """Holds an extraction after its snapshot, at the table that it reads before `t`. Gives what it printed, once it has ended."""
    db.run("create table a (id bigint primary key, v text)")
    db.declare("a", COLUMNS, "compare", key="id")
    db.declare("t", COLUMNS, "compare", key="id", after="db.a")
    wh.run("extract")
    waiting = {
        "postgres": "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'",
        "mysql": "select 1 from information_schema.processlist where db = database() and state like 'Waiting for table%'",
    }
    with db.connect() as blocker:
        db.run(*(["begin", "lock table a"] if db.kind == "postgres" else ["lock tables a write"]), con=blocker)
        process, printed = wh.start("extract"), []
        while not db.run(waiting[db.kind]):
            assert process.poll() is None, process.communicate()
            time.sleep(0.05)
        yield printed
    printed.append(process.communicate()[1])
    assert process.returncode == 0, printed


RELOADS = {
    "truncate": "truncate t_2; insert into t values (2, 'c')",
    "swap a partition": "alter table t detach partition t_2; insert into spare values (2, 'c');"
    "alter table t attach partition spare for values in (2)",
    "merge partitions": "alter table t detach partition t_2; insert into t values (2, 'c')",
    "swap the table": "insert into spare values (1, 'a'), (2, 'c'); alter table t rename to old; alter table spare rename to t",
}


@on("postgres18")
@pytest.mark.parametrize("reload", RELOADS)
def test_rows_that_are_reloaded_during_the_reading_are_not_taken_for_deleted(wh, db, reload):
    db.run(
        "create table t (id bigint primary key, v text) partition by list (id)",
        "create table spare (like t including all)",
    )
    db.run("create table t_1 partition of t default", "create table t_2 partition of t for values in (2)")
    db.run("insert into t values (1, 'a'), (2, 'b')")
    with paused_before_t(wh, db) as printed:
        db.run(RELOADS[reload])
    assert "was truncated, rewritten or replaced" in printed[0]
    assert wh.log("db.t", "id, v, _op")[2:] == [(2, "c", "upsert")]


@on(*MYSQL)
@pytest.mark.parametrize("reload", ["truncate t", "rename table t to old, spare to t"])
def test_nor_are_they_on_mysql(wh, db, reload):
    db.run("create table t (id bigint primary key, v text)", "insert into t values (1, 'a'), (2, 'b')")
    time.sleep(1)  # a table's time of creation is in whole seconds
    db.run("create table spare like t")
    with paused_before_t(wh, db):
        db.run(reload, "insert into t values (1, 'a'), (2, 'c')")
    assert wh.log("db.t", "id, v, _op")[2:] == [(2, "c", "upsert")]


@pytest.mark.parametrize(
    ("db", "limit"),
    [
        ("postgres18", "alter user {} set transaction_timeout = '300ms'"),
        ("mariadb", "alter user {} with max_statement_time 0.3"),
    ],
    indirect=["db"],
)
def test_a_limit_on_time_does_not_end_a_long_reading(wh, db, limit):
    slow = "pg_sleep(0.6)::text" if db.kind == "postgres" else "if(sleep(0.6), 'cut short', '')"
    db.run(f"create view t as select 1 as id, {slow} as v")
    db.run(limit.format(db.name), con=db.admin)
    db.declare("t", COLUMNS, "static")
    assert "Trying again" not in wh.run("extract").err
    assert wh.log("db.t", "id, v") == [(1, "")]


@on("postgres")
def test_two_databases_of_one_cluster_get_a_slot_each(wh, db, tmp_path):
    with servers.new("postgres", Warehouse.new(tmp_path / "other")) as other:
        for each_db in (db, other):
            each_db.source_settings.clear()
            start(each_db, "log")
        db.wh.run("capture", "remove")
        other.run("update t set v = 'c' where id = 1")
        assert since_start(other.wh) == [(1, "c", "upsert")]
        db.source_settings["slot"] = other.run(
            "select slot_name from pg_replication_slots where database = current_database()"
        )[0][0]
        db.declare("t", COLUMNS, "log", key="id")
        assert "for another database" in wh.run("capture", "install", status=2).err


@on("postgres18")
def test_a_large_value_that_the_log_leaves_out_comes_from_the_state_before_or_else_from_the_table(wh, db):
    first, second = secrets.token_hex(20_000), secrets.token_hex(20_000)
    db.run("create table t (id bigint primary key, v text, w text)", f"insert into t values (1, '0', '{first}')")
    db.follow("t", {"id": "bigint", "v": "integer", "w": "varchar"}, "log", deleted_when="w is null")
    wh.run("extract")
    db.run("update t set v = 1", "update t set id = 2", "update t set id = 3, v = 2", "update t set v = 3")
    wh.run("extract")
    assert wh.landed(f"select id, v from db.t where _op = 'upsert' and w = '{first}' order by _seq") == [
        (1, 0), (1, 1), (2, 1), (3, 2), (3, 3)
    ]  # fmt: skip
    assert full_extracts(wh) == 1

    db.run(f"update t set v = 'bad', w = '{second}'")
    wh.run("extract")
    db.run("update t set v = 4")
    assert "compared whole" in wh.run("extract").err
    assert (wh.landed(f"select v, w = '{second}' from db.t where v > 3"), wh.rejects()) == ([(4, True)], [])


@on(*POSTGRES)
def test_a_partitioned_table_is_followed_as_its_partitions_come_and_go(wh, db):
    def part(name, first):
        return f"create table {name} partition of t for values from ({first}) to ({first + 10})"

    db.run("create table t (id bigint primary key, v text) partition by range (id)", part("t_0", 0), part("t_1", 10))
    db.run("insert into t values (1, 'a'), (11, 'b')")
    db.follow("t", COLUMNS, "log")
    wh.run("extract")
    db.run(
        part("t_2", 20),
        "insert into t values (21, 'c')",
        "update t set v = 'd' where id = 21",
        "update t set id = 12 where id = 1",
    )
    assert since_start(wh) == [(21, "c", "upsert"), (21, "d", "upsert"), (1, "a", "delete"), (12, "a", "upsert")]
    assert full_extracts(wh) == 1

    for statements in (
        "create table t_3 (v text, id bigint primary key); insert into t_3 values ('e', 31);"
        "alter table t attach partition t_3 for values from (30) to (40)",
        "update t set v = 'f' where id = 31",
        "alter table t detach partition t_3; update t_3 set v = 'g'; alter table t attach partition t_3 for values from (30) to (40)",
        "truncate t_2",
        f"{part('t_4', 40)}; insert into t values (41, 'h'); drop table t_4",
        "drop table t_3",
        "truncate t",
    ):
        db.run(statements)
        assert_landed_is_source(db)
    db.declare("t", COLUMNS, "trigger", key="id")
    assert "it is partitioned" in wh.run("capture", "install", status=1).err
