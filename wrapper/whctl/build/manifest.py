"""Reads dbt's manifest into the catalog's nodes."""

from typing import Any

from whctl.catalog.nodes import Code, Node, listed, node_from


def star_of(node: Any) -> dict[str, Any]:
    """Returns what one of dbt's nodes declared to the kit. It is empty for a model of the user's own."""
    is_history = getattr(node.config, "strategy", None) == "change_log"
    return {"kind": "history"} if is_history else dict(node.config.meta.get("whctl_star", {}))


def nodes_of(manifest: Any) -> list[Node]:
    """Lists the sources, seeds, models and snapshots. Each has its `query` once dbt has compiled it."""
    nodes = [
        Node(
            id=source.unique_id,
            name=f"{source.source_name}.{source.name}",
            relation=[source.database, source.schema, source.identifier],
            materialized="source",
        )
        for source in manifest.sources.values()
    ]
    return nodes + [_node(node) for node in manifest.nodes.values() if node.is_refable]


def _node(node: Any) -> Node:
    is_older_version = getattr(node, "version", None) is not None and not node.is_latest_version
    code = Code(
        language=str(getattr(node, "language", "sql")),
        text=node.raw_code,
        macros=[name.rpartition(".")[2] for name in node.depends_on.macros],
        unique_key=listed(node.config.unique_key),
        description=node.description,
        column_descriptions={name: column.description for name, column in node.columns.items()},
    )
    return node_from(
        {
            "id": node.unique_id,
            "name": f"{node.name}_v{node.version}" if is_older_version else node.name,  # as the kit's whctl_model_name
            "relation": [node.database, node.schema, node.alias],
            "materialized": node.config.materialized,
            "parents": list(node.depends_on_nodes),
            "star": star_of(node),
            "query": getattr(node, "compiled_code", None),
            "code": code,
        }
    )
