"""Describes what an undo will take back, and what the next extraction will then do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from whctl.commands.batches import batches_where
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.rows import Rows
from whctl.config.tables import Table
from whctl.landing.undo_plan import LANDED_ANYTHING, Cut
from whctl.sources.base import (
    FileTable,
)
from whctl.sources.kinds import open_source

_MOST_NAMES = 5


@dataclass
class Preview:
    batches: Rows
    remarks: list[str]


def preview(con: sql.Connection, tables: Sequence[Table], cuts: Sequence[Cut], *, replay: bool) -> Preview:
    declared = {table.id: table for table in tables}
    remarks = [
        f"{cut.table_id}: {remark}" for cut in cuts for remark in _remarks(con, declared.get(cut.table_id), cut, replay)
    ]
    return Preview(
        batches_where(con, " or ".join(f"({cut.condition})" for cut in cuts) or "false"),
        remarks
        if cuts
        else ["The last undo was stopped before it published. This finishes it, and takes back no more."],
    )


def _remarks(con: sql.Connection, table: Table | None, cut: Cut, replay: bool) -> Iterator[str]:
    landed = f"select batch_id, files from _whctl.batches where {cut.condition} and {LANDED_ANYTHING} order by all"
    files = [(batch_id, names) for batch_id, names in con.execute(landed).fetchall() if names]
    if not sql.value(
        con, "select count(*) from _whctl.batches where table_id = ? and batch_id < ?", cut.table_id, cut.first
    ):
        yield "its first batch goes, so it will be empty. A history given up with --restart does not come back."
    if cut.has_cursor and replay:
        yield "the next extraction replays these changes, which its source may not give again. --no-replay drops them."
    elif table and table.technique.is_streamed:
        yield "the next extraction reads it whole, and lands what differs then."
    elif not files:
        yield "the next extraction lands what the source has then, so correct the source first."
    if blamed := [names for batch_id, names in files if batch_id <= cut.last_bad]:
        yield (
            f"{_some(blamed)} will be left out until corrected. --accept-undone {table.label if table else cut.table_id} "
            "lands the same rows again, even if the file is gone by then."
        )
    if table and (later := [names for batch_id, names in files if batch_id > cut.last_bad]):
        in_place = _in_place(table)
        if found := [names for names in later if names in in_place or set(names.split(", ")) <= in_place]:
            yield f"the next extraction reads {_some(found)} again."
        if (gone := [names for names in later if names not in found]) and table.is_window:
            raise WhctlError(
                f"Nothing was undone. It would also take back {_some(gone)}, which is no longer in place, and a window "
                "cannot be landed again without its file. Put that back first."
            )
        if gone:
            yield f"the next extraction lands {_some(gone)} again from the kept rows, since it is no longer in place."


def _in_place(table: Table) -> set[str]:
    try:
        with open_source(table.url, table.root, table.source) as source:
            found = source.table(table)
            return {file.name for file in found.parts()} if isinstance(found, FileTable) else set()
    except WhctlError:
        return set()


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_NAMES
    return ", ".join(distinct[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")
