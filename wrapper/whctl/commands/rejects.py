"""Lists the rows that were set aside: by extraction, and by the rules of the published warehouse's cleanse() models."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.rows import Rows, rows_of
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.landing.row_provenance import with_file_and_line
from whctl.landing.store import open_landing

_BROKEN_RULES = """
    select lower(source_table) as table_id, batch_id as _batch_id, seq as _seq, column_name, text, record, is_open,
        concat(
            if(action = 'warn', 'loaded, though it breaks', 'quarantined by'), ' the rule "', rule, '" of ', split_part(node, '.', 3)
        ) as reason
    from {}"""


def all_rejects(con: sql.Connection, project: Project, tables: Sequence[Table]) -> str:
    """Returns the relation of these tables' rejects and broken rules, open or fixed. The connection is the landing's."""
    labels = ", ".join(f"({sql.text(table.id)}, {sql.text(table.label)})" for table in tables) or "(null, null)"
    rejects = "select *, batch_id as _batch_id, false as is_of_rule from _whctl.rejects"
    if broken := engine_for(project).broken_rules(con):
        rejects += (
            f" union all by name select *, true as is_of_rule from {with_file_and_line(_BROKEN_RULES.format(broken))}"
        )
    return f"(from ({rejects}) join (values {labels}) as declared (table_id, label) using (table_id))"


@contextmanager
def list_rejects(project: Project, tables: Sequence[Table], *, include_fixed: bool) -> Iterator[Rows]:
    with open_landing(project, read_only=True) as con:
        result = con.execute(f"""
            select label as "table", file, line, column_name as "column", text, reason, record
                {", not is_open as fixed" if include_fixed else ""}
            from {all_rejects(con, project, tables)}
            where is_open or {include_fixed}
            order by label, file, line, _batch_id, record, reason""")
        yield rows_of(result)


def count_quarantined(project: Project) -> dict[str, int]:
    """Counts the quarantined rows, by table id. Returns no counts if the warehouse cannot be read."""
    counts = "select lower(source_table), count(distinct (node, member)) from {} where is_open and action <> 'warn' group by all"
    try:
        with sql.connect(Path(":memory:")) as con:
            broken = engine_for(project).broken_rules(con)
            return dict(con.execute(counts.format(broken)).fetchall()) if broken else {}
    except (WhctlError, duckdb.Error):
        return {}
