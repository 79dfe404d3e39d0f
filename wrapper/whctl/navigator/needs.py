"""What a query needs of a fact, and whether a given aggregate has it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import sqlglot
from sqlglot import exp

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Aggregate,
    Keyed,
)


@dataclass(frozen=True)
class Need:
    fact: str
    columns: Mapping[str, frozenset[str]]
    """For each of the fact's keys, the columns of its dimension that are used. The dimension's key is one of them."""
    measures: frozenset[tuple[str, str]]
    """Each is `sum`, `count`, `min` or `max`, and a `canonical` expression."""


def canonical(expression: exp.Expr) -> str:
    """Returns one spelling for an expression over a fact's columns, whatever its table's alias, case or outer brackets."""
    bare = expression.unnest().transform(
        lambda node: exp.column(node.name.lower(), quoted=True) if isinstance(node, exp.Column) else node
    )
    return bare.sql("duckdb", comments=False)


@lru_cache(maxsize=1024)
def canonical_text(text: str) -> str:
    try:
        return canonical(sqlglot.parse_one(text, "duckdb"))
    except sqlglot.errors.SqlglotError:
        return text


@dataclass(frozen=True)
class Level:
    key: str
    """The aggregate's column."""
    dimension: Keyed
    columns: frozenset[str]
    """The columns of the base dimension that this level has."""


@dataclass(eq=False)
class Summary:
    """An aggregate, as something that a query could be answered from."""

    star: Aggregate
    catalog: Graph

    @cached_property
    def levels(self) -> dict[str, Level]:
        """The aggregate's level for each of the fact's keys that it keeps."""
        levels = {}
        for level in self.star.parts.levels:
            if dimension := self.catalog.get(level.to, Keyed):
                columns = frozenset(map(str.lower, level.columns or dimension.columns))
                levels[level.role.lower()] = Level(level.key, dimension, columns)
        return levels

    @cached_property
    def stored(self) -> dict[tuple[str, str], str]:
        """The column for each function and expression."""
        return {
            (function, canonical_text(measure.expression)): column
            for measure in self.star.parts.measures
            for function, column in measure.stored.items()
        }

    def lack(self, need: Need) -> str | None:
        """Returns why the aggregate cannot serve the need, or None if it can."""
        if not self.star.is_fresh:
            return "it is out of date: its fact or a dimension was built after it"
        for role, columns in need.columns.items():
            if missing := columns - (self.levels[role].columns if role in self.levels else frozenset()):
                return f"it does not keep {', '.join(sorted(missing))} for {role}"
        for function, expression in sorted(need.measures):
            if (function, expression) not in self.stored:
                return f"it does not store {function}({expression})"
            if function == "sum" and self.star.columns[self.stored[function, expression].lower()] in (
                "double",
                "float",
            ):
                return f"a sum of {expression} is in floating point, and would differ in its last digits"
        return None


def aggregates_by_fact(catalog: Graph) -> dict[str, list[Summary]]:
    """Returns each fact's aggregates, smallest first."""
    found: dict[str, list[Summary]] = {}
    for star in sorted(catalog.of_kind(Aggregate), key=lambda star: star.rows):
        found.setdefault(star.fact, []).append(Summary(star, catalog))
    return found
