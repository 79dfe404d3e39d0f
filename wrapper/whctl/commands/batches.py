"""Lists batches, with the ids by which `whctl undo` names them."""

from collections.abc import Sequence

from whctl.common import sql
from whctl.common.rows import Rows
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.landing.store import open_landing
from whctl.landing.undo_plan import LANDED_ANYTHING

_COLUMNS = ["batch", "load", "table", "extracted_at", "files", "new", "changed", "deleted", "rejected"]
_SHOWN = """batch_id, load_id, table_id, date_trunc('second', extracted_at), files,
    rows_new, rows_changed, rows_deleted, rows_rejected"""


def list_batches(project: Project, tables: Sequence[Table]) -> Rows:
    """Lists the batches that landed anything, newest first, including those that were undone."""
    with open_landing(project, read_only=True) as con:
        found = con.execute(f"""
            select {_SHOWN}, null from _whctl.batches where {LANDED_ANYTHING}
            union all
            select {_SHOWN}, if(awaits_replay, 'awaits replay', 'undone in load ' || undone_in)
            from _whctl.undone_batches where {LANDED_ANYTHING}
            order by 1 desc""").fetchall()
    labels = {table.id: table.label for table in tables}
    return Rows([*_COLUMNS, "undone"], [(*row[:2], labels[row[2]], *row[3:]) for row in found if row[2] in labels])


def batches_where(con: sql.Connection, condition: str) -> Rows:
    found = f"select {_SHOWN} from _whctl.batches where {LANDED_ANYTHING} and ({condition}) order by table_id, batch_id"
    return Rows(_COLUMNS, con.execute(found).fetchall())
