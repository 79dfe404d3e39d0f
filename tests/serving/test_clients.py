"""Real clients find in `whctl serve` what they find in the mirror."""

import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pandas
import psycopg
import pyodbc
import pytest
import sqlalchemy

REPORT = """select region, sum(amount) as total, count(*) as lines from main.fct_sales join main.dim_customer using (customer_key)
    group by 1 order by 1"""


def ran(con, *command):
    at = con.info
    given = {
        "PGHOST": at.host,
        "PGPORT": str(at.port),
        "PGUSER": at.user,
        "PGPASSWORD": at.password,
        "PGDATABASE": at.dbname,
    }
    given |= {"PGOPTIONS": "-c search_path=main -c datestyle=ISO -c timezone=UTC", "PGCLIENTENCODING": "utf8"}
    done = subprocess.run(command, env=os.environ | given, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_psql(con, mirror):
    def said(server, *commands):
        text = ran(server, "psql", "-XAt", *(f"--command={each}" for each in commands))
        return text.replace(f"|{server.info.user}", "|whctl")

    commands = [
        r"\dt",
        r"\d",
        r"\d odd",
        r"\d dim_customer",
        r"\dt main.fct*",
        r"\df",
        REPORT,
        "select * from odd order by id",
    ]
    assert said(con, *commands) == said(mirror, *commands)
    shown = ran(
        con,
        "psql",
        "-X",
        "-c",
        r"\d fct_sales",
        "-c",
        r"\d+ dim_customer",
        "-c",
        r"\d+ odd",
        "-c",
        r"\dt+",
        "-c",
        r"\l",
        "-c",
        r"\dn",
    )
    assert (
        re.search(r"amount +\| numeric\(10,2\)", shown)
        and "PRIMARY KEY, btree (sale)" in shown
        and r"100% \ new" in shown
    )
    assert (
        'TABLE "fct_sales" CONSTRAINT "fct_sales_customer_key_fkey" FOREIGN KEY (customer_key) REFERENCES dim_customer(customer_key)'
        in shown
    )
    assert ran(con, "psql", "-XAt", "-v", "FETCH_COUNT=2", "-c", REPORT) == said(mirror, REPORT)


def test_sqlalchemy_and_pandas(both):
    def found(connect):
        engine = sqlalchemy.create_engine(
            "postgresql+psycopg://", creator=lambda: connect(autocommit=False), pool_pre_ping=True
        )
        (tables := sqlalchemy.MetaData()).reflect(engine, views=True)
        described = {
            name: (
                table.comment,
                [(each.name, str(each.type), each.nullable, each.comment) for each in table.columns],
                table.primary_key.columns.keys(),
                sorted((key.parent.name, key.target_fullname) for key in table.foreign_keys),
            )
            for name, table in tables.tables.items()
        }
        sales, inspector = tables.tables["fct_sales"], sqlalchemy.inspect(engine)
        query = sqlalchemy.select(sales.c.note, sqlalchemy.func.sum(sales.c.amount)).where(sales.c.units.in_([1, 2]))
        frames = [
            pandas.read_sql(query.group_by(sales.c.note).order_by(sales.c.note).limit(5), engine),
            pandas.read_sql_table("dim_customer", engine).sort_values("customer_key"),
            *pandas.read_sql(sqlalchemy.text(REPORT), engine.execution_options(stream_results=True), chunksize=2),
        ]
        others = "main" in inspector.get_schema_names(), inspector.has_table("odd"), inspector.has_table("nothing")
        engine.dispose()
        return described, [frame.to_csv(index=False) for frame in frames], others

    served, mirrored = found(both[0].connect), found(both[1])
    assert served == mirrored
    assert served[0]["fct_sales"][2:] == (
        ["sale"],
        [("customer_key", "dim_customer.customer_key"), ("date_key", "dim_date.date_key")],
    )


def test_jdbc(con, mirror):
    def said(server):
        url = f"jdbc:postgresql://127.0.0.1:{server.info.port}/{server.info.dbname}?currentSchema=main"
        program = Path(__file__).with_name("Browse.java")
        return ran(
            server,
            "java",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            "/usr/share/java/postgresql.jar",
            program,
            url,
            server.info.user,
        )

    found = said(con).splitlines()
    assert sorted(found) == sorted(said(mirror).splitlines())
    assert {line.split("|")[0] for line in found} == {
        "schema",
        "table",
        "column",
        "key",
        "imported",
        "exported",
        "index",
        "others",
        "row",
    }


@pytest.mark.parametrize("options", ["", "UseDeclareFetch=1;Fetch=2"])
def test_odbc(con, mirror, options):
    def found(server):
        at = server.info
        text = f"Driver={{PostgreSQL Unicode}};Server={at.host};Port={at.port};Database={at.dbname};"
        text += f"UID={at.user};PWD={{{at.password}}};{options}"
        with closing(pyodbc.connect(text)) as odbc:
            cursor = odbc.cursor()
            return [
                [row.table_name for row in cursor.tables(schema="main", tableType="TABLE")],
                [tuple(row)[2:12] for row in cursor.columns("fct_sales", schema="main")],
                [row.column_name for row in cursor.primaryKeys("agg_sales", schema="main")],
                sorted(
                    (row[2], row[3], row[7])
                    for row in cursor.foreignKeys(foreignTable="fct_sales", foreignSchema="main")
                ),
                list(map(tuple, cursor.execute(REPORT))),
                list(
                    map(
                        tuple,
                        cursor.execute(
                            "select * from main.fct_sales where units = ? and note = ? order by sale", 3, "É"
                        ),
                    )
                ),
            ]

    served = found(con)
    assert served == found(mirror) and all(served)


def test_information_schema(con, mirror):
    for query in (
        "select table_name, table_type from information_schema.tables where table_schema = 'main'",
        """select table_name, column_name, ordinal_position, data_type, is_nullable, numeric_precision, numeric_scale, udt_name
        from information_schema.columns where table_schema = 'main'""",
        """select c.table_name, constraint_type, k.column_name, k.ordinal_position, u.table_name, u.column_name
        from information_schema.table_constraints c
        join information_schema.key_column_usage k using (constraint_name)
        join information_schema.constraint_column_usage u using (constraint_name) where c.table_schema = 'main'""",
        """select quote_ident(table_name) from information_schema.tables where quote_ident(table_schema) in (
            select case when trim(s[i]) = '"$user"' then user else trim(s[i]) end
            from generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
                array_upper(string_to_array(current_setting('search_path'), ','), 1)) as i,
                string_to_array(current_setting('search_path'), ',') s)""",
        "select character_set_name from information_schema.character_sets",
        "select 7 / 2, 'main.odd'::regclass::text, count(*) from pg_catalog.pg_tables where schemaname = current_schema()",
    ):
        assert sorted(con.execute(query)) == sorted(mirror.execute(query))


def test_psycopg_transactions_cursors_and_pipelines(served):
    with served.connect(autocommit=False) as con:
        con.execute("set timezone = 'Asia/Tokyo'")
        with pytest.raises(psycopg.errors.DivisionByZero), con.transaction():
            con.execute("set local timezone = 'Europe/Paris'")
            con.execute("select 1 / 0")
        assert con.execute("show timezone").fetchone() == ("Asia/Tokyo",)
        with con.cursor("named") as cursor:
            cursor.execute("select sale from fct_sales where sale < %s order by 1", [5])
            assert (cursor.fetchmany(2), cursor.fetchall()) == ([(0,), (1,)], [(2,), (3,), (4,)])
        with pytest.raises(psycopg.errors.UndefinedTable):
            con.execute("select * from nothing")
        with pytest.raises(psycopg.errors.InFailedSqlTransaction):
            con.execute("select 1")
        con.rollback()
        assert con.info.parameter_status("TimeZone") == "UTC"
        with con.pipeline():
            cursors = [con.execute("select %s + 1", [n]) for n in range(8)]
        assert [cursor.fetchone() for cursor in cursors] == [(n + 1,) for n in range(8)]


def test_queries_are_routed_and_feed_the_advisor(served, con):
    assert con.execute(f"explain {REPORT}").fetchone()[0].startswith("Reads agg_sales")
    (log := served.wh.root / ".whctl/queries.jsonl").unlink(missing_ok=True)
    for _ in range(3):
        con.execute(
            "select city, sum(units) from fct_sales join dim_customer using (customer_key) where city <> %s group by 1",
            ["Zq9x"],
        )
    assert "summarised 3 times" in served.wh.run("advise").err
    assert "Zq9x" not in log.read_text()
