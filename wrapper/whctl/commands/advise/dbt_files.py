"""Writes chosen aggregates, and the derived dimensions that they need, as dbt files."""

import re
from collections.abc import Iterable, Sequence

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Derived,
)
from whctl.commands.advise.choosing import Candidate
from whctl.commands.advise.levels import Level, covers
from whctl.commands.macro_calls import macro_call
from whctl.common import sql
from whctl.config.names import snake_case, unique_name
from whctl.navigator.needs import canonical_text


class AggregateFiles:
    def __init__(self, catalog: Graph, chosen: Sequence[Candidate], taken: Iterable[str]) -> None:
        self.catalog, self.taken = catalog, {*taken, *catalog.by_name}
        self.files: dict[str, str] = {}
        self.names: dict[Candidate, str] = {}
        self.derived = {
            (star.models[0], frozenset(star.columns) - {star.key}): star.name for star in catalog.of_kind(Derived)
        }
        for candidate in sorted(chosen, key=lambda candidate: -candidate.rows):
            self._add_aggregate(candidate)

    def _add_aggregate(self, candidate: Candidate) -> None:
        fact, shape = candidate.fact, sorted(candidate.shape, key=lambda part: list(candidate.fact.keys).index(part[0]))
        levels = {role: self._dimension(level) for role, level in shape}
        has_roles = any(list(fact.keys.values()).count(level.dimension.name) > 1 for _, level in shape)
        by_column = {canonical_text(sql.name(name)): name for name in fact.columns}
        names: dict[str, str] = {}
        for expression in sorted({expression for _, expression in candidate.measures}):
            names[expression] = by_column.get(expression) or unique_name(
                snake_case(expression)[:40], [*fact.columns, *names.values()]
            )
        is_plain = names.keys() <= by_column.keys()
        needs = {role: level.columns for role, level in shape}
        parents = [
            other
            for other in self.names
            if other.fact is fact and covers(other.shape, needs) and candidate.measures <= other.measures
        ]
        call = macro_call(
            "aggregate",
            fact.name,
            levels if has_roles else list(levels.values()),
            measures=list(names.values()) if is_plain else {name: expression for expression, name in names.items()},
            extremes=sorted(
                {names[expression] for function, expression in candidate.measures if function in ("min", "max")}
            ),
            after=self.names[min(parents, key=lambda other: other.rows)] if parents else None,
        )
        words = "_".join(name.removeprefix("dim_") for name in levels.values())
        self.names[candidate] = self._add(f"agg_{fact.name.removeprefix('fct_')}_{words}"[:100], call)

    def _dimension(self, level: Level) -> str:
        if not level.name:
            return level.dimension.name
        identity = (level.dimension.name, level.columns)
        if identity not in self.derived:
            word = snake_case("_".join(level.name))[:50]
            name = (
                f"dim_{word}"
                if f"dim_{word}" not in self.taken
                else unique_name(f"{level.dimension.name}_{word}", self.taken)
            )
            key = f"{name.removeprefix('dim_')}_key"
            call = macro_call(
                "derived_dimension",
                level.dimension.name,
                level=list(level.name),
                key=key if key != f"{'_'.join(level.name)}_key" else None,
            )
            self.derived[identity] = self._add(name, call)
        return self.derived[identity]

    def _add(self, wanted: str, call: str) -> str:
        name = unique_name(re.sub(r"\W", "_", wanted), self.taken)
        self.taken.add(name)
        self.files[f"aggregates/{name}.sql"] = call
        self.files[f"aggregates/{name}.yml"] = f"models:\n  - name: {name}\n    data_tests: [star]\n"
        return name
