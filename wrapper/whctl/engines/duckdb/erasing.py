"""Gets what was erased from the landing, or taken out of the project, out of the kit's tables and the file's free space."""

import json
from pathlib import Path

from whctl.catalog.irreplaceable import irreplaceable_models
from whctl.catalog.kit_tables import create_kit_tables
from whctl.common import sql
from whctl.common.files import compact
from whctl.engines.duckdb.record import read_record


def erasures_in(warehouse: Path) -> int:
    """Returns how many of the landing's erasures the file has had."""
    with sql.connect(warehouse) as con:
        record = read_record(con, warehouse.stem)
        return record.erasures if record else 0


def mark_irreplaceable(con: sql.Connection, *, keeps_rows: bool = False) -> None:
    """Tells the kit that the incremental models which cannot be rebuilt have had the erasure too.

    With `keeps_rows`, the next build leaves their rows as they are.
    """
    marks = json.dumps({"is_erased_in_place": True, "keeps_rows": keeps_rows})
    irreplaceable = irreplaceable_models(lambda query: con.execute(query).fetchall())
    con.execute(
        "update _whctl.made_from set state = json_merge_patch(state, ?) where list_contains(cast(? as varchar[]), node)",
        [marks, sorted(irreplaceable)],
    )


def drop_working_tables(warehouse: Path) -> None:
    """Drops the copies that the kit keeps from build to build, and makes it recompute every model, so that none is missed."""
    with sql.connect(warehouse) as con:
        create_kit_tables(con)
        con.execute("""update _whctl.progress set state = replace(state, '"code": "', '"code": "before an erasure ')""")
        kept = con.execute("""
            select table_name from duckdb_tables()
            where schema_name = '_whctl' and contains(table_name, '#') and not regexp_matches(table_name, '#(keys|ids|removed)$')""")
        for (name,) in kept.fetchall():
            con.execute(f"drop table {sql.name('_whctl', name)}")


def blank_unused_reservations(con: sql.Connection) -> None:
    """Blanks what each reserved key stood for, unless a placeholder or a combination still has it. The number stays taken."""
    users = con.execute("""
        select if((star ->> 'kind') = 'dimension', star ->> 'snapshot', name), schema_name, relation, star ->> 'key',
            (star ->> 'kind') = 'dimension'
        from _whctl.stars
        where (star ->> 'kind') in ('junk', 'mini', 'derived', 'bridge') or len(json_keys(star, 'infer_from')) > 0""").fetchall()
    in_use = [
        f"select {sql.text(owner)}, {sql.name(key)} from {sql.name(schema, table)} {'where is_inferred' * is_dimension}"
        for owner, schema, table, key, is_dimension in users
    ]
    con.execute(f"""
        update _whctl.reserved_keys set member = concat('erased ', member_key)
        where (owner, member_key) not in ({" union all ".join(["select '', 0", *in_use])})""")


def has_lost_columns(con: sql.Connection, replaced: str) -> bool:
    """Whether the replaced file has a table or a column that the connection's own database lacks, outside the kit's records."""
    columns = """select lower(schema_name), lower(table_name), lower(column_name) from duckdb_columns()
        semi join duckdb_tables() using (database_name, schema_name, table_name)
        where database_name = {} and (schema_name <> '_whctl' or table_name like '%#removed')""".format
    return bool(sql.count(con, f"({columns(sql.text(replaced))} except {columns('current_database()')})"))


def compact_in_place(draft: Path) -> None:
    compacted = draft.with_name(f"compacted-{draft.name}")
    compact(draft, compacted)
    compacted.replace(draft)
