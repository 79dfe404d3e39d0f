"""Drops from a DuckDB warehouse what the project no longer makes. A table that someone made by hand stays."""

import json
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from whctl.catalog.irreplaceable import accumulates, goes_on_with, irreplaceable_tables, is_stock_snapshot, kept_aside
from whctl.catalog.kit_tables import BY_NODE, create_kit_tables
from whctl.catalog.nodes import Cleansed, Fact, Node
from whctl.catalog.relations import BY_A_HOOK, Location, recorded_nodes, relations_in
from whctl.common import sql
from whctl.common.progress import Progress


class Leftovers:
    def __init__(self, warehouse: Path, progress: Progress) -> None:
        self.warehouse, self.progress = warehouse, progress
        self._before: dict[Location, str] = {}

    def note_unchanged(self, published: sql.Connection) -> None:
        """Takes the place of `before_build` when the project is the one that was last published, so that nothing has moved."""
        self._before = relations_in(published)

    def before_build(self, nodes: Sequence[Node]) -> None:
        """Moves the tables whose rows could not be made again to where they are now declared, or else out of harm's way."""
        if not self.warehouse.exists():
            return
        with sql.connect(self.warehouse) as con:
            create_kit_tables(con)
            self._put_aside(con, nodes)
            there, recorded = relations_in(con), recorded_nodes(con)
            for node in (node for node in nodes if node.materialized not in ("source", "ephemeral")):
                location, aside = _location(node), _aside(node.id)
                is_back = accumulates(node) and aside in there and recorded.get(location) != node.id
                is_replaced = is_stock_snapshot(node) and not recorded.get(location, node.id).startswith("snapshot.")
                if location in there and location in recorded and (is_back or is_replaced):
                    con.execute(f"drop {there.pop(location)} {_name(con, *location)}")
                if accumulates(node) and aside in there and location not in there:
                    con.execute(f"create schema if not exists {_name(con, node.relation[1])}")
                    _move(con, aside, (node.relation[1], node.relation[2]))
            _mend_case(con, nodes)
            self._before = relations_in(con)

    def _put_aside(self, con: sql.Connection, nodes: Sequence[Node]) -> None:
        """Moves each irreplaceable table into `_whctl`, unless a node of its kind is still going to add to it where it is."""
        there, owners = relations_in(con), {_location(node): node for node in nodes}
        for location, node in irreplaceable_tables(con).items():
            if not goes_on_with(owners.get(location), node):
                aside = _aside(node) if _aside(node) not in there else ("_whctl", f"{node}#{uuid.uuid4().hex}#removed")
                _move(con, location, aside)
                if not any(each.id == node and accumulates(each) for each in nodes):
                    self.progress.warn(f"{kept_aside(node, location[1], sql.name(*aside))} `whctl purge` deletes them.")

    def drop(self, con: sql.Connection, nodes: Sequence[Node], statements: str) -> None:
        """Drops what the project no longer makes, and records what it does. `statements` is all the SQL that this build ran."""
        built = [node for node in nodes if node.materialized not in ("source", "ephemeral")]
        made = {_location(node): node.id for node in built}
        create_kit_tables(con)
        there, recorded = relations_in(con), recorded_nodes(con)
        others = {location for location in there if location[0] != "_whctl" and location not in made}
        by_hooks = {
            location for location in others if location not in self._before or recorded.get(location) == BY_A_HOOK
        }
        in_use = {location for location in by_hooks if _is_named_in(statements, location[1])}
        for location in sorted((others & recorded.keys()) - in_use):
            self._take_out(
                con, location, there[location], recorded[location], is_moved=recorded[location] in made.values()
            )
        for schema in {schema for schema, _ in recorded} - {schema for schema, _ in relations_in(con)} - {"main"}:
            _drop_if_empty(con, schema)
        rows = [[node.id, *node.relation[1:]] for node in built] + [[BY_A_HOOK, *location] for location in in_use]
        values = sql.listed(f"({sql.listed(map(sql.text, row))}, null)" for row in rows)
        con.execute("delete from _whctl.published" + (f"; insert into _whctl.published values {values}" * bool(rows)))
        _forget_removed(con, built)

    def _take_out(self, con: sql.Connection, location: Location, kind: str, node: str, *, is_moved: bool) -> None:
        """Drops a relation. A history can be rebuilt but for its keys, so those are kept."""
        state = json.loads(sql.value(con, "select state from _whctl.progress where node = ?", node) or "{}")
        if node.startswith("snapshot.") and kind == "table" and state and not is_moved:
            columns = sql.listed(map(sql.name, ["dbt_scd_id", *state["key"], "dbt_valid_from", "dbt_valid_to"]))
            keys = _name(con, "_whctl", f"{node}#keys")
            con.execute(f"create or replace table {keys} as select {columns} from {_name(con, *location)}")
        con.execute(f"drop {kind} {_name(con, *location)}")


