"""A table that is followed by log or by trigger."""

from servers import MYSQL, POSTGRES

COLUMNS = {"id": "bigint", "v": "varchar"}
SERVER_TRIGGERS = [(server, "trigger") for server in POSTGRES + MYSQL]
TRIGGERS = [("sqlite", "trigger"), *SERVER_TRIGGERS]
LOGS = [(server, "log") for server in POSTGRES + MYSQL]


def start(db, capture, columns=COLUMNS, **settings):
    db.run(
        "create table t (id bigint primary key, v text, w text)", "insert into t values (1, 'a', 'x'), (2, 'b', 'y')"
    )
    db.follow("t", columns, capture, **settings)
    db.wh.run("extract")


def since_start(wh, columns="id, v, _op"):
    wh.run("extract")
    return wh.log("db.t", columns)[2:]


def assert_landed_is_source(db, columns="id, v", table="t"):
    db.wh.run("extract")
    assert db.wh.live(f"db.{table}", "id", columns) == db.run(f"select {columns} from {table} order by id")


def full_extracts(wh):
    return wh.landed("select count(*) from _whctl.batches where is_full")[0][0]
