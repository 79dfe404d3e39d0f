"""Chooses the batches that an undo takes back: for each table, one batch and all those after it."""

from dataclasses import dataclass

from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.landing.batches import IS_STREAMED

LANDED_ANYTHING = """(rows_new + rows_changed + rows_deleted + rows_rejected > 0
    or batch_id in (select batch_id from _whctl.fills union all select batch_id from _whctl.reject_changes))"""

_IN_A_HISTORY = "table_id in (select table_id from _whctl.tables)"


@dataclass(frozen=True)
class Cut:
    """The batches of one table that an undo takes back: `first` and all later ones."""

    table_id: str
    first: int
    last_bad: int
    """Files up to this batch are taken to be bad. Later ones go only because they were landed on top."""
    has_cursor: bool
    """Whether they were read from a cursor, so that the source may be unable to give the same changes again."""

    @property
    def condition(self) -> str:
        return f"table_id = {sql.text(self.table_id)} and batch_id >= {self.first}"


def cuts_of_last_load(con: sql.Connection) -> list[Cut]:
    landed = f"from _whctl.batches where {LANDED_ANYTHING} and {_IN_A_HISTORY}"
    last = con.execute(f"select load_id {landed} order by batch_id desc limit 1").fetchall()
    if not last:
        raise WhctlError("No load has landed anything, so there is nothing to undo.")
    if last[0][0] is None:
        raise WhctlError(
            "The last load was made before whctl recorded loads. Find its batches with `whctl status --batches`, "
            "and name one with --batch."
        )
    spans = f"select table_id, min(batch_id), max(batch_id) {landed} and load_id = ? group by all order by all"
    return [_cut(con, *span) for span in con.execute(spans, last[0]).fetchall()]


def cut_at(con: sql.Connection, batch_id: int) -> Cut:
    found = sql.value(con, f"select table_id from _whctl.batches where batch_id = ? and {_IN_A_HISTORY}", batch_id)
    if not found:
        is_undone = sql.value(con, "select count(*) from _whctl.undone_batches where batch_id = ?", batch_id)
        state = "is already undone" if is_undone else "is in no table's history"
        raise ConfigError(f"Batch {batch_id} {state}. `whctl status --batches` lists them.")
    return _cut(con, found, batch_id, batch_id)


def was_undo_killed(con: sql.Connection) -> bool:
    """Whether the last load took batches back and was stopped before it could publish."""
    return bool(
        sql.value(
            con,
            """select count(*) from _whctl.loads
            where outcome is null and load_id = (select max(undone_in) from _whctl.undone_batches)
                and load_id > (select coalesce(max(load_id), 0) from _whctl.loads where outcome is not null)""",
        )
    )


def _cut(con: sql.Connection, table_id: str, first: int, last_bad: int) -> Cut:
    has_cursor = sql.value(
        con,
        f"""select bool_or({IS_STREAMED} or (cursor ->> 1) is not null) from (
            select cursor from _whctl.batches where table_id = $1 and batch_id >= $2
            union all select cursor from _whctl.undone_batches where table_id = $1 and awaits_replay)""",
        *(table_id, first),
    )
    return Cut(table_id, first, last_bad, bool(has_cursor))
