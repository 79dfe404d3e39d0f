"""What the landing holds, table by table. A saved copy answers while an extraction has the file locked."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from whctl.common import sql
from whctl.common.errors import BusyError
from whctl.config.project import Project
from whctl.config.state import read_state, write_state
from whctl.landing.batches import THIS_LOAD
from whctl.landing.store import open_landing

RECENT_LOADS = 10


@dataclass
class Summary:
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    loads: list[dict[str, Any]] = field(default_factory=list)
    """The recent loads, and the last two that were not mere extracts, oldest first."""


def read_summary(project: Project) -> Summary:
    if not project.landing.exists():
        return Summary()
    try:
        with open_landing(project, read_only=True, wait_seconds=0) as con:
            return _summarise(con)
    except BusyError:
        return Summary(**read_state(project, "summary"))


def open_rejects(con: sql.Connection) -> dict[str, int]:
    """Counts each table's open rejects, by its id."""
    return dict(con.execute("select table_id, count(*) from _whctl.rejects where is_open group by all").fetchall())


def save_summary(con: sql.Connection, project: Project) -> None:
    write_state(project, "summary", asdict(_summarise(con)))


def _summarise(con: sql.Connection) -> Summary:
    tables = con.execute("""
        select table_id, json_object(
            'checked_at', date_trunc('second', any_value(checked_at)),
            'changed_at', date_trunc('second', max(extracted_at) filter (rows_new + rows_changed + rows_deleted > 0)),
            'new', coalesce(sum(rows_new), 0),
            'changed', coalesce(sum(rows_changed), 0),
            'deleted', coalesce(sum(rows_deleted), 0),
            'open_rejects', (select count(*) from _whctl.rejects where rejects.table_id = tables.table_id and is_open))
        from _whctl.tables left join _whctl.batches using (table_id)
        group by table_id""").fetchall()
    loads = con.execute(f"""
        with recent as (
            from _whctl.loads
            where load_id > {THIS_LOAD} - {RECENT_LOADS}
                or load_id in (select unnest(max(load_id, 2)) from _whctl.loads where command <> 'extract')
        )
        select json_object(
            'load', load_id, 'command', command, 'started_at', strftime(started_at, '%Y-%m-%d %H:%M:%S.%f'),
            'ended_at', ended_at, 'outcome', outcome, 'cause', cause,
            'rows', (select coalesce(sum(rows_new + rows_changed + rows_deleted), 0) from _whctl.batches where load_id = recent.load_id))
        from recent order by load_id""").fetchall()
    return Summary({name: json.loads(figures) for name, figures in tables}, [json.loads(load) for (load,) in loads])
