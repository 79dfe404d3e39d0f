"""The work that the kit's macros hand to Python. Each task reads and makes temporary tables on a DuckDB connection."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from whctl.common import sql
from whctl.common.errors import ConfigError

OTHER_KIT = "macros/whctl is the kit of another release of whctl. Run `whctl upgrade`, and see the changelog."

# Each is a function of that name, in a module that is imported only when it is called for.
_TASKS = {"match": "whctl.build.tasks.matching.task", "split": "whctl.build.tasks.splitting"}


def run_task(con: sql.Connection, call: Mapping[str, Any]) -> None:
    if call["task"] not in _TASKS:
        raise ConfigError(OTHER_KIT)
    getattr(import_module(_TASKS[call["task"]]), call["task"])(con, call["tables"], **call["settings"])
