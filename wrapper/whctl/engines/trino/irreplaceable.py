"""Keeps irreplaceable rows with their model, when that is moved, removed or brought back."""

import hashlib
import uuid
from collections.abc import Callable

from whctl.catalog.irreplaceable import accumulates, goes_on_with, irreplaceable_models, is_stock_snapshot, kept_aside
from whctl.catalog.nodes import Node, node_from
from whctl.common import sql
from whctl.engines.trino.cluster import Cluster, Place, place_of
from whctl.engines.trino.freezing import freeze_before_drop
from whctl.engines.trino.record import TrinoRecord
from whctl.engines.trino.tables import copy_table, places_of, relations_around


def aside_of(node_id: str) -> Place:
    """Where a node's rows wait while it has no table of its own."""
    return "_whctl", f"removed_{hashlib.md5(node_id.lower().encode(), usedforsecurity=False).hexdigest()[:12]}"


def move_to_their_models(cluster: Cluster, before: TrinoRecord, nodes: list[Node], warn: Callable[[str], None]) -> None:
    owners = {place_of(node.relation): node for node in nodes if node.type != "source"}
    earlier = {place_of(node.relation): node for node in map(node_from, before.nodes) if accumulates(node)}
    if not (earlier or any(map(accumulates, nodes))):
        return
    there = relations_around(cluster, owners.keys() | places_of(before.nodes, ()))

    def move(old: Place, new: Place) -> None:
        if new in there:
            drop(new)
        cluster.rows(f"create schema if not exists {sql.name(cluster.catalog, new[0])}")
        copy_table(cluster, old, new)
        there[new] = "table"
        drop(old)

    def drop(place: Place) -> None:
        freeze_before_drop(cluster, place)
        cluster.rows(f"drop {there.pop(place)} {cluster.name(*place)}")

    irreplaceable = irreplaceable_models(cluster.rows)
    for place, node in earlier.items():
        is_at_risk = there.get(place) == "table" and not goes_on_with(owners.get(place), node.id)
        if is_at_risk and (node.id in irreplaceable or is_stock_snapshot(node)):
            aside = aside_of(node.id if aside_of(node.id) not in there else uuid.uuid4().hex)
            move(place, aside)
            if not any(each.id == node.id and accumulates(each) for each in nodes):
                warn(kept_aside(node.id, place[1], ".".join(aside)))
    for place, node in owners.items():
        is_in_use = place in there and place in earlier
        if accumulates(node) and aside_of(node.id) in there and not is_in_use:
            move(aside_of(node.id), place)
