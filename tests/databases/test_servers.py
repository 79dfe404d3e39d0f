import re
import threading
import time
from datetime import date, datetime
from datetime import time as clock
from decimal import Decimal
from urllib.parse import quote
from uuid import UUID

import pytest
import yaml

from harness import Warehouse
from servers import MYSQL, PASSWORD, POSTGRES, on

ID = UUID("123e4567-e89b-12d3-a456-426614174000")
TEXT = 'a "b", \\N\r\n\\. é😀'
# The source's type, a value, the declared type, and what lands.
VALUES = {
    "postgres": [
        (
            "numeric",
            "12345678901234567890.123456789012345678",
            "decimal(38,18)",
            Decimal("12345678901234567890.123456789012345678"),
        ),
        ("timestamptz", "'2025-03-01 10:00:00.000001+02'", "timestamp", datetime(2025, 3, 1, 8, 0, 0, 1)),
        ("timestamp", "'2025-03-01 10:00'", "timestamp", datetime(2025, 3, 1, 16)),
        ("uuid", f"'{ID}'", "uuid", ID),
        ("jsonb", """'{"a": [1.10, null]}'""", "json", '{"a": [1.10, null]}'),
        ("int[]", "array[1, null]", "varchar", "{1,NULL}"),
        ("int[]", "'[0:1]={5,6}'", "varchar", "[0:1]={5,6}"),
        ("jsonb", "'null'", "json", "null"),
        ("json", r"""'{"a":"\u0000"}'""", "varchar", r'{"a":"\u0000"}'),
        ("daterange", "daterange('2020-02-03', null)", "varchar", "[2020-02-03,)"),
        ("money", "-1234.56", "decimal(10,2)", Decimal("-1234.56")),
        ("real", "9.8", "decimal(10,2)", Decimal("9.80")),
        ("float8", "0.1::float8 + 0.2", "double", 0.1 + 0.2),
        ("bytea", r"'\x00ff'", "blob", b"\0\xff"),
        ("boolean", "false", "boolean", False),
        ("text", f"'{TEXT}'", "varchar", TEXT),
        ("text", "''", "varchar", ""),
        ("interval", "'1 day 2 hours'", "varchar", "P1DT2H"),
    ],
    "mysql": [
        (
            "decimal(38,18)",
            "-12345678901234567890.000000000000000678",
            "decimal(38,18)",
            Decimal("-12345678901234567890.000000000000000678"),
        ),
        ("bigint unsigned", "18446744073709551615", "ubigint", 2**64 - 1),
        ("mediumint", "-5", "integer", -5),
        ("int(5) unsigned zerofill", "7", "varchar", "7"),
        ("timestamp(6) null", "'2025-03-01 10:00:00.000001'", "timestamp", datetime(2025, 3, 1, 1, 0, 0, 1)),
        ("datetime(3)", "'2025-03-01 10:00:00.120'", "timestamp", datetime(2025, 3, 1, 16, 0, 0, 120000)),
        ("date", "'2025-03-01'", "date", date(2025, 3, 1)),
        ("time(2)", "'09:05:00.25'", "time", clock(9, 5, 0, 250000)),
        ("time", "'-100:05:01'", "varchar", "-100:05:01"),
        ("year", "2025", "integer", 2025),
        ("json", """'{"a": [1.5, null]}'""", "json", '{"a": [1.5, null]}'),
        ("json", "'null'", "json", "null"),
        ("float", "1234567.5", "double", 1234567.5),
        ("float", "9.8", "decimal(10,2)", Decimal("9.80")),
        ("double", "0.1e0 + 0.2e0", "double", 0.1 + 0.2),
        ("binary(4)", "x'ff01'", "blob", b"\xff\x01\0\0"),
        ("blob", "x'00ff'", "blob", b"\0\xff"),
        ("bit(1)", "1", "boolean", True),
        ("enum('x', 'é')", "'é'", "varchar", "é"),
        ("set('z', 'y', 'x')", "'x,z'", "varchar", "z,x"),
        ("set('z')", "''", "varchar", ""),
        ("varchar(9) character set latin1", "_latin1 x'80e99d'", "varchar", "€é\x9d"),
        ("char(3)", "'é'", "varchar", "é"),
        ("text", "'" + TEXT.replace("\\", "\\\\") + "'", "varchar", TEXT),
    ],
}
OWN_VALUES = {"mariadb": [("uuid", f"'{ID}'", "uuid", ID)]}
UNFIT = {
    "postgres": [
        ("timestamptz", "'infinity'", "timestamp"),
        ("date", "'-infinity'", "date"),
        ("date", "'0044-03-15 BC'", "date"),
        ("numeric", "'NaN'", "decimal(9,2)"),
        ("numeric", "1.005", "decimal(9,2)"),
        ("int[]", "'{}'", "json"),
    ],
    "mysql": [
        ("date", "'0000-00-00'", "date"),
        ("date", "'2025-00-10'", "date"),
        ("datetime", "'0000-00-00'", "timestamp"),
        ("timestamp null", "'0000-00-00'", "timestamp"),
        ("time", "'100:00:00'", "time"),
        ("bigint unsigned", "18446744073709551615", "bigint"),
    ],
}
SERVERS = on(*POSTGRES, *MYSQL)
SIMPLE = {"id": "bigint", "v": "varchar"}


