"""Keeps a change log in step with its declaration, without losing what was landed."""

from collections.abc import Collection

from whctl.common import sql
from whctl.config.tables import Table
from whctl.landing.alteration import Alteration
from whctl.landing.landed_schema import LandedSchema, cannot_continue, declared_schema, landed_schemas, save_schema
from whctl.landing.log import CHANGE_COLUMNS, Log, key_text, stamp_instant
from whctl.landing.seals import resealing


def evolve_schema(con: sql.Connection, table: Table, declared_ids: Collection[str], *, restart: bool) -> LandedSchema:
    """Creates, renames, alters or restarts the table's log to match its declaration, and returns its schema."""
    schemas = landed_schemas(con)
    landed = schemas.get(table.id)
    if landed and not restart and declared_schema(table, landed) == landed:
        return landed
    with sql.transaction(con):
        con.execute(f"create schema if not exists {sql.name('landing', table.source)}")
        if not landed and (former := former_id(table, schemas, declared_ids)):
            landed = schemas[former]
            con.execute("update _whctl.first_batches set table_id = ? where table_id = ?", [table.id, former])
            _move(con, former, sql.name("landing", *landed.place), table.id, Log(con, table).relation)
        if landed and (restart or not sql.value(con, f"select exists (from {Log(con, table).relation})")):
            _archive_history(con, table, landed)
            landed = None
        declared = declared_schema(table, landed)
        if not landed:
            _create(con, table)
        elif landed.technique != declared.technique:
            raise cannot_continue(table, f"`capture:` {landed.technique}")
        else:
            if (landed.key, landed.types) != (declared.key, declared.types):
                with resealing(con, Log(con, table).relation):
                    Alteration(con, table, landed, declared).apply()
            if (landed.timezone, landed.project_timezone) != (declared.timezone, declared.project_timezone):
                with resealing(con, Log(con, table).relation):
                    _move_to_new_zones(con, table, landed, declared)
        save_schema(con, table, declared)
    return declared


def _create(con: sql.Connection, table: Table) -> None:
    columns = {sql.name(column.name): column.type.sql for column in table.columns}
    columns |= ({} if table.key else {"_row_id": "uuid"}) | CHANGE_COLUMNS
    con.execute(f"create table {Log(con, table).relation} ({', '.join(map(' '.join, columns.items()))})")


def former_id(table: Table, schemas: dict[str, LandedSchema], declared_ids: Collection[str]) -> str | None:
    """Returns a renamed table's former id: that of the only undeclared table with the same origin, if any."""
    origin = declared_schema(table).origin
    former = [name for name, schema in schemas.items() if name not in declared_ids and schema.origin == origin]
    return former[0] if len(former) == 1 else None


def _archive_history(con: sql.Connection, table: Table, landed: LandedSchema) -> None:
    """Moves a history that is being given up to an archive table, or drops it if it has no rows."""
    archive_table = f"restarted.{table.id}.{landed.history_id}"
    relation = Log(con, table).relation
    is_empty = not sql.value(con, f"select exists (from {relation})")
    _note_first_batches(con, table, landed)
    _move(con, table.id, relation, archive_table, sql.name("landing", "_whctl", archive_table))
    if is_empty:  # its undone batches stay with the table, on record
        con.execute("update _whctl.undone_batches set table_id = ? where table_id = ?", [table.id, archive_table])
        con.execute(f"drop table {sql.name('landing', '_whctl', archive_table)}")


def _note_first_batches(con: sql.Connection, table: Table, landed: LandedSchema) -> None:
    """Notes when each key first came, under the new key if the old history has its columns."""
    old, new = landed.key or ["_row_id"], [column.name for column in table.key] or ["_row_id"]
    if not {name.lower() for name in new} <= {name.lower() for name in (*landed.types, *old)}:
        new = old
    mine = f"table_id = {sql.text(table.id)}"
    firsts = sql.temp_table(
        con,
        "firsts",
        f"""
        select {key_text(map(sql.name, new), "log")} as key_text, min(coalesce(known.batch_id, log._batch_id)) as batch_id
        from {Log(con, table).relation} as log
        left join (from _whctl.first_batches where {mine}) as known on known.key_text = {key_text(map(sql.name, old), "log")}
        where log._op = 'upsert'
        group by all""",
    )
    con.execute(f"""
        delete from _whctl.first_batches where {mine} and ({new != old} or key_text in (select key_text from {firsts}));
        insert into _whctl.first_batches select {sql.text(table.id)}, *, (select max(batch_id) from _whctl.batches) from {firsts}""")


def _move(con: sql.Connection, old_id: str, old_relation: str, new_id: str, new_relation: str) -> None:
    con.execute(f"create table {new_relation} as from {old_relation}; drop table {old_relation}")
    con.execute("delete from _whctl.tables where table_id = ?", [old_id])
    of_batches = ("batches", "rejects", "withdrawn", "repeats")
    for records in ("files", *of_batches, *(f"undone_{name}" for name in of_batches)):
        con.execute(f"update _whctl.{records} set table_id = ? where table_id = ?", [new_id, old_id])


def _move_to_new_zones(con: sql.Connection, table: Table, landed: LandedSchema, declared: LandedSchema) -> None:
    """Converts zoneless times, and dates from file names, from the zone that they were read in to the declared one."""

    def local(instant: str) -> str:
        return sql.rezone(sql.rezone(instant, "UTC", landed.timezone), declared.timezone, "UTC")

    def dated(instant: str) -> str:
        return sql.rezone(sql.rezone(instant, "UTC", landed.project_timezone), declared.project_timezone, "UTC")

    mixed = [name for name in declared.with_offsets if name in declared.without_offsets]
    if mixed and landed.timezone != declared.timezone:
        why = f"{mixed[0]} has had times both with and without an offset, and the landing cannot tell which is which. "
        raise cannot_continue(table, f"the time zone {landed.timezone}", why)
    zoneless = [c for c in table.columns if c.type.kind == "timestamp" and c.name not in declared.with_offsets]
    was = now = "cast(null as timestamp)"
    if (stamp := table.changed_at) and stamp in table.columns:
        value = f"log.{sql.name(stamp.name)}"
        was = stamp_instant(stamp, value, landed.project_timezone)
        now = stamp_instant(stamp, local(value) if stamp in zoneless else value, declared.project_timezone)
    mine = f"table_id = {sql.text(table.id)}"
    con.execute(f"""
        update {Log(con, table).relation} as log
        set {"".join(f"{sql.name(c.name)} = {local('log.' + sql.name(c.name))}, " for c in zoneless)}
            _changed_at = case
                when log._changed_at = {was} then if(batch.is_full, least({now}, batch.new_as_of), {now})
                when log._changed_at in (select as_of from _whctl.batches where {mine} and is_dated)
                    then {dated("log._changed_at")}
                else log._changed_at end
        from (select batch_id, is_full, if(is_dated, {dated("as_of")}, as_of) as new_as_of from _whctl.batches) as batch
        where batch.batch_id = log._batch_id;

        update _whctl.batches set as_of = {dated("as_of")} where {mine} and is_dated""")
