"""What plain dbt commands need before they can work."""

import sys

from whctl.common.errors import WhctlError
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.sources import load_tables
from whctl.extract.runner.one_table import ExtractOptions
from whctl.extract.runner.run import extract, raise_failures
from whctl.landing.archive import Archive
from whctl.landing.landed_schema import extracted_with
from whctl.landing.store import open_landing


def land_what_is_missing(project: Project, archive: Archive) -> None:
    """Extracts each table that is not landed as it is declared now, as in a fresh clone or after a new column."""
    landed = {}
    if project.landing.exists():
        with open_landing(project, read_only=True) as con:
            landed = extracted_with(con)
    tables = load_tables(project)
    missing = [table for table in tables if landed.get(table.id) != table.fingerprint()]
    if missing or not project.landing.exists():
        with project_lock(project, "dbt"):
            results = extract(project, tables, missing, ExtractOptions(archive=archive), Warnings())
        raise_failures(results)
        if skipped := [f"{result.label} ({result.skipped})" for result in results if result.skipped]:
            raise WhctlError(f"Not extracted yet: {', '.join(skipped)}. Run `whctl extract --ignore-schedule`.")


class Warnings:
    def step(self, text: str) -> None:
        """Prints nothing, since dbt shows its own progress."""

    def warn(self, text: str) -> None:
        print(f"whctl: {text}", file=sys.stderr)
