"""Keeps Iceberg tables quick and small: each write adds a snapshot, and files that every later read must open."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from whctl.engines.trino.cluster import STATEMENTS_AT_ONCE, Cluster, Place

_MOST_SMALL_FILES, _SMALL_BYTES = 12, 64 << 20
"""A table is compacted when one partition's folder has more small files than this."""
_SLACK = 1.25
"""Snapshots are expired once the oldest is this many times as old as is kept, so that a table needs it seldom."""


def compact(cluster: Cluster, tables: Iterable[Place]) -> None:
    """Merges small files, and applies deletes. That makes a new snapshot with the same rows, so it comes before pinning."""
    folders = f"select count(*) as files from {{}} where file_size_in_bytes < {_SMALL_BYTES} group by regexp_extract(file_path, '.*/')"
    _execute(cluster, tables, "$files", f"select max(files) > {_MOST_SMALL_FILES} from ({folders})", "optimize")


def expire(cluster: Cluster, tables: Iterable[Place]) -> None:
    """Deletes old snapshots with their files. Iceberg keeps the current one, so give only tables in which that is the published one."""
    seconds = round(cluster.keep_snapshots_days * 86400)
    is_due = (
        f"select count(*) > 1 and min(committed_at) < date_add('second', -{round(seconds * _SLACK)}, now()) from {{}}"
    )
    _execute(cluster, tables, "$snapshots", is_due, f"expire_snapshots(retention_threshold => '{seconds}s')")


def _execute(cluster: Cluster, tables: Iterable[Place], metadata: str, is_due: str, procedure: str) -> None:
    """Runs the procedure on each table of which `is_due`, a query of one of its metadata tables, says so."""
    found = cluster.row_of_each({place: is_due.format(cluster.name(place[0], place[1] + metadata)) for place in tables})
    statements = [f"alter table {cluster.name(*place)} execute {procedure}" for place, (due,) in found.items() if due]
    with ThreadPoolExecutor(STATEMENTS_AT_ONCE) as pool:
        list(pool.map(cluster.rows, statements))
