"""What people ask of the warehouse: from a file of SQL, or from the hierarchies."""

from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path

import duckdb

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Fact,
    Keyed,
)
from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.navigator import Navigator
from whctl.navigator.needs import Need, canonical_text
from whctl.navigator.workload_log import Workload, as_line, counted_needs
from whctl.sources.files import text

_MOST_WAYS = 3


def from_file(navigator: Navigator, path: Path) -> Workload:
    try:
        statements = navigator.con.extract_statements(text.whole(path, text.encoding_of(path, None)))
    except duckdb.Error as error:
        raise ConfigError(f"{path} must hold SQL queries, each ended by a semicolon. {error}") from None
    return counted_needs(
        as_line(route.need)
        for statement in statements
        for route in navigator.plan(statement.query).routes
        if route.need
    )


def from_hierarchies(catalog: Graph) -> Workload:
    """Returns a workload of one query for each choice of up to three levels, from different dimensions."""
    workload = []
    for fact in catalog.of_kind(Fact):
        measures = frozenset(("sum", canonical_text(sql.name(name))) for name in fact.measures)
        choices = {role: levels for role in fact.keys if (levels := list(_levels(catalog, fact.name, role)))}
        for roles in (roles for ways in range(1, _MOST_WAYS + 1) for roles in combinations(choices, ways)):
            workload += [
                (Need(fact.name, dict(zip(roles, levels, strict=True)), measures), 1)
                for levels in product(*map(choices.__getitem__, roles))
            ]
    return workload


def _levels(catalog: Graph, fact_name: str, role: str) -> Iterator[frozenset[str]]:
    fact = catalog.named(fact_name, Fact)
    dates = {key.lower(): column for key, column in fact.dates.items()}
    if role in dates and (len(dates) == 1 or dates[role] == fact.occurred_at):
        yield from (frozenset([column]) for column in ("year_month", "year"))
    elif dimension := catalog.get(fact.keys[role], Keyed):
        yield from dict.fromkeys(frozenset(level) for levels in dimension.hierarchies.values() for level in levels)
