"""What is particular to the binlog."""

import json
import random
import threading
import time
import uuid

import pytest

from databases.streams import COLUMNS, assert_landed_is_source, since_start, start
from servers import MYSQL, on


@pytest.mark.parametrize(("db", "odd"), [("mariadb", "text compressed"), ("mysql", "vector(2)")], indirect=["db"])
def test_a_column_that_cannot_be_read_matters_only_in_a_declared_table_and_a_full_extract_clears_it(wh, db, odd):
    start(db, "log")
    db.run(f"create table other (id bigint primary key, v text, odd {odd})", "insert into other (id) values (1)")
    db.run("update t set v = 'c' where id = 1")
    assert since_start(wh) == [(1, "c", "upsert")]

    db.run(f"alter table t add odd {odd}", "update t set v = 'd' where id = 1")
    assert "its column odd is" in wh.run("extract", status=1).err
    db.run("alter table t drop odd")
    assert "cannot be read" in wh.run("extract", status=1).err
    wh.run("extract", "--full")
    assert_landed_is_source(db)


@on(*MYSQL)
def test_a_column_that_is_not_declared_may_be_in_any_character_set_and_a_generated_one_lands(wh, db):
    db.run("create table t (id bigint primary key, v text, w text character set utf16, n int as (length(v)) virtual)")
    db.follow("t", COLUMNS | {"n": "integer"}, "log")
    wh.run("extract")
    db.run("insert into t (id, v, w) values (1, 'é', 'ÿ😀')", "update t set v = 'abc'")
    wh.run("extract")
    assert wh.log("db.t", "v, n") == [("é", 2), ("abc", 3)]


@on("mysql")
def test_json_is_written_as_the_server_writes_it(wh, db):
    rng = random.Random(1)

    def document(depth):
        scalars = [
            None,
            True,
            rng.randint(-(2**63), 2**64 - 1) >> rng.randrange(64),
            'é"\\\n\x01\x7f/😀' * rng.choice([0, 1, 1, 9000]),
        ]
        scalars += [round(rng.uniform(-9, 9), rng.randrange(17)) * 10.0 ** rng.randint(-22, 22), 0.0, 1e15, 1e-15, 1e14]
        items = [document(depth - 1) for _ in range(rng.randrange(5))] if depth else []
        return rng.choice(
            [rng.choice(scalars), items, {"k" * rng.randrange(3) + str(n): item for n, item in enumerate(items)}]
        )

    typed = [
        "1.50",
        "-0.001",
        "date '2025-03-04'",
        "time '-100:02:03.5'",
        "timestamp '2025-03-04 05:06:07'",
        "x'00ff'",
        "b'101'",
    ]
    db.run("create table t (id bigint primary key auto_increment, v json)")
    db.follow("t", COLUMNS, "log")
    wh.run("extract")
    db.run(*(f"insert into t (v) values ({db.con.escape(json.dumps(document(3)))})" for _ in range(150)))
    db.run(f"insert into t (v) values (json_array({', '.join(typed)}, repeat(x'ab', 99)))")
    assert_landed_is_source(db)

    db.run("set binlog_row_value_options = partial_json", "update t set v = json_replace(v, '$[0]', 1) where id = 151")
    assert "partial JSON update" in wh.run("extract", status=1).err


@on(*MYSQL)
def test_an_xa_transaction_lands_only_once_it_commits(wh, db):
    start(db, "log")
    for name, ending in (("undone", "rollback"), ("done", "commit")):
        with db.connect() as con:
            db.run(
                f"xa start '{name}'",
                f"update t set v = '{name}' where id = 1",
                f"xa end '{name}'",
                f"xa prepare '{name}'",
                con=con,
            )
            assert since_start(wh) == []
            db.run(f"xa {ending} '{name}'", con=con)
    assert since_start(wh, "v") == [("done",)]
    db.run("xa start 'x'", "update t set v = 'both' where id = 1", "xa end 'x'", "xa prepare 'x'", "xa commit 'x'")
    db.run("xa start 'y'", "update t set v = 'one phase' where id = 1", "xa end 'y'", "xa commit 'y' one phase")
    assert since_start(wh, "v") == [("done",), ("both",), ("one phase",)]


@on("mysql")
def test_a_transaction_that_is_logged_and_not_yet_committed_is_neither_missed_nor_landed_early(wh, db):
    """Semi-synchronous replication with no replica holds a commit after it is logged, until that is turned off."""
    db.run("create table t (id bigint primary key, v text)", "insert into t values (1, 'a'), (2, 'b')")
    db.follow("t", COLUMNS, "log")
    db.run(
        "install plugin rpl_semi_sync_source soname 'semisync_source.so'",
        "set global rpl_semi_sync_source_timeout = 99000",
    )
    try:
        for value, options in (("during the first load", []), ("during a later one", ["--full"])):
            db.run("set global rpl_semi_sync_source_enabled = on")
            with db.connect() as con:
                writer = threading.Thread(
                    target=db.run, args=[f"update t set v = '{value}' where id = 1"], kwargs={"con": con}
                )
                writer.start()
                while not db.run(
                    "select 1 from information_schema.processlist where state like 'Waiting for semi-sync%'"
                ):
                    time.sleep(0.02)
                wh.run("extract", *options)
                assert (value,) not in wh.log("db.t", "v")
                db.run("set global rpl_semi_sync_source_enabled = off")
                writer.join()
            wh.run("extract")
    finally:
        db.run("set global rpl_semi_sync_source_enabled = off", "uninstall plugin rpl_semi_sync_source")
    assert wh.log("db.t", "v")[2:] == [("during the first load",), ("during a later one",)]


@on(*MYSQL)
def test_a_statement_that_changes_rows_without_saying_so_is_made_up_for(wh, db):
    start(db, "log")
    db.run("create view seen as select * from t", "create table other (n int)")
    db.run("create trigger onward after insert on other for each row update t set v = 'by a trigger'")
    for statements in (
        ["set binlog_format = statement", "update seen set v = 'through a view'"],
        ["insert into other values (1)", "set binlog_format = row"],
        ["alter table t add n int comment 'ignore, or rename it'", "alter table t partition by hash (id) partitions 2"],
        ["alter table t truncate partition p1"],
        ["/*!40000 truncate table t */"],
    ):
        db.run(*statements)
        wh.run("extract", "--accept-deletes", "db")
        assert_landed_is_source(db)


@on(*MYSQL)
def test_values_that_are_all_zeros_or_read_as_text_are_the_same_from_the_log_and_from_the_table(wh, db):
    columns = {"a": "timestamp null", "b": "timestamp(2) null", "c": "uuid" if db.server == "mariadb" else "char(36)"}
    db.run(f"create table t (id bigint primary key, {', '.join(map(' '.join, columns.items()))})")
    db.follow("t", {"id": "bigint"} | dict.fromkeys(columns, "varchar"), "log")
    wh.run("extract")
    db.run(f"insert into t values (1, '2025-01-01 00:00:07', '2025-01-01 00:00:07.9', '{uuid.UUID(int=0)}')")
    wh.run("extract")
    wh.run("extract", "--full")
    assert len(wh.log("db.t")) == 1
