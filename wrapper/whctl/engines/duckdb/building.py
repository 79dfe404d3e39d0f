"""The build and publish steps of a refresh, on DuckDB."""

from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import duckdb

from whctl.build.dbt_process import DbtProcess
from whctl.build.options import BuildOptions
from whctl.catalog.record import Record
from whctl.catalog.views import restore_views
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import Progress
from whctl.common.rows import Rows
from whctl.common.storage import is_damage
from whctl.config.project import Project
from whctl.config.target import PLUGIN, is_local_file
from whctl.engines.base import Publication, completed
from whctl.engines.duckdb.erasing import (
    blank_unused_reservations,
    compact_in_place,
    drop_working_tables,
    erasures_in,
    has_lost_columns,
    mark_irreplaceable,
)
from whctl.engines.duckdb.publish import WarehouseFile
from whctl.engines.duckdb.record import as_published, restamp, unchanged_tables, write_record
from whctl.landing.seals import require_sealed
from whctl.landing.store import open_landing

if TYPE_CHECKING:
    from whctl.build.dbt_run import Built


class FilePublication(Publication):
    """dbt builds in a private copy of the file, which then takes its place."""

    def __init__(self, project: Project) -> None:
        self.project, self.file, self._dbt = project, WarehouseFile(project), DbtProcess(project)
        self._last: Record | None = None

    @property
    def last(self) -> Record | None:
        return self._last

    def __enter__(self) -> Self:
        self._last = self.file.__enter__().record()
        return self

    def __exit__(self, *_: object) -> None:
        self._dbt.close()
        self.file.__exit__()

    def prepare(self) -> None:
        self._dbt.start()
        self.file.copy_meanwhile()

    def build_and_publish(
        self, inputs: Record, progress: Progress, options: BuildOptions, *, has_only_grown: bool
    ) -> "Built":
        require_private_builds(self.project)
        grown_from = self.last if has_only_grown else None
        if options.has_tests:
            with open_landing(self.project, read_only=True) as con:
                require_sealed(con, after=grown_from.last_batch_id if grown_from else 0)
        is_append_only = bool(
            grown_from and grown_from.code == inputs.code and not (options.full_refresh or options.select)
        )
        build = partial(self._build, inputs, progress, options)
        self.file.copy()
        # Checking reads the whole file. One that is as it was published is trusted until a build stumbles on it.
        if options.full_refresh or (self.project.warehouse.exists() and not self.last):
            self.file.leave_damage_out(progress)
        try:
            built = build(is_append_only)
        except (WhctlError, duckdb.Error) as error:
            if not is_damage(error):
                raise
            self.file.copy()
            if not self.file.leave_damage_out(progress):
                raise
            built = build(False)
        self.file.publish()
        return built

    def _build(self, inputs: Record, progress: Progress, options: BuildOptions, is_append_only: bool) -> "Built":
        from whctl.build.selection import Unchanged
        from whctl.changes.recording import drop_earlier_rows
        from whctl.engines.duckdb.describing import describe_columns, is_described
        from whctl.engines.duckdb.journaling import add_to_journal
        from whctl.engines.duckdb.leftovers import Leftovers
        from whctl.engines.duckdb.masking import mask_kept_rows
        from whctl.engines.duckdb.self_contained import take_out, views_to_take_out

        project, draft = self.project, self.file.draft
        leftovers = Leftovers(draft, progress)
        if is_append_only:
            leftovers.note_unchanged(self.file.published)
        is_erasing = (
            bool(inputs.erasures) and not is_append_only and draft.exists() and erasures_in(draft) != inputs.erasures
        )
        if is_erasing and options.select:
            raise WhctlError(
                "Values have been erased from the landing, so every model must be built. Leave --select out."
            )
        if is_erasing:
            mask_kept_rows(project, draft, progress)
            drop_working_tables(draft)
        if options.keeps_irreplaceable and draft.exists():
            with sql.connect(draft) as con:
                mark_irreplaceable(con, keeps_rows=True)
        unchanged = None
        skips_untouched = options.skips_untouched(self.last, is_append_only=is_append_only)
        if (options.select or skips_untouched) and draft.exists():
            with sql.connect(draft) as con:
                sql.attach(con, project.landing, "landing")
                if (last := as_published(con, draft.stem)) and (options.select or is_described(con)):
                    unchanged = Unchanged(last, unchanged_tables(con, last))
                    restore_views(con)
        built = self._dbt.build(
            progress,
            None if is_append_only else leftovers.before_build,
            warehouse=draft,
            options=options,
            is_append_only=is_append_only,
            unchanged=unchanged,
            sample_rows=partial(_sample_rows, draft, project.landing),
        )
        progress.step("Publishing")
        with sql.connect(draft) as con:
            if not (skips_untouched and unchanged):
                leftovers.drop(con, built.nodes, built.statements)
            views = views_to_take_out(con)
        with chdir(project.root), sql.connect(draft) as con:
            sql.attach(con, project.landing, "landing")
            if built.hooks or not (is_append_only and is_described(con)):
                describe_columns(con, project, built)
            take_out(con, views, built.nodes)
            if options.select:
                restamp(con)
            record = write_record(con, completed(inputs, built))
            with self.file.attached(con) as replaced:
                months = add_to_journal(con, project, record, built, replaced, is_untouched=bool(self.last))
                has_lost = bool(replaced and not is_append_only and has_lost_columns(con, replaced))
            if is_erasing:
                drop_earlier_rows(con)
                blank_unused_reservations(con)
            con.execute("checkpoint")
        if is_erasing or has_lost:
            compact_in_place(draft)
        return replace(built, earlier_months=months)


def require_private_builds(project: Project) -> None:
    """Refuses an output under which dbt would not build in the private copy."""
    target = project.target
    if PLUGIN not in str(target.output.get("plugins")):
        raise ConfigError(
            f"profiles.yml, in the project's folder, must give its output the plugin {PLUGIN}, or dbt would build in the "
            "published warehouse. `whctl init` in an empty folder writes one to copy."
        )
    if not target.file or not is_local_file(target.file):
        raise ConfigError(f"profiles.yml: the `path` of {target.name} must name a file on this machine to publish to.")


def _sample_rows(warehouse: Path, landing: Path, rows: str) -> Rows:
    with sql.connect(warehouse, read_only=True) as con:
        sql.attach(con, landing, "landing")
        result = con.execute(f"select cast(columns(*) as varchar) from {rows}")
        return Rows([column[0] for column in result.description], result.fetchall())
