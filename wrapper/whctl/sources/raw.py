"""What every reader produces: a temporary table of cells, and a `Raw` that names and describes it.

The table has one varchar column per declared column, named by its slot, in the source's order of rows, and these:

- `_line`: the line that an editor shows, or the number of the record. Null when `Raw.runs` gives it, or in a database.
- `_problem`, `_text`: why the whole record is unreadable, and what it holds.
- `_doubt`: set when the row may be a total (see `whctl.sources.files.footers`).
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from whctl.common import sql
from whctl.common.spool import Row, spool
from whctl.config.tables import Column

NOTES = {"_line": "bigint", "_problem": "varchar", "_text": "varchar", "_doubt": "varchar"}


@dataclass
class Raw:
    relation: str = field(default_factory=lambda: sql.temp_name("raw"))
    stored: bool = False
    """The values come from typed storage, not from text that a person may have typed."""
    typed: Collection[str] = ()
    """Slots that are already of the declared type."""
    as_written: str | None = None
    """Set by a reader that has itself converted every row, so that the table holds typed values: a query of the cells' text."""
    first_written: dict[str, str | None] = field(default_factory=dict)
    """With `as_written`: by its slot, the first text of each timestamp column, once it has been looked up."""
    is_landed: bool = False
    """The rows come from the landing's own archive, so those of masked columns are hashes already."""
    marked: bool = False
    """Cells may start with a mark from `whctl.sources.values.reading`."""
    dot_may_group: bool = False
    """A dot may separate thousands, since the file's dialect is that of countries where 1.234 is over a thousand."""
    may_have_totals: bool = False
    """Its first or last row may be a total that nothing labels as one."""
    runs: Callable[[], Iterable[tuple[int, int]]] | None = None
    """For a reader that does not fill `_line`: gives the row and line at which each run of consecutive lines starts."""
    has_lines: bool = True
    """False when only records can be counted."""
    trailer: dict[str, str] = field(default_factory=dict)
    """What the file's trailer says: `rows`, and totals by column."""
    warnings: list[str] = field(default_factory=list)
    cursor: Any = None
    """For a source that can resume: how far it has been read, once these rows have landed."""

    def with_rows(
        self,
        con: sql.Connection,
        columns: Sequence[Column],
        rows: Iterable[Row],
        default: Callable[[Any], object] | None = None,
    ) -> Self:
        """Fills the table from Python. Each row is its cells, then as many of the `NOTES` as it has."""
        spool(con, self.relation, {column.slot: "varchar" for column in columns} | NOTES, rows, default)
        return self

    def with_query(self, con: sql.Connection, query: str) -> Self:
        """Fills the table from a query of the cells."""
        notes = ", ".join(f"cast(null as {kind}) as {name}" for name, kind in NOTES.items())
        self.create(con, f"select *, {notes} from ({query})")
        return self

    def create(self, con: sql.Connection, query: str) -> None:
        """Makes the table. It is temporary, unless its name puts it in a database that other connections can see."""
        con.execute(f"create {'' if '.' in self.relation else 'temp'} table {self.relation} as {query}")


def first_text(con: sql.Connection, rows: str, column: Column, order: str = "") -> str | None:
    """Returns the column's first cell that is not null."""
    query = f"select cast({column.slot} as varchar) from {rows} where {column.slot} is not null {order} limit 1"
    found: str | None = sql.value(con, query)
    return found
