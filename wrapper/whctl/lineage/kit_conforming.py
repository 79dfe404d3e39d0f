"""Describes in plain words the columns of match(), survivors() and the other macros for change logs."""

from whctl.catalog.nodes import Attribute, Input, Log, Match, Node, Survivors
from whctl.lineage.kit_facts import lowered
from whctl.lineage.project import CompiledProject, is_bare, names
from whctl.lineage.steps import Step, Steps, listed, made

_ABOUT_THE_MATCH = {
    "source": "The name of the record's system.",
    "score": "How sure the match is.",
    "reason": "The rule or decision that matched the record.",
    "matched_source": "The system of the record that it was matched with.",
}


def match_column(graph: CompiledProject, node: Match, column: str) -> Step:
    """Describes a column from the declaration, since the model's compiled SQL is only the input of the matching."""
    if column in _ABOUT_THE_MATCH:
        return made(node, _ABOUT_THE_MATCH[column])
    ways = [f"“{rule.name}”" for rule in node.exact]
    ways += [f"a likeness of {listed(node.probable)}"] if node.probable else []
    ways += [f"a decision in {listed(names(node.overrides))}"] if node.overrides else []
    words = {
        node.id_column.lower(): "A digest of the key of the first record among those that match"
        + (f" by {listed(ways, 'or')}." if ways else "."),
        "source_key": "The record's key in its system, as text.",
        "matched_key": "The key of the record that it was matched with.",
        "own_id": "A digest of the record's system and key.",
    }.get(column)
    keys = [(graph.by_name[system.model], name) for system in node.sources for name in names(system.key)]
    return Step(keys).then(node, words) if words else Step(gaps=[f"match() makes {column} outside its SQL"])


def log_column(steps: Steps, node: Log, column: str) -> Step | None:
    if column in ("_batch_id", "_seq", "_op", "_changed_at"):
        return made(node, "The change log's own record of each change.")
    return _survivor(steps, node, column) if isinstance(node, Survivors) else _joined(steps, node, column)


def _survivor(steps: Steps, node: Survivors, column: str) -> Step:
    for attribute in node.attributes:
        if column == f"{attribute.name}_source".lower():
            return made(node, f"The system whose {attribute.name} survived.")
        if column in names(attribute.columns):
            sources = steps.graph.named(node.match, Match).sources
            kept = set(names(attribute.columns))
            systems = [one.name for one in sources if kept & steps.graph.by_name[one.model].columns.keys()]
            others = [name for name in names(attribute.columns) if name != column]
            together = f" It is taken together with {listed(others)}." if others else ""
            return steps.carried(node, column).then(node, f"Survives from {_winner(attribute, systems)}.{together}")
    return steps.carried(node, column)


def _joined(steps: Steps, node: Log, column: str) -> Step:
    step = steps.carried(node, column)
    first, *lookups = node.inputs
    for lookup in lookups:
        if column not in steps.graph.by_name[first.model].columns and column in _added_by(steps.graph, lookup):
            how = "From the header in" if lookup.is_header else "Looked up in"
            return step.then(node, f"{how} {lookup.model}, by {listed(lookup.on)}.")
    if "rekeyed" in node.code.macros and column not in names(node.key):
        return step.then(node, f"For each {listed(node.key)}, from the {listed(first.key)} that changed last.")
    return step


def _added_by(graph: CompiledProject, lookup: Input) -> list[str]:
    """Returns the names of the columns that a lookup adds.

    One model may be looked up twice, or by itself, so only a column's name tells which lookup gave it.
    """
    own = [name for name in graph.by_name[lookup.model].columns if name not in names(lookup.key)]
    chosen = own if lookup.columns is None else names(lookup.columns)
    return names([lowered(lookup.rename).get(name, lookup.prefix + name) for name in chosen])


def _winner(attribute: Attribute, systems: list[str]) -> str:
    by = attribute.by
    preferred = [] if by in ("priority", "latest") else [by] if isinstance(by, str) else by
    order = [name for name in dict.fromkeys([*preferred, *systems]) if name in systems]
    if len(order) == 1 and not attribute.order_by and by != "latest":
        return f"{order[0]}, the only system that has it"
    usual = (
        "the record in which it changed last" if by == "latest" else f"the first of {listed(order)} that has a value"
    )
    return f"the first record by {attribute.order_by}, and then {usual}" if attribute.order_by else usual


def corrected_column(steps: Steps, node: Node, column: str) -> Step:
    step = steps.compiled(node, column)
    if step.is_copy or not is_bare(node):
        return step
    lists = [parent.name for parent, name in step.inputs if name == "right_value"]
    own = [(parent, name) for parent, name in step.inputs if parent.name not in lists]
    return Step(own, [], step.gaps).then(node, f"The mistakes listed in {listed(dict.fromkeys(lists))} are corrected.")
