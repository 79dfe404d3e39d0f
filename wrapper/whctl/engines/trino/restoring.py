"""Takes back what a build that was never published did to the tables, since dbt builds in place on Trino."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from whctl.catalog.nodes import History, Node, node_from
from whctl.common import sql
from whctl.engines.trino.cluster import SCRATCH, Cluster, Place, place_of
from whctl.engines.trino.freezing import is_frozen
from whctl.engines.trino.record import (
    RECORD,
    Pinned,
    Saved,
    TrinoRecord,
    definitions_now,
    read_record,
    snapshots_now,
    write_record,
)
from whctl.engines.trino.tables import Tables, copy_rows

_saved: list[set[Place]] = []
"""While a refresh builds in this process, the places that its restore point has."""


@contextmanager
def saving() -> Iterator[None]:
    """Is around the build of a refresh."""
    _saved.append(set())
    try:
        yield
    finally:
        _saved.pop()


def save_restore_point(cluster: Cluster, record: TrinoRecord, tables: Tables, nodes: list[Node]) -> None:
    """Adds to the record where each table of the models and the kit stands. The record of the next publish has no restore point."""
    built = (
        node for node in (*map(node_from, record.nodes), *nodes) if node.materialized not in ("source", "ephemeral")
    )
    _save(
        cluster, record, {place_of(node.relation) for node in built} | set(filter(_is_the_kits, tables.there)), tables
    )


def is_unsaved(place: Place) -> bool:
    """Whether a refresh is building, and has not saved this table, as when a hook writes to one of its own.

    The rows that a test failed on are left for the user to see.
    """
    is_exempt = place[0] in ("_whctl", SCRATCH) or place[0].endswith("dbt_test__audit")
    return bool(_saved) and place not in _saved[-1] and not is_exempt


def add_to_restore_point(cluster: Cluster, place: Place) -> None:
    _save(cluster, read_record(cluster), {place})


def _save(cluster: Cluster, record: TrinoRecord, places: set[Place], seen: Tables | None = None) -> None:
    there, snapshots = (dict(seen.there), dict(seen.snapshots)) if seen else ({}, {})
    if unseen := {schema for schema, _ in places} - {schema for schema, _ in there}:
        there |= cluster.relations(*unseen)
    snapshots |= snapshots_now(cluster, (each for each in places - snapshots.keys() if there.get(each) == "table"))
    columns = {pin.snapshot: pin.columns for pin in record.pins}
    for place in places:
        pin = Pinned(list(place), found, columns.get(found, {})) if (found := snapshots.get(place)) else None
        record.restore_point.append(Saved(list(place), pin, was_view=there.get(place) == "view"))
    write_record(cluster, record)
    _saved[-1] |= places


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
        _put_back(cluster, record, tables, pins)
        for place, kind in tables.there.items():
            if _was_made_since(saved.get(place), place, kind):
                cluster.rows(f"drop {kind} {cluster.name(*place)}")
    if record.definitions != definitions_now(cluster, record):
        record.code = ""  # so that the next refresh makes the views again
    record.restore_point = []
    write_record(cluster, record)


def _was_made_since(saved: Saved | None, place: Place, kind: str) -> bool:
    """The restore point has every table that the kit had. Any other that it lacks is someone else's."""
    if not saved:
        return _is_the_kits(place)
    is_still_a_view = saved.was_view and kind == "view"
    return not (saved.pin or is_still_a_view)


def _put_back(cluster: Cluster, record: TrinoRecord, tables: Tables, pins: dict[Place, Pinned]) -> None:
    """A rollback keeps a table's present columns, and reads one that was dropped and made again as null. So such a table is copied."""
    columns = cluster.columns_of_each(pins.keys())

    def has_other_columns(place: Place, pin: Pinned) -> bool:
        earlier = pin.columns or (columns[place] if tables.is_current(pin) else cluster.columns(pin.rows(cluster)))
        return list(earlier.items()) != list(columns[place].items())

    copied = {place_of(each.place) for each in record.restore_point if each.needs_copy}
    if more := {at for at, pin in pins.items() if at == place_of(pin.place) and has_other_columns(at, pin)} - copied:
        copied |= more
        record.restore_point = [
            replace(each, needs_copy=place_of(each.place) in copied) for each in record.restore_point
        ]
        write_record(cluster, record)
    for place, pin in pins.items():
        if place != place_of(pin.place):  # the build dropped the table, after it was frozen
            if kind := tables.there.get(place):
                cluster.rows(f"drop {kind} {cluster.name(*place)}")
            copy_rows(cluster, pin, place)
        elif place in copied:
            copy_rows(cluster, pin, place)
        elif not tables.is_current(pin):
            cluster.rows(f"call system.rollback_to_snapshot({sql.listed(map(sql.text, place))}, {pin.snapshot})")


def restore_histories(cluster: Cluster, record: TrinoRecord, tables: Tables) -> bool:
    """Puts each history back as it was published, so that plain dbt uses up no surrogate keys. Returns whether any had moved."""
    ids = {node.id for node in map(node_from, record.nodes) if isinstance(node, History)}
    moved = {node: pin for node, pin in record.others.items() if node in ids and not tables.is_current(pin)}
    if not moved or tables.gone([*moved.values(), progress := record.others["progress"]]):
        return False
    table, theirs = cluster.name(*progress.place), f"where node in ({sql.listed(map(sql.text, moved))})"
    cluster.rows(f"delete from {table} {theirs}")
    for pin in moved.values():
        copy_rows(cluster, pin, place_of(pin.place))
    cluster.rows(f"insert into {table} select * from {progress.rows(cluster)} {theirs}")
    return True


def _is_the_kits(place: Place) -> bool:
    return place[0] == "_whctl" and place != RECORD and not is_frozen(place)
