"""Gets dbt ready: imports it, and parses the project. Both can be done before they are needed."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

from whctl.build.code import code_fingerprint
from whctl.build.dbt_compat import close_connections, ignoring_option_variables, import_dbt, invoke
from whctl.build.dbt_outcome import result_of
from whctl.build.dbt_speed import load_macros
from whctl.build.manifest import nodes_of
from whctl.common.errors import ConfigError, WhctlError
from whctl.config.project import Project
from whctl.config.state import read_state, write_state
from whctl.config.target import PRIVATE_COPY, PRIVATE_LANDING

_parsed_ahead: dict[str, Any] = {}


def common_options(project: Project, *, write_json: bool = False) -> list[str]:
    options = [
        "--project-dir",
        str(project.root),
        "--profiles-dir",
        str(project.root),
        "--log-level",
        "none",
        "--write-json" if write_json else "--no-write-json",
    ]
    if project.home != project.root:  # so that each target keeps its parse
        options += ["--target-path", str(project.work / "target")]
    return [*options, "--target", project.target.name] if project.target.name else options


@contextmanager
def working_on(project: Project, warehouse: Path) -> Iterator[None]:
    """Sets up this process to run dbt on the project, with that file in place of the published warehouse."""
    import_dbt()
    os.environ[PRIVATE_COPY], os.environ[PRIVATE_LANDING] = str(warehouse), str(project.landing)
    try:
        with chdir(project.root), ignoring_option_variables():
            yield
    finally:
        del os.environ[PRIVATE_COPY], os.environ[PRIVATE_LANDING]
        close_connections()


def manifest_of(project: Project) -> Any:
    """Parses the project, unless that was done ahead. Call it within `working_on`, under the project's lock."""
    code = code_fingerprint(project)
    if manifest := _parsed_ahead.pop(code, None):
        return manifest
    # dbt's partial parsing loses snapshots when their YAML changes, so it is trusted only with unchanged code.
    is_parsed = read_state(project, "parsed").get("code") == code
    if is_parsed:
        return parse(project, "--partial-parse")
    write_state(project, "parsed", {})  # the parse may be cut short
    manifest = parse(project, "--no-partial-parse")
    write_state(project, "parsed", {"code": code})
    return manifest


def parse(project: Project, *options: str) -> Any:
    parsed = invoke(["parse", *common_options(project), *options])
    return result_of(parsed, ConfigError, "dbt cannot read the project.")


def parse_ahead(project: Project) -> None:
    """Parses the project for the processes forked from this one. It opens no database, and leaves errors for them to report."""
    with suppress(WhctlError), working_on(project, project.draft):
        if (code := code_fingerprint(project)) not in _parsed_ahead:
            _parsed_ahead.clear()
            _parsed_ahead[code] = None
            _parsed_ahead[code] = parse(project, "--no-partial-parse", "--target-path", str(project.work / "ahead"))
            load_macros(_parsed_ahead[code])
            nodes_of(_parsed_ahead[code])  # which has pydantic build its validators


def parse_for_build(project: Project) -> None:
    """Parses the project for a build that this process is about to run, and leaves errors for that to report."""
    with suppress(WhctlError, OSError), working_on(project, project.draft):
        code = code_fingerprint(project)
        _parsed_ahead[code] = manifest_of(project)
