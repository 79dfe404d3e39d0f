"""Does for dbt-trino what `whctl.build.plugin` does for dbt-duckdb, which has hooks for it where dbt-trino has none."""

import os
import re
import tempfile
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from dbt.adapters.trino.connections import TrinoConnectionManager
from dbt.adapters.trino.impl import TrinoAdapter
from dbt.flags import get_flags
from dbt_common.exceptions import DbtRuntimeError

from whctl import sql
from whctl.build.plain_dbt import land_what_is_missing, project_folder
from whctl.build.tasks import run_task
from whctl.config.project import Project, find_project
from whctl.config.target import PRIVATE_COPY
from whctl.errors import WhctlError
from whctl.trino.cluster import Cluster
from whctl.trino.transfer import download, upload

# Two Iceberg commits that change rows of one table fail each other, so dbt's threads take turns at the kit's records.
_WRITES_A_RECORD = re.compile(r"(?:merge into|insert into|delete from|update)\s+_whctl\.")
_recording, _landing = threading.Lock(), threading.Lock()


@cache
def extend_adapter() -> None:
    adapter: Any = TrinoAdapter
    connections: Any = TrinoConnectionManager
    add_query, open_connection = connections.add_query, connections.open

    def add_query_in_turn(self: Any, sql: str, *rest: Any, **more: Any) -> Any:
        with _recording if _WRITES_A_RECORD.search(sql) else nullcontext():
            return add_query(self, sql, *rest, **more)

    def open_after_landing(connection: Any) -> Any:
        if PRIVATE_COPY not in os.environ:
            with _landing:
                _land_once()
        return open_connection(connection)

    connections.add_query = add_query_in_turn
    connections.open = staticmethod(open_after_landing)
    adapter.whctl_task = _run_task
    adapter._available_ |= {"whctl_task"}


def _project() -> Project:
    return find_project(project_folder(), get_flags().TARGET)  # type: ignore[no-untyped-call]


@cache
def _land_once() -> None:
    try:
        land_what_is_missing(_project())
    except WhctlError as error:
        raise DbtRuntimeError(str(error)) from None


def _run_task(_: Any, call: Mapping[str, Any]) -> None:
    """The task works on this machine, on copies of its inputs."""
    try:
        cluster = Cluster(_project())
        with tempfile.TemporaryDirectory(prefix="whctl-") as folder, sql.connect(Path(folder, "task.duckdb")) as con:
            for name, relation in call["tables"].items():
                if name not in call["outputs"]:
                    download(cluster, f"select * from {relation}", con, f"whctl_{name}")
            run_task(con, {**call, "tables": {name: f"whctl_{name}" for name in call["tables"]}})
            for name in call["outputs"]:
                upload(cluster, con, f"from whctl_{name}", call["tables"][name])
    except WhctlError as error:
        raise DbtRuntimeError(f"{call['model']}: {error}") from None
