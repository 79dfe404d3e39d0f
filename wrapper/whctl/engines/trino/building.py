"""The build and publish steps of a refresh, on Trino."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from whctl.build import dbt_run
from whctl.build.options import BuildOptions
from whctl.build.selection import Unchanged
from whctl.catalog.irreplaceable import accumulates
from whctl.catalog.nodes import Node
from whctl.catalog.record import Record
from whctl.common.errors import WhctlError
from whctl.common.progress import Progress
from whctl.common.rows import Rows
from whctl.config.project import Project
from whctl.engines.base import Publication, completed
from whctl.engines.trino.cluster import Cluster, ClusterError, Place, columns_of, place_of
from whctl.engines.trino.freezing import is_frozen
from whctl.engines.trino.irreplaceable import move_to_their_models
from whctl.engines.trino.maintenance import compact, expire
from whctl.engines.trino.preparing import clear_scratch
from whctl.engines.trino.publishing import publish
from whctl.engines.trino.record import RECORD, TrinoRecord, definitions_now, read_record
from whctl.engines.trino.restoring import go_back, restore_histories, save_restore_point, saving
from whctl.engines.trino.shipping import all_shipped
from whctl.engines.trino.tables import OF_RECORDS, Tables, places_of, relations_around, snapshot_new_columns
from whctl.engines.trino.views import is_complete
from whctl.landing.store import open_landing


class TrinoPublication(Publication):
    """dbt builds in place. There is no copy to make, since readers are pinned to the snapshots that they see."""

    def __init__(self, project: Project) -> None:
        self.project, self.cluster = project, Cluster(project)

    @cached_property
    def last(self) -> TrinoRecord | None:
        record = self._record
        return record if record.load and is_complete(self.cluster, record) and not self._tables.gone() else None

    @cached_property
    def _record(self) -> TrinoRecord:
        return read_record(self.cluster)

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.cluster, self._record)

    def build_and_publish(
        self, inputs: Record, progress: Progress, options: BuildOptions, *, has_only_grown: bool
    ) -> dbt_run.Built:
        try:
            with saving():
                return self._build_and_publish(inputs, progress, options, has_only_grown)
        except WhctlError:
            with suppress(ClusterError):  # the next build then does it
                go_back(self.cluster, read_record(self.cluster), progress.warn)
            raise

    def _build_and_publish(
        self, inputs: Record, progress: Progress, options: BuildOptions, has_only_grown: bool
    ) -> dbt_run.Built:
        cluster, before, is_shown = self.cluster, self._record, bool(self.last)
        with open_landing(self.project, read_only=True) as con:
            logs = all_shipped(con)
        is_append_only = (
            has_only_grown
            and before.code == inputs.code
            and not (options.full_refresh or before.restore_point or self._tables.moved)
            and before.definitions == definitions_now(cluster, before)
        )
        tables = self._restored(progress)
        same = {table for table, shipped in logs.items() if before.logs.get(table) == shipped}
        if is_shown:  # otherwise a view may still show the load before
            written = _written(tables.there, before.nodes, logs)
            before.expired_at = expire(cluster, written - tables.moved, before.expired_at)

        def before_building(nodes: list[Node]) -> None:
            save_restore_point(cluster, before, tables, nodes)
            if not is_append_only:
                move_to_their_models(cluster, before, nodes, progress.warn)

        built = dbt_run.build(
            self.project,
            self.project.draft,
            progress,
            options,
            is_append_only=is_append_only,
            unchanged=Unchanged(before, same)
            if options.skips_untouched(before, is_append_only=is_append_only)
            else None,
            on_parsed=before_building,
            sample_rows=self._sample_rows,
        )
        progress.step("Publishing")
        record = completed(inputs, built)
        there = relations_around(cluster, places_of(record.nodes, logs))
        if set(filter(is_frozen, there)) - {place_of(pin.place) for pin in before.pins}:
            before = read_record(cluster)  # dbt dropped a table, and readers were switched to its copy
        clear_scratch(cluster, there)
        snapshot_new_columns(cluster, [place for place in _may_be_altered(built) if there.get(place) == "table"])
        compact(cluster, filter(_is_added_to, _written(there, record.nodes, logs)))
        has_same_views = is_append_only and not any(
            "view" in n.materialized and n.id in built.queries for n in built.nodes
        )
        published = TrinoRecord(
            **vars(record),
            definitions=before.definitions if has_same_views else definitions_now(cluster, record),
            logs=logs,
            expired_at=before.expired_at if before.load else time.time(),
        )
        publish(cluster, before, built.nodes, published, there, is_append_only=is_append_only, is_shown=is_shown)
        return built

    def _restored(self, progress: Progress) -> Tables:
        """Takes back what a killed refresh did, and what plain dbt did to the histories."""
        tables = self._tables
        if self._record.restore_point:
            go_back(self.cluster, self._record, progress.warn)
            tables = Tables(self.cluster, self._record)
        return Tables(self.cluster, self._record) if restore_histories(self.cluster, self._record, tables) else tables

    def _sample_rows(self, rows: str) -> Rows:
        with self.cluster.cursor(f"select * from {rows}", as_text=True) as cursor:
            found = cursor.fetchall()
            return Rows(list(columns_of(cursor)), found)


def _may_be_altered(built: dbt_run.Built) -> set[Place]:
    """dbt adds and drops columns of its own kinds of table that keep their rows. A hook may do so anywhere."""
    return {
        place_of(node.relation)
        for node in built.nodes
        if (node.id in built.queries and accumulates(node)) or (built.hooks and node.type != "source")
    }


def _is_added_to(place: Place) -> bool:
    """The others are written whole each time."""
    return place[0] != "landing__whctl" and place != RECORD and not is_frozen(place)


def _written(there: Mapping[Place, str], nodes: list[dict[str, Any]], logs: Iterable[str]) -> set[Place]:
    """Returns the tables that whctl and dbt write: these nodes', the change logs, and the records."""
    own = places_of(nodes, logs)
    return {place for place, kind in there.items() if kind == "table" and (place in own or place[0] in OF_RECORDS)}
