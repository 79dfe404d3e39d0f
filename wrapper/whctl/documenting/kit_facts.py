"""In plain words, the columns that the kit adds to facts and aggregates."""

from typing import Any

from whctl.documenting.graph import Graph, Node, names
from whctl.documenting.steps import Step, Steps, listed, made

_ACTIVE = {
    "active_from": "When this state of the row began.",
    "active_to": "When this state of the row was superseded.",
    "is_active": "True for the row's present state.",
}
_FUNCTIONS = {"sum": "The sum of", "count": "The count of the values of", "min": "The least", "max": "The greatest"}


def lowered(declared: dict[str, Any] | None) -> dict[str, Any]:
    return {name.lower(): value for name, value in (declared or {}).items()}


def fact_column(steps: Steps, node: Node, column: str) -> Step | None:
    star = node.star
    if role := lowered(star["dimensions"]).get(column):
        return key_lookup(steps.graph, node, role, node, star.get("occurred_at"))
    if moment := lowered(star["dates"]).get(column):
        return made(node, f"The key in dim_date of the day of {moment}, or -1 if there is none.", node, moment)
    if moment := lowered(star["times"]).get(column):
        return made(node, f"The key in dim_time of the minute of {moment}, or -1 if there is none.", node, moment)
    measure = lowered(star["measures"]).get(column)
    formula = lowered(steps.graph.standard_facts).get(column, {}).get("formula")
    if measure is not None and formula and not measure.get("is_summary"):
        return steps.expression(node, "The standard formula", node, formula)
    if star.get("keep_superseded") and column in _ACTIVE:
        return made(node, _ACTIVE[column], steps.graph.named(star["staging"]), "_changed_at")
    if star["type"] == "periodic" and column not in names(star["by"]):
        return _periodic(steps, node, column)
    return _accumulating(steps, node, column) if star["type"] == "accumulating" else None


def key_lookup(graph: Graph, node: Node, role: dict[str, Any], holder: Node, occurred_at: str | None) -> Step:
    """The moment only chooses a version, so it is named in the rule, and is no source."""
    target = graph.named(role["to"])
    on = names(role.get("on")) or _natural_key(graph, target, role.get("source"))
    words = f"Looked up in {target.name} by {listed(on)}"
    if role.get("via"):
        holder = graph.named(node.star["dimensions"][role["via"]]["to"])
        words += f" of the member that {role['via']} points to"
    if role.get("source"):
        words += f", through the match of the {'' if role['source'] == 'any' else role['source'] + ' '}records"
    if target.kind != "junk":
        moment = role.get("at", occurred_at)
        words += f", as of {moment}" if moment else ", in its current version"
    return made(node, f"{words}; -1 if unknown.", holder, on)


def _natural_key(graph: Graph, target: Node, source: str | None) -> list[str]:
    if source:
        systems = [system for node in target.ancestors() if node.kind == "match" for system in node.star["sources"]]
        return next((names(system["key"]) for system in systems if system["name"] == source), ["source", "source_key"])
    if target.kind in ("junk", "bridge"):
        return names(target.star["columns" if target.kind == "junk" else "group"])
    return graph.named(target.star["snapshot"]).unique_key


def _periodic(steps: Steps, node: Node, column: str) -> Step | None:
    def given(name: str, place: int) -> Any:
        return node.argument("periodic_snapshot", name, place)

    period, rows = node.star["period"], given("rows", 0)
    flows, balances, levels = (lowered(given(*at)) for at in [("flows", 4), ("balances", 5), ("levels", 6)])
    first, last = (
        ("The day of",) * 2 if period == "day" else (f"The {end} day of the {period} of" for end in ("first", "last"))
    )
    meanings = {
        "period_start": (first, given("occurred_at", 3)),
        "period_end": (last, given("occurred_at", 3)),
        **{name: (f"The {period}'s sum of", code) for name, code in flows.items()},
        **{f"opening_{name}": (f"The sum, before the {period}, of", code) for name, code in balances.items()},
        **{name: (f"The sum, up to the end of the {period}, of", code) for name, code in balances.items()},
        **{name: (f"The last value, by the end of the {period}, of", code) for name, code in levels.items()},
    }
    words, code = meanings.get(column, ("", None))
    return steps.expression(node, words, steps.graph.named(rows), str(code)) if rows and code else _unread(node)


def _accumulating(steps: Steps, node: Node, column: str) -> Step | None:
    dates = {name.removesuffix("_date_key"): moment for name, moment in lowered(node.star["dates"]).items()}
    for earlier in dates:
        for later in dates:
            if column == f"days_{earlier}_to_{later}":
                moments = [dates[earlier], dates[later]]
                return made(node, f"The days from {moments[0]} to {moments[1]}.", node, moments)
    if column in steps.graph.named(node.star["staging"]).columns:
        return None
    milestones = node.argument("accumulating_snapshot", "milestones", 2)
    for name, step in lowered(milestones).items():
        if isinstance(step, dict):
            fact = steps.graph.named(step["from"])
            rows = f"its rows of {fact.name}" + (f" where {step['where']}" if step.get("where") else "")
            if column == f"{name}_at":
                return made(node, f"The {step.get('take', 'first')} {step['at']} among {rows}.", fact, step["at"])
            if code := lowered(step.get("sums")).get(column):
                return steps.expression(node, f"The sum, over {rows} that have a {step['at']}, of", fact, str(code))
    return None if milestones else _unread(node)


def _unread(node: Node) -> Step | None:
    return Step(gaps=[f"{node.name} does not write out the arguments of its macro"]) if node.is_bare else None


def aggregate_column(steps: Steps, node: Node, column: str, parts: dict[str, Any]) -> Step | None:
    """`parts` is the aggregate's declaration as it was resolved when it was built."""
    fact = steps.graph.named(node.star["fact"])
    if column == "row_count":
        return made(node, f"The number of {'active ' * parts['only_active']}rows of {fact.name} in the group.")
    for level in parts["levels"]:
        if column == level["key"].lower():
            words = f"Rolled up from {level['base']} to {level['to']}." if level["columns"] else "Kept as a level."
            return made(node, words, fact, level["role"])
    for measure in parts["measures"]:
        for function, stored in measure["stored"].items():
            if column == stored.lower():
                code = measure["expression"]
                plain = code[1:-1] if code[1:-1].isidentifier() and code == f'"{code[1:-1]}"' else code
                step = steps.expression(node, "", fact, code)
                return Step(step.inputs, [], step.gaps).then(node, _FUNCTIONS[function], plain)
    return None
