"""Every place where personal data is held."""

from dataclasses import dataclass

from whctl.catalog.nodes import Node
from whctl.lineage.columns import Lineages

_KEPT_BESIDE = "landing.duckdb, schema _whctl: rejects, undone batches, dropped columns and restarted histories"
_KEPT_BY_THE_KIT = (
    "warehouse.duckdb, schema _whctl: earlier rows for diff, broken rules, doubtful pairs and working copies"
)


@dataclass(frozen=True)
class Place:
    table: str
    kind: str
    columns: dict[str, str]
    """Each one's `sensitivity`."""
    origins: list[str]


def sensitivity(lineages: Lineages, node: Node, column: str) -> str:
    if not (personal := lineages.of(node, column).personal):
        return "may be personal" if lineages.may_be_personal(node, column) else ""
    masked = {(table.id, each.name) for table in lineages.graph.tables.values() for each in table.masked}
    return "hashed" if personal <= masked else "personal"


def places(lineages: Lineages) -> list[Place]:
    """Lists the source tables and models that have personal columns, parents first, and then whctl's own tables."""
    found = []
    for node in lineages.graph.nodes:
        columns = {name: kind for name in node.columns if (kind := sensitivity(lineages, node, name))}
        origins = sorted({".".join(each) for name in columns for each in lineages.may_be_personal(node, name)})
        if columns:
            kind = (
                "change log"
                if node.type == "source"
                else node.type
                if node.type == "snapshot"
                else "view"
                if node.materialized == "view"
                else "table"
            )
            found.append(Place(".".join(node.relation[node.type != "source" :]), kind, columns, origins))
    found.sort(key=lambda place: place.kind != "change log")
    return [*found, Place(_KEPT_BESIDE, "records", {}, []), Place(_KEPT_BY_THE_KIT, "records", {}, [])] if found else []
