"""Hashes a newly masked column in the tables that a build does not make again from the landing."""

from pathlib import Path

from whctl.catalog.irreplaceable import irreplaceable_models
from whctl.catalog.nodes import History
from whctl.catalog.stars import removed_tables
from whctl.common import sql
from whctl.common.progress import Progress, counted
from whctl.config.names import folded
from whctl.config.project import Project
from whctl.config.sources import load_tables
from whctl.engines.duckdb.erasing import erasures_in, mark_irreplaceable
from whctl.landing.erasures import masked_since
from whctl.lineage.columns import Lineages
from whctl.lineage.project import compile_project
from whctl.privacy.masking import define_hash, is_hidden, keyed_hash, masked


def mask_kept_rows(project: Project, draft: Path, progress: Progress) -> None:
    """A copy of the clear value gets its hash. Other text that was made from it is blanked, since it may have it inside."""
    erasures = erasures_in(draft)
    with sql.connect(draft) as con:
        sql.attach(con, project.landing, "landing")
        new = masked_since(con, erasures)
    columns = [(table, each) for table in load_tables(project) for each in table.masked if (table.id, each.name) in new]
    if not columns:
        return
    lineages = Lineages(compile_project(project, draft))
    with sql.connect(draft) as con:
        sql.attach(con, project.landing, "landing")
        define_hash(con, columns[0][0].label)
        landed = (
            f"select {sql.name(each.name)} from {sql.name('landing', table.source, table.name)}"
            for table, each in columns
        )
        hashes = sql.temp_table(con, "hashes", " union ".join(landed))
        irreplaceable = irreplaceable_models(lambda query: con.execute(query).fetchall())
        for node in lineages.graph.nodes:
            if node.id not in irreplaceable and (node.type != "snapshot" or isinstance(node, History)):
                continue
            table = sql.name(*node.relation[1:])
            for name in (name for name in node.columns if lineages.may_be_personal(node, name) & new):
                _hash_copies(con, table, name, hashes)
                if name == "dbt_scd_id":  # a digest of the key
                    con.execute(f"update {table} set dbt_scd_id = left({keyed_hash('dbt_scd_id')}, 32)")
                elif lineages.of(node, name).personal & new and (
                    count := _blank_others(con, table, name, node.code.unique_key)
                ):
                    progress.warn(
                        f"{node.name}.{name} was made from a column that is now masked: blanked {counted(count, 'value')}."
                    )
        for table in (sql.name("_whctl", name) for name in removed_tables(con)):
            for name, kind, *_ in con.execute(f"describe {table}").fetchall():
                if kind == "VARCHAR" or any(folded(name) == folded(column) for _, column in new):
                    _hash_copies(con, table, name, hashes)
        mark_irreplaceable(con)


def _hash_copies(con: sql.Connection, table: str, name: str, hashes: str) -> None:
    cell = sql.name(name)
    is_copy = f"{masked(cell)} in (from {hashes})"
    if sql.value(con, f"select 1 from {table} where {is_copy} limit 1"):
        con.execute(
            f"alter table {table} alter {cell} type varchar; update {table} set {cell} = {masked(cell)} where {is_copy}"
        )


def _blank_others(con: sql.Connection, table: str, name: str, key: list[str]) -> int:
    """A part of the key is hashed instead, so that its rows stay apart."""
    cell = sql.name(name)
    if sql.value(con, f"select typeof({cell}) from {table} limit 1") != "VARCHAR":
        return 0
    new = masked(cell) if name in map(str.lower, key) else "null"
    return int(sql.value(con, f"update {table} set {cell} = {new} where {cell} <> '' and not {is_hidden(cell)}"))
