"""Deletes from the landing what is no longer declared."""

from functools import partial

from whctl.common import sql
from whctl.config.tables import Table
from whctl.landing.formats import BATCH_RECORDS
from whctl.landing.landed_schema import note_rewritten
from whctl.landing.seals import resealing
from whctl.privacy.archives import Archives, in_whctl
from whctl.privacy.editing import Edit
from whctl.privacy.erasing import record_columns, salted
from whctl.privacy.records import Redaction, redact_stored
from whctl.privacy.rules import TableRules


def undeclared_columns(archives: Archives, table: TableRules) -> list[str]:
    declared = set(map(str.lower, table.types))
    dropped = [name for name in archives.dropped_columns().values() if name not in declared]
    return sorted({*dropped, *(name.lower() for kept in archives.rows(table) for name in kept.others)})


def purge_column(archives: Archives, table: Table, name: str) -> None:
    """A reject that was recorded under an earlier declaration has the column in an unknown place, so its record is withheld."""
    con, schema = archives.con, archives.schema
    for dropped, column in archives.dropped_columns().items():
        if column == name:
            con.execute(f"drop table {dropped}")
    for kept in archives.rows(TableRules.declared(table)):
        for column in (column for column in kept.others if column.lower() == name):
            with resealing(con, kept.relation, "undone_seals"):
                con.execute(
                    f"create or replace table {kept.relation} as select * exclude ({sql.name(column)}) from {kept.relation}"
                )
    for fills in ("fills", "undone_fills"):
        con.execute(
            f"delete from _whctl.{fills} where batch_id in ({archives.batches}) and lower(column_name) = ?", [name]
        )
    last_read_anew = f"select coalesce(max(batch_id), 0) from _whctl.batches where {archives.is_mine} and is_read_again"
    rejects = "from _whctl.rejects union all select * replace (false as is_open) from _whctl.undone_rejects"
    is_old = f"record in (select record from ({rejects}) where {archives.is_mine} and not is_open and batch_id < ({last_read_anew}))"
    digest = partial(salted, sql.value(con, "select salt from _whctl.landing"))
    redact_stored(archives, Redaction(record_columns(table), lambda _: Edit(), digest, in_any_case=is_old))
    schema.retired.pop(name, None)
    schema.masked, schema.has_purged_columns = [each for each in schema.masked if each != name], True
    note_rewritten(con, archives.table_id, schema)


def purge_history(archives: Archives) -> None:
    """Deletes the histories that were given up. The order in which their keys came stays, since durable ids follow it."""
    for name in archives.restarted():
        _delete(archives, f"table_id = {sql.text(name)}", name[-32:])
        archives.con.execute(f"drop table {in_whctl(name)}")


def purge_table(archives: Archives) -> None:
    purge_history(archives)
    _delete(archives, archives.is_mine, archives.schema.history_id)
    for records in ("tables", "first_batches"):
        archives.con.execute(f"delete from _whctl.{records} where {archives.is_mine}")
    archives.con.execute(f"drop table {archives.log}")


def _delete(archives: Archives, which: str, history_id: str) -> None:
    con = archives.con
    shelves = [in_whctl(name) for name, history in archives.undone() if history == history_id]
    for table in (*archives.dropped_columns(history_id), *shelves):
        con.execute(f"drop table {table}")
    both = f"select batch_id from _whctl.batches where {which} union all select batch_id from _whctl.undone_batches where {which}"
    for records in (name for name in BATCH_RECORDS if name != "batches"):
        con.execute(
            ";".join(f"delete from _whctl.{prefix}{records} where batch_id in ({both})" for prefix in ("", "undone_"))
        )
    con.execute(";".join(f"delete from _whctl.{name} where {which}" for name in ("batches", "undone_batches", "files")))
