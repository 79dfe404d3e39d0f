"""The source's application never notices whctl."""

import hashlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pymysql
import pytest

from databases.streams import COLUMNS, LOGS, SERVER_TRIGGERS, TRIGGERS, assert_landed_is_source, since_start, start
from servers import MYSQL, POSTGRES, each, on

OURS = {
    "postgres": """
        select relname::text from pg_class where relname like '%whctl%' union all select pubname from pg_publication
        union all select proname from pg_proc where proname like '%whctl%'
        union all select slot_name from pg_replication_slots where database = current_database()
        union all select 'identity of ' || relname from pg_class where relname in ('t', 'u') and relreplident <> 'd'""",
    "mysql": """
        select table_name from information_schema.tables where table_schema = database() and table_name like '%whctl%'
        union all select trigger_name from information_schema.triggers where trigger_schema = database()""",
}


@each([("postgres", "log"), ("postgres18", "log"), ("postgres18", "trigger")])
def test_generated_columns_made_before_or_after_install_stop_no_write(wh, db, capture):
    is_newest = db.server == "postgres18"
    db.run("create table t (id bigint primary key, v text, n int generated always as (length(v)) stored)")
    db.run("insert into t values (1, 'a'), (2, 'b')")
    db.follow("t", COLUMNS | ({"n": "integer"} if is_newest else {}), capture)
    wh.run("extract")
    db.run("update t set v = 'cc' where id = 1")
    db.run(f"alter table t add later int generated always as (id + 1) {'virtual' if is_newest else 'stored'}")
    db.run("update t set v = 'ddd' where id = 1", "delete from t where id = 2")
    assert since_start(wh) == [(1, "cc", "upsert"), (1, "ddd", "upsert"), (2, "b", "delete")]
    assert_landed_is_source(db, "id, n" if is_newest else "id")

    db.declare("t", COLUMNS | {"later": "integer"}, capture, key="id")
    assert "column later. Derive it in staging" in wh.run("capture", "install", status=1).err


@on("postgres18")
def test_a_key_that_is_not_the_primary_one_is_safe_too_or_else_refused(wh, db):
    db.run("create table t (n serial primary key, id bigint unique, v text)", "insert into t (id) values (1), (2)")
    db.declare("t", COLUMNS, "log", key="id")
    assert "unique index of NOT NULL columns" in wh.run("capture", "install", status=1).err
    assert db.run("alter table t alter id set not null", OURS["postgres"]) == []
    db.follow("t", COLUMNS, "log")
    wh.run("extract")
    db.run(
        "alter table t add g int generated always as (n + 1)",
        "update t set id = 3 where id = 1",
        "delete from t where id = 2",
    )
    assert since_start(wh, "id, _op") == [(1, "delete"), (3, "upsert"), (2, "delete")]


@on(*MYSQL)
def test_a_writer_does_not_wait_for_another_that_is_in_the_middle_of_a_statement(wh, db):
    start(db, "trigger")
    with db.connect() as holder, db.connect() as waiter, ThreadPoolExecutor() as pool:
        db.run("set innodb_lock_wait_timeout = 3", "begin", "update t set v = 'held' where id = 2", con=holder)
        waiting = pool.submit(
            db.run, "insert into t (id) values (1), (2) on duplicate key update v = 'all'", con=waiter
        )
        while not db.run("select 1 from information_schema.innodb_trx where trx_state = 'LOCK WAIT'"):
            time.sleep(0.15)
        db.run("update t set v = 'again' where id = 2", "commit", con=holder)
        waiting.result()
    assert since_start(wh, "id, v") == [(2, "held"), (1, "all"), (2, "again"), (2, "all")]


@each([(server, capture) for server in MYSQL for capture in ("compare", "trigger", "log")])
def test_a_value_of_over_half_the_largest_packet_is_written_and_landed(wh, db, capture):
    db.run("create table t (id bigint primary key, b longblob, v longtext character set latin1)")
    db.follow("t", {"id": "bigint", "b": "blob", "v": "varchar"}, capture)
    wh.run("extract")
    size = 9 << 20
    db.run(f"insert into t values (1, repeat(x'ff', {size}), null), (2, null, repeat(_latin1 x'e9', {size}))")
    wh.run("extract")
    assert wh.live("db.t", "id", "id, md5(b), length(v)") == [
        (1, hashlib.md5(b"\xff" * size).hexdigest(), None),
        (2, None, size),
    ]


