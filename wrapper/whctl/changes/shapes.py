"""What a comparison needs to know of a table."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Aggregate, Bridge, Fact, Keyed, Node
from whctl.catalog.stars import read_columns, read_stars
from whctl.common import sql

_NUMBERS = (
    "tinyint",
    "smallint",
    "integer",
    "bigint",
    "hugeint",
    "utinyint",
    "usmallint",
    "uinteger",
    "ubigint",
    "decimal",
)
_FLOATS = ("float", "double")


@dataclass
class Shape:
    """Every column's name is in lower case."""

    name: str
    relation: list[str]
    """Its schema and name."""
    columns: dict[str, str]
    grain: list[str] = field(default_factory=list)
    """Empty if nothing identifies a row."""
    kind: str = ""
    """The kit's, or "" for a model of the user's own."""
    measures: list[str] = field(default_factory=list)
    """Those that add up over time."""
    day: str | None = None
    """The column that puts a fact's row in a month."""
    timezone: str = "UTC"
    keys: dict[str, str] = field(default_factory=dict)
    """Each of a fact's keys, with the model that it points to."""
    has_inactive_rows: bool = False

    @property
    def is_fact(self) -> bool:
        return self.kind == Fact.kind

    @property
    def member_keys(self) -> list[str]:
        """Its keys, but for those into the calendar, which change only with its dates."""
        return [name for name, model in self.keys.items() if model not in ("dim_date", "dim_time")]

    @property
    def summed(self) -> tuple[object, ...]:
        """All that its figures depend on, besides its rows."""
        return self.measures, self.day, self.timezone

    def day_of(self, prefix: str = "") -> str:
        """Returns the SQL of a row's day, where each column's name has this prefix."""
        if not self.day:
            return "cast(null as date)"
        column, kind = sql.name(prefix + self.day), self.columns[self.day]
        instant = f"timezone('UTC', {column})" if "zone" in kind else column
        return column if kind == "date" else f"cast({sql.rezone(instant, 'UTC', self.timezone)} as date)"


@dataclass(frozen=True)
class Side:
    """One state of a table."""

    shape: Shape
    rows: str
    """A relation."""

    def last_day(self, con: sql.Connection, at: datetime) -> date | None:
        """Returns the last day that it reports on. A row that is dated after `at` does not close the days before it."""
        if not self.shape.day:
            return None
        # Sorting by the bare column lets DuckDB skip nearly all of the table.
        days = f"select {self.shape.day_of()} as day, {sql.name(self.shape.day)} as instant from {self.rows}"
        found: date | None = sql.value(con, f"from ({days}) where day <= date '{at:%F}' order by instant desc limit 1")
        return found


def is_number(kind: str) -> bool:
    return kind.partition("(")[0] in (*_NUMBERS, *_FLOATS)


def is_float(kind: str) -> bool:
    return kind in _FLOATS


def side_in(database: str, shape: Shape) -> Side:
    table = sql.name(database, *shape.relation)
    return Side(shape, f"(from {table} where is_active)" if shape.has_inactive_rows else table)


def stars_in(con: sql.Connection, database: str, timezone: str, standards: dict[str, Any]) -> dict[str, Shape]:
    """Returns the shapes of an attached warehouse's facts, and of what their keys point to."""
    graph = read_stars(con, database)
    stars = (node for node in graph.nodes if isinstance(node, Fact | Keyed))
    return {node.name: _shape(node, timezone, standards) for node in stars}


def marts_in(con: sql.Connection, database: str, timezone: str, standards: dict[str, Any]) -> dict[str, Shape]:
    """Returns the shapes of those stars, and of all else in the schema `main`."""
    shapes = stars_in(con, database, timezone, standards)
    known, graph = [shape.relation for shape in shapes.values()], read_stars(con, database)
    for (own, *relation), columns in sorted(read_columns(con).items()):
        if own == database and relation[0] == "main" and relation not in known:
            shapes[relation[1]] = Shape(relation[1], relation, columns, _levels(graph, relation))
    return shapes


def _levels(graph: Graph, relation: list[str]) -> list[str]:
    node = graph.find(*relation)
    return [level.key.lower() for level in node.parts.levels] if isinstance(node, Aggregate) else []


def _shape(node: Node, timezone: str, standards: dict[str, Any]) -> Shape:
    shape = Shape(node.name, node.relation[1:], node.columns, kind=node.kind, timezone=timezone)
    if isinstance(node, Fact):
        adding = {
            name.lower(): given.adds or (standards.get(name) or {}).get("adds") for name, given in node.measures.items()
        }
        shape.grain = [name.lower() for name in node.grain]
        shape.measures = [
            name
            for name, adds in adding.items()
            if adds not in ("never", "semi") and is_number(node.columns.get(name, ""))
        ]
        days = (name.lower() for name in (node.occurred_at, *node.dates.values()) if name)
        shape.day = next((name for name in days if node.columns.get(name, "").startswith(("date", "timestamp"))), None)
        shape.keys = {name: model for name, model in node.keys.items() if name in node.columns}
        shape.has_inactive_rows = node.keep_superseded and "is_active" in node.columns
    elif isinstance(node, Keyed) and not isinstance(node, Bridge):
        shape.grain = [node.key]
    if not set(shape.grain) <= set(shape.columns):  # the user's SQL around the macro has taken it out
        shape.grain = []
    return shape