def _forget_removed(con: sql.Connection, built: Sequence[Node]) -> None:
    """Deletes the kit's records of removed models. A snapshot's stays, since it holds the highest key that was ever used."""

    def listed(values: list[str]) -> str:
        return f"(select unnest(cast([{sql.listed(map(sql.text, values))}] as varchar[])))"

    every, by_kit = listed([node.id for node in built]), listed([node.id for node in built if node.kind])
    for records in BY_NODE:
        kept = f"or (node like 'snapshot.%' and node not in {every})" if records == "progress" else ""
        con.execute(
            f"delete from _whctl.{records} where not (node in {every if records == 'made_from' else by_kit} {kept})"
        )
    con.execute(f"delete from _whctl.ignored_changes where snapshot not in {listed([node.name for node in built])}")
    unused = con.execute(f"""
        select table_name from (select *, split_part(table_name, '#', 1) as node from duckdb_tables())
        where schema_name = '_whctl' and contains(table_name, '#') and table_name not like '%#removed'
            and if(node like 'snapshot.%', node in {by_kit} and table_name like '%#keys', node not in {by_kit})""")
    for (name,) in unused.fetchall():
        con.execute(f"drop table {_name(con, '_whctl', name)}")
    _drop_copies_of_removed_parts(con, built)


def _drop_copies_of_removed_parts(con: sql.Connection, built: Sequence[Node]) -> None:
    """Drops what a model kept for a `split` or a dimension that it no longer has."""
    wanted = {
        f"{node.id}#{name}".lower()
        for node in built
        for name in (
            *(f"parts_{n + 1}" for n in range(len(node.steps["split"]) if isinstance(node, Cleansed) else 0)),
            *(
                f"{kind}.{role}"
                for role in (node.dimensions if isinstance(node, Fact) else ())
                for kind in ("members", "moved")
            ),
        )
    }
    kept = """select table_name from duckdb_tables()
        where schema_name = '_whctl' and regexp_matches(table_name, '#(parts_|members[.]|moved[.])')"""
    for (name,) in con.execute(kept).fetchall():
        if name.lower() not in wanted:
            con.execute(f"drop table {_name(con, '_whctl', name)}")


def _drop_if_empty(con: sql.Connection, schema: str) -> None:
    """Drops a schema, unless it still holds anything, such as a macro or a sequence of the user's."""
    with suppress(duckdb.DependencyException):
        con.execute(f"drop schema if exists {_name(con, schema)}")


def _is_named_in(statements: str, name: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", statements))


def _mend_case(con: sql.Connection, nodes: Sequence[Node]) -> None:
    """Respells each relation whose model was renamed only in case, since dbt refuses to guess that they are one."""
    spelt = {_location(node): node.relation[2] for node in nodes if node.type != "source"}
    found = con.execute("""
        select lower(table_schema), table_name, table_type = 'VIEW' from information_schema.tables
        where table_catalog = current_database()""").fetchall()
    for schema, name, is_view in found:
        if (wanted := spelt.get((schema, name.lower()), name)) == name:
            continue
        if is_view:
            con.execute(f"drop view {_name(con, schema, name)}")
        else:
            _move(con, (schema, name), ("_whctl", "respelt"))
            _move(con, ("_whctl", "respelt"), (schema, wanted))


def _aside(node_id: str) -> Location:
    return "_whctl", f"{node_id}#removed".lower()


def _location(node: Node) -> Location:
    return node.relation[1].lower(), node.relation[2].lower()


def _move(con: sql.Connection, old: Location, new: Location) -> None:
    con.execute(f"create or replace table {_name(con, *new)} as from {_name(con, *old)}; drop table {_name(con, *old)}")


def _name(con: sql.Connection, *parts: str) -> str:
    return sql.name(sql.value(con, "select current_database()"), *parts)
