"""The build and publish steps of a refresh, on Trino."""

from functools import partial
from types import TracebackType
from typing import Self

from whctl.build import dbt_run
from whctl.config.project import Project
from whctl.progress import Progress
from whctl.trino.cluster import Cluster
from whctl.trino.publishing import publish, read_record, restore_histories, spare_from_views


class TrinoPublication:
    """There is no copy to make, since readers are pinned to what they see."""

    def __init__(self, project: Project) -> None:
        self.project, self.cluster = project, Cluster(project)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        pass

    def signature(self) -> str:
        return f"{self.cluster.catalog} {read_record(self.cluster).load}"

    def build_and_publish(self, last_batch_id: int, progress: Progress, *, full_refresh: bool) -> dbt_run.Built:
        before = read_record(self.cluster)
        restore_histories(self.cluster, before)
        built = dbt_run.build(
            self.project,
            self.project.draft,
            progress,
            full_refresh=full_refresh,
            is_append_only=False,
            on_parsed=partial(spare_from_views, self.cluster, before),
        )
        progress.step("Publishing")
        publish(self.cluster, before, built.nodes, last_batch_id)
        return built
