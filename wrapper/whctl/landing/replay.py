"""Lands again the undone batches that a log, a trigger or a function cannot be asked for twice."""

import json
from collections.abc import Collection
from typing import Any

from whctl.common import sql
from whctl.common.spool import spool
from whctl.config.tables import Table
from whctl.landing.batches import THIS_LOAD, Counts, last_cursor, utc_now
from whctl.landing.formats import BATCH_RECORDS
from whctl.landing.journal import REJECT
from whctl.landing.landed_schema import landed_schemas
from whctl.landing.schema_evolution import former_id


def replay(con: sql.Connection, table: Table, declared_ids: Collection[str]) -> Counts:
    """Lands the table's undone batches that await replay, under new batch ids, and returns their counts.

    Call it before `evolve_schema`, while the archived rows still have the log's columns.
    """
    if not sql.value(con, "select count(*) from _whctl.undone_batches where awaits_replay"):
        return Counts()
    schemas = landed_schemas(con)
    table_id = table.id if table.id in schemas else former_id(table, schemas, declared_ids)
    waiting = f"from _whctl.undone_batches where awaits_replay and table_id = {sql.text(table_id or '')}"
    old = con.execute(f"select batch_id {waiting} order by all").fetchall()
    if not table_id or not old:
        return Counts()
    new = con.execute(f"select nextval('_whctl.batch_ids') as id from range({len(old)}) order by id").fetchall()
    renumbered = spool(
        con, sql.temp_name("renumbered"), {"batch_id": "bigint", "new_id": "bigint"}, map(tuple.__add__, old, new)
    )
    figures = "sum(rows_read), sum(rows_new), sum(rows_changed), sum(rows_deleted), sum(rows_rejected)"
    counts = Counts(*con.execute(f"select {figures} {waiting}").fetchall()[0])
    with sql.transaction(con):
        for (archive_table,) in con.execute(f"select shelf {waiting} group by all order by min(batch_id)").fetchall():
            con.execute(f"""
                insert into {sql.name("landing", *schemas[table_id].place)}
                select kept.* replace (renumbered.new_id as _batch_id)
                from {sql.name("landing", "_whctl", archive_table)} as kept
                join {renumbered} as renumbered on renumbered.batch_id = kept._batch_id""")
        _restore_records(con, table_id, renumbered)
    return counts


def cursor_after_replay(con: sql.Connection, table: Table) -> Any:
    """Returns the cursor that the table will have once its undone batches are replayed.

    The source must keep its log from there on.
    """
    waiting = "select arg_max(cursor, batch_id) from _whctl.undone_batches where awaits_replay and table_id = ?"
    technique, cursor = json.loads(sql.value(con, waiting, table.id) or "[null, null]")
    return cursor if technique == table.settings.capture else last_cursor(con, table)


def _restore_records(con: sql.Connection, table_id: str, renumbered: str) -> None:
    own = ", ".join(f"if({name} = kept.batch_id, new_id, {name}) as {name}" for name in ("delivery_id", "read_in"))
    batches = f"""exclude (undone_in, shelf, awaits_replay, left_out_under, can_redeliver)
        replace (new_id as batch_id, {own}, {THIS_LOAD} as load_id, timestamp '{utc_now()}' as extracted_at)"""
    for records in BATCH_RECORDS:
        con.execute(f"""
            insert into _whctl.{records} by name
            select kept.* {batches if records == "batches" else "replace (new_id as batch_id)"}
            from _whctl.undone_{records} as kept join {renumbered} using (batch_id)""")
    con.execute(f"""
        update _whctl.rejects set is_open = last.is_open
        from (
            select reject, arg_max(is_open, batch_id) as is_open
            from _whctl.undone_reject_changes semi join {renumbered} using (batch_id) group by all
        ) as last
        where table_id = {sql.text(table_id)} and {REJECT} = last.reject;

        update _whctl.undone_batches set awaits_replay = false where batch_id in (select batch_id from {renumbered})""")
