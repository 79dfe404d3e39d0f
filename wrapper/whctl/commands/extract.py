"""`whctl extract`: lands the sources' changes, and builds nothing."""

from collections.abc import Sequence
from dataclasses import replace

from whctl.common.progress import Progress
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.extract.runner import run
from whctl.extract.runner.one_table import Extracted, ExtractOptions
from whctl.landing.copies import start_development


def extract(
    project: Project, tables: Sequence[Table], chosen: Sequence[Table], options: ExtractOptions, progress: Progress
) -> list[Extracted]:
    with project_lock(project, "whctl extract"):
        start_development(project)
        return run.extract(project, tables, chosen, replace(options, archive=engine_for(project).archive()), progress)
