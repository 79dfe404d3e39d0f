"""What a reader should know before trusting the figures: a load that did not finish, a stale source, and rows left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from whctl.commands.status import last_failures, stale_tables
from whctl.common import sql
from whctl.common.progress import some_of
from whctl.config.project import Project
from whctl.config.tables import Table


@dataclass(frozen=True)
class Rejected:
    table: str
    column: str | None
    reason: str
    rows: int
    files: str


def alerts(project: Project, tables: Sequence[Table], shown: Callable[[str], str]) -> list[str]:
    """`shown` gives what the page may say of a failure's cause."""
    found = []
    for load in last_failures(project):
        is_failed = load["outcome"] == "failed"
        text = f"The last {load['command']}, at {load['started_at'][:19]} UTC, {'failed' if is_failed else 'was interrupted'}, "
        found.append(
            f"{text}so the warehouse may be out of date. {shown(load['cause'])[:400] if is_failed and load['cause'] else ''}"
        )
    return found + [f"Stale: {text}" for text in stale_tables(project, tables)]


def open_rejects(con: sql.Connection, rejects: str) -> list[Rejected]:
    """Groups the rows that `whctl rejects` lists. A reason's numbers are left out, since they may be the row's own values."""
    found = con.execute(f"""
        select label, column_name, if(is_of_rule, reason, regexp_replace(reason, '[0-9]{{3,}}', '…', 'g')), count(*),
            list(distinct file order by file) filter (file is not null)
        from {rejects} where is_open group by all order by all""").fetchall()
    return [Rejected(table, column, reason, rows, some_of(files or [])) for table, column, reason, rows, files in found]