@each(TRIGGERS)
def test_dropping_a_copied_column_stops_no_write_and_loses_no_change_to_the_others(wh, db, capture):
    start(db, capture, COLUMNS | {"w": "varchar"})
    db.run("alter table t drop column w", "update t set v = 'c' where id = 1", "insert into t values (3, 'd')")
    db.run("update t set v = 'e' where id = 1", "delete from t where id = 2")
    assert "it has no column w" in wh.run("extract", status=1).err
    db.declare("t", COLUMNS, capture, key="id")
    assert since_start(wh) == [(1, "c", "upsert"), (3, "d", "upsert"), (1, "e", "upsert"), (2, "b", "delete")]


@each(SERVER_TRIGGERS)
def test_nor_does_renaming_the_key_changing_a_type_or_dropping_the_change_table(wh, db, capture):
    db.run("create table t (id bigint primary key, v timestamp null)", "insert into t values (1, null)")
    db.follow("t", COLUMNS, capture)
    retype = "alter v type text" if db.kind == "postgres" else "modify v text"
    db.run("update t set id = 2", f"alter table t {retype}", "update t set v = 'no time'")
    db.run(
        "alter table t rename column id to n",
        "update t set n = 3",
        "alter table t rename column v to w",
        "insert into t values (4, 'x')",
        "delete from t where n = 4",
    )
    db.run(
        "drop table _whctl_t" if db.kind == "postgres" else "drop table `_whctl_t#trimmed`, _whctl_t",
        "update t set n = 5",
    )
    assert db.run("select * from t") == [(5, "no time")]


@on(*MYSQL)
def test_triggers_that_were_made_for_another_type_are_made_anew_and_what_they_copied_does_not_land(wh, db):
    start(db, "trigger")
    db.run("alter table t modify v blob", "update t set v = x'ff' where id = 1")
    db.declare("t", {"id": "bigint", "v": "varchar", "w": "varchar"}, "trigger", key="id")
    assert "made for other types" in wh.run("extract", status=1).err
    wh.run("capture", "install")
    assert "recorded without v" in wh.run("extract", status=1).err


@each(TRIGGERS)
def test_a_change_table_holds_only_declared_columns(wh, db, capture):
    start(db, capture, COLUMNS | {"w": "varchar"})
    db.follow("t", COLUMNS, capture)
    db.run("alter table t add column card text", "update t set v = 'seen', w = 'secret', card = 'secret'")
    copied = repr(db.run("select * from _whctl_t"))
    assert ("seen" in copied, "secret" in copied) == (True, False)
    assert "nothing to change" in wh.run("capture", "install").out


@on("postgres18")
@pytest.mark.parametrize("capture", ["compare", "log", "trigger"])
def test_through_a_pooler_no_setting_leaks_and_each_holds_for_the_reading(wh, db, capture):
    db.run(
        "create table t (id bigint primary key, v date)", "insert into t values (1, '2025-03-04'), (2, '2025-03-05')"
    )
    port = db.through("pgbouncer")
    settings = (
        "select name, setting from pg_settings where name <> 'application_name' and name not like '%.%' order by 1"
    )
    with db.connect(port=port, options=None, prepare_threshold=None) as other:
        db.run("set intervalstyle = sql_standard", con=other)
        before = db.run(settings, con=other)
        db.follow("t", {"id": "bigint", "v": "date"}, capture)
        wh.run("extract")
        db.run("update t set v = '2025-04-03' where id = 1")
        assert_landed_is_source(db)
        assert db.run(settings, con=other) == before
        db.run(
            "alter table t enable row level security, force row level security", "create policy p on t using (id = 1)"
        )
        assert "row-level security" in wh.run("extract", "--full", status=1).err


