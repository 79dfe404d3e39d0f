"""Takes a private copy of the landing back to what it held after an earlier load."""

from whctl.common import sql
from whctl.config.names import folded
from whctl.landing.landed_schema import LandedSchema, landed_schemas
from whctl.landing.log import CHANGE_COLUMNS


def rewind(con: sql.Connection, load_id: int, *, keeps_declared: bool) -> None:
    """Removes the batches of later loads, and brings back those that have since been undone or given up.

    With `keeps_declared`, what later declarations brought stays: the values of new columns, and the first load of new tables.
    The seals are not kept up, so nothing may be published from the result.
    """
    con.execute(f"""
        create temp table known as
        select batch_id, table_id, null as shelf from _whctl.batches where coalesce(load_id, 0) <= {load_id}
        union all
        select batch_id, table_id, shelf from _whctl.undone_batches where coalesce(load_id, 0) <= {load_id} and undone_in > {load_id}""")
    for table_id, schema in landed_schemas(con).items():
        history = _history_then(con, table_id)
        if history is None and keeps_declared:
            con.execute(
                """insert into known select batch_id, table_id, null from _whctl.batches where table_id = $1
                and load_id = (select min(load_id) from _whctl.batches where table_id = $1)""",
                [table_id],
            )
        _rewind_log(con, schema, table_id, history or table_id)
        if not keeps_declared:
            _empty_later_fills(con, schema, load_id)
    con.execute("""
        insert into _whctl.batches by name
        select * exclude (undone_in, shelf, awaits_replay, left_out_under, can_redeliver) from _whctl.undone_batches;
        insert into _whctl.withdrawn from _whctl.undone_withdrawn;
        delete from _whctl.batches where batch_id not in (select batch_id from known);
        delete from _whctl.withdrawn where batch_id not in (select batch_id from known);
        drop table known""")


def _history_then(con: sql.Connection, table_id: str) -> str | None:
    """Returns the id under which the table's batches of that time are kept, which a `--restart` changes."""
    found: str | None = sql.value(
        con,
        "select arg_max(table_id, batch_id) from known where table_id = $1 or regexp_replace(table_id, '[.][0-9a-f]{32}$', '') = $2",
        *(table_id, f"restarted.{table_id}"),
    )
    return found


def _rewind_log(con: sql.Connection, schema: LandedSchema, table_id: str, history: str) -> None:
    log, batches = (
        sql.name("landing", *schema.place),
        f"select batch_id from known where table_id = {sql.text(history)}",
    )
    con.execute(f"delete from {log} where _batch_id not in ({batches})")
    shelves = con.execute(
        "select distinct shelf from known where table_id = ? and shelf is not null", [history]
    ).fetchall()
    is_there = "from duckdb_tables() where schema_name = '_whctl' and table_name = ?"
    for name in [*(name for (name,) in shelves), history]:
        if sql.value(con, is_there, name):
            kept = sql.name("landing", "_whctl", name)
            con.execute(
                f"insert into {log} select {_as_declared(con, schema, kept)} from {kept} as kept where _batch_id in ({batches})"
            )
    if history != table_id:
        con.execute("delete from _whctl.first_batches where table_id = ?", [table_id])


def _as_declared(con: sql.Connection, schema: LandedSchema, kept: str) -> str:
    """Lists the columns of rows that were put aside under an earlier declaration, as the log has them now."""
    there = {folded(name): name for name, *_ in con.execute(f"describe {kept}").fetchall()}
    values = []
    for name, kind in schema.types.items():
        found = next((there[each] for each in map(folded, [name, *schema.source_names[name]]) if each in there), None)
        values.append(f"try_cast({sql.name(found) if found else 'null'} as {kind})")
    if not schema.key:
        values.append("_row_id" if "_row_id" in there.values() else "cast(md5(cast(kept as varchar)) as uuid)")
    return sql.listed([*values, *CHANGE_COLUMNS])


def _empty_later_fills(con: sql.Connection, schema: LandedSchema, load_id: int) -> None:
    """Puts back the cells that later loads filled. Another table's have other batches, and match no row of this one."""
    later = f"""(
        select * from _whctl.fills semi join (from _whctl.batches where load_id > {load_id}) using (batch_id)
        union all
        select * from _whctl.undone_fills semi join (from _whctl.undone_batches where load_id > {load_id}) using (batch_id))"""
    for (name,) in con.execute(f"select distinct column_name from {later}").fetchall():
        if name in schema.types:
            con.execute(f"""
                update {sql.name("landing", *schema.place)} as log set {sql.name(name)} = try_cast(cell.was as {schema.types[name]})
                from (
                    select row_batch_id, seq, arg_min_null(was, batch_id) as was from {later}
                    where column_name = {sql.text(name)} group by all
                ) as cell
                where log._batch_id = cell.row_batch_id and log._seq = cell.seq""")
