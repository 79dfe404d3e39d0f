"""Who gets in, what they can reach, and how much they can use."""

import random
import socket
import struct
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import duckdb
import psycopg
import pytest
from psycopg import errors

from serving.served import add_user, serving
from whctl.config.project import find_project
from whctl.serving import limits
from whctl.serving.loads import Load

ENDLESS = "select count(*) from generate_series(1, 900000000000) as n where n % 7 = 3"


@pytest.fixture
def bare(wh):
    """A project whose warehouse was not built by a refresh."""
    with duckdb.connect(wh.root / "warehouse.duckdb") as con:
        con.execute("create table t as select 1 as n")
    return wh


def test_nobody_gets_in_without_their_password(served):
    for wrong in ({"password": "not the password"}, {"user": "nobody"}):
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            served.connect(**wrong)
    with pytest.raises(psycopg.OperationalError, match="no password supplied"):
        served.connect(password="")
    file = served.wh.root / ".whctl-users/users.json"
    assert file.stat().st_mode & 0o777 == 0o600 and "w0rd" not in file.read_text()


def test_users_are_added_listed_and_removed_while_it_serves(bare):
    assert "whctl user add" in bare.run("serve", status=2).err
    assert "at least 8" in add_user(bare, "cy", password="short").err
    with serving(bare) as served, served.connect("ann") as con:
        add_user(bare, "cy", password="ﬁrst pass")  # a client normalises the ligature
        served.connect("cy", password="ﬁrst pass").close()
        assert (
            bare.run("user", "list", "--format", "csv").out.lower()
            == "user,sees_personal\nann,false\nboss,true\ncy,false\n"
        )
        assert con.execute("select n from t").fetchall() == [(1,)]
        bare.run("user", "remove", "ann")
        with pytest.raises(psycopg.OperationalError, match="removed or changed"):
            con.execute("select n from t")


def test_another_address_needs_tls(bare):
    add_user(bare, "ann")
    assert "needs TLS" in bare.run("serve", "--host", "0.0.0.0", status=2).err
    made = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost -keyout k.pem -out c.pem"
    )
    subprocess.run(["openssl", *made.split()], cwd=bare.root, check=True, capture_output=True)
    assert "unencrypted key" in bare.run("serve", "--cert", "c.pem", status=2).err
    with serving(bare, "--host", "0.0.0.0", "--cert", "c.pem", "--key", "k.pem") as served:
        with served.connect(
            host="localhost", hostaddr="127.0.0.1", sslmode="verify-full", sslrootcert=str(bare.root / "c.pem")
        ) as con:
            assert con.pgconn.ssl_in_use and con.execute("select n from t").fetchall() == [(1,)]
        with pytest.raises(psycopg.OperationalError, match="only connections with TLS"):
            served.connect(sslmode="disable")


@pytest.mark.parametrize(
    "query",
    [
        "select email from dim_customer",
        "select shouted from contacts",
        "select count(*) from dim_customer where email like 'c1%'",
        "select count(*) from dim_customer group by email",
        "select city as email from dim_customer group by email",
        "select city from dim_customer order by email",
        "select 1 from dim_customer a join dim_customer b using (email)",
        "select 1 from dim_customer a join dim_customer b on a.email = b.email",
        "select (select max(c.email) from odd) from dim_customer c",
        "with x as (select * from dim_customer) select email from x",
    ],
)
def test_a_personal_column_cannot_be_used_in_any_way(served, con, query):
    with suppress(errors.CardinalityViolation, errors.GroupingError):
        con.execute(query)
    with served.connect("ann") as ann, pytest.raises((errors.InsufficientPrivilege, errors.UndefinedColumn)):
        ann.execute(query)


def test_a_personal_column_is_not_listed_or_reached_by_a_star(served, con):
    listed = "select column_name from information_schema.columns where column_name in ('email', 'shouted')"
    with served.connect("ann") as ann:
        for query in ("select * from dim_customer", "select * from contacts as c (first)", listed):
            for server, is_there in ((con, True), (ann, False)):
                found = str(server.execute(query).fetchall()).lower()
                assert ("@example" in found or "email" in found) == is_there


