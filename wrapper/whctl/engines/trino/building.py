"""The build and publish steps of a refresh, on Trino."""

from functools import cached_property, partial

from whctl.build import dbt_run
from whctl.build.options import BuildOptions
from whctl.catalog.record import Record
from whctl.common.progress import Progress
from whctl.common.rows import Rows
from whctl.config.project import Project
from whctl.engines.base import Publication, completed
from whctl.engines.trino.cluster import Cluster, columns_of
from whctl.engines.trino.publishing import (
    freeze_tables_becoming_views,
    is_complete,
    publish,
    read_record,
    restore_histories,
)


class TrinoPublication(Publication):
    """dbt builds in place. There is no copy to make, since readers are pinned to the snapshots that they see."""

    def __init__(self, project: Project) -> None:
        self.project, self.cluster = project, Cluster(project)

    @cached_property
    def last(self) -> Record | None:
        record = read_record(self.cluster)
        return record if record.load and is_complete(self.cluster, record) else None

    def build_and_publish(
        self, inputs: Record, progress: Progress, options: BuildOptions, *, has_only_grown: bool
    ) -> dbt_run.Built:
        before = read_record(self.cluster)
        restore_histories(self.cluster, before)
        built = dbt_run.build(
            self.project,
            self.project.draft,
            progress,
            options,
            is_append_only=False,
            on_parsed=partial(freeze_tables_becoming_views, self.cluster, before),
            sample_rows=self._sample_rows,
        )
        progress.step("Publishing")
        publish(self.cluster, before, built.nodes, completed(inputs, built))
        return built

    def _sample_rows(self, rows: str) -> Rows:
        with self.cluster.cursor(f"select * from {rows}", as_text=True) as cursor:
            found = cursor.fetchall()
            return Rows(list(columns_of(cursor)), found)
