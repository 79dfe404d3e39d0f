"""Recognises a FROM clause as a fact joined to its dimensions, each on its key and on nothing else.

Every key of a fact has exactly one row in its dimension, so such a join neither adds nor loses a row, whether it is
inner or left.
"""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sqlglot import exp

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Calendar,
    Dimension,
    Fact,
    Junk,
    Keyed,
    Mini,
    Node,
)
from whctl.navigator.marking import NotProvable

N = TypeVar("N", bound=Node)


@dataclass(eq=False)
class Source(Generic[N]):
    node: exp.Table
    star: N
    role: str | None = None
    """For a dimension, the fact's key that it is joined on."""

    @property
    def alias(self) -> str:
        return self.node.alias_or_name.lower()


@dataclass
class StarJoin:
    fact: Source[Fact]
    sources: list[Source[Any]]
    joining: list[exp.Expr] = field(default_factory=list)
    """The conditions that do nothing but join."""

    def owner(self, column: exp.Column) -> tuple[Source[Any], str] | None:
        """Returns the table and column that a name stands for, or None if it is no column of these tables."""
        first, *rest = (part.name.lower() for part in column.parts)
        by_alias = {source.alias: source for source in self.sources}
        if first in by_alias and rest and rest[0] in by_alias[first].star.columns:
            return by_alias[first], rest[0]
        # A name that two tables share can only be the key that USING merged, so the fact's will do.
        if owners := [source for source in (self.fact, *self.sources) if first in source.star.columns]:
            return owners[0], first
        if by_alias.keys() & {first, *rest[:-1]} or "rowid" in (first, *rest):
            raise NotProvable(f"it uses {column.sql('duckdb')}, which is not a plain column")
        return None


def tables_of(select: exp.Select) -> list[exp.Expr]:
    first = select.args.get("from_")
    return [first.this, *(join.this for join in select.args.get("joins") or [])] if first else []


def star_of(node: exp.Expr, catalog: Graph) -> Node | None:
    if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
        return None
    is_cte = not node.db and any(cte.alias.lower() == node.name.lower() for cte in node.root().find_all(exp.CTE))
    return None if is_cte else catalog.find(*(part.name for part in node.parts))


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    if condition is None:
        return []
    condition = condition.unnest()
    return conjuncts(condition.left) + conjuncts(condition.right) if isinstance(condition, exp.And) else [condition]


def star_join(select: exp.Select, catalog: Graph) -> StarJoin:
    sources: list[Source[Any]] = []
    for node in tables_of(select):
        star = star_of(node, catalog)
        if not isinstance(node, exp.Table) or not isinstance(star, Fact | Dimension | Calendar | Junk | Mini):
            raise NotProvable("it joins something that is not one of the fact's dimensions")
        if {name for name, value in node.args.items() if value} - {
            "this",
            "db",
            "catalog",
            "alias",
        } or node.alias_column_names:
            raise NotProvable(f"it samples, pivots or renames {star.name}")
        sources.append(Source(node, star))
    facts = [source for source in sources if isinstance(source.star, Fact)]
    if len(facts) != 1 or len({source.alias for source in sources}) < len(sources):
        raise NotProvable("it joins facts to each other")
    found = StarJoin(facts[0], sources)
    for index, join in enumerate(select.args.get("joins") or [], 1):
        _read_join(found, join, index)
    where = select.args.get("where")
    for condition in conjuncts(where.this if where else None):
        _read_condition(found, condition, sources)
    if unjoined := [source for source in sources if source is not found.fact and not source.role]:
        raise NotProvable(f"{unjoined[0].star.name} is not joined on one of the fact's keys")
    return found


def _read_join(found: StarJoin, join: exp.Join, index: int) -> None:
    joined, so_far = found.sources[index], found.sources[: index + 1]
    is_left = join.side == "LEFT" and found.fact in so_far[:-1]
    if (
        join.method
        or join.kind not in ("", "INNER", "CROSS", "OUTER")
        or (join.side and not is_left)
        or join.args.get("pivots")
    ):
        raise NotProvable("it has a join that can add or lose rows")
    for name in (identifier.name.lower() for identifier in join.args.get("using") or []):
        others = [source for source in so_far if source is not found.fact and name in source.star.columns]
        if found.fact not in so_far or len(others) != 1 or not _link(found, name, others[0], name):
            raise NotProvable(f"it joins on {name}, which is not a key of the fact")
    conditions = conjuncts(join.args.get("on"))
    are_links = [_read_condition(found, condition, [joined] if is_left else so_far) for condition in conditions]
    if is_left and not (all(are_links) and joined.role):
        raise NotProvable("it has an outer join on more than a key")


def _read_condition(found: StarJoin, condition: exp.Expr, candidates: list[Source[Any]]) -> bool:
    """Records the condition if it joins the fact to one of these dimensions, and returns whether it does.

    Any other condition is a filter.
    """
    if (
        isinstance(condition, exp.EQ)
        and isinstance(condition.left, exp.Column)
        and isinstance(condition.right, exp.Column)
    ):
        sides = [found.owner(side) for side in (condition.left, condition.right)]
        for mine, other in (sides, sides[::-1]):
            if mine and other and mine[0] is found.fact and other[0] in candidates and _link(found, mine[1], *other):
                found.joining.append(condition)
                return True
    return False


def _link(found: StarJoin, role: str, dimension: Source[Keyed], column: str) -> bool:
    if dimension.role or found.fact.star.keys.get(role) != dimension.star.name or column != dimension.star.key:
        return False
    dimension.role = role
    return True
