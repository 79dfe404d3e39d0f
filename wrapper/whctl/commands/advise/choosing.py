"""Chooses aggregates greedily, by rows saved for each byte (Harinarayan, Rajaraman and Ullman, 1996)."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

import duckdb

from whctl.analysis.determinism import of_expression
from whctl.catalog.nodes import (
    Calendar,
    Fact,
    Keyed,
)
from whctl.commands.advise.levels import Shape, Sizes, covers, level_with
from whctl.common.progress import Progress
from whctl.navigator import Navigator
from whctl.navigator.needs import Need, Summary
from whctl.navigator.workload_log import Workload

FEWEST_ROWS_PER_ROW = 10

_JINJA = re.compile(r"\{[{%#]")
_MOST_SHAPES = 60
_BYTES_PER_KEY, _BYTES_PER_FIGURE = 2, 4
_LEAST_SAVING = 0.005
"""The least saving worth an aggregate, which is one more model to build and test.

It is a share of the rows that the whole workload would read from the facts.
"""


@dataclass(eq=False)
class Candidate:
    fact: Fact
    shape: Shape
    rows: int
    possible_rows: int
    needs: list[int]
    """The indexes in the workload of the needs that it could serve."""
    measures: frozenset[tuple[str, str]]
    served: int = 0

    @property
    def bytes(self) -> int:
        figures = 1 + len(
            {(function, expression) for _, expression in self.measures for function in ("sum", "count")} | self.measures
        )
        return self.rows * (_BYTES_PER_KEY * len(self.shape) + _BYTES_PER_FIGURE * figures)


@dataclass
class Advice:
    chosen: list[Candidate] = field(default_factory=list)
    existing: dict[Summary, int] = field(default_factory=dict)
    """Each existing aggregate, with the number of queries that it would serve."""


def advise(navigator: Navigator, workload: Workload, budget: float, progress: Progress) -> Advice:
    stars, advice = navigator.catalog.by_name, Advice()
    workload = [(need, times) for need, times in workload if _is_possible(navigator, need)]
    advice.existing = {aggregate: 0 for aggregates in navigator.aggregates.values() for aggregate in aggregates}
    best: list[Summary | Candidate | None] = [
        next((aggregate for aggregate in navigator.aggregates.get(need.fact, []) if not aggregate.lack(need)), None)
        for need, _ in workload
    ]
    costs = [
        found.star.rows if isinstance(found, Summary) else stars[need.fact].rows
        for found, (need, _) in zip(best, workload, strict=True)
    ]
    candidates = [
        found for fact in navigator.catalog.of_kind(Fact) for found in _candidates(navigator, fact, workload, progress)
    ]

    least_saving = _LEAST_SAVING * sum(stars[need.fact].rows * times for need, times in workload)

    def saving(candidate: Candidate) -> int:
        return sum(max(0, costs[index] - candidate.rows) * workload[index][1] for index in candidate.needs)

    while affordable := [c for c in candidates if c.bytes <= budget and saving(c) > least_saving]:
        # With a tenth of the budget as the price of any table, one that serves many queries beats several tiny ones.
        choice = max(affordable, key=lambda candidate: saving(candidate) / (candidate.bytes + budget / 10))
        budget -= choice.bytes
        advice.chosen.append(choice)
        for index in choice.needs:
            if choice.rows < costs[index]:
                costs[index], best[index] = choice.rows, choice
    for found, (_, times) in zip(best, workload, strict=True):
        if isinstance(found, Candidate):
            found.served += times
        elif found:
            advice.existing[found] += times
    advice.chosen = [candidate for candidate in advice.chosen if candidate.served]
    return advice


def _can_be_stored(expression: str) -> bool:
    return of_expression(expression).is_of_the_row_alone and not _JINJA.search(expression)


def _is_possible(navigator: Navigator, need: Need) -> bool:
    """Returns whether an aggregate could serve the need.

    A logged query may use a column that has since been removed, read the clock, or sum floats, which are never routed.
    """
    catalog = navigator.catalog
    if not (fact := catalog.get(need.fact, Fact)) or not all(
        _can_be_stored(expression) for _, expression in need.measures
    ):
        return False
    dimensions = {role: catalog.get(fact.keys.get(role, ""), Keyed) for role in need.columns}
    if not all(dimension and need.columns[role] <= dimension.columns.keys() for role, dimension in dimensions.items()):
        return False
    try:
        sums = [f"{function}({expression}), sum({expression})" for function, expression in need.measures]
        types = navigator.con.sql(f"select count(*), {', '.join(sums)} from {fact.sql}").types
    except duckdb.Error:
        return False
    return "DOUBLE" not in map(str, types)


def _candidates(navigator: Navigator, fact: Fact, workload: Workload, progress: Progress) -> Iterator[Candidate]:
    own = [index for index, (need, _) in enumerate(workload) if need.fact == fact.name]

    def shape_for(*needs: dict[str, frozenset[str]]) -> Shape:
        used = {
            role: frozenset[str]().union(*(need.get(role, ()) for need in needs)) for need in needs for role in need
        }
        return frozenset(
            (role, level_with(navigator.catalog.named(fact.keys[role], Keyed), columns))
            for role, columns in used.items()
        )

    asked = Counter[Shape]()
    for index in own:
        asked[shape_for(dict(workload[index][0].columns))] += workload[index][1]
    wanted = [shape for shape, _ in asked.most_common(_MOST_SHAPES) if shape]
    as_needs = [
        {
            role: frozenset(level.name) if not isinstance(level.dimension, Calendar) and level.name else level.columns
            for role, level in shape
        }
        for shape in wanted
    ]
    merged = Counter(shape_for(*pair) for pair in combinations(as_needs, 2))
    sizes = Sizes(navigator.con, fact)

    def possible_rows(shape: Shape) -> int:
        return math.prod(sizes.members(level)[1] for _, level in shape)

    # Two levels that are each small can be counted cheaply, so merges that could be small come first.
    shapes = wanted + sorted((shape for shape in merged if shape not in asked), key=possible_rows)[:_MOST_SHAPES]
    for number, shape in enumerate(sorted(shapes, key=possible_rows, reverse=True), 1):
        progress.step(f"Reading {fact.name}: sizing {number} of {len(shapes)}")
        rows = sizes.rows(shape)
        if 0 < rows * FEWEST_ROWS_PER_ROW <= fact.rows:
            needs = [index for index in own if covers(shape, workload[index][0].columns)]
            measures = frozenset[tuple[str, str]]().union(*(workload[index][0].measures for index in needs))
            yield Candidate(fact, shape, rows, possible_rows(shape), needs, measures)
