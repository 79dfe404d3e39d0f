"""The dbt-duckdb plugin that profiles.yml names. It attaches the landing and runs the kit's Python, so plain dbt works."""

import os
import threading
from typing import Any

from dbt.adapters.duckdb.credentials import DuckDBCredentials
from dbt.adapters.duckdb.plugins import BasePlugin
from dbt.adapters.duckdb.utils import TargetConfig
from dbt.flags import get_flags
from dbt_common.exceptions import DbtRuntimeError

from whctl import sql
from whctl.build.kit_tables import create_kit_tables
from whctl.build.plain_dbt import land_what_is_missing, project_folder
from whctl.build.self_contained import restore_views
from whctl.build.tasks import run_task
from whctl.config.project import find_project
from whctl.config.target import PRIVATE_COPY
from whctl.errors import WhctlError
from whctl.landing.store import check_format, require_no_history


class Plugin(BasePlugin):
    _thread = threading.local()

    def update_connection_config(self, creds: DuckDBCredentials, config: dict[str, Any]) -> None:
        """Chooses the file: a refresh's private copy, whatever the profile says, or else the profile's, from the project.

        dbt-duckdb would take a relative path from the working directory, and make a second warehouse there.
        """
        if PRIVATE_COPY in os.environ:
            creds.path = os.environ[PRIVATE_COPY]
        if creds.path.endswith(".duckdb"):
            creds.path = str(project_folder() / creds.path)

    def configure_connection(self, conn: sql.Connection) -> None:
        if sql.value(conn, "select count(*) from duckdb_databases() where database_name = 'landing'"):
            return
        try:
            sql.limit_memory(conn)
            project = find_project(project_folder(), get_flags().TARGET)  # type: ignore[no-untyped-call]
            if PRIVATE_COPY not in os.environ:
                if not project.landing.exists():
                    require_no_history(conn)
                land_what_is_missing(project)
            sql.attach(conn, project.landing, "landing")
            check_format(conn)
        except WhctlError as error:
            raise DbtRuntimeError(str(error)) from None
        sql.ignore_machine_locale(conn)
        create_kit_tables(conn)
        if PRIVATE_COPY not in os.environ:
            restore_views(conn)

    def configure_cursor(self, cursor: sql.Connection) -> None:
        """Each of dbt's threads opens one for the model that it builds, and only that one sees the model's scratch tables."""
        self._thread.cursor = cursor

    def store(self, target_config: TargetConfig) -> None:
        call: Any = target_config.config
        try:
            run_task(self._thread.cursor, call)
        except WhctlError as error:
            raise DbtRuntimeError(f"{call['model']}: {error}") from None
