"""The dbt-duckdb plugin that profiles.yml names. It attaches the landing and runs the kit's Python, so plain dbt works."""

import os
import threading
from pathlib import Path
from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin

from whctl.build.dbt_compat import as_dbt_errors, running_for
from whctl.build.plain_dbt import land_what_is_missing
from whctl.build.tasks.run import run_task
from whctl.catalog.kit_tables import create_kit_tables
from whctl.catalog.views import restore_views
from whctl.common import sql
from whctl.config.project import find_project
from whctl.config.target import PRIVATE_COPY, PRIVATE_LANDING
from whctl.landing.archive import Archive
from whctl.landing.copies import start_development
from whctl.landing.store import check_format, require_no_history


class Plugin(BasePlugin):
    _thread = threading.local()

    def update_connection_config(self, creds: Any, config: dict[str, Any]) -> None:
        """Chooses the file: a refresh's private copy, whatever the profile says, or else the profile's, from the project.

        dbt-duckdb would take a relative path from the working directory, and make a second warehouse there.
        """
        if PRIVATE_COPY in os.environ:
            creds.path = os.environ[PRIVATE_COPY]
        else:
            with as_dbt_errors():
                project = find_project(*running_for())
                start_development(project)
            if project.is_secondary:
                project.warehouse.parent.mkdir(parents=True, exist_ok=True)
        if creds.path.endswith(".duckdb"):
            creds.path = str(running_for()[0] / creds.path)

    def configure_connection(self, conn: sql.Connection) -> None:
        if sql.value(conn, "select count(*) from duckdb_databases() where database_name = 'landing'"):
            return
        with as_dbt_errors():
            sql.limit_memory(conn)
            if not (landing := os.environ.get(PRIVATE_LANDING)):
                project = find_project(*running_for())
                if not project.landing.exists():
                    require_no_history(conn)
                land_what_is_missing(project, Archive())
                landing = str(project.landing)
            sql.attach(conn, Path(landing), "landing")
            check_format(conn)
        sql.ignore_machine_locale(conn)
        create_kit_tables(conn)
        if PRIVATE_COPY not in os.environ:
            restore_views(conn)
            conn.execute("delete from _whctl.columns")  # it may give a column another meaning

    def configure_cursor(self, cursor: sql.Connection) -> None:
        """Remembers the thread's cursor, since only that one sees the scratch tables of the model that it builds."""
        self._thread.cursor = cursor

    def store(self, target_config: Any) -> None:
        call = target_config.config
        with as_dbt_errors(f"{call['model']}: "):
            run_task(self._thread.cursor, call)
