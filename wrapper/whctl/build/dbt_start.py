"""Gets dbt ready: imports it, and parses the project. Both can be done before they are needed."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from whctl.build.code import code_fingerprint
from whctl.build.dbt_compat import extend_dbt, ignoring_option_variables
from whctl.build.dbt_outcome import result_of
from whctl.build.templates import keep_macros
from whctl.config.project import Project
from whctl.config.target import PRIVATE_COPY
from whctl.errors import ConfigError, WhctlError
from whctl.imports import lasting_imports
from whctl.state import read_state, write_state

_PLUGIN = "whctl.build.plugin"

_parsed_ahead: dict[str, Any] = {}


def runner(*arguments: Any) -> Any:
    from dbt.cli.main import dbtRunner

    return dbtRunner(*arguments)


@cache
def _import_dbt() -> None:
    with lasting_imports():
        for module in ("dbt.cli.main", "dbt.task.build", "dbt.adapters.duckdb", "whctl.build.inspector"):
            import_module(module)
    keep_macros()
    extend_dbt()


def common_options(project: Project) -> list[str]:
    options = [
        "--project-dir",
        str(project.root),
        "--profiles-dir",
        str(project.root),
        "--log-level",
        "none",
        "--no-write-json",
    ]
    if project.home != project.root:  # so that each target keeps its parse
        options += ["--target-path", str(project.work / "target")]
    return [*options, "--target", project.target.name] if project.target.name else options


@contextmanager
def working_on(project: Project, warehouse: Path) -> Iterator[None]:
    target = project.target
    if not target.is_trino and _PLUGIN not in str(target.output.get("plugins")):
        raise ConfigError(
            f"profiles.yml, in the project's folder, must give its output the plugin {_PLUGIN}, or dbt would build in the "
            "published warehouse. `whctl init` in an empty folder writes one to copy."
        )
    if not target.is_trino and re.match(r":memory:|\w{2,}:|$", target.file):
        raise ConfigError(f"profiles.yml: the `path` of {target.name} must name a file on this machine to publish to.")
    _import_dbt()
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager

    os.environ[PRIVATE_COPY] = str(warehouse)
    try:
        with chdir(project.root), ignoring_option_variables():
            yield
    finally:
        del os.environ[PRIVATE_COPY]
        DuckDBConnectionManager.close_all_connections()  # type: ignore[no-untyped-call]


def manifest_of(project: Project) -> Any:
    """Within `working_on`, under the project's lock."""
    code = code_fingerprint(project)
    if manifest := _parsed_ahead.pop(code, None):
        return manifest
    # dbt's partial parsing loses snapshots when their YAML changes, so it is trusted only with unchanged code.
    is_parsed = read_state(project, "parsed").get("code") == code
    manifest = parse(project, "--partial-parse" if is_parsed else "--no-partial-parse")
    write_state(project, "parsed", {"code": code})
    return manifest


def parse(project: Project, *options: str) -> Any:
    parsed = runner().invoke(["parse", *common_options(project), *options])
    return result_of(parsed, ConfigError, "dbt cannot read the project.")


def parse_ahead(project: Project) -> None:
    """For processes forked from this one. It opens no database, and leaves a broken project for them to report."""
    with suppress(WhctlError), working_on(project, project.draft):
        if (code := code_fingerprint(project)) not in _parsed_ahead:
            _parsed_ahead.clear()
            _parsed_ahead[code] = None
            _parsed_ahead[code] = parse(project, "--no-partial-parse", "--target-path", str(project.work / "ahead"))


class HeadStart:
    """Imports dbt and parses the project in another thread. DuckDB works without Python's lock, so an extraction goes on beside it."""

    def __init__(self, project: Project) -> None:
        self.project, self._once = project, threading.Lock()
        self._thread = threading.Thread(target=self._parse)

    def start(self) -> None:
        if self._once.acquire(blocking=False):
            self._thread.start()

    def wait(self) -> None:
        if self._once.locked():
            self._thread.join()

    def _parse(self) -> None:
        with (
            suppress(WhctlError, OSError),
            working_on(self.project, self.project.draft),
        ):  # the build will say what is wrong
            if not _parsed_ahead.get(code := code_fingerprint(self.project)):
                _parsed_ahead.clear()
                _parsed_ahead[code] = manifest_of(self.project)
