"""Does for dbt-trino what `whctl.build.plugin` does for dbt-duckdb, which has hooks for it where dbt-trino has none."""

import os
import re
import tempfile
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from whctl.build.dbt_compat import as_dbt_errors, extend_adapter, running_for
from whctl.build.plain_dbt import Warnings, land_what_is_missing
from whctl.build.tasks.run import run_task
from whctl.common import sql
from whctl.config.lock import lock_holder, project_lock
from whctl.config.project import find_project
from whctl.config.target import PRIVATE_COPY
from whctl.engines.trino.archive import IcebergArchive
from whctl.engines.trino.cluster import SCRATCH, Cluster, place_of
from whctl.engines.trino.freezing import freeze_before_drop
from whctl.engines.trino.record import read_record
from whctl.engines.trino.restoring import add_to_restore_point, go_back, is_unsaved
from whctl.engines.trino.transfer import download, upload

_WRITES_A_RECORD = re.compile(r"(?:merge into|insert into|delete from|update)\s+_whctl\.")
_PART = r'"(?:[^"]|"")+"|\w+'
_WRITES = re.compile(
    r"(?i)\b((?:create(?:\s+or\s+replace)?|alter|drop|truncate)\s+table(?:\s+if(?:\s+not)?\s+exists)?|into|delete\s+from|update)"
    rf"\s+(?!set\b)((?:{_PART})(?:\.(?:{_PART}))*)"
)
_NAME_OR_PROSE = re.compile(r"""(?s)("(?:[^"]|"")*")|'(?:[^']|'')*'|--[^\n]*|/\*.*?\*/""")
_SHORT_LIVED = re.compile(rf"\b{SCRATCH}\.|__dbt_(tmp|backup)")
_recording, _landing, _saving = threading.Lock(), threading.Lock(), threading.Lock()


@cache
def extend_trino() -> None:
    extend_adapter("trino", before_opening=_land_for_plain_dbt, around_query=_around, run_task=_run_task)


def _around(query: str) -> AbstractContextManager[Any]:
    """Saves what is still needed of the tables that the statement writes to.

    It also lets one thread at a time write the kit's records, since two Iceberg commits that change one table's rows fail each other.
    """
    for verb, name in _WRITES.findall(_NAME_OR_PROSE.sub(lambda found: found[1] or " ", query)):
        if not _SHORT_LIVED.search(name.replace('"', "")):
            _save(
                [part.strip('"').replace('""', '"') for part in re.findall(_PART, name)],
                verb.lower().startswith("drop"),
            )
    return _recording if _WRITES_A_RECORD.search(query) else nullcontext()


def _save(name: list[str], is_dropped: bool) -> None:
    if not (is_dropped or len(name) == 1 or is_unsaved(place_of(name))):
        return
    with _saving, as_dbt_errors():
        cluster = Cluster(find_project(*running_for()))
        if all(catalog.lower() == cluster.catalog for catalog in name[:-2]):
            if is_unsaved(place := place_of([cluster.schema, *name])):
                add_to_restore_point(cluster, place)
            if is_dropped:
                freeze_before_drop(cluster, place)


def _land_for_plain_dbt() -> None:
    if PRIVATE_COPY not in os.environ:
        with _landing:
            _land_once()


@cache
def _land_once() -> None:
    with as_dbt_errors():
        project = find_project(*running_for())
        land_what_is_missing(project, archive := IcebergArchive(project))
        # What plain dbt adds to a table must not be taken back later, with what a killed refresh added.
        if not lock_holder(project) and read_record(archive.cluster).restore_point:
            with project_lock(project, "dbt"):
                archive.cluster.stop_leftovers()
                go_back(archive.cluster, read_record(archive.cluster), Warnings().warn)


def _run_task(call: Mapping[str, Any]) -> None:
    """Runs the task on this machine, on copies of its inputs, and uploads its outputs."""
    with as_dbt_errors(f"{call['model']}: "):
        cluster = Cluster(find_project(*running_for()))
        with tempfile.TemporaryDirectory(prefix="whctl-") as folder, sql.connect(Path(folder, "task.duckdb")) as con:
            for name, relation in call["tables"].items():
                if name not in call["outputs"]:
                    download(cluster, f"select * from {relation}", con, f"whctl_{name}")
            run_task(con, {**call, "tables": {name: f"whctl_{name}" for name in call["tables"]}})
            for name in call["outputs"]:
                upload(cluster, con, f"from whctl_{name}", call["tables"][name])
