"""Describes in plain words what cleanse() does to each column, step by step."""

from typing import Any

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from whctl.catalog.nodes import (
    Cleansed,
)
from whctl.lineage.kit_facts import lowered
from whctl.lineage.project import CompiledProject, names
from whctl.lineage.steps import Step, listed

_PARTS = {
    "name": ["title", "given_name", "middle_name", "family_name", "name_suffix"],
    "us_address": ["street_number", "street", "unit", "city", "state", "postcode"],
}
_OTHERWISE = {
    "warn": "gives a warning",
    "quarantine": "quarantines the row",
    "stop": "stops the build",
    "keep": "is kept",
}


def cleansed_columns(graph: CompiledProject, node: Cleansed) -> dict[str, Step]:
    """Describes each column from the declaration, since the SQL traces a decoded value to the list and not its code."""
    staging, steps = graph.by_name[node.inputs[0].model], node.steps
    columns = {name: Step([(staging, name)], is_copy=True) for name in staging.columns}

    def apply(into: str, used: list[str], words: str) -> None:
        before = [columns.get(name) or Step(gaps=[f"{staging.name} has no column {name}"]) for name in used]
        columns[into.lower()] = Step(
            [one for step in before for one in step.inputs],
            [rule for step in before for rule in step.rules],
            [gap for step in before for gap in step.gaps],
        ).then(node, words)

    for name, dummies in lowered(steps["dummies"]).items():
        apply(name, [name], f"{listed(dummies if isinstance(dummies, list) else [dummies], 'or')} becomes null.")
    for name, given in lowered(steps["split"]).items():
        given = {"as": given} if isinstance(given, str) else given
        for part in _PARTS[given["as"]]:
            otherwise = _otherwise(given, "warn", "Text that cannot be split")
            apply(given.get("prefix", "") + part, [name], f"The {part.replace('_', ' ')} in {name}. {otherwise}")
    for name, given in lowered(steps["decode"]).items():
        whose = f", by the codes of {given['source']}" if given.get("source") else ""
        otherwise = _otherwise(given, "warn", "An unlisted code")
        apply(given.get("into") or name, [name], f"Decoded with {given['with']}{whose}. {otherwise}")
    for name, default in lowered(steps["defaults"]).items():
        apply(name, [name], f"A null becomes {default}.")
    for step, setting in [("units", "unit"), ("currencies", "currency")]:
        for name, given in lowered(steps[step]).items():
            how = f"at the rate in {given['with']} on {given['at']}" if "at" in given else f"with {given['with']}"
            own = f"its {given[setting]}" if setting in given else given["from"]
            words = f"Converted from {own} to {given['to']}, {how}. {_otherwise(given, 'stop', 'A missing factor')}"
            apply(given.get("into") or f"{name}_{given['to']}", [name, *names(given.get(setting))], words)
    for title, given in steps["rules"].items():
        given = {"holds": given} if isinstance(given, str) else given
        checked = names(given.get("column")) or _mentioned(given["holds"])
        words = f"Rule “{title}”: {_demands(given)}. {_otherwise(given, 'quarantine', 'A breach')}"
        for name, step_so_far in columns.items():
            # What was converted or split from a checked column is checked with it.
            if name in checked or (
                name not in staging.columns and {(staging, one) for one in checked} & set(step_so_far.inputs)
            ):
                columns[name] = step_so_far.then(node, words)
                columns[name].is_copy = step_so_far.is_copy
    return columns


def _otherwise(given: dict[str, Any], default: str, subject: str) -> str:
    return f"{subject} {_OTHERWISE[given.get('else', default)]}."


def _demands(rule: dict[str, Any]) -> str:
    demands = ["is required"] if rule.get("required") else []
    demands += [
        f"{words} {rule[key]}"
        for key, words in [("min", "is at least"), ("max", "is at most"), ("matches", "matches")]
        if key in rule
    ]
    if allowed := rule.get("in"):
        demands.append(f"is in {allowed}" if isinstance(allowed, str) else f"is {listed(allowed, 'or')}")
    about = f"{' with '.join(names(rule.get('column')))} {listed(demands)}" if demands else ""
    return listed(filter(None, [about, rule.get("holds")]))


def _mentioned(condition: str) -> list[str]:
    try:
        return [column.name.lower() for column in parse_one(condition, dialect="duckdb").find_all(exp.Column)]
    except SqlglotError:
        return []
