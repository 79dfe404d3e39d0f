"""Records in the warehouse what it was built from, so that it can be audited and traced without dbt or the code."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from whctl import sql
from whctl.landing.seals import seals_up_to


@dataclass
class Node:
    """A source table, seed, model or snapshot."""

    id: str
    name: str
    relation: list[str]
    materialized: str
    parents: list[str] = field(default_factory=list)
    star: dict[str, Any] = field(default_factory=dict)
    query: str | None = None
    """The compiled SQL of a node that the kit builds."""


def star_of(node: Any) -> dict[str, Any]:
    """What one of dbt's nodes declared to the kit. It is empty for a model of the user's own."""
    is_history = getattr(node.config, "strategy", None) == "change_log"
    return {"kind": "history"} if is_history else dict(node.config.meta.get("whctl_star", {}))


def nodes_of(manifest: Any, results: Any) -> list[Node]:
    compiled = {result.node.unique_id: getattr(result.node, "compiled_code", None) for result in results}
    nodes = [
        Node(node.unique_id, f"{node.source_name}.{node.name}", [node.database, node.schema, node.identifier], "source")
        for node in manifest.sources.values()
    ]
    for node in (node for node in manifest.nodes.values() if node.is_refable):
        star = star_of(node)
        place, parents = [node.database, node.schema, node.alias], list(node.depends_on_nodes)
        query = compiled.get(node.unique_id) if star else None
        nodes.append(Node(node.unique_id, node.name, place, node.config.materialized, parents, star, query))
    return nodes


def models_built(con: sql.Connection) -> str:
    """Changes whenever dbt builds one of the kit's histories, logs or facts."""
    return str(sql.value(con, "select md5(coalesce(string_agg(state, '' order by node), '')) from _whctl.progress"))


def record_build(warehouse: Path, landing: Path, nodes: list[Node]) -> None:
    with sql.connect(warehouse) as con:
        sql.attach(con, landing, "landing")
        last = sql.value(con, "select coalesce(max(batch_id), 0) from landing._whctl.batches")
        con.execute(
            "create or replace table _whctl.build as select ? as last_batch_id, ? as seals, ? as models, ? as nodes",
            [last, json.dumps(seals_up_to(con, last)), models_built(con), json.dumps([asdict(node) for node in nodes])],
        )
