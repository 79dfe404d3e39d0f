"""The record of a publish on Trino, in the one row of `_whctl.publication`."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from whctl.catalog.record import Record
from whctl.common import sql
from whctl.engines.trino.cluster import Cluster, MissingError, Place
from whctl.engines.trino.transfer import upload_records

RECORD = ("_whctl", "publication")


@dataclass
class Pinned:
    place: list[str]
    snapshot: int
    columns: dict[str, str]

    def rows(self, cluster: Cluster) -> str:
        return f"{cluster.name(*self.place)} for version as of {self.snapshot}"


@dataclass
class Saved:
    """A table as it stood before a build."""

    place: list[str]
    pin: Pinned | None
    """None if there was no such table. Its columns are empty unless that snapshot was published."""
    was_view: bool = False
    needs_copy: bool = False


@dataclass
class TrinoRecord(Record):
    load: int = 0
    """Identifies this publish. It is 0 before the first."""
    views: dict[str, Pinned] = field(default_factory=dict)
    """The tables that readers see, by the names of their views in `published`."""
    others: dict[str, Pinned] = field(default_factory=dict)
    """dbt's other tables by their nodes' ids, and the kit's records by their names."""
    definitions: str = ""
    """A digest of the views that dbt made."""
    logs: dict[str, str] = field(default_factory=dict)
    """What had been shipped of each change log."""
    expired_at: float = 0
    """When old snapshots were last looked for, in seconds since 1970."""
    restore_point: list[Saved] = field(default_factory=list)
    """Empty unless a refresh has begun to build since."""

    @property
    def pins(self) -> list[Pinned]:
        return [*self.views.values(), *self.others.values()]


def read_record(cluster: Cluster) -> TrinoRecord:
    """Returns the record of the last publish, or an empty one before the first."""
    try:
        fields: dict[str, Any] = json.loads(cluster.rows(f"select record from {cluster.name(*RECORD)}")[0][0])
    except MissingError:
        return TrinoRecord()
    pinned = {part: {name: Pinned(**pin) for name, pin in fields[part].items()} for part in ("views", "others")}
    saved = [Saved(**each | {"pin": each["pin"] and Pinned(**each["pin"])}) for each in fields.pop("restore_point", [])]
    return TrinoRecord(**fields | pinned, restore_point=saved)


def write_record(cluster: Cluster, record: TrinoRecord) -> None:
    """Replaces the row. Its `snapshots` lists those that readers' views may show."""
    snapshots = f",{','.join(str(pin.snapshot) for pin in record.views.values())},"
    with sql.connect(Path(":memory:")) as con:
        con.execute(
            "create table given as select cast(? as bigint) as load, ? as snapshots, ? as record",
            [record.load, snapshots, json.dumps(asdict(record))],
        )
        upload_records(cluster, con, "from given", cluster.name(*RECORD))


def snapshots_now(cluster: Cluster, tables: Iterable[Place]) -> dict[Place, int]:
    """Returns the id of each table's current Iceberg snapshot. They must all exist."""
    queries = {
        place: f"select snapshot_id from {cluster.name(place[0], place[1] + '$refs')} where name = 'main'"
        for place in tables
    }
    return {place: snapshot for place, (snapshot,) in cluster.row_of_each(queries, stages_each=1).items()}


def pins_of(cluster: Cluster, snapshots: Mapping[Place, int], before: TrinoRecord) -> dict[Place, Pinned]:
    """Pins each table to its snapshot. Only those that have changed are asked for their columns."""
    known = {each.snapshot: each.columns for each in before.pins}
    found = cluster.columns_of_each([place for place, snapshot in snapshots.items() if snapshot not in known])
    return {
        place: Pinned(list(place), snapshot, known.get(snapshot) or found[place])
        for place, snapshot in snapshots.items()
    }


def definitions_now(cluster: Cluster, record: Record) -> str:
    """Returns a digest of the views in the schemas of the record's nodes."""
    schemas = {node["relation"][1].lower() for node in record.nodes if "view" in node["materialized"]}
    found = cluster.rows(f"""
        select table_schema, table_name, view_definition from information_schema.views
        where table_schema in ({sql.listed(map(sql.text, schemas | {cluster.schema}))}) order by 1, 2""")
    return hashlib.sha256(repr(found).encode()).hexdigest()
