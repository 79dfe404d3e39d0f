"""Publishes on Trino. dbt builds in its own schemas, and readers' views are pinned to the Iceberg snapshots that passed the tests."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import replace

from whctl.catalog.irreplaceable import irreplaceable_models
from whctl.catalog.kit_tables import BY_NODE, KIT_TABLES
from whctl.catalog.nodes import History, Node, node_from
from whctl.catalog.record import Record
from whctl.common import sql
from whctl.engines.trino.cluster import Cluster, Place, place_of
from whctl.engines.trino.freezing import frozen, is_frozen
from whctl.engines.trino.record import TrinoRecord, pins_of, snapshots_now
from whctl.engines.trino.views import switch

_FOR_READERS = ("broken_rules", "doubtful_pairs", "ignored_changes")


def publish(
    cluster: Cluster,
    before: TrinoRecord,
    nodes: list[Node],
    built: TrinoRecord,
    there: Mapping[Place, str],
    *,
    is_append_only: bool,
    is_shown: bool,
) -> None:
    """Pins each table as it is now, and switches readers to those pins and to the record of the build.

    `there` has the relations in the nodes' schemas. `is_shown` says that readers' views are those of the record `before`.
    """
    kept = set() if is_append_only else irreplaceable_models(cluster.rows)
    _forget_removed(cluster, before, nodes, kept)
    shown = {f"whctl_{name}": ("_whctl", name) for name in _FOR_READERS}
    others = {name: ("_whctl", name) for name in KIT_TABLES if name not in _FOR_READERS}
    views = dict[str, Place]()
    for node in (node for node in nodes if node.materialized not in ("source", "ephemeral")):
        schema, name = place = place_of(node.relation)
        if there.get(place) == "table" and (schema != cluster.schema or isinstance(node, History)):
            others[node.id] = place
        if place in there and schema == cluster.schema:
            shown[name] = place if there[place] == "table" else frozen(name)
            views |= {node.id: place} if there[place] == "view" else {}
    copies = {frozen(name) for _, name in views.values()}
    snapshots = snapshots_now(cluster, {*shown.values(), *others.values()} - copies)
    if is_append_only and snapshots[others["fact_years"]] == before.others["fact_years"].snapshot:
        same = {views.pop(key)[1] for key in views.keys() & _made_of_the_calendar(nodes, built)}
        snapshots |= {frozen(name): before.views[name].snapshot for name in same}
    for schema, name in views.values():  # each is copied, since what it reads goes on changing
        cluster.rows(
            f"create or replace table {cluster.name(*frozen(name))} as select * from {cluster.name(schema, name)}"
        )
    pins = pins_of(cluster, snapshots | snapshots_now(cluster, copies - snapshots.keys()), before)
    record = replace(
        built,
        load=time.time_ns() // 1000,
        views={name: pins[place] for name, place in shown.items()},
        others={name: pins[place] for name, place in others.items()},
    )
    switch(cluster, before, record, is_shown=is_shown)
    removed = {place_of(before.views[name].place) for name in before.views.keys() - record.views.keys()}
    for place in removed | (set(filter(is_frozen, there)) - pins.keys()):
        cluster.rows(f"drop table if exists {cluster.name(*place)}")


def _made_of_the_calendar(nodes: list[Node], built: Record) -> set[str]:
    """Returns the ids of the seeds and views whose rows depend on nothing but the code and the facts' years."""
    able = [
        node
        for node in nodes
        if (node.type == "seed" or node.materialized == "view") and node.id not in (*built.varying, *built.stale_from)
    ]
    found = set[str]()
    while more := {node.id for node in able if found.issuperset(node.parents)} - found:
        found |= more
    return found


def _forget_removed(cluster: Cluster, before: TrinoRecord, nodes: list[Node], irreplaceable: set[str]) -> None:
    """Drops the tables and records of removed models, except histories and the records of irreplaceable models.

    A table that readers see is dropped later, after the switch.
    """
    ids, tables = {node.id for node in nodes} | irreplaceable, {tuple(node.relation) for node in nodes}
    removed = [
        node for node in map(node_from, before.nodes) if node.id not in ids and node.type not in ("snapshot", "source")
    ]
    if not removed:
        return
    for records in BY_NODE:
        cluster.rows(
            f"delete from {cluster.name('_whctl', records)} where node in ({sql.listed(sql.text(n.id) for n in removed)})"
        )
    kept = tuple(f"kept_{hashlib.md5(node.id.encode(), usedforsecurity=False).hexdigest()[:12]}_" for node in removed)
    own = {place_of(node.relation) for node in removed if tuple(node.relation) not in tables}
    for (schema, name), kind in cluster.relations("_whctl", *{schema for schema, _ in own}).items():
        is_seen = kind == "table" and schema == cluster.schema
        if (schema == "_whctl" and name.startswith(kept)) or ((schema, name) in own and not is_seen):
            cluster.rows(f"drop {kind} {cluster.name(schema, name)}")
