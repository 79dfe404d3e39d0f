"""Publishes on Trino, which has no transaction across tables.

dbt builds in its own schemas. Readers use views in `published`, each pinned to the Iceberg snapshot that passed the
tests. To switch them together, each is first made to choose between its old snapshot and its new one by the single row of
`_whctl.publication`. Replacing that row is the switch. Afterwards each view is cut back to its new snapshot.
"""

import hashlib
import json
import re
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from whctl.catalog.kit_tables import BY_NODE
from whctl.catalog.nodes import History, Node, node_from
from whctl.catalog.record import Record
from whctl.catalog.stars import irreplaceable_models
from whctl.common import sql
from whctl.engines.trino.cluster import PUBLISHED, Cluster, ClusterError
from whctl.engines.trino.transfer import upload

_STATEMENTS_AT_ONCE = 4
_FOR_READERS = ("broken_rules", "doubtful_pairs", "ignored_changes")
_PLANNING_SECONDS = 2
"""How long each step waits for queries that are being planned, which have read some views and not yet the others."""


@dataclass
class Pinned:
    place: list[str]
    snapshot: int
    columns: dict[str, str]

    def rows(self, cluster: Cluster) -> str:
        return f"{cluster.name(*self.place)} for version as of {self.snapshot}"


@dataclass
class TrinoRecord(Record):
    load: int = 0
    """Identifies this publish. It is 0 before the first."""
    views: dict[str, Pinned] = field(default_factory=dict)
    """The tables that readers see, by the names of their views in `published`."""
    others: dict[str, Pinned] = field(default_factory=dict)
    """The dbt snapshots, and the kit's records."""


def read_record(cluster: Cluster) -> TrinoRecord:
    """Returns the record of the last publish, or an empty one before the first."""
    if ("_whctl", "publication") not in cluster.relations("_whctl"):
        return TrinoRecord()
    fields: dict[str, Any] = json.loads(cluster.rows("select record from _whctl.publication")[0][0])
    pinned = {part: {name: Pinned(**pin) for name, pin in fields[part].items()} for part in ("views", "others")}
    return TrinoRecord(**fields | pinned)


def snapshots_now(cluster: Cluster, tables: Iterable[list[str]]) -> list[int | None]:
    """Returns the id of each table's current Iceberg snapshot, or None for a table that is gone."""
    tables = list(tables)
    there = cluster.relations(*{schema.lower() for schema, _ in tables}) if tables else {}

    def snapshot(place: list[str]) -> int | None:
        if there.get((place[0].lower(), place[1].lower())) != "table":
            return None
        return int(
            cluster.rows(f"select snapshot_id from {cluster.name(place[0], place[1] + '$refs')} where name = 'main'")[
                0
            ][0]
        )

    with ThreadPoolExecutor(_STATEMENTS_AT_ONCE) as pool:
        return list(pool.map(snapshot, tables))


def restore_histories(cluster: Cluster, record: TrinoRecord) -> None:
    """Puts each dbt snapshot back as it was published, so that a build that failed its tests uses up no surrogate keys."""
    histories = {name: pin for name, pin in record.others.items() if name.startswith("snapshot.")}
    now = snapshots_now(cluster, (pin.place for pin in histories.values()))
    for (node, pin), snapshot in zip(histories.items(), now, strict=True):
        if snapshot not in (None, pin.snapshot):
            mine = f"where node = {sql.text(node)}"
            cluster.rows(f"delete from {cluster.name('_whctl', 'progress')} {mine}")
            cluster.rows(f"create or replace table {cluster.name(*pin.place)} as select * from {pin.rows(cluster)}")
            cluster.rows(f"insert into _whctl.progress select * from {record.others['progress'].rows(cluster)} {mine}")


def freeze_tables_becoming_views(cluster: Cluster, record: TrinoRecord, nodes: list[Node]) -> None:
    """Copies each published table that is about to become a view, and points readers at the copy.

    dbt drops a table to put a view in its place, and Trino would show that view whatever snapshot is asked for.
    """
    views = [[part.lower() for part in node.relation[1:]] for node in nodes if "view" in node.materialized]
    for name, pin in record.views.items():
        if pin.place in views:
            frozen = ["_whctl", f"frozen_{name}"]
            cluster.rows(f"create or replace table {cluster.name(*frozen)} as select * from {pin.rows(cluster)}")
            record.views[name] = _pin(cluster, {name: frozen})[name]
            _show(cluster, name, f"select * from {record.views[name].rows(cluster)}")
            _switch(cluster, record)


