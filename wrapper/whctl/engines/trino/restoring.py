"""Takes back what a build that was never published did to the tables that keep their rows from one build to the next.

dbt builds in place on Trino. Facts and other tables can be computed again, but snapshots, incremental models and reserved keys cannot.
"""

from collections.abc import Callable, Iterable

from whctl.catalog.nodes import History, Node, node_from
from whctl.common import sql
from whctl.engines.trino.cluster import Cluster, Place, place_of
from whctl.engines.trino.record import Pinned, Saved, TrinoRecord, pins_of, snapshots_now, write_record
from whctl.engines.trino.tables import Tables, copy_rows

_PROGRESS = ("_whctl", "progress")
_RECORDS = ("made_from", "reserved_keys", "key_origins", "ignored_changes")


def keeps_rows(node: Node) -> bool:
    return node.type == "snapshot" or node.materialized == "incremental"


def save_restore_point(cluster: Cluster, record: TrinoRecord, tables: Tables, nodes: list[Node]) -> None:
    """Adds to the record where each such table stands. The record of the next publish has no restore point."""
    owners = dict.fromkeys((_PROGRESS, *(("_whctl", name) for name in _RECORDS)), "") | {
        place_of(node.relation): node.id for node in (*map(node_from, record.nodes), *nodes) if keeps_rows(node)
    }
    snapshots = {place: tables.snapshots[place] for place in owners.keys() & tables.snapshots.keys()}
    if unknown := owners.keys() - snapshots.keys():
        there = cluster.relations(*{schema for schema, _ in unknown})
        snapshots |= snapshots_now(cluster, (place for place in unknown if there.get(place) == "table"))
    pins = pins_of(cluster, snapshots, record)
    record.restore_point = [Saved(list(place), node, pins.get(place)) for place, node in owners.items()]
    write_record(cluster, record)


def go_back(cluster: Cluster, record: TrinoRecord, warn: Callable[[str], None]) -> None:
    """Goes back to the record's restore point, if it has one. If it is cut short, it can be run again."""
    if not record.restore_point:
        return
    tables, saved = Tables(cluster, record), {place_of(each.place): each for each in record.restore_point}
    # A table that someone has dropped is built anew.
    pins = {
        place: each.pin for place, each in saved.items() if each.pin and place_of(each.pin.place) in tables.snapshots
    }
    if expired := tables.gone(pins.values()):
        warn(
            f"The last refresh did not publish, and cannot be taken back, since the snapshots of {'.'.join(expired[0].place)} "
            "were expired. Incremental models and snapshots keep the rows that it gave them."
        )
    else:
        progress = pins.pop(_PROGRESS, None)
        for place in (place for place, each in saved.items() if not each.pin):
            _drop(cluster, tables, place)
        _put_back(cluster, tables, pins)
        if progress and not tables.is_current(progress):
            _put_progress_back(cluster, progress, [each.node for each in saved.values() if each.node])
    record.restore_point = []
    write_record(cluster, record)


def restore_histories(cluster: Cluster, record: TrinoRecord, tables: Tables) -> bool:
    """Puts each history back as it was published, so that plain dbt uses up no surrogate keys. Returns whether any had moved."""
    ids = {node.id for node in map(node_from, record.nodes) if isinstance(node, History)}
    moved = {node: pin for node, pin in record.others.items() if node in ids and not tables.is_current(pin)}
    if not moved or tables.gone([*moved.values(), record.others["progress"]]):
        return False
    _put_progress_back(cluster, record.others["progress"], moved)
    _put_back(cluster, tables, {place_of(pin.place): pin for pin in moved.values()})
    return True


def _put_back(cluster: Cluster, tables: Tables, pins: dict[Place, Pinned]) -> None:
    columns = cluster.columns_of_each(pins.keys())
    for place, pin in pins.items():
        if place != place_of(pin.place):  # the build dropped the table, after it was copied
            _drop(cluster, tables, place)
            copy_rows(cluster, pin, place)
        elif list(columns[place].items()) != list(pin.columns.items()):  # a rollback would keep the new columns
            copy_rows(cluster, pin, place)
        elif not tables.is_current(pin):
            cluster.rows(f"call system.rollback_to_snapshot({sql.listed(map(sql.text, place))}, {pin.snapshot})")


def _put_progress_back(cluster: Cluster, progress: Pinned, nodes: Iterable[str]) -> None:
    if listed := sql.listed(map(sql.text, nodes)):
        table, theirs = cluster.name(*_PROGRESS), f"where node in ({listed})"
        cluster.rows(f"delete from {table} {theirs}")
        cluster.rows(f"insert into {table} select * from {progress.rows(cluster)} {theirs}")


def _drop(cluster: Cluster, tables: Tables, place: Place) -> None:
    if kind := tables.there.get(place):
        cluster.rows(f"drop {kind} {cluster.name(*place)}")