def simple(db, capture="compare", name="t"):
    db.run(
        f"create table {name} (id bigint primary key, v varchar(9))",
        f"insert into {name} values (1, 'a')",
        f"insert into {name} values (2, 'b')",
    )
    db.follow(name, SIMPLE, capture)


@SERVERS
@pytest.mark.parametrize("capture", ["compare", "trigger", "log"])
def test_values_land_exactly_or_are_rejected(wh, db, capture):
    cases, unfit = VALUES[db.kind] + OWN_VALUES.get(db.server, []), UNFIT[db.kind]
    every = cases + unfit
    db.run(f"create table t (id bigint primary key, {', '.join(f'c{n} {case[0]}' for n, case in enumerate(every))})")
    db.follow(
        "t", {"id": "bigint"} | {f"c{n}": case[2] for n, case in enumerate(every)}, capture, timezone="America/Chicago"
    )
    wh.run("extract")
    db.run(
        *["set sql_mode = ''"] * (db.kind == "mysql"),  # which allows dates with zeros
        f"insert into t values (0, {', '.join([case[1] for case in cases] + ['null'] * len(unfit))})",
        "insert into t (id) values (1)",
        *(f"insert into t (id, c{n}) values ({n}, {case[1]})" for n, case in enumerate(unfit, len(cases))),
    )
    wh.run("extract")

    columns = ", ".join(f"c{n}" for n in range(len(cases)))
    assert wh.landed(f"select {columns} from db.t order by id") == [
        tuple(case[3] for case in cases),
        (None,) * len(cases),
    ]
    assert {name for (name,) in wh.rejects("column_name")} == {f"c{n}" for n in range(len(cases), len(every))}
    db.run("delete from t where id > 1")
    wh.run("extract")
    assert wh.rejects() == []
    wh.run("extract", "--full")
    assert wh.landed("select count(*) from db.t") == [(2,)]


@SERVERS
def test_the_tables_of_a_source_come_from_one_snapshot(wh, db):
    names = ["a", "b", "c", "d"]
    for name, capture in zip(names, ["compare", "log", "trigger", "static"], strict=True):
        simple(db, capture, name)
    wh.run("extract")
    stop = threading.Event()

    def write():
        for number in range(10**6):
            db.run("begin", *(f"update {name} set v = '{number}' where id = 1" for name in names), "commit")
            if stop.wait(0.002):
                return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        seen = []
        for _ in range(3):
            wh.run("extract")
            seen.append({wh.live(f"db.{name}", "id", "id, v")[0] for name in names})
    finally:
        stop.set()
        writer.join()
    assert [len(values) for values in seen] == [1, 1, 1]
    assert seen[0] != seen[2]


@SERVERS
def test_a_dropped_connection_is_retried(wh, db):
    simple(db)
    blocker = db.connect()
    db.run(*(["begin", "lock table t"] if db.kind == "postgres" else ["lock tables t write"]), con=blocker)
    process = wh.start("extract")
    waiting = {
        "postgres": "select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'",
        "mysql": "select id from information_schema.processlist where db = database() and state like 'Waiting for table%'",
    }
    while not (found := db.run(waiting[db.kind])):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    db.run(f"select pg_terminate_backend({found[0][0]})" if db.kind == "postgres" else f"kill {found[0][0]}")
    blocker.close()

    assert "Trying again" in process.communicate()[1]
    assert (process.returncode, wh.live("db.t", "id", "v")) == (0, [("a",), ("b",)])


