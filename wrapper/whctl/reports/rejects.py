"""Lists the rows that were set aside."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from whctl import sql
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.landing.store import open_landing
from whctl.reports.rows import Rows, rows_of


@contextmanager
def list_rejects(project: Project, tables: Sequence[Table], *, include_fixed: bool) -> Iterator[Rows]:
    labels = ", ".join(f"({sql.text(table.id)}, {sql.text(table.label)})" for table in tables) or "(null, null)"
    with open_landing(project, read_only=True) as con:
        result = con.execute(f"""
            select label as "table", file, line, column_name as "column", text, reason, record
                {", not is_open as fixed" if include_fixed else ""}
            from _whctl.rejects join (values {labels}) as declared (table_id, label) using (table_id)
            where is_open or {include_fixed}
            order by label, file, line, batch_id, record""")
        yield rows_of(result)
