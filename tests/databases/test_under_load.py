"""Every technique on every database, while a writer works and extractions are killed."""

import random
import threading
import time
from datetime import datetime, timedelta

import pytest

from servers import MYSQL, POSTGRES, on

COLUMNS = {"id": "bigint", "v": "bigint", "day": "date", "updated_at": "timestamp"}
SETTINGS = {
    "compare": {},
    "static": {},
    "timestamp": {"changed_at": "updated_at"},
    "window": {"period": "day", "window": "7d"},
    "feed": {"from_": "outbox", "op": "op", "sequence": "v", "changed_at": "updated_at"},
    "trigger": {},
    "log": {},
}


class Writer(threading.Thread):
    """Two connections take turns, on keys of their own, so that they commit out of order."""

    def __init__(self, db):
        super().__init__()
        self.db, self.stop, self.committed, self.number = db, threading.Event(), [], 0
        self.random = random.Random(7)

    def run(self):
        connections = [self.db.connect() for _ in range(1 if self.db.kind == "sqlite" else 2)]
        rows = [dict.fromkeys(range(side * 100, side * 100 + 30), 0) for side in range(len(connections))]
        while not self.stop.is_set():
            pending = [self.transaction(con, side, dict(rows[side])) for side, con in enumerate(connections)]
            for side, (after, changes) in reversed(list(enumerate(pending))):
                time.sleep(0.01)
                is_kept = self.random.random() < 0.8
                self.db.run("commit" if is_kept else "rollback", con=connections[side])
                if is_kept:
                    rows[side] = after
                    self.committed += changes
        for con in connections:
            con.close()

    def transaction(self, con, side, rows):
        changes, statements, today = [], ["begin"], datetime.now().date()
        for _ in range(self.random.randint(1, 3)):
            self.number += 1
            key, other, v = *self.random.sample(range(side * 100, side * 100 + 40), 2), self.number
            at = datetime(2025, 1, 1) + timedelta(seconds=v)
            if key not in rows:
                statement, made = f"insert into t values ({key}, {v}, '{today}', '{at}')", [(key, v)]
            elif self.random.random() < 0.2:
                statement, made = f"delete from t where id = {key}", [(key, None)]
            elif other not in rows:
                statement, made = (
                    f"update t set id = {other}, v = {v}, updated_at = '{at}' where id = {key}",
                    [(key, None), (other, v)],
                )
            else:
                statement, made = f"update t set v = {v}, updated_at = '{at}' where id = {key}", [(key, v)]
            statements.append(statement)
            for changed, value in made:
                statements.append(
                    f"insert into outbox values ('{'u' if value else 'd'}', {changed}, {v}, '{today}', '{at}')"
                )
                rows = {k: x for k, x in (rows | {changed: value}).items() if x is not None}
            changes += made
        self.db.run(*statements, con=con)
        return rows, changes


@pytest.mark.long
@on("sqlite", *POSTGRES, *MYSQL)
def test_the_landing_ends_equal_to_the_source_and_a_stream_has_each_state_once(wh, db):
    moment, today = "datetime(6)" if db.kind == "mysql" else "timestamp", datetime.now().date()
    first = [(key, 0) for side in range(1 if db.kind == "sqlite" else 2) for key in range(side * 100, side * 100 + 30)]
    db.run(
        f"create table t (id bigint primary key, v bigint, day date, updated_at {moment})",
        f"create table outbox (op text, id bigint, v bigint, day date, updated_at {moment})",
        "insert into t values " + ", ".join(f"({key}, 0, '{today}', '2025-01-01 00:00:00')" for key, _ in first),
        "insert into outbox select 'i', t.* from t",
    )
    techniques = [technique for technique in SETTINGS if (db.kind, technique) != ("sqlite", "log")]
    for technique in techniques:
        db.declare(f"by_{technique}", COLUMNS, technique, **{"key": "id", "from_": "t"} | SETTINGS[technique])
    # These two have their first load while the writer works.
    streams = [technique for technique in techniques if technique in ("log", "trigger")]
    for technique in streams:
        db.declare(f"late_{technique}", COLUMNS, technique, key="id", from_="t")
    wh.run("capture", "install", *(f"db.by_{technique}" for technique in streams))
    extract = ["extract", "--accept-deletes", "db"]
    started = time.monotonic()
    wh.spawn(*extract, *(f"db.by_{technique}" for technique in techniques))
    took, writer = time.monotonic() - started, Writer(db)
    writer.start()
    try:
        for share in (0.55, 0.7, 0.85, 1.0):
            process = wh.start(*extract)
            time.sleep(took * share)
            process.kill()
            process.communicate()
            wh.run(*extract)
    finally:
        writer.stop.set()
        writer.join()
    wh.run(*extract)

    source = db.run("select id, v from t order by id")
    assert len(writer.committed) > 100
    assert wh.rejects() == []
    for table in [*(f"by_{technique}" for technique in techniques), *(f"late_{technique}" for technique in streams)]:
        assert wh.live(f"db.{table}", "id", "id, v") == source, table
    expected = sorted(first + writer.committed, key=lambda change: change[0])
    states = "select id, if(_op = 'upsert', v, null) from db.{} order by id, _changed_at, _seq"
    for technique in (*streams, "feed"):
        assert wh.landed(states.format(f"by_{technique}")) == expected, technique
    for technique in streams:
        late = wh.landed(states.format(f"late_{technique}"))
        for key in {key for key, _ in late}:
            own, whole = ([v for k, v in changes if k == key] for changes in (late, expected))
            assert own == whole[-len(own) :], technique
