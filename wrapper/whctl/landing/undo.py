"""Takes a table's last batches out of the landing, as if they had never landed. An archive table keeps their rows."""

import json
from dataclasses import asdict

from whctl.common import sql
from whctl.landing.batches import IS_STREAMED, THIS_LOAD
from whctl.landing.formats import BATCH_RECORDS
from whctl.landing.journal import REJECT
from whctl.landing.landed_schema import LandedSchema, landed_schemas
from whctl.landing.seals import resealing
from whctl.landing.undo_plan import LANDED_ANYTHING, Cut


def take_back(con: sql.Connection, cut: Cut, *, replay: bool) -> None:
    """Undoes the cut's batches. Call it in a transaction, so that it is all or nothing."""
    schema, mine = landed_schemas(con)[cut.table_id], f"table_id = {sql.text(cut.table_id)}"
    log, archive_table = sql.name("landing", *schema.place), f"undone.{cut.table_id}.{cut.first}"
    is_replayed = replay and cut.has_cursor
    going = sql.temp_table(
        con,
        "going",
        f"""select *, landed_anything and batch_id <= {cut.last_bad} as is_blamed
        from (select *, {LANDED_ANYTHING} as landed_anything from _whctl.batches where {cut.condition})""",
    )
    con.execute(f"""
        create table {sql.name("landing", "_whctl", archive_table)} as from {log} where _batch_id >= {cut.first};
        delete from {log} where _batch_id >= {cut.first}""")
    _put_rejects_back(con, mine, going)
    if not is_replayed:
        _undo_fills(con, log, schema, going)
        schema.must_read_again |= bool(sql.value(con, f"select bool_or(is_read_again) from {going}"))
    for records in BATCH_RECORDS:
        theirs = f"from _whctl.{records} where batch_id in (select batch_id from {going})"
        con.execute(f"insert into _whctl.undone_{records} by name {theirs}; delete {theirs}")
    con.execute(f"""
        update _whctl.undone_batches as undone
        set undone_in = {THIS_LOAD}, shelf = {sql.text(archive_table)}, awaits_replay = {is_replayed},
            can_redeliver = going.files is not null and going.landed_anything,
            left_out_under = if(
                is_blamed and going.files is not null, (select coalesce(read_with, '') from _whctl.tables where {mine}), null)
        from {going} as going where going.batch_id = undone.batch_id""")
    _put_manifest_back(con, mine, going)
    if not replay:
        _forget_events(con, mine)
    con.execute(
        f"""update _whctl.tables set layout = ?, checked_at = (select max(extracted_at) from _whctl.batches where {mine})
        where {mine}""",
        [json.dumps(asdict(schema))],
    )


def _put_rejects_back(con: sql.Connection, mine: str, going: str) -> None:
    con.execute(f"""
        update _whctl.rejects set file = was.file, line = was.line, is_open = was_open
        from (
            from _whctl.reject_changes semi join {going} using (batch_id)
            qualify row_number() over (partition by reject order by batch_id) = 1
        ) as was
        where {mine} and {REJECT} = was.reject""")


def _undo_fills(con: sql.Connection, log: str, schema: LandedSchema, going: str) -> None:
    """Restores the cells that the undone batches filled, and marks new columns for the next batch to fill again."""
    fills = f"from _whctl.fills semi join {going} using (batch_id)"
    was_new = f"select column_name, min(row_batch_id) filter (seq is null) {fills} group by all"
    for name, after in con.execute(was_new).fetchall():
        if name in schema.types:
            if after is not None:
                schema.unfilled[name] = after
            with resealing(con, log):
                con.execute(f"""
                update {log} as log set {sql.name(name)} = try_cast(cell.was as {schema.types[name]})
                from (
                    select row_batch_id, seq, arg_min_null(was, batch_id) as was {fills}
                    where column_name = {sql.text(name)} group by all
                ) as cell
                where log._batch_id = cell.row_batch_id and log._seq = cell.seq""")


def _put_manifest_back(con: sql.Connection, mine: str, going: str) -> None:
    """Restores each file's manifest entry to its content before the undone batches, or deletes the entry.

    A restored signature keeps only the inode, since the rest of it describes the later content.
    """
    as_before = "digest = before.digest, delivery_id = before.delivery_id, signature = split_part(signature, ':', 1)"
    last = "select files, digest, delivery_id from _whctl.batches where {} qualify batch_id = max(batch_id) over (partition by {})"
    con.execute(f"""
        -- A file that was corrected.
        update _whctl.files set {as_before} from ({last.format(mine, "delivery_id")}) as before
        where {mine} and files.delivery_id = before.delivery_id and files.delivery_id in (select delivery_id from {going});

        -- A file that was overwritten by its next delivery.
        update _whctl.files set {as_before} from ({last.format(mine, "files")}) as before
        where {mine} and name = before.files and files.delivery_id in (select batch_id from {going})
            and not exists (from _whctl.files as other where other.delivery_id = before.delivery_id);

        -- A file that was new, a copy of a new file, or a part of a full extract.
        delete from _whctl.files as file
        where {mine} and (
            delivery_id in (select batch_id from {going})
            or (delivery_id is null and digest in (select digest from {going}))
            or exists (from {going} as going where is_full and contains(', ' || going.files || ', ', ', ' || file.name || ', ')))""")


def _forget_events(con: sql.Connection, mine: str) -> None:
    """Cancels the replay of the table's undone batches, and clears a stream's cursor.

    A log or a trigger then starts again from a full extract. A function goes on from its earlier cursor.
    """
    con.execute(f"""
        update _whctl.undone_batches set awaits_replay = false where {mine};
        update _whctl.batches set cursor = json_array(cursor ->> 0, null)
        where batch_id = (select max(batch_id) from _whctl.batches where {mine}) and {IS_STREAMED}""")
