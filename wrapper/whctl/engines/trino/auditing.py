"""What `whctl audit` needs of Trino. Its comparisons run in the cluster, on the tables that were published."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from whctl.catalog.graph import Graph
from whctl.catalog.stars import resolved_by_kit, with_resolved
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.config.project import Project
from whctl.engines.base import Mismatch
from whctl.engines.published import Published
from whctl.engines.sql_runner import SqlRunner
from whctl.engines.trino.archive import ReadOnlyArchive
from whctl.engines.trino.cluster import SCRATCH, Cluster, ClusterError
from whctl.engines.trino.reading import published_record
from whctl.engines.trino.shipping import Shipped, shipped, totals
from whctl.landing.landed_schema import LandedSchema, landed_schemas
from whctl.landing.store import open_landing

_NAME = r'\w+\.(?:"(?:[^"]|"")*"|\w+)'
_AGREEMENT = re.compile(rf"""'(?:[^']|'')*'|({_NAME}) is not distinct from ({_NAME})(?![\w.(])""")


class TrinoRunner(SqlRunner):
    errors = (ClusterError,)

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self._kept = cluster, []

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.cluster.rows(_AGREEMENT.sub(_hashable, query))

    def columns(self, relation: str) -> dict[str, str]:
        return self.cluster.columns(f"{relation} as described")

    def keep(self, query: str) -> str:
        self._kept.append(self.cluster.name(SCRATCH, f"audit_{len(self._kept)}"))
        self.rows(f"create or replace table {self._kept[-1]} as {query}")
        return self._kept[-1]

    def key_text(self, columns: Sequence[str]) -> str:
        return f"json_format(cast(array[{sql.listed(f'cast({column} as varchar)' for column in columns)}] as json))"


def _hashable(found: re.Match[str]) -> str:
    """Rewrites `is not distinct from` as an equality, as the kit's `whctl_agrees` does.

    Trino would otherwise try every pair of rows.
    """
    return (
        " = ".join(f"if({name} is null, array[], array[{name}])" for name in found.groups()) if found[1] else found[0]
    )


class PublishedOnTrino(Published):
    runner: TrinoRunner

    def whole_log(self, table_id: str) -> str:
        return self.runner.cluster.landed(*self.schemas[table_id].place)


@contextmanager
def open_published(project: Project) -> Iterator[PublishedOnTrino]:
    """Opens the published warehouse for an audit.

    Staging views read the logs as they are now, so it refuses if anything landed or built is not yet published.
    """
    cluster = Cluster(project)
    record = published_record(cluster)
    with open_landing(project, read_only=True) as con:
        schemas = landed_schemas(con)
        is_behind = sql.value(con, "select count(*) from _whctl.seals where batch_id > ?", record.last_batch_id)
    built = "select node, state from {} order by 1"
    progress = cluster.rows(built.format(record.others["progress"].rows(cluster)))
    if (
        is_behind
        or not (record.at and record.code)
        or record.restore_point
        or progress != cluster.rows(built.format("_whctl.progress"))
    ):
        raise WhctlError(
            "On Trino, audit needs all that was landed or built to be published. Run `whctl refresh --no-extract`."
        )
    resolved = resolved_by_kit(cluster.rows, *(record.others[name].rows(cluster) for name in ("stars", "progress")))
    nodes = with_resolved(record.nodes, resolved)
    for node in nodes:
        if node.relation[0] == "landing":
            node.relation = [cluster.catalog, f"landing_{node.relation[1]}", node.relation[2]]
    graph = Graph(nodes, landed_keys={table_id: schema.key for table_id, schema in schemas.items()})
    yield PublishedOnTrino(TrinoRunner(cluster), graph, schemas, record.last_batch_id, set(), ReadOnlyArchive(cluster))


def check_shipped(con: sql.Connection, project: Project, schema: LandedSchema) -> list[Mismatch]:
    """Compares an Iceberg log with the count and the checksum that the landing noted as it wrote there."""
    cluster, note = Cluster(project), shipped(con, schema) or Shipped()
    count, checksum = totals(cluster, con, schema, "true")
    if (count, checksum) == (note.row_count, note.checksum):
        return []
    is_edited = count == note.row_count
    what = "its rows were edited" if is_edited else f"{note.row_count:,} rows were landed, and it has {count:,}"
    way_out = "Roll the table back to the snapshot before that change, which its `$snapshots` lists."
    return [Mismatch(f"{cluster.landed(*schema.place)} is not as it landed: {what}", way_out)]
