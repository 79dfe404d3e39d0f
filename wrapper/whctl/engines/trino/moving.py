"""`whctl move`: takes a DuckDB landing over to Trino, with its history and its cursors."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

import duckdb

from whctl.catalog.irreplaceable import irreplaceable_tables
from whctl.catalog.relations import BY_A_HOOK, recorded_nodes, relations_in
from whctl.catalog.stars import removed_tables
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.progress import Progress
from whctl.common.stat import with_log
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.config.target import Target
from whctl.engines.trino.archive import IcebergArchive
from whctl.engines.trino.cluster import Place
from whctl.engines.trino.irreplaceable import aside_of
from whctl.engines.trino.record import read_record
from whctl.engines.trino.transfer import upload
from whctl.landing.landed_schema import landed_schemas
from whctl.landing.seals import require_sealed
from whctl.landing.store import open_landing


def move(project: Project, tables: Sequence[Table], progress: Progress) -> int:
    """Copies the landing to Trino, and returns how many changes Iceberg then has.

    The tables that could not be built again go with it. The old landing is left as it is. A move that was cut short can be run again.
    """
    local = replace(project, target=Target())
    with project_lock(local, "whctl move"), project_lock(project, "whctl move"):
        archive = IcebergArchive(project)
        archive.prepare()
        with open_landing(local, read_only=True) as con:
            if sql.value(con, "select count(*) from _whctl.undone_batches where awaits_replay") or any(
                schema.unfilled for schema in landed_schemas(con).values()
            ):
                raise WhctlError("The landing has an extraction to finish. Run `whctl extract` on DuckDB first.")
            if sql.count(con, "_whctl.forgotten"):
                raise WhctlError(
                    "`whctl forget` does not work on Trino, so a landing that has forgotten someone cannot move there."
                )
            require_sealed(con, after=0)
            state = _state(con)
        kept = _irreplaceable_tables(local, progress)
        if not project.landing.exists():
            _copy(local, project)
        with open_landing(project, read_only=False) as con:
            if _state(con) != state or read_record(archive.cluster).load:
                raise WhctlError(
                    f"{project.landing.relative_to(project.root)} has a history of its own, so nothing was moved. To give that up, "
                    "delete the file and drop the catalog's schemas."
                )
            progress.step("Copying the change logs to Iceberg")
            archive.store_all(con, tables)
            moved = int(sql.value(con, "select coalesce(sum(row_count), 0) from _whctl.shipped"))
        for node, table in kept.items():
            progress.step(f"Copying {table[1]}")
            with sql.connect(local.warehouse, read_only=True) as con:
                upload(
                    archive.cluster,
                    con,
                    f"from {sql.name(local.warehouse.stem, *table)}",
                    archive.cluster.name(*aside_of(node)),
                )
        return moved


def _irreplaceable_tables(local: Project, progress: Progress) -> dict[str, Place]:
    """Returns those of the DuckDB warehouse by their nodes' ids, with those of removed models."""
    if not local.warehouse.exists():
        return {}
    with sql.connect(local.warehouse, read_only=True) as con:
        try:
            in_use = {node: table for table, node in irreplaceable_tables(con).items()}
        except duckdb.CatalogException:
            raise WhctlError("An earlier whctl built the warehouse. Run `whctl refresh` on DuckDB first.") from None
        of_models = {table for table, node in recorded_nodes(con).items() if node != BY_A_HOOK}
        for table in sorted(relations_in(con).keys() - of_models):
            if table[0] != "_whctl":
                progress.warn(f"No model makes {'.'.join(table)}, so it stays behind in {local.warehouse.name}.")
        return {name.removesuffix("#removed"): ("_whctl", name) for name in removed_tables(con)} | in_use


def _state(con: sql.Connection) -> object:
    return sql.value(
        con, "select (landing_id, (select (max(batch_id), max(extracted_at)) from _whctl.batches)) from _whctl.landing"
    )


def _copy(local: Project, project: Project) -> None:
    """Copies the landing's files.

    The database comes last, by a rename, so that half a copy is never taken for a landing.
    """
    project.landing.parent.mkdir(exist_ok=True)
    for original, copy in reversed(list(zip(with_log(local.landing), with_log(project.landing), strict=True))):
        if original.exists():
            shutil.move(shutil.copy(original, project.work / "moving"), copy)
