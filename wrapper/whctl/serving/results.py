"""What a statement gives: the description of its columns, and its rows as PostgreSQL's text."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from whctl.navigator import Plan
from whctl.serving.types import TEXT, Type

Row = Sequence[str | None]
Rows = Generator[Row, None, None]


@dataclass(frozen=True)
class Field:
    name: str
    type: Type = TEXT
    modifier: int = -1


@dataclass(frozen=True)
class Planned:
    """A query that is ready for DuckDB."""

    sql: str
    fields: list[Field]
    parameters: Mapping[int, Type] = field(default_factory=dict)
    """The types that parameters took from their use, by position."""
    plan: Plan | None = None
    """None for a query of the catalog."""


@dataclass
class Portal:
    """A statement with its parameters. It runs when its first row is asked for."""

    tag: str
    """With {} for the number of rows."""
    fields: list[Field] | None
    rows: Rows
    formats: Sequence[int] = ()
    """1 for each column that is wanted in binary. A single number stands for all."""
    outlives_transaction: bool = False
    on_close: Callable[[], None] = lambda: None

    def take(self, count: int | None) -> Rows:
        yield from islice(self.rows, count)

    def close(self) -> None:
        self.rows.close()
        self.on_close()


def doing(tag: str, action: Callable[[], object]) -> Portal:
    """Returns the portal of a statement that has no rows."""

    def rows() -> Rows:
        action()
        yield from ()

    return Portal(tag, None, rows())


def showing(tag: str, names: Sequence[str], rows: Sequence[Row]) -> Portal:
    return Portal(tag, list(map(Field, names)), (row for row in rows))
