"""dbt builds in place on Trino. What it does there must reach neither readers nor the next load, unless it is published."""

import pytest
from trino.exceptions import TrinoUserError

from forks import dying, forked
from on_trino import OnTrino

pytestmark = pytest.mark.xdist_group("restoring")

LEDGER = """
{{ config(materialized='incremental', full_refresh=false, on_schema_change='append_new_columns') }}
select id, n COLUMNS from {{ ref('payments') }} {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"""
PAYMENTS = """
{{ config(materialized='table', properties={'partitioning': "array['who']"}) }}
select id, who, n from {{ current_rows('stg_pay') }} as r"""
SNAPSHOT = """
{% snapshot payment_versions %}{{ config(strategy='check', check_cols='all', unique_key='id') }}
select id, n from {{ ref('payments') }}{% endsnapshot %}"""
NOTED = """
{{ config(materialized='table') }}
{{ config(post_hook=['create table if not exists totals (n bigint)', 'insert into main.totals select n from {{ this }}']) }}
select sum(n) as n from {{ ref('payments') }}"""
NOT_TOO_MUCH = """
-- depends_on: {{ ref('ledger') }} {{ ref('payment_versions') }} {{ ref('dim_person') }} {{ ref('noted') }}
select * from {{ ref('payments') }} where n > 9000"""


@pytest.fixture
def there(wh, monkeypatch):
    there = OnTrino(wh, "restoring", monkeypatch)
    wh.declare("pay", {"id": "integer", "who": "integer", "day": "date", "n": "integer"}, capture="compare", key="id")
    wh.stage("pay")
    wh.model("payments", PAYMENTS)
    wh.model("ledger", LEDGER.replace("COLUMNS", ""))
    for model in (wh.root / "models/marts/calendar").iterdir():
        model.unlink()
    profile = wh.root / "profiles.yml"
    profile.write_text(
        profile.read_text().replace("staging_catalog:", "keep_snapshots_days: 0\n        staging_catalog:")
    )
    pay(wh)
    return there


def pay(wh, *rows):
    wh.csv("pay.csv", "id,who,day,n", "1,1,2025-01-01,10", "2,2,2025-02-01,20", *rows)


def test_a_failed_or_killed_load_leaves_no_row_in_the_tables_that_keep_theirs(wh, there):
    wh.dimension("person", "id", "stg_pay", arguments="infer_from={'payments': 'who'}")
    wh.write("snapshots/payment_versions.sql", SNAPSHOT)
    wh.write("tests/dbt/not_too_much.sql", NOT_TOO_MUCH)
    wh.write("models/marts/noted.sql", NOTED)
    wh.csv("pay.csv", "id,who,day,n", "0,1,2025-01-01,5")
    wh.run("refresh")
    pay(wh)
    assert "No model makes main.totals" in there.run("move").err
    there.run("refresh", "--accept-deletes", "files.pay")
    assert "has a history of its own" in there.run("move", status=1).err

    pay(wh, "3,99,2025-03-01,30000")
    wh.model("ledger", LEDGER.replace("COLUMNS", ", who"))
    wh.model("late", LEDGER.replace("COLUMNS", ""))
    wh.write("tests/dbt/not_too_much.sql", "-- depends_on: {{ ref('late') }}" + NOT_TOO_MUCH)
    assert "Test not_too_much failed" in there.run("refresh", status=1).err
    assert there.query("select * from main.ledger order by id") == [(0, 5), (1, 10), (2, 20)]
    assert there.query("select max(n) from main.payments") == [(20,)]

    wh.model("ledger", "{{ config(materialized='view') }} select 0 as id")
    assert forked(there, "refresh", prepare=dying("after whctl.build.dbt_run:result_of")).status == -9
    assert there.query("select sum(n) from ledger") == [(35,)]

    pay(wh, "3,1,2025-03-01,30")
    wh.model("ledger", LEDGER.replace("COLUMNS", "").replace("id, n", "id, n * 10 as n"))
    there.run("extract")
    wh.spawn("run", "--target", "trino", "--select", "payments", "ledger", program="dbt")
    wh.model("ledger", "{{ config(alias='book') }}" + LEDGER.replace("COLUMNS", ", who"))  # a column, and no row
    there.run("refresh")
    assert there.query("select n, who from book order by id") == [(5, None), (10, None), (20, None), (300, None)]
    assert there.query("select n from late order by id") == [(10,), (20,), (30,)]
    assert there.query("select n from snapshots.payment_versions order by id") == [(5,), (10,), (20,), (30,)]
    assert there.query("select n from main.totals order by n") == [(30,), (60,)]
    # The log has both states of 3, and 99 has no placeholder.
    people = [(-1, None), (1, 0), (2, 1), (3, 2), (4, 3), (5, 3)]
    assert there.query("select person_key, id from dim_person order by 1") == people
    assert (
        there.query("show tables from _whctl like 'frozen%'")
        == there.query("show tables from _whctl like 'removed%'")
        == []
    )

    # Someone else's maintenance deletes the published snapshots, though no row changes.
    for table in ("snapshots.person_history", "main.dim_person"):
        there.query(f"create or replace table {table} as select * from {table}")
        there.query(f"alter table {table} execute expire_snapshots(retention_threshold => '0s')")
    assert "readers may see something else" in there.run("status").out
    assert "Published" in there.run("refresh").out
    assert there.query("select person_key, id from dim_person order by 1") == people


def test_readers_get_the_published_figure_or_an_error_while_tables_change_shape(wh, there):
    figures = "select (select sum(n) from fct_pay where id < 9), (select sum(n) from payments where who = 1)"
    wh.fact("pay", grain="id", occurred_at="day")
    there.run("refresh")

    wh.model("payments", PAYMENTS.replace("'table'", "'view'").replace("who, n", "who, 7 as n"))
    wh.spawn("run", "--target", "trino", "--select", "payments", program="dbt")
    assert there.query(figures) == [(30, 10)]
    wh.model("payments", PAYMENTS)
    assert "Published" in there.run("refresh").out

    # Each loses the column that it is partitioned by, or gives that another type.
    wh.stage("pay", "select id, who, day as paid_on, n / 4e0 as n, _op, _changed_at, _batch_id, _seq from {source}")
    wh.fact("pay", grain="id", occurred_at="paid_on")
    wh.model("payments", PAYMENTS.replace("id, who", "id, cast(who as varchar) as who"))
    kill = dying("before whctl.engines.trino.views:write_record", lambda _, record: record.code)
    assert forked(there, "refresh", prepare=kill).status == -9
    assert there.query("select (select sum(id) from fct_pay), (select sum(id) from payments)") == [(3, 3)]
    for column in ("n", "paid_on"):
        with pytest.raises(TrinoUserError, match="published another load"):
            there.query(f"select max({column}) from fct_pay")

    there.run("refresh")
    wh.csv("pay.csv", "id,who,day,n", "1,1,2025-01-01,40", "2,2,2025-02-01,20")
    there.run("refresh")
    assert there.query(figures.replace("= 1", "= '1'")) == [(15, 10)]
