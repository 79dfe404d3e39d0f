"""Levels that an aggregate could keep, and the real size of any combination of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from whctl.catalog.nodes import (
    Calendar,
    Fact,
    Keyed,
)
from whctl.common import sql


@dataclass(frozen=True)
class Level:
    dimension: Keyed
    name: tuple[str, ...]
    """The `level` argument of `derived_dimension`. Empty for the dimension itself."""
    columns: frozenset[str]


Shape = frozenset[tuple[str, Level]]
"""A level for each of some of a fact's keys."""


def level_with(dimension: Keyed, columns: frozenset[str]) -> Level:
    """Returns the coarsest level that has these columns, by the same rule as the kit's."""
    whole = Level(dimension, (), frozenset(dimension.columns))
    if isinstance(dimension, Calendar) and (periods := dimension.periods):
        fitting = (Level(dimension, (name,), frozenset(period.columns)) for name, period in periods.items())
        return next((level for level in fitting if columns <= level.columns), whole)
    if dimension.key in columns:
        return whole

    def reach(chosen: frozenset[str]) -> frozenset[str]:
        starts = (
            (levels, index)
            for levels in dimension.hierarchies.values()
            for index, level in enumerate(levels)
            if chosen.intersection(level)
        )
        return chosen.union(*(level for levels, index in starts for level in levels[index:]))

    name = columns
    for column in sorted(columns):
        if reach(name - {column}) == reach(columns):
            name -= {column}
    return Level(dimension, tuple(sorted(name)), reach(columns))


def covers(shape: Shape, columns: Mapping[str, frozenset[str]]) -> bool:
    levels = dict(shape)
    return all(role in levels and used <= levels[role].columns for role, used in columns.items())


class Sizes:
    """Counts one fact's groups. A small result is kept, and coarser ones are counted from it."""

    def __init__(self, con: sql.Connection, fact: Fact) -> None:
        self.con, self.fact = con, fact
        self.kept: list[tuple[int, Shape, str]] = []
        self.members = cache(self._members)

    def rows(self, shape: Shape) -> int:
        """Counts the fact's groups at this shape.

        Each group is stored under one of the fact's own keys, so that a kept result can be queried like the fact.
        """
        needs = {role: level.columns for role, level in shape}
        active = "where is_active" if self.fact.keep_superseded else ""
        finer = min(((rows, table) for rows, other, table in self.kept if covers(other, needs)), default=None)
        source = finer[1] if finer else f"(from {self.fact.sql} {active})"
        joins = [
            f"join {self.members(level)[0]} as level_{n} on level_{n}.key = facts.{sql.name(role)}"
            for n, (role, level) in enumerate(shape)
        ]
        keys = [f"level_{n}.first as {sql.name(role)}" for n, (role, _) in enumerate(shape)]
        table = f"temp.{sql.name(f'{self.fact.name} {len(self.kept)}')}"
        self.con.execute(
            f"create or replace temp table {table} as select distinct {', '.join(keys)} from {source} as facts {' '.join(joins)}"
        )
        rows: int = sql.value(self.con, f"select count(*) from {table}")
        if 2 * rows < self.fact.rows:
            self.kept.append((rows, shape, table))
        return rows

    def _members(self, level: Level) -> tuple[str, int]:
        """Makes a table that maps each key to the first key of its member at this level.

        Returns its name and the number of members.
        """
        table, key = sql.name("temp", f"{level.dimension.name} {' '.join(level.name)}"), sql.name(level.dimension.key)
        self.con.execute(f"""
            create or replace temp table {table} as
            select {key} as key, min({key}) over (partition by {sql.listed(map(sql.name, level.columns)) if level.name else key}) as first
            from {level.dimension.sql}""")
        return table, sql.value(self.con, f"select count(distinct first) from {table}")
