"""The build and publish steps of a refresh, on Trino."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any

from whctl.build import dbt_run
from whctl.build.options import BuildOptions
from whctl.build.selection import Unchanged
from whctl.catalog.record import Record
from whctl.common.progress import Progress
from whctl.common.rows import Rows
from whctl.config.project import Project
from whctl.engines.base import Publication, completed
from whctl.engines.trino.cluster import SCRATCH, Cluster, Place, columns_of, place_of
from whctl.engines.trino.maintenance import compact, expire
from whctl.engines.trino.preparing import clear_scratch
from whctl.engines.trino.publishing import freeze_tables_becoming_views, is_frozen, publish, restore_histories
from whctl.engines.trino.record import RECORD, TrinoRecord, definitions_now, read_record, snapshots_now
from whctl.engines.trino.shipping import all_shipped
from whctl.engines.trino.views import is_complete
from whctl.landing.store import open_landing

_OF_RECORDS = ("_whctl", "landing__whctl")


class TrinoPublication(Publication):
    """dbt builds in place. There is no copy to make, since readers are pinned to the snapshots that they see."""

    def __init__(self, project: Project) -> None:
        self.project, self.cluster = project, Cluster(project)

    @cached_property
    def last(self) -> TrinoRecord | None:
        record = read_record(self.cluster)
        return record if record.load and is_complete(self.cluster, record) else None

    def build_and_publish(
        self, inputs: Record, progress: Progress, options: BuildOptions, *, has_only_grown: bool
    ) -> dbt_run.Built:
        cluster, before = self.cluster, self.last or read_record(self.cluster)
        with open_landing(self.project, read_only=True) as con:
            logs = all_shipped(con)
        there, pinned = self._relations(before.nodes, logs), {place_of(pin.place): pin.snapshot for pin in before.pins}
        now = snapshots_now(cluster, (place for place in pinned if there.get(place) == "table"))
        if moved := {place for place, snapshot in pinned.items() if now.get(place) != snapshot}:
            restore_histories(cluster, before, now)
        is_append_only = (
            has_only_grown
            and before.code == inputs.code
            and not (options.full_refresh or moved)
            and before.definitions == definitions_now(cluster, before)
        )
        same = {table for table, shipped in logs.items() if before.logs.get(table) == shipped}
        if self.last:  # otherwise a view may still show the load before
            before.expired_at = expire(cluster, _written(there, before.nodes, logs) - moved, before.expired_at)
        built = dbt_run.build(
            self.project,
            self.project.draft,
            progress,
            options,
            is_append_only=is_append_only,
            unchanged=Unchanged(before, same)
            if options.skips_untouched(before, is_append_only=is_append_only)
            else None,
            on_parsed=partial(freeze_tables_becoming_views, cluster, before),
            sample_rows=self._sample_rows,
        )
        progress.step("Publishing")
        record = completed(inputs, built)
        there = self._relations(record.nodes, logs)
        clear_scratch(cluster, there)
        compact(cluster, filter(_is_added_to, _written(there, record.nodes, logs)))
        has_same_views = is_append_only and not any(
            "view" in n.materialized and n.id in built.queries for n in built.nodes
        )
        published = TrinoRecord(
            **vars(record),
            definitions=before.definitions if has_same_views else definitions_now(cluster, record),
            logs=logs,
            expired_at=before.expired_at,
        )
        publish(cluster, before, built.nodes, published, there, is_append_only=is_append_only, is_shown=bool(self.last))
        return built

    def _relations(self, nodes: list[dict[str, Any]], logs: Iterable[str]) -> dict[Place, str]:
        schemas = {schema for schema, _ in _places(nodes, logs)}
        return self.cluster.relations(*schemas, *_OF_RECORDS, SCRATCH, self.cluster.schema)

    def _sample_rows(self, rows: str) -> Rows:
        with self.cluster.cursor(f"select * from {rows}", as_text=True) as cursor:
            found = cursor.fetchall()
            return Rows(list(columns_of(cursor)), found)


def _is_added_to(place: Place) -> bool:
    """The others are written whole each time."""
    return place[0] != "landing__whctl" and place != RECORD and not is_frozen(place)


def _places(nodes: list[dict[str, Any]], logs: Iterable[str]) -> set[Place]:
    own = {place_of(node["relation"]) for node in nodes if node["materialized"] != "source"}
    return own | {place_of(f"landing_{table}".split(".", 1)) for table in logs}


def _written(there: Mapping[Place, str], nodes: list[dict[str, Any]], logs: Iterable[str]) -> set[Place]:
    """Returns the tables that whctl and dbt write: these nodes', the change logs, and the records."""
    own = _places(nodes, logs)
    return {place for place, kind in there.items() if kind == "table" and (place in own or place[0] in _OF_RECORDS)}
