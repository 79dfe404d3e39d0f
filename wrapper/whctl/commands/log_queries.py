"""Plain SQL that reads change logs and stars. It shares nothing with the kit, so that it can check the kit.

A relation is a name or a query in brackets. Columns are given quoted.
"""

from collections.abc import Iterable, Sequence

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Aggregate,
    Fact,
    Keyed,
    Node,
)
from whctl.common import sql

END_OF_TIME = "timestamp '9999-12-31 00:00:00'"
NUMBERING = ["_batch_id", "_seq"]


def names(given: str | Iterable[str]) -> list[str]:
    """Quotes a column's name, or several."""
    return [sql.name(name) for name in ([given] if isinstance(given, str) else given)]


def where(rows: str, condition: str) -> str:
    return f"(select * from {rows} as source where {condition})"


def holds(condition: str | None) -> str:
    """Wraps a user's condition so that null counts as false, and a trailing comment does no harm."""
    return f"coalesce((\n{condition or 'true'}\n), false)"


def among(others: str, columns: Sequence[str], theirs: Sequence[str] | None = None) -> str:
    """Returns the condition that a row of `source` has these columns in common with a row of `others`."""
    pairs = zip(columns, theirs or columns, strict=True)
    same = " and ".join(f"other.{their} is not distinct from source.{own}" for own, their in pairs)
    return f"exists (select 1 from {others} as other where {same})"


def last_of(log: str, columns: Sequence[str], per: Sequence[str]) -> str:
    """Returns a relation of the last change for each value of `per`. `columns` must list all of the log's."""
    return f"""(
        select {sql.listed(columns)} from (
            select *, row_number() over (partition by {sql.listed(per)} order by _changed_at desc, _seq desc, _batch_id desc) as _recency
            from {log} as source where _changed_at < {END_OF_TIME}
        ) as ordered
        where _recency = 1)"""


def live(log: str, columns: Sequence[str], key: Sequence[str]) -> str:
    return where(last_of(log, columns, key), "_op = 'upsert'")


def active(node: Node) -> str:
    """Returns a model's rows, without a fact's superseded ones."""
    return where(node.sql, "is_active") if isinstance(node, Fact) and node.keep_superseded else node.sql


def grouped_fact(graph: Graph, aggregate: Aggregate) -> str:
    """Returns the rows of an aggregate's fact, each with `_level_0`, `_level_1` and so on: the keys of its group."""
    keys, joins = [], []
    for number, level in enumerate(aggregate.parts.levels):
        base, to, role = graph.named(level.base, Keyed), graph.named(level.to, Keyed), sql.name(level.role)
        if level.columns:
            joins.append(f"""
                left join {base.sql} as base_{number} on base_{number}.{sql.name(base.key)} = facts.{role}
                left join {to.sql} as level_{number} on {sql.same(names(level.columns), f"level_{number}", f"base_{number}")}""")
        key = f"level_{number}.{sql.name(to.key)}" if level.columns else f"facts.{role}"
        keys.append(f"{key} as _level_{number}")
    return (
        f"(select facts.*, {sql.listed(keys)} from {active(graph.by_name[aggregate.fact])} as facts {''.join(joins)})"
    )
