"""What the landing holds, table by table. A saved copy answers while an extraction has the file locked."""

import json
from typing import Any

from whctl import sql
from whctl.config.project import Project
from whctl.errors import BusyError
from whctl.landing.store import open_landing
from whctl.state import read_state, write_state

Summary = dict[str, dict[str, Any]]


def read_summary(project: Project) -> Summary:
    if not project.landing.exists():
        return {}
    try:
        with open_landing(project, read_only=True, wait_seconds=0) as con:
            return _summarise(con)
    except BusyError:
        return read_state(project, "landing")


def save_summary(con: sql.Connection, project: Project) -> None:
    write_state(project, "landing", _summarise(con))


def _summarise(con: sql.Connection) -> Summary:
    rows = con.execute("""
        select table_id, json_object(
            'checked_at', date_trunc('second', any_value(checked_at)),
            'changed_at', date_trunc('second', max(extracted_at) filter (rows_new + rows_changed + rows_deleted > 0)),
            'new', coalesce(sum(rows_new), 0),
            'changed', coalesce(sum(rows_changed), 0),
            'deleted', coalesce(sum(rows_deleted), 0),
            'open_rejects', (select count(*) from _whctl.rejects where rejects.table_id = tables.table_id and is_open))
        from _whctl.tables left join _whctl.batches using (table_id)
        group by table_id""").fetchall()
    return {table_id: json.loads(figures) for table_id, figures in rows}