@on("sqlite", "postgres", *MYSQL, "firebird")
def test_drift_is_reported_or_stops_that_table(wh, db):
    simple(db)
    simple(db, name="other")
    wh.run("extract")
    db.run("alter table t add extra int")
    assert "has gained extra" in wh.run("extract").err
    assert "extra" not in wh.run("extract").err

    db.run(
        "alter table t drop v" if db.kind == "firebird" else "alter table t drop column v",
        "insert into other values (3, 'c')",
    )
    assert "db.t: it has no column v" in wh.run("extract", status=1).err
    assert len(wh.live("db.other", "id", "id")) == 3
    db.run("alter table t add v int")
    assert re.search("and is now (big)?int", wh.run("extract", status=1).err)
    wh.run("extract", "--full")
    assert wh.live("db.t", "id", "v") == [(None,), (None,)]


@on("postgres")
@pytest.mark.parametrize(
    ("fault", "message"),
    [("1 / (n - 9000)", "division by zero"), ("pg_terminate_backend(pg_backend_pid())::int", "Trying again")],
)
def test_a_reading_that_fails_part_way_lands_nothing(wh, db, fault, message, monkeypatch):
    monkeypatch.setattr("whctl.extract.runner.workers._RETRY_AFTER_SECONDS", (0,))
    db.run(
        f"create view t as select n as id, case when n = 9000 then {fault} end as v from generate_series(1, 20000) as n"
    )
    db.declare("t", SIMPLE, "static")
    assert message in wh.run("extract", status=1).err
    assert wh.log("db.t") == []


@on("postgres")
def test_rows_that_a_policy_hides_are_not_taken_for_deletes(wh, db):
    simple(db)
    wh.run("extract")
    db.run("alter table t enable row level security, force row level security", "create policy p on t using (id = 1)")
    assert "row-level security" in wh.run("extract", status=1).err


@pytest.mark.long
@on("postgres", "mysql")
def test_init_models_a_server_and_no_password_is_kept_or_shown(wh, db, monkeypatch):
    db.run(
        "create table shops (id int primary key, name varchar(9))",
        "create table sales (id int primary key, at_shop int, sold_on date, amount decimal(9,2),"
        " foreign key (at_shop) references shops (id))",
        "insert into shops values (1, 'north')",
        "insert into sales values (1, 1, '2025-01-01', 1.50), (2, 1, '2025-01-02', 2)",
    )
    literal = db.url.replace("${DB_PASSWORD}", quote(PASSWORD, safe=""))
    shown = [wh.run("init", "made", "--from", literal), wh.run("profile", literal)]
    made, variable = Warehouse(wh.root / "made"), f"{db.name.upper()}_PASSWORD"
    assert variable in shown[0].out
    steps = yaml.safe_load((made.root / ".github/workflows/ci.yml").read_text())["jobs"]["build"]["steps"]
    assert steps[-1]["env"][variable] == f"${{{{ secrets.{variable} }}}}"
    assert variable in made.run("extract", status=2).err
    monkeypatch.setenv(variable, PASSWORD + "wrong")
    shown += [made.run("refresh", status=1), wh.run("profile", literal + "x", status=1)]
    monkeypatch.setenv(variable, PASSWORD)
    shown += [made.run("refresh"), made.run("status")]
    db.run("insert into sales values (3, 1, '2025-01-03', 4)")
    query = f"""select name, sum(live.amount), count(fct_sales.id) from live.{db.name}.sales as live
        left join fct_sales using (id) join dim_shops on dim_shops.id = live.at_shop group by all"""
    shown.append(made.run("query", query, "--format", "csv"))

    assert shown[-1].out.split()[1] == "north,7.50,2"
    assert made.query("select name, sum(amount) from fct_sales join dim_shops using (shops_key) group by 1") == [
        ("north", 3.5)
    ]
    kept = [path.read_bytes() for path in made.root.rglob("*") if path.is_file()]
    assert not any(b"w0rd" in text for text in kept + [(result.out + result.err).encode() for result in shown])
    wh.declare("t", SIMPLE, "db", literal, capture="static")
    assert "holds a password" in (error := wh.run("extract", status=2).err)
    assert "w0rd" not in error


@pytest.mark.long
@on("postgres")
def test_northwind_gives_its_figures(wh, db, public_data):
    db.run((public_data / "northwind_pg/northwind.sql").read_text())
    wh.run("init", "made", "--from", db.url)
    made = Warehouse(wh.root / "made")
    made.run("refresh")

    assert made.rejects() == []
    assert made.query("select count(*), sum(unit_price * quantity) from fct_order_details") == [
        (2155, Decimal("1354458.59"))
    ]
    assert made.query("select count(*), sum(freight) from fct_orders") == [(830, Decimal("64942.69"))]
