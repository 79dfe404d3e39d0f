"""Finds which of the profile's outputs a command is for, and which file is that output's, without importing dbt."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from whctl.common.errors import ConfigError
from whctl.config.yaml_files import load_yaml

PRIVATE_COPY = "WHCTL_WAREHOUSE"
"""The environment variable that names a refresh's private copy while dbt builds in it."""

PRIVATE_LANDING = "WHCTL_LANDING"
"""The one that names the landing that dbt then reads."""

PLUGIN = "whctl.build.plugin"
"""What each DuckDB output lists under `plugins`."""

DEVELOPMENT = "dev"
"""The output that starts from a copy of production's files."""

MAIN_FILE = "warehouse.duckdb"
"""The target with this file keeps its landing in the project's own folder."""

_AS_GENERATED = re.compile(rf"\{{\{{ env_var\('{PRIVATE_COPY}', '([^'\\]*)'\) }}}}")


@dataclass(frozen=True)
class Target:
    name: str | None = None
    """None leaves the choice to dbt."""
    output: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """The output's entry in profiles.yml, with its Jinja unrendered."""
    type: str = "duckdb"
    """The dbt adapter's name. Only `whctl.engines` reads it."""
    file: str | None = MAIN_FILE
    """The output's `path`. None for a warehouse that is not a file."""
    others: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    """The `path` of each other output that has one."""
    is_default: bool = True


def find_target(root: Path, profile_name: object, wanted: str | None) -> Target:
    """Returns the wanted or the default output of profiles.yml.

    Other mistakes in that file are left for dbt to report.
    """
    path = root / "profiles.yml"
    profile = load_yaml(path, root).get(str(profile_name)) if path.is_file() else None
    outputs = profile.get("outputs") if isinstance(profile, dict) else None
    outputs = outputs if isinstance(outputs, dict) else {}
    if wanted and wanted not in outputs:
        raise ConfigError(
            f"profiles.yml has no output named {wanted}. It has: {', '.join(map(str, outputs)) or 'none'}."
        )
    default = _rendered(str(profile.get("target", "default")), "target") if profile and outputs else ""
    name = wanted or os.environ.get("DBT_ENGINE_TARGET") or os.environ.get("DBT_TARGET") or default
    if not isinstance(outputs.get(name), dict):
        return Target()
    files = {
        str(each): _rendered(str(output["path"]), "path")
        for each, output in outputs.items()
        if isinstance(output, dict) and "path" in output
    }
    kind = _rendered(str(outputs[name].get("type")), "type")
    return Target(name, outputs[name], kind, files.pop(name, None), files, is_default=name == default)


def is_local_file(path: str) -> bool:
    """Whether an output's `path` names a file on this machine, and not memory, MotherDuck or a URL."""
    return not re.match(r":memory:|\w{2,}:", path)


def _rendered(text: str, key: str) -> str:
    """Renders a setting as dbt would outside a refresh. The form that `init` writes is read without importing Jinja."""
    if generated := _AS_GENERATED.fullmatch(text):
        return generated[1]
    if not re.search(r"\{[{%]", text):
        return text
    from jinja2 import TemplateError
    from jinja2.sandbox import SandboxedEnvironment

    def env_var(var: str, default: str = "") -> str:
        return default if var == PRIVATE_COPY else os.environ.get(var, default)

    try:
        return SandboxedEnvironment().from_string(text).render(env_var=env_var)
    except TemplateError as error:
        raise ConfigError(f"profiles.yml: `{key}:` can use only env_var(): {error}.") from None
