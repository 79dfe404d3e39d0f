"""The views in `published`, which all switch to a new load together, though Trino has no transaction across tables.

Each shows the Iceberg snapshot that the one row of `_whctl.publication` lists, and fails if that lists none that it knows.
A query reads one state of that row, whenever it read each view's definition. So it sees one load, or fails.
"""

import re
import time
from concurrent.futures import ThreadPoolExecutor

from whctl.common import sql
from whctl.engines.trino.cluster import PUBLISHED, STATEMENTS_AT_ONCE, Cluster, ClusterError
from whctl.engines.trino.record import RECORD, Pinned, TrinoRecord, write_record

SWITCHED = "whctl published another load while this query was starting. Run it again."
_GRACE_SECONDS = 1
"""Spares most queries that are being planned from failing."""


def switch(cluster: Cluster, before: TrinoRecord, record: TrinoRecord, *, is_shown: bool = False) -> None:
    """Teaches each view its new snapshot, replaces the row, and then has each view forget its old one.

    `is_shown` says that the views are known to be those of the record `before`.
    """
    if not before.definitions:  # there is no row yet, or one of format 2, which lists no snapshots
        write_record(cluster, before)
    shown = _snapshots_of(before) if is_shown else _snapshots_shown(cluster)
    changed = [name for name, new in record.views.items() if shown.get(name) != new.snapshot]
    with ThreadPoolExecutor(STATEMENTS_AT_ONCE) as pool:
        has_both = list(
            pool.map(lambda name: _offer(cluster, name, record.views[name], before.views.get(name)), changed)
        )
        time.sleep(_GRACE_SECONDS * any(has_both))
        write_record(cluster, record)
        time.sleep(_GRACE_SECONDS * any(has_both))
        narrowed = (name for name, both in zip(changed, has_both, strict=True) if both)
        list(pool.map(lambda name: show(cluster, name, record.views[name]), narrowed))
    for name in shown.keys() - record.views.keys():
        cluster.rows(f"drop view {cluster.name(PUBLISHED, name)}")


def is_complete(cluster: Cluster, record: TrinoRecord) -> bool:
    """Whether the views are exactly the record's. They are not after a publish that was killed half-way."""
    return _snapshots_shown(cluster) == _snapshots_of(record)


def _snapshots_of(record: TrinoRecord) -> dict[str, int | None]:
    return {name: pin.snapshot for name, pin in record.views.items()}


def _snapshots_shown(cluster: Cluster) -> dict[str, int | None]:
    """Returns the snapshot that each of whctl's views shows, or None for one that must be made again. Users' views have none."""
    texts = cluster.rows(
        f"select table_name, view_definition from information_schema.views where table_schema = '{PUBLISHED}'"
    )
    pins = ((name, SWITCHED in text, re.findall(r"(?i)for version as of (-?\d+)", text)) for name, text in texts)
    return {
        name: int(found[0]) if is_checked and len(found) == 1 else None for name, is_checked, found in pins if found
    }


def _offer(cluster: Cluster, name: str, new: Pinned, old: Pinned | None) -> bool:
    """Returns whether the view has the old snapshot too."""
    if old and old.snapshot != new.snapshot:
        try:
            show(cluster, name, new, old)
        except ClusterError:  # the old snapshot is gone
            pass
        else:
            return True
    show(cluster, name, new)
    return False


def show(cluster: Cluster, name: str, *pins: Pinned) -> None:
    """Makes a view of whichever of these snapshots is published. The first gives the columns their order and types.

    A query fails if it reads a column that the published one lacks, or has with another type.
    """
    columns = dict[str, str]()
    for pin in pins:
        columns |= {column: kind for column, kind in pin.columns.items() if column not in columns}
    cases = " ".join(f"when strpos(snapshots, ',{pin.snapshot},') > 0 then {n}" for n, pin in enumerate(pins, 1))
    choice, row = f"case {cases} else fail({sql.text(SWITCHED)}) end", cluster.name(*RECORD)

    def branch(number: int, pin: Pinned) -> str:
        values = (
            sql.name(column)
            if pin.columns.get(column) == kind
            else f"cast(fail({sql.text(SWITCHED)}) as {kind}) as {sql.name(column)}"
            for column, kind in columns.items()
        )
        return f"select {sql.listed(values)} from {pin.rows(cluster)} where (select {choice} from {row}) = {number}"

    # Trino need not evaluate the choice for a snapshot in which the query finds no rows. This last branch has none either, but
    # always evaluates it, since no condition on its columns can be settled without doing so.
    nulls = sql.listed(f"element_at(cast(array[] as array({kind})), {choice})" for kind in columns.values())
    branches = [*(branch(*each) for each in enumerate(pins, 1)), f"select {nulls} from {row} where {choice} = 0"]
    cluster.rows(f"create or replace view {cluster.name(PUBLISHED, name)} as {' union all '.join(branches)}")
