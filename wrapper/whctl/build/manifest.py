"""Reads dbt's manifest into the catalog's nodes."""

from collections import defaultdict
from typing import Any

from whctl.catalog.nodes import Code, Node, listed, node_from


def star_of(node: Any) -> dict[str, Any]:
    """Returns what one of dbt's nodes declared to the kit. It is empty for a model of the user's own."""
    is_history = getattr(node.config, "strategy", None) == "change_log"
    return {"kind": "history"} if is_history else dict(node.config.meta.get("whctl_star", {}))


def nodes_of(manifest: Any) -> list[Node]:
    """Lists the sources, seeds, models and snapshots. Each has its `query` once dbt has compiled it."""
    tests = defaultdict[str, list[Any]](list)
    for test in (node for node in manifest.nodes.values() if getattr(node, "test_metadata", None) and node.column_name):
        tests[test.attached_node or ".".join(test.sources[-1] if test.sources else ())].append(test)
    nodes = [
        Node(
            id=source.unique_id,
            name=f"{source.source_name}.{source.name}",
            relation=[source.database, source.schema, source.identifier],
            materialized="source",
            code=Code(**_tested(source, tests[f"{source.source_name}.{source.name}"])),
        )
        for source in manifest.sources.values()
    ]
    return nodes + [_node(node, tests[node.unique_id]) for node in manifest.nodes.values() if node.is_refable]


def _tested(node: Any, tests: list[Any]) -> dict[str, Any]:
    constrained = [
        name
        for name, column in node.columns.items()
        if any(str(each.type.value) in ("not_null", "primary_key") for each in column.constraints)
    ]
    relationships = [
        (test.column_name.strip('"'), other, str(test.test_metadata.kwargs.get("field", "")).strip('"'))
        for test in tests
        if test.test_metadata.name == "relationships"
        for other in [each for each in test.depends_on_nodes if each != node.unique_id] or [node.unique_id]
    ]
    required = [test.column_name.strip('"') for test in tests if test.test_metadata.name == "not_null"]
    return {"required": required + constrained, "relationships": relationships}


def _node(node: Any, tests: list[Any]) -> Node:
    is_older_version = getattr(node, "version", None) is not None and not node.is_latest_version
    code = Code(
        language=str(getattr(node, "language", "sql")),
        text=node.raw_code,
        macros=[name.rpartition(".")[2] for name in node.depends_on.macros],
        unique_key=listed(node.config.unique_key),
        description=node.description,
        column_descriptions={name: column.description for name, column in node.columns.items()},
        **_tested(node, tests),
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