@pytest.mark.long
def test_what_a_hook_or_earlier_code_put_in_a_column_is_hidden_too(wh):
    wh.declare(
        "people",
        {"id": "integer", "email": ("varchar", {"personal": True}), "city": "varchar"},
        capture="compare",
        key="id",
    )
    wh.csv("people.csv", "id,email,city", "1,a@example.com,Oslo")
    wh.stage("people")
    wh.model("everyone", "select * from {{ current_rows('stg_people') }}")
    hook = "update {{ this }} as own set contact = email from {{ ref('everyone') }} as other where own.id = other.id"
    wh.model(
        "hooked", f'''{{{{ config(post_hook="{hook}") }}}} select id, '' as contact from {{{{ ref('everyone') }}}}'''
    )
    wh.model("after", "select hooked.id, contact, c from {{ ref('hooked') }}, {{ ref('kept') }}")
    for column in ("email", "city"):
        wh.model(
            "kept",
            f"{{{{ config(materialized='incremental', full_refresh=false) }}}} select id, {column} as c from {{{{ ref('everyone') }}}}",
        )
        wh.run("refresh")
    with serving(wh) as served, served.connect("ann") as con:
        assert [set(con.execute(f"select * from {table}")) for table in ("hooked", "kept", "after")] == [{(1,)}] * 3


def test_with_no_record_of_what_is_personal_every_column_is(bare):
    bare.declare("people", {"name": ("varchar", {"personal": True})}, capture="append")
    with serving(bare) as served, served.connect("ann") as con, pytest.raises(errors.InsufficientPrivilege):
        con.execute("select n from t")


@pytest.mark.parametrize(
    "query",
    [
        "select * from snapshots.customer_history",
        "select * from _whctl.stars",
        "select c from dim_customer c",
        "select columns(*) from dim_customer",
        "select * from read_text('dbt_project.yml')",
        "select * from 'data/customer.csv'",
        'select * from "data/customer.csv"',
        "select * from query('select 1')",
        "select * from duckdb_settings()",
        "select * from pg_class, read_text('dbt_project.yml')",
        "select * from pg_class, duckdb_settings",
        "select * from pg_class, lateral glob('*')",
        "select * from pg_class, (with duckdb_tables as (select 1) select 1) as a, duckdb_tables",
        "select relname.getenv() from pg_class",
        "select current_setting('temp_directory') from pg_class",
        "select current_setting(relname) from pg_class",
        "select * from pg_class, fct_sales",
        "copy fct_sales to 'out.csv'",
        "with x as (copy fct_sales to 'out.csv') select 1",
        "with x as (delete from pg_class returning 1) select 1 from pg_class",
        "select * into copied from pg_class",
        "attach 'landing.duckdb'",
        "create temp table t (n int)",
        "delete from fct_sales",
        "set memory_limit = '100GB'",
        "set global timezone = 'Asia/Tokyo'",
        "set session authorization ann",
        "set datestyle = German",
        "pragma version",
        "install httpfs",
    ],
)
def test_nothing_but_main_can_be_reached_and_nothing_changed(served, con, query):
    with pytest.raises(psycopg.DatabaseError):
        con.execute(query)
    assert not con.closed and not (served.wh.root / "out.csv").exists()


def test_duckdb_itself_is_locked_down(served):
    load = Load(find_project(served.wh.root), "200MB")
    with load.navigator.con, load.cursor("UTC") as cursor:
        for query in (
            f"from read_blob('{served.wh.root}/warehouse.duckdb')",
            "set memory_limit = '9GB'",
            f"attach '{served.wh.root}/x.db'",
        ):
            with pytest.raises(duckdb.Error, match=r"disabled|locked|Permission"):
                cursor.execute(query)


def test_a_setting_is_the_sessions_own(served, con):
    query = "select instant::text from odd where id = 1"
    con.execute("set time zone 'Asia/Tokyo'")
    assert con.execute(query).fetchone() == ("2024-06-01 21:00:00+09",)
    with served.connect() as other:
        assert other.execute(query).fetchone() == ("2024-06-01 12:00:00+00",)


def test_a_query_can_be_cancelled(con):
    threading.Timer(0.3, con.cancel).start()
    with pytest.raises(errors.QueryCanceled, match="user request"):
        con.execute(ENDLESS)
    assert con.execute("select 1").fetchone() == (1,)


