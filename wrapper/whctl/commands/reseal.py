"""`whctl reseal`: accepts an edit that was made to the landing on purpose."""

from collections.abc import Sequence

from whctl.common import sql
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.landing.landed_schema import landed_schemas
from whctl.landing.seals import accept_edits, renew_seals
from whctl.landing.store import nothing_landed, open_landing


def reseal(project: Project, tables: Sequence[Table]) -> list[str]:
    """Seals each edited batch of these tables as it is now, and returns what was accepted."""
    engine_for(project).require("reseal")
    if not project.landing.exists():
        raise nothing_landed(project)
    with project_lock(project, "whctl reseal"), open_landing(project, read_only=False) as con:
        renew_seals(con)
        landed = [table for table in tables if table.id in landed_schemas(con)]
        with sql.transaction(con):
            return [f"{table.label}: {broken}" for table in landed for broken in accept_edits(con, table.id)]
