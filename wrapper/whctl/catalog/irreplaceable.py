"""Tables whose rows a rebuild might not give again: stock snapshots, and some incremental models."""

import json
from collections.abc import Callable
from typing import Any

from whctl.catalog.nodes import Node
from whctl.catalog.relations import Location, recorded_nodes, relations_in
from whctl.common import sql


def irreplaceable_models(rows: Callable[[str], list[tuple[Any, ...]]]) -> set[str]:
    """Returns the ids of the incremental models among them. `rows` runs a query."""
    found = rows("select node, state from _whctl.made_from")
    return {node for node, state in found if json.loads(state).get("is_irreplaceable")}


def irreplaceable_tables(con: sql.Connection) -> dict[Location, str]:
    """Returns each such table of a DuckDB warehouse that is still where its node built it, with the node's id."""
    there, models = relations_in(con), irreplaceable_models(lambda query: con.execute(query).fetchall())
    histories = {node for (node,) in con.execute("select node from _whctl.progress").fetchall()}
    return {
        location: node
        for location, node in recorded_nodes(con).items()
        if there.get(location) == "table"
        and (node in models or (node.startswith("snapshot.") and node not in histories))
    }


def is_stock_snapshot(node: Node) -> bool:
    return node.materialized == "snapshot" and not node.kind


def accumulates(node: Node) -> bool:
    return is_stock_snapshot(node) or node.materialized == "incremental"


def goes_on_with(owner: Node | None, node_id: str) -> bool:
    """Whether the node that is now declared where this one's table is will add to its rows."""
    kind = node_id.partition(".")[0]
    return bool(owner and owner.type == kind and (accumulates(owner) or kind == "snapshot"))


def kept_aside(node_id: str, name: str, aside: str) -> str:
    kind = "snapshot" if node_id.startswith("snapshot.") else "incremental model"
    return f"The {kind} {name} is no longer in the project. Its rows are kept in {aside}, and come back if it does."
