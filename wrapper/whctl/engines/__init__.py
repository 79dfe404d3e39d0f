"""Everything that differs between the engines that a warehouse can live in. `whctl.engines.base` is the interface."""

from importlib import import_module
from typing import Any

from whctl.common.errors import ConfigError
from whctl.config.project import Project
from whctl.engines.base import Engine

_ENGINES = {
    "duckdb": "duckdb.engine:DuckDB",
    "trino": "trino.engine:Trino",
}
"""By the `type` of an output in profiles.yml. Only the one in use is imported."""


def engine_for(project: Project) -> Engine:
    if project.target.type not in _ENGINES:
        raise ConfigError(
            f"profiles.yml: the output {project.target.name} has the type {project.target.type}. "
            f"whctl works with {' and '.join(_ENGINES)}."
        )
    module, name = _ENGINES[project.target.type].split(":")
    engine: Engine = getattr(import_module(f"{__name__}.{module}"), name)(project)
    return engine


def is_duckdb(output: dict[str, Any]) -> bool:
    """Returns whether an output of profiles.yml is one that takes whctl's plugin for dbt-duckdb."""
    return output.get("type") == "duckdb"
