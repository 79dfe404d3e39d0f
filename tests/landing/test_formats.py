import json
import signal
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from forks import forked
from whctl.landing.row_provenance import with_file_and_line


@pytest.fixture
def old(wh):
    wh.declare("t", {"id": "integer", "v": "varchar"}, capture="compare", key="id")
    with duckdb.connect(wh.root / "landing.duckdb") as con:
        con.execute(Path(__file__).with_name("format_1.sql").read_text())
    return wh


def test_format_1_is_read_whole_and_its_history_goes_on(old):
    assert json.loads(old.run("status", "--format", "json").out)[0]["open_rejects"] == 1
    old.csv("t.csv", "id,v", "1,a", "2,b")
    old.run("extract")
    assert old.landed(f"select id, _batch_id, line from {with_file_and_line('from files.t')} order by id") == [
        (1, 1, None),
        (2, 2, 3),
    ]
    assert old.landed("select batch_id, load_id from _whctl.batches order by all") == [(1, None), (2, 1)]
    assert old.landed("select command, outcome from _whctl.loads") == [("extract", "extracted")]
    assert old.landed("select batch_id, row_count from _whctl.seals order by all") == [(1, 1), (2, 1)]


def test_a_migration_that_is_killed_leaves_format_1_for_plain_dbt_to_migrate(old):
    def die_before_commit():
        from whctl.common import sql

        @contextmanager
        def transaction(con):
            con.begin()
            yield
            signal.raise_signal(signal.SIGKILL)

        sql.transaction = transaction

    assert forked(old, "rejects", prepare=die_before_commit).status == -signal.SIGKILL
    assert old.landed("select format_version from _whctl.landing") == [(1,)]

    old.stage("t")
    old.model("copy", "select id, v from {{ current_rows('stg_t') }}")
    old.spawn("run", "--select", "+copy", program="dbt")
    assert old.query("from copy") + old.landed("select format_version from _whctl.landing") == [(1, "a"), (3,)]
