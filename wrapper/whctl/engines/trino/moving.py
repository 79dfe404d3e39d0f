"""`whctl move`: takes a DuckDB landing over to Trino, with its history and its cursors."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.progress import Progress
from whctl.common.stat import with_log
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.config.target import Target
from whctl.engines.trino.archive import IcebergArchive
from whctl.landing.landed_schema import landed_schemas
from whctl.landing.seals import require_sealed
from whctl.landing.store import open_landing


def move(project: Project, tables: Sequence[Table], progress: Progress) -> int:
    """Copies the landing to Trino, and returns how many changes Iceberg then has.

    The old landing is left as it is. A move that was cut short can be run again.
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
        if not project.landing.exists():
            _copy(local, project)
        with open_landing(project, read_only=False) as con:
            if _state(con) != state:
                raise WhctlError(
                    f"{project.landing.relative_to(project.root)} has a history of its own, so nothing was moved. To give that up, "
                    "delete the file and drop the catalog's landing schemas."
                )
            progress.step("Copying the change logs to Iceberg")
            archive.store_all(con, tables)
            return int(sql.value(con, "select coalesce(sum(row_count), 0) from _whctl.shipped"))


def _state(con: sql.Connection) -> object:
    return sql.value(con, "select (landing_id, (select max(batch_id) from _whctl.batches)) from _whctl.landing")


def _copy(local: Project, project: Project) -> None:
    """Copies the landing's files.

    The database comes last, by a rename, so that half a copy is never taken for a landing.
    """
    project.landing.parent.mkdir(exist_ok=True)
    for original, copy in reversed(list(zip(with_log(local.landing), with_log(project.landing), strict=True))):
        if original.exists():
            shutil.move(shutil.copy(original, project.work / "moving"), copy)
