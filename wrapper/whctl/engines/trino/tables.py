"""Iceberg tables as they are now, beside the snapshots that a record names."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from whctl.engines.trino.cluster import SCRATCH, Cluster, Place, place_of
from whctl.engines.trino.record import Pinned, TrinoRecord, snapshots_now

OF_RECORDS = ("_whctl", "landing__whctl")


class Tables:
    """One look at the tables that the record names, and at the kit's own."""

    def __init__(self, cluster: Cluster, record: TrinoRecord) -> None:
        self._cluster, self._pins = cluster, record.pins
        pins = [*self._pins, *(each.pin for each in record.restore_point if each.pin)]
        places = {place_of(pin.place) for pin in pins} | {place_of(each.place) for each in record.restore_point}
        self.there = relations_around(cluster, places | places_of(record.nodes, record.logs))
        places |= {place for place in self.there if place[0] == "_whctl"}
        self.snapshots = snapshots_now(cluster, (place for place in places if self.there.get(place) == "table"))
        self.moved = {place_of(pin.place) for pin in self._pins if not self.is_current(pin)}
        """The published tables that have been written to, or dropped, since."""

    def is_current(self, pin: Pinned) -> bool:
        return self.snapshots.get(place_of(pin.place)) == pin.snapshot

    def gone(self, pins: Iterable[Pinned] | None = None) -> list[Pinned]:
        """Returns those of the pins, by default the published ones, whose snapshot was expired or whose table was dropped."""
        doubtful = [pin for pin in (self._pins if pins is None else pins) if not self.is_current(pin)]
        found = self._cluster.row_of_each(
            {
                pin.snapshot: f"select 1 from {self._cluster.name(pin.place[0], pin.place[1] + '$snapshots')} "
                f"where snapshot_id = {pin.snapshot}"
                for pin in doubtful
                if place_of(pin.place) in self.snapshots
            }
        )
        return [pin for pin in doubtful if pin.snapshot not in found]


def places_of(nodes: Iterable[dict[str, Any]], logs: Iterable[str]) -> set[Place]:
    own = {place_of(node["relation"]) for node in nodes if node["materialized"] != "source"}
    return own | {place_of(f"landing_{table}".split(".", 1)) for table in logs}


def relations_around(cluster: Cluster, places: Iterable[Place]) -> dict[Place, str]:
    """Lists the schemas of these places, and whctl's own."""
    return cluster.relations(*{schema for schema, _ in places}, *OF_RECORDS, SCRATCH, cluster.schema)


def copy_rows(cluster: Cluster, pin: Pinned, into: Place) -> None:
    """Makes or replaces a table with a snapshot's columns and rows."""
    _create(cluster, into, pin.rows(cluster), partitioned_as=cluster.name(*pin.place))


def copy_table(cluster: Cluster, place: Place, into: Place) -> None:
    _create(cluster, into, cluster.name(*place), partitioned_as=cluster.name(*place))


def snapshot_new_columns(cluster: Cluster, places: Collection[Place]) -> None:
    """Rewrites each table that was altered after its last write. An ALTER makes no snapshot, and a snapshot keeps its own columns."""
    for place, snapshot in snapshots_now(cluster, places).items():
        if cluster.columns(cluster.name(*place)) != cluster.columns(Pinned(list(place), snapshot, {}).rows(cluster)):
            copy_table(cluster, place, place)


def _create(cluster: Cluster, place: Place, rows: str, *, partitioned_as: str) -> None:
    [(definition,)] = cluster.rows(f"show create table {partitioned_as}")
    layout = re.search(r"(?m)^ +(partitioning = ARRAY\[.*\]),?$", definition)
    properties = f"with ({layout[1]})" if layout else ""
    cluster.rows(f"create or replace table {cluster.name(*place)} {properties} as select * from {rows}")
