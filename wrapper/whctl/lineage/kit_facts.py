"""Describes in plain words the columns that the kit adds to facts and aggregates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from whctl.catalog.nodes import (
    AccumulatingSnapshot,
    Aggregate,
    Bridge,
    Dimension,
    Fact,
    Junk,
    Keyed,
    Match,
    Milestone,
    Mini,
    Node,
    PeriodicSnapshot,
    Role,
)
from whctl.lineage.project import CompiledProject, names
from whctl.lineage.steps import Step, Steps, listed, made

_ACTIVE = {
    "active_from": "When this state of the row began.",
    "active_to": "When this state of the row was superseded.",
    "is_active": "True for the row's present state.",
}
T = TypeVar("T")
_FUNCTIONS = {"sum": "The sum of", "count": "The count of the values of", "min": "The least", "max": "The greatest"}


def lowered(declared: Mapping[str, T]) -> dict[str, T]:
    return {name.lower(): value for name, value in declared.items()}


def fact_column(steps: Steps, node: Fact, column: str) -> Step | None:
    if role := lowered(node.dimensions).get(column):
        return key_lookup(steps.graph, node, role, node, node.occurred_at)
    if moment := lowered(node.dates).get(column):
        return made(node, f"The key in dim_date of the day of {moment}, or -1 if there is none.", node, moment)
    if moment := lowered(node.times).get(column):
        return made(node, f"The key in dim_time of the minute of {moment}, or -1 if there is none.", node, moment)
    measure = lowered(node.measures).get(column)
    formula = lowered(steps.graph.standard_facts).get(column, {}).get("formula")
    if measure is not None and formula and not measure.is_summary:
        return steps.expression(node, "The standard formula", node, formula)
    if node.staging and node.keep_superseded and column in _ACTIVE:
        return made(node, _ACTIVE[column], steps.graph.by_name[node.staging], "_changed_at")
    if isinstance(node, PeriodicSnapshot) and column not in names(node.by):
        return _periodic(steps, node, column)
    return _accumulating(steps, node, column) if isinstance(node, AccumulatingSnapshot) else None


def key_lookup(graph: CompiledProject, node: Fact | Keyed, role: Role, holder: Node, occurred_at: str | None) -> Step:
    """Describes how a key is looked up.

    The time only chooses a version, so it is named in the rule but not as a source.
    """
    target = graph.by_name[role.to]
    on = names(role.on) or _natural_key(graph, target, role.source)
    words = f"Looked up in {target.name} by {listed(on)}"
    if role.via:
        holder = graph.by_name[node.dimensions[role.via].to]
        words += f" of the member that {role.via} points to"
    if role.source:
        words += f", through the match of the {'' if role.source == 'any' else role.source + ' '}records"
    if not isinstance(target, Junk):
        moment = role.at if "at" in role.model_fields_set else occurred_at
        words += f", as of {moment}" if moment else ", in its current version"
    return replace(made(node, f"{words}; -1 if unknown.", holder, on), is_lookup=True)


def _natural_key(graph: CompiledProject, target: Node, source: str | None) -> list[str]:
    if source:
        systems = [system for node in graph.ancestors(target) if isinstance(node, Match) for system in node.sources]
        return next((names(system.key) for system in systems if system.name == source), ["source", "source_key"])
    if isinstance(target, Dimension | Mini):
        return names(graph.by_name[target.snapshot].code.unique_key)
    return names(target.flags if isinstance(target, Junk) else target.group if isinstance(target, Bridge) else [])


def _periodic(steps: Steps, node: PeriodicSnapshot, column: str) -> Step | None:
    period, given = node.period, node.summarised
    if not given:
        return None
    flows, balances, levels = map(lowered, (given.flows, given.balances, given.levels))
    first, last = (
        ("The day of",) * 2 if period == "day" else (f"The {end} day of the {period} of" for end in ("first", "last"))
    )
    meanings = {
        "period_start": (first, given.occurred_at),
        "period_end": (last, given.occurred_at),
        **{name: (f"The {period}'s sum of", code) for name, code in flows.items()},
        **{f"opening_{name}": (f"The sum, before the {period}, of", code) for name, code in balances.items()},
        **{name: (f"The sum, up to the end of the {period}, of", code) for name, code in balances.items()},
        **{name: (f"The last value, by the end of the {period}, of", code) for name, code in levels.items()},
    }
    if column not in meanings:
        return None
    words, code = meanings[column]
    return steps.expression(node, words, steps.graph.by_name[given.model], code)


def _accumulating(steps: Steps, node: AccumulatingSnapshot, column: str) -> Step | None:
    dates = {name.removesuffix("_date_key"): moment for name, moment in lowered(node.dates).items()}
    for earlier in dates:
        for later in dates:
            if column == f"days_{earlier}_to_{later}":
                moments = [dates[earlier], dates[later]]
                return made(node, f"The days from {moments[0]} to {moments[1]}.", node, moments)
    for name, step in lowered(node.milestones).items():
        if isinstance(step, Milestone):
            fact = steps.graph.by_name[step.fact]
            rows = f"its rows of {fact.name}" + (f" where {step.where}" if step.where else "")
            if column == f"{name}_at":
                return made(node, f"The {step.take} {step.at} among {rows}.", fact, step.at)
            if code := lowered(step.sums).get(column):
                return steps.expression(node, f"The sum, over {rows} that have a {step.at}, of", fact, code)
    return None


def aggregate_column(steps: Steps, node: Aggregate, column: str) -> Step | None:
    fact, parts = steps.graph.by_name[node.fact], node.parts
    if column == "row_count":
        return made(node, f"The number of {'active ' * parts.only_active}rows of {fact.name} in the group.")
    for level in parts.levels:
        if column == level.key.lower():
            words = f"Rolled up from {level.base} to {level.to}." if level.columns else "Kept as a level."
            return made(node, words, fact, level.role)
    for measure in parts.measures:
        for function, stored in measure.stored.items():
            if column == stored.lower():
                code = measure.expression
                plain = code[1:-1] if code[1:-1].isidentifier() and code == f'"{code[1:-1]}"' else code
                step = steps.expression(node, "", fact, code)
                return Step(step.inputs, [], step.gaps).then(node, _FUNCTIONS[function], plain)
    return None