@pytest.mark.parametrize(
    ("db", "taken", "named"),
    [
        ("postgres", "alter user {} noreplication", "the REPLICATION attribute"),
        ("postgres18", "alter user {} noreplication", "the REPLICATION attribute"),
        ("postgres", "revoke create on database {0} from {0}", "CREATE on the database"),
        ("mariadb", "revoke trigger on `{0}`.* from {0}", "TRIGGER"),
        ("mariadb", "revoke insert on `{0}`.* from {0}", "INSERT"),
        ("mariadb", "revoke drop on `{0}`.* from {0}", "DROP"),
        ("mariadb", "revoke replication slave on *.* from {0}", "REPLICATION SLAVE"),
        ("mysql", "revoke lock tables on `{0}`.* from {0}", "LOCK TABLES"),
        ("mysql", "revoke super on *.* from {0}", "SUPER"),
        ("mysql", "revoke replication slave on *.* from {0}", "REPLICATION SLAVE"),
    ],
    indirect=["db"],
)
def test_a_failed_install_leaves_nothing_and_names_the_privilege(wh, db, taken, named):
    for table, capture in (("t", "trigger"), ("u", "log")):
        db.run(f"create table {table} (id bigint primary key, v text)")
        db.declare(table, COLUMNS, capture, key="id")
    db.run(taken.format(db.name), con=db.admin)
    assert named in wh.run("capture", "install", status=1).err
    assert db.run(OURS[db.kind]) == []


@on(*MYSQL)
def test_an_install_that_fails_leaves_earlier_triggers_at_work(wh, db):
    start(db, "trigger")
    db.run(f"revoke alter on `{db.name}`.* from {db.name}", con=db.admin)
    db.declare("t", COLUMNS | {"w": "varchar"}, "trigger", key="id")
    assert "ALTER" in wh.run("capture", "install", status=1).err
    db.declare("t", COLUMNS, "trigger", key="id")
    db.run("update t set v = 'c' where id = 1")
    assert since_start(wh) == [(1, "c", "upsert")]


@on(*POSTGRES)
def test_remove_puts_back_each_identity_once_no_publication_needs_it(wh, db):
    identities = "select relreplident from pg_class where relname in ('t', 'u', 'v') order by relname"
    db.run("create table t (id bigint primary key, v text)", "create table u (id bigint not null unique, v text)")
    db.run("create table v (id bigint not null, v text)", "create unique index by_id on v (id)")
    db.run("alter table t replica identity nothing", "alter table v replica identity using index by_id")
    for slot in (db.name, f"{db.name}_2"):
        db.source_settings["slot"] = slot
        for table in "tuv":
            db.follow(table, COLUMNS, "log")
    installed = db.run(identities)
    assert installed[:2] == ([("f",), ("f",)] if db.server == "postgres" else [("d",), ("i",)])
    wh.run("capture", "remove")
    assert db.run(identities) == installed
    db.source_settings["slot"] = db.name
    db.declare("t", COLUMNS, "log", key="id")
    wh.run("capture", "remove", "db.u")
    assert db.run(identities)[:2] == [installed[0], ("d",)]
    wh.run("capture", "remove")
    assert db.run(identities) == [("n",), ("d",), ("i",)]


@each([("postgres", "log"), ("postgres18", "trigger"), ("mysql", "trigger")])
def test_install_gives_way_to_an_open_transaction(wh, db, capture):
    db.run("create table t (id bigint primary key, v text)")
    db.declare("t", COLUMNS, capture, key="id")
    is_waiting = {
        "postgres": "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'",
        "mysql": "select 1 from information_schema.processlist where db = database() and state like 'Waiting for table%'",
    }
    with db.connect() as slow:
        db.run("begin", "insert into t values (1, 'slow')", con=slow)
        process = wh.start("capture", "install")
        while not db.run(is_waiting[db.kind]):
            assert process.poll() is None, process.communicate()
            time.sleep(0.02)
        db.run("set lock_timeout = '5s'" if db.kind == "postgres" else "set lock_wait_timeout = 5")
        db.run("insert into t values (2, 'quick')")
        db.run("commit", con=slow)
    assert "installed" in process.communicate()[0]
    assert_landed_is_source(db)


