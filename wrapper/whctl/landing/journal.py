"""Notes what a batch changes in place, in earlier rejects and rows, so that an undo can put it back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from whctl.common import sql

REJECT = "cast(md5(to_json([scope, record, cast(occurrence as varchar)])) as uuid)"
"""The SQL of an id that is unique among a table's rejects."""


@contextmanager
def noting_reject_changes(con: sql.Connection, table_id: str, batch_id: int) -> Iterator[None]:
    """Records the earlier state of each reject that the block closes, reopens or moves to another line."""
    mine = f"from _whctl.rejects where table_id = {sql.text(table_id)}"
    if not sql.value(con, f"select exists ({mine})"):
        yield
        return
    states = f"select {REJECT} as reject, file, line, is_open {mine}"
    before = sql.temp_table(con, "rejects", states)
    yield
    con.execute(f"""
        insert into _whctl.reject_changes
        select {batch_id}, was.*, now.is_open from {before} as was join ({states}) as now using (reject)
        where not ({sql.same(["file", "line", "is_open"], "was", "now")})""")


def note_fill(con: sql.Connection, batch_id: int, column: str, after: int, rows: str) -> None:
    """Records that a column was unfilled after batch `after`, and its cells as `note_cells` does."""
    con.execute(f"insert into _whctl.fills values ({batch_id}, {sql.text(column)}, {after}, null, null)")
    note_cells(con, batch_id, column, rows)


def note_cells(con: sql.Connection, batch_id: int, column: str, rows: str) -> None:
    """Records a column's cells before they are filled.

    `rows` is a query's text after `from`, and calls the log `log`.
    """
    con.execute(f"""
        insert into _whctl.fills
        select {batch_id}, {sql.text(column)}, log._batch_id, log._seq, cast(log.{sql.name(column)} as varchar) from {rows}""")


def rename_fills(con: sql.Connection, table_id: str, new_names: Mapping[str, str]) -> None:
    if renamed := [f"when {sql.text(old)} then {sql.text(new)}" for old, new in new_names.items() if old != new]:
        con.execute(f"""
            update _whctl.fills set column_name = case column_name {" ".join(renamed)} else column_name end
            where batch_id in (select batch_id from _whctl.batches where table_id = {sql.text(table_id)})""")
