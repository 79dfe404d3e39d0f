"""Names the role of a mart's column: a key, a measure, or an attribute with a type of history."""

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Aggregate,
    Bridge,
    Calendar,
    Derived,
    Dimension,
    Fact,
    History,
    Junk,
    Keyed,
    Match,
    Mini,
    Node,
    PeriodicSnapshot,
)
from whctl.lineage.kit_dimensions import VALIDITY
from whctl.lineage.project import names

NATURAL, SURROGATE, MEASURE, DATING = "natural key", "surrogate key", "measure", "validity"


def history_of(graph: Graph, node: Node, column: str) -> str:
    """Returns the column's role, or "" where no declaration gives it one, as in a mart of plain SQL."""
    match node:
        case Node(type="snapshot"):
            return _in_snapshot(node, column)
        case Match():
            return {"source": NATURAL, "source_key": NATURAL, node.id_column.lower(): SURROGATE}.get(column, "Type 1")
        case Aggregate():
            return SURROGATE if column in names(level.key for level in node.parts.levels) else MEASURE
        case Fact():
            return _in_fact(node, column)
        case Keyed() if column in names([node.key, *node.dimensions]):
            return SURROGATE
        case Calendar() | Junk() | Mini():
            return "Type 0"
        case Derived():
            return history_of(graph, graph.by_name[node.models[0]], column)
        case Bridge() if column == "weight":
            return MEASURE
        case Dimension() | Bridge():
            history = graph.by_name[node.snapshot]
            return _in_snapshot(history, column) if column in history.columns else DATING * (column in VALIDITY)
    return ""


def _in_fact(fact: Fact, column: str) -> str:
    if column in names([*fact.dimensions, *fact.dates, *fact.times]):
        return SURROGATE
    openings = [f"opening_{name}" for name in fact.balances] if isinstance(fact, PeriodicSnapshot) else []
    if column in names([*fact.measures, *openings]):
        return MEASURE
    if column in names(fact.grain):
        return NATURAL
    if not fact.keep_superseded:
        return "Type 1"
    return DATING if column in ("active_from", "active_to", "is_active") else "Type 2"


def _in_snapshot(node: Node, column: str) -> str:
    types = node.types if isinstance(node, History) else None
    if not types:
        return NATURAL if column in names(node.code.unique_key) else "Type 2"
    earlier = [name for kept in types.type_3 for name in (f"previous_{kept}", f"{kept}_changed_at")]
    parts = {
        NATURAL: types.key + types.generation,
        "Type 0": types.type_0,
        "Type 1": types.type_1,
        "Type 3": types.type_3 + earlier,
    }
    return next((part for part, columns in parts.items() if column in names(columns)), "Type 2")