def peak_megabytes(served):
    return int(Path(f"/proc/{served.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


@pytest.mark.long
def test_each_limit(bare):
    with serving(bare, "--connections", "2", "--timeout", "6s", "--memory", "100MB") as served, served.connect() as con:
        with served.connect(), pytest.raises(psycopg.OperationalError, match="too many clients"):
            served.connect()
        con.execute("set statement_timeout = '1h'")
        with pytest.raises(errors.QueryCanceled, match="timeout of 6 s"):
            con.execute(ENDLESS)
        before = peak_megabytes(served)
        rows = con.cursor().stream("select n, lpad('', 1000, 'x') from generate_series(1, 900000000000) as n")
        with pytest.raises(errors.QueryCanceled):
            assert sum(1 for _ in rows)
        assert peak_megabytes(served) < before + 100
        wide = "lpad(n::text, 10000, 'a')"
        for query in (
            f"select count(distinct {wide}) from generate_series(1, 900000000) as n",
            f"select max(length(replace(replace({wide}, 'a', {wide}), 'a', 'aaaaaaaaaa'))) from generate_series(1, 5000) as n",
        ):
            with pytest.raises(errors.OutOfMemory, match="100MB"):
                con.execute(query)
        assert peak_megabytes(served) < 2500
        with pytest.raises((errors.StatementTooComplex, errors.SyntaxError)):
            con.execute(f"select {'(' * 5000}1{')' * 5000}")
        with pytest.raises(errors.ProgramLimitExceeded, match="open cursors"), con.transaction():
            for n in range(limits.CURSORS + 1):
                con.execute(f"declare c{n} cursor for select 1")
        with pytest.raises(psycopg.OperationalError, match="1,000,000 bytes"):
            con.execute(f"select '{'x' * limits.MESSAGE_BYTES}'")


def message(kind, *parts):
    body = b"".join(parts)
    return kind + struct.pack("!i", len(body) + 4) + body


@pytest.mark.long
def test_damaged_messages_end_only_their_own_connection(served, con):
    start = message(b"", struct.pack("!i", 196608), b"user\0boss\0database\0warehouse\0\0")
    login = [
        start,
        message(b"p", b"SCRAM-SHA-256\0", struct.pack("!i", 12), b"n,,n=,r=abcd"),
        message(b"p", b"c=biws,r=abcd,p=AAAA"),
    ]
    array = struct.pack("!7i", 1, 0, 23, 1, 1, 4, 7)
    session = [
        message(
            b"P",
            b"s\0select $1, sale from fct_sales where units = any($2) limit 3\0",
            struct.pack("!hii", 2, 1700, 1007),
        ),
        message(b"D", b"Ss\0"),
        message(
            b"B",
            b"p\0s\0",
            struct.pack("!hhhi5hi", 1, 1, 2, 10, 1, 0, 0, 0, 5, len(array)),
            array,
            struct.pack("!hh", 1, 1),
        ),
        *(message(b"D", b"Pp\0"), message(b"E", b"p\0", struct.pack("!i", 2)), message(b"C", b"Ss\0"), message(b"S")),
        message(b"Q", b"begin; declare c cursor for select 1; fetch 1 from c; commit\0"),
    ]

    def replies(sent, is_logged_in):
        with ExitStack() as held:
            if is_logged_in:
                client = held.enter_context(
                    socket.socket(fileno=socket.dup(held.enter_context(served.connect(autocommit=True)).fileno()))
                )
            else:
                client = held.enter_context(socket.create_connection(("127.0.0.1", served.port)))
            client.settimeout(20)
            client.sendall(sent)
            client.shutdown(socket.SHUT_WR)
            return b"".join(iter(lambda: client.recv(65536), b""))

    assert b"FETCH 1" in (sound := replies(b"".join(session), True)) and b"ERROR" not in sound
    for seed in range(300):
        rng, is_logged_in = random.Random(seed), seed % 6 > 0
        sent = bytearray(b"".join(session if is_logged_in else login))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(sent))
            sent[at : at + rng.choice([1, 1, 1, 0, 4])] = rng.choice([b"\0", b"\xff", b"\x7f", rng.randbytes(1), b""])
        said = replies(sent, is_logged_in)
        assert is_logged_in or message(b"R", bytes(4)) not in said
        assert con.execute("select count(*) from odd").fetchone() == (4,)


@pytest.mark.long
def test_a_client_that_does_not_log_in_is_dropped(served):
    with socket.create_connection(("127.0.0.1", served.port), timeout=limits.LOGIN_SECONDS + 20) as client:
        for byte in b"\0\0\0\x50\0\x03\0":
            client.send(bytes([byte]))
            time.sleep(1)
        assert b"silent for too long" in client.recv(1000)