def publish(cluster: Cluster, before: TrinoRecord, nodes: list[Node], built: Record) -> None:
    """Pins each table as it is now, and switches readers to those pins and to the record of the build."""
    kept = irreplaceable_models(cluster.rows)
    _forget_removed(cluster, before, nodes, kept)
    shown = {f"whctl_{name}": ["_whctl", name] for name in _FOR_READERS}
    kinds = cluster.relations(cluster.schema)
    for node in nodes:
        schema, name = (part.lower() for part in node.relation[1:])
        if node.materialized not in ("source", "ephemeral") and (kind := kinds.get((schema, name))):
            shown[name] = [schema, name] if kind == "table" else ["_whctl", f"frozen_{name}"]
            if kind == "view":  # it is copied, since what it reads goes on changing
                cluster.rows(
                    f"create or replace table {cluster.name(*shown[name])} as select * from {cluster.name(schema, name)}"
                )
    others = {node.id: node.relation[1:] for node in nodes if isinstance(node, History)}
    others |= {name: ["_whctl", name] for name in ("progress", "stars")}
    record = TrinoRecord(
        **vars(built), load=time.time_ns() // 1000, views=_pin(cluster, shown), others=_pin(cluster, others)
    )
    if not before.load:
        _switch(cluster, TrinoRecord())

    pinned = _pins_in_views(cluster)
    changed = [name for name, pin in record.views.items() if pinned.get(name) != pin.snapshot]
    with ThreadPoolExecutor(_STATEMENTS_AT_ONCE) as pool:
        list(pool.map(lambda name: _offer_both(cluster, name, before, record), changed))
        time.sleep(_PLANNING_SECONDS)
        _switch(cluster, record)
        time.sleep(_PLANNING_SECONDS)
        list(pool.map(lambda name: _show(cluster, name, f"select * from {record.views[name].rows(cluster)}"), changed))
    for name in pinned.keys() - record.views.keys():
        cluster.rows(f"drop view {cluster.name(PUBLISHED, name)}")
    kept_tables = [[part.lower() for part in node["relation"][1:]] for node in before.nodes if node["id"] in kept]
    for name in before.views.keys() - record.views.keys():
        if before.views[name].place not in kept_tables:
            cluster.rows(f"drop table if exists {cluster.name(*before.views[name].place)}")


def is_complete(cluster: Cluster, record: TrinoRecord) -> bool:
    """Whether the views are exactly the record's. They are not after a publish that was killed half-way."""
    return _pins_in_views(cluster) == {name: pin.snapshot for name, pin in record.views.items()}


def _pins_in_views(cluster: Cluster) -> dict[str, int | None]:
    """Returns the snapshot that each of whctl's views shows, or None for one that goes by the record. Users' views have no pin."""
    texts = cluster.rows(
        f"select table_name, view_definition from information_schema.views where table_schema = '{PUBLISHED}'"
    )
    pins = ((name, '"publication"' in text, re.findall(r"(?i)for version as of (-?\d+)", text)) for name, text in texts)
    return {name: None if is_switching else int(found[0]) for name, is_switching, found in pins if found}


def _pin(cluster: Cluster, tables: dict[str, list[str]]) -> dict[str, Pinned]:
    with ThreadPoolExecutor(_STATEMENTS_AT_ONCE) as pool:
        columns = pool.map(lambda place: cluster.columns(cluster.name(*place)), tables.values())
    pins = zip(tables.items(), snapshots_now(cluster, tables.values()), columns, strict=True)
    return {name: Pinned(place, snapshot or 0, own) for (name, place), snapshot, own in pins}


def _offer_both(cluster: Cluster, name: str, before: TrinoRecord, record: TrinoRecord) -> None:
    """Makes a view choose between its old snapshot and its new one, by the load in `_whctl.publication`."""
    old, new = before.views.get(name), record.views[name]
    columns = new.columns | {
        column: kind for column, kind in (old.columns if old else {}).items() if column not in new.columns
    }

    def branch(pin: Pinned, operator: str) -> str:
        values = (
            sql.name(column)
            if pin.columns.get(column) == kind
            else f"try_cast({sql.name(column) if column in pin.columns else 'null'} as {kind}) as {sql.name(column)}"
            for column, kind in columns.items()
        )
        is_current = f"(select load from {cluster.name('_whctl', 'publication')}) {operator} {record.load}"
        return f"select {sql.listed(values)} from {pin.rows(cluster)} where {is_current}"

    try:
        _show(cluster, name, branch(new, "=") + (f" union all {branch(old, '<>')}" if old else ""))
    except ClusterError:  # its old snapshot is gone, or no cast leads from a column's old type to its new one
        _show(cluster, name, branch(new, "="))


def _show(cluster: Cluster, name: str, query: str) -> None:
    cluster.rows(f"create or replace view {cluster.name(PUBLISHED, name)} as {query}")


def _switch(cluster: Cluster, record: TrinoRecord) -> None:
    with sql.connect(Path(":memory:")) as con:
        con.execute(
            "create table given as select cast(? as bigint) as load, ? as record",
            [record.load, json.dumps(asdict(record))],
        )
        upload(cluster, con, "from given", cluster.name("_whctl", "publication"))


def _forget_removed(cluster: Cluster, before: TrinoRecord, nodes: list[Node], irreplaceable: set[str]) -> None:
    """Drops the tables and records of removed models, except snapshots and irreplaceable models.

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
    own = {
        (node.relation[1].lower(), node.relation[2].lower()) for node in removed if tuple(node.relation) not in tables
    }
    for (schema, name), kind in cluster.relations("_whctl", *{schema for schema, _ in own}).items():
        is_seen = kind == "table" and schema == cluster.schema
        if (schema == "_whctl" and name.startswith(kept)) or ((schema, name) in own and not is_seen):
            cluster.rows(f"drop {kind} {cluster.name(schema, name)}")
