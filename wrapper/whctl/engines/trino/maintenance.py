"""Keeps Iceberg tables quick and small: each write adds a snapshot, and files that every later read must open."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from whctl.engines.trino.cluster import STATEMENTS_AT_ONCE, Cluster, Place

_MOST_SMALL_FILES, _SMALL_BYTES = 12, 64 << 20
"""A table is compacted when one partition's folder has more small files than this."""
_SLACK = 0.25
"""Old snapshots are looked for again after this share of the time for which they are kept."""


def compact(cluster: Cluster, tables: Iterable[Place]) -> None:
    """Merges small files, and applies deletes. That makes a new snapshot with the same rows, so it comes before pinning."""
    folders = f"select count(*) as files from {{}} where file_size_in_bytes < {_SMALL_BYTES} group by regexp_extract(file_path, '.*/')"
    _execute(cluster, tables, "$files", f"select max(files) > {_MOST_SMALL_FILES} from ({folders})", "optimize")


def expire(cluster: Cluster, tables: Iterable[Place], last_time: float) -> float:
    """Deletes old snapshots with their files, if that is due, and returns when it was last done.

    Iceberg keeps the current snapshot, so give only tables in which that is the published one.
    """
    seconds, now = round(cluster.keep_snapshots_days * 86400), time.time()
    if 0 <= now - last_time < seconds * _SLACK:
        return last_time
    is_due = f"select count(*) > 1 and min(committed_at) < date_add('second', -{seconds}, now()) from {{}}"
    _execute(cluster, tables, "$snapshots", is_due, f"expire_snapshots(retention_threshold => '{seconds}s')")
    return now


def _execute(cluster: Cluster, tables: Iterable[Place], metadata: str, is_due: str, procedure: str) -> None:
    """Runs the procedure on each table of which `is_due`, a query of one of its metadata tables, says so."""
    found = cluster.row_of_each({place: is_due.format(cluster.name(place[0], place[1] + metadata)) for place in tables})
    statements = [f"alter table {cluster.name(*place)} execute {procedure}" for place, (due,) in found.items() if due]
    with ThreadPoolExecutor(STATEMENTS_AT_ONCE) as pool:
        list(pool.map(cluster.rows, statements))
