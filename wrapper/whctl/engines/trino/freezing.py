"""Copies of rows that readers or a restore point need, and that the table or view in dbt's schema cannot keep for them."""

from dataclasses import replace

from whctl.engines.trino.cluster import Cluster, Place, place_of
from whctl.engines.trino.record import Pinned, read_record, snapshots_now, write_record
from whctl.engines.trino.tables import Tables, copy_rows
from whctl.engines.trino.views import switch

_PREFIX = "frozen_"


def frozen(name: str) -> Place:
    return "_whctl", f"{_PREFIX}{name}"


def is_frozen(place: Place) -> bool:
    return place == frozen(place[1].removeprefix(_PREFIX))


def freeze_before_drop(cluster: Cluster, place: Place) -> None:
    """Copies the snapshots of this table that the record names, and points readers and the record at the copies.

    They would be lost with the table. If a view took its place, Trino would show that, whatever snapshot was asked for.
    """
    before = read_record(cluster)
    named = (*before.views.values(), *(each.pin for each in before.restore_point))
    if not (pins := {pin.snapshot: pin for pin in named if pin and place_of(pin.place) == place}):
        return
    gone, copies = Tables(cluster, before).gone(pins.values()), dict[int, Pinned]()
    for pin in (pin for pin in pins.values() if pin not in gone):
        copy_rows(cluster, pin, into := frozen(f"snapshot_{abs(pin.snapshot)}"))
        columns = cluster.columns(cluster.name(*into))
        copies[pin.snapshot] = Pinned(list(into), snapshots_now(cluster, [into])[into], columns)
    record = replace(
        before,
        code="",  # the table that takes its place is not the published one, though nothing that is pinned has moved
        views={name: copies.get(pin.snapshot, pin) for name, pin in before.views.items()},
        restore_point=[
            replace(each, pin=each.pin and copies.get(each.pin.snapshot, each.pin)) for each in before.restore_point
        ],
    )
    if record.views == before.views:
        write_record(cluster, record)
    else:
        switch(cluster, before, record)
