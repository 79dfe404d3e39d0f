"""Finds the rows of a change table that a cursor has not read, and checks that none of them is gone.

Rows are numbered as they are written, not as they commit. So a cursor has the `last` number that it read, and the `gaps`
below that which an open transaction may yet fill. It also has how many rows were ever `written`, trimmed ones included.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from whctl.common.errors import LostChangesError
from whctl.sources.base import Cursor
from whctl.sources.databases.database import NativeDatabase, Relation


def within(gaps: Iterable[Sequence[int]]) -> str:
    return " or ".join(f"_whctl_id between {gap[0]:d} and {gap[1]:d}" for gap in gaps) or "1 = 0"


def unread(cursor: Cursor) -> str:
    """Returns the condition for the rows that the cursor has not read."""
    return f"_whctl_id > {cursor['last']:d} or {within(cursor.get('gaps', ()))}"


class ChangeTable:
    def __init__(self, database: NativeDatabase, relation: Relation, trimmed: int) -> None:
        """`trimmed` is how many rows were ever deleted from it."""
        self.database, self.rows, self.trimmed = database, relation.quoted, trimmed

    def position(self, cursor: Cursor, written: int | None = None) -> Cursor:
        """Returns the fields of a cursor that has read all that is visible now, but for its gaps."""
        last = max(cursor.get("last", 0), self.database.value(f"select max(_whctl_id) from {self.rows}") or 0)
        written = self._count() + self.trimmed if written is None else written
        return {"last": last, "last_at": self._written_at(last), "written": written, "trimmed": self.trimmed}

    def advance(self, cursor: Cursor, read: str) -> Cursor:
        """Returns the position after the rows that meet `read`. It fails if there were others, which are gone."""
        if "written" not in cursor:  # as format 2 stored it
            return self.position(cursor)
        last_at, written = self._written_at(cursor["last"]), cursor["written"] + self._count(read)
        if last_at and last_at > (cursor["last_at"] or ""):  # another row has taken that number since
            raise LostChangesError("the database was put back to an earlier state")
        is_untouched = last_at is not None and self.trimmed == cursor["trimmed"]
        if not is_untouched and self._count() + self.trimmed != written:
            raise LostChangesError(
                "its change table was trimmed of rows that had not been read, or put back to an earlier state"
            )
        return self.position(cursor, written)

    def gaps(self, cursor: Cursor, last: int) -> list[tuple[int, int, Any]]:
        """Lists the ranges of missing numbers from the cursor's first gap on, each with the time of the row after it."""
        passed = min((gap[0] - 1 for gap in cursor.get("gaps", ())), default=cursor.get("last", 0))
        found = self.database.rows(f"""
            select previous + 1, _whctl_id - 1, _whctl_at
            from (
                select _whctl_id, _whctl_at, coalesce(lag(_whctl_id) over (order by _whctl_id), {passed:d}) as previous
                from (
                    select _whctl_id, _whctl_at from {self.rows} where _whctl_id > {passed:d}
                    union all select {last + 1:d}, null
                ) as visible
            ) as numbered
            where _whctl_id > previous + 1""")
        return [(int(first), int(end), at) for first, end, at in found]

    def _written_at(self, number: int) -> str | None:
        at = self.database.value(f"select _whctl_at from {self.rows} where _whctl_id = {number:d}")
        return None if at is None else str(at)

    def _count(self, condition: str = "1 = 1") -> int:
        return int(self.database.value(f"select count(*) from {self.rows} where {condition}"))