@pytest.mark.long
@on("postgres")
def test_a_check_fails_on_a_slot_that_holds_too_much_log_or_is_gone(wh, db):
    def said():
        return wh.run("status", "--check", status=None)

    db.source_settings["slot_limit"] = "200MB"
    start(db, "log")
    wh.run("refresh")
    assert said().status == 0
    db.source_settings["slot_limit"] = "1MB"
    db.declare("t", COLUMNS, "log", key="id")
    db.run("create table other as select repeat('x', 500) from generate_series(1, 4000)")
    assert (said().status, "over its limit of 977 kB" in said().out) == (1, True)
    db.run(f"select pg_drop_replication_slot('{db.name}')")
    assert (said().status, "is missing or lost" in said().out) == (1, True)


@on("postgres")
def test_a_slot_can_be_seen_and_removed_after_its_table_is_gone(wh, db):
    start(db, "log")
    db.run("drop table t")
    assert "of log" in wh.run("status").out
    wh.run("capture", "remove")
    assert db.run(OURS["postgres"]) == []


class Application(threading.Thread):
    """Writes large values to its own keys. One of them also changes the table, in ways that it could before whctl came."""

    def __init__(self, db, number, stop):
        super().__init__()
        self.db, self.number, self.stop, self.failures, self.writes = db, number, stop, [], 0

    def run(self):
        rng, kind = random.Random(self.number), self.db.kind
        generated = "virtual" if self.db.server != "postgres" else "stored"
        changes = [
            f"alter table t add g int generated always as (n + 1) {generated}",
            "alter table t add extra text",
            "create index by_n on t (n)",
            "alter table t drop column g",
            "alter table t alter v type varchar(900)" if kind == "postgres" else "alter table t modify v varchar(900)",
            "alter table t drop column extra",
        ] * (self.number == 0)
        with self.db.connect() as con:
            while not self.stop.is_set() or changes:
                key, other = rng.sample(range(self.number * 100, self.number * 100 + 8), 2)
                large = f"'{rng.randbytes(rng.choice([1, 1, 30_000])).hex()}'"
                statements = rng.choice(
                    [
                        [
                            f"delete from t where id = {key}",
                            f"insert into t (id, n, v, large) values ({key}, 0, 'new', {large})",
                        ],
                        [f"update t set n = n + 1, v = 'v{self.writes}' where id = {key}"],
                        [f"update t set large = {large} where id = {key}"],
                        [f"delete from t where id = {other}", f"update t set id = {other} where id = {key}"],
                    ]
                )
                self.writes += 1
                try:
                    self.db.run(*statements, *([changes.pop(0)] if changes and self.writes % 25 == 0 else []), con=con)
                except (pymysql.Error, psycopg.Error) as error:
                    self.failures.append(error)
                time.sleep(0.01)


@pytest.mark.long
@each(SERVER_TRIGGERS + LOGS)
def test_writers_with_ddl_and_large_values_all_succeed_and_the_landing_follows_through_kills(wh, db, capture):
    large = "text" if db.kind == "postgres" else "mediumtext"
    db.run(f"create table t (id bigint primary key, n int, v varchar(200), large {large})")
    db.follow("t", {"id": "bigint", "n": "integer", "v": "varchar", "large": "varchar"}, capture)
    extract, stop, started = ["extract", "--accept-deletes", "db"], threading.Event(), time.monotonic()
    wh.spawn(*extract)
    took, writers = time.monotonic() - started, [Application(db, number, stop) for number in range(3)]
    for writer in writers:
        writer.start()
    try:
        for share in (0.8, 1.0, 1.2):
            process = wh.start(*extract)
            time.sleep(took * share)
            process.kill()
            process.communicate()
            wh.run(*extract)
    finally:
        stop.set()
        for writer in writers:
            writer.join()
    assert [writer.failures for writer in writers] == [[], [], []]
    assert_landed_is_source(db, "id, n, v, large")
    assert wh.rejects() == []
    assert wh.landed("select sum(rows_new + rows_changed + rows_deleted) from _whctl.batches where is_full") == [(0,)]
