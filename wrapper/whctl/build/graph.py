"""The edges of dbt's graph, by the ids of its nodes."""

from collections.abc import Callable, Iterable
from typing import Any

from whctl.build.manifest import star_of

Edges = dict[str, list[str]]


def parents_in(manifest: Any) -> Edges:
    return {key: list(node.depends_on_nodes) for key, node in (*manifest.nodes.items(), *manifest.unit_tests.items())}


def reversed_edges(edges: Edges) -> Edges:
    found: Edges = {}
    for start, ends in edges.items():
        for end in ends:
            found.setdefault(end, []).append(start)
    return found


def reached(start: Iterable[str], edges: Edges, through: Callable[[str], bool] = bool) -> set[str]:
    found = set(start)
    waiting = list(found)
    while waiting:
        new = set(filter(through, edges.get(waiting.pop(), []))) - found
        found |= new
        waiting += new
    return found


def calendar_users(manifest: Any) -> tuple[list[str], list[str]]:
    """Returns the facts whose years the calendar covers, and the nodes that read it. dbt's graph has no edge between them."""
    stars = {key: star_of(node) for key, node in manifest.nodes.items() if node.is_refable}
    calendar = {key for key, star in stars.items() if "periods" in star or star.get("models") == ["dim_date"]}
    readers = [
        key
        for key, node in manifest.nodes.items()
        if calendar.intersection(node.depends_on_nodes) and (not stars.get(key) or "ref(" in node.raw_code)
    ]
    return sorted(key for key, star in stars.items() if star.get("dates")), sorted(readers)


def shared_records(node: Any, *, is_append_only: bool) -> str | None:
    """Names what the node must have to itself while it is built, if it shares any of the kit's records with other nodes.

    The dimensions of one snapshot number their placeholders together. After an edit, any model that gives out keys may take
    over another's, and a fact with no dates left deletes the same years as the calendar does.
    """
    star = star_of(node)
    if star.get("kind") in (None, "log", "match", "aggregate") or star.get("dates"):
        return None
    return star.get("snapshot") if is_append_only else "all keys"


def table_id(source: Any) -> str:
    return f"{source.source_name}.{source.name}".lower()
