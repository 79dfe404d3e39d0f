"""`whctl init` in a dbt project that is already there: adds the kit and the settings that it needs, and changes no model."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from whctl.commands.init.scaffold.new_project import kit_files
from whctl.common.errors import ConfigError
from whctl.config.project import Project, find_project
from whctl.config.target import PLUGIN, is_local_file
from whctl.config.yaml_files import load_yaml
from whctl.engines import is_duckdb

_MACRO = re.compile(r"\{%-?\s*(macro|test|materialization)\s+(\w+)(?:\s*,\s*(?:adapter\s*=\s*['\"](\w+)|default))?")
_VAR = "keep_dbt_behaviour: true # seeds, and incremental models that read no landed table, are left to dbt"
_IGNORED = (".whctl/", "landing*.duckdb*", "/landing-*/")


def adoption(root: Path) -> dict[str, str]:
    """Returns the new text of each file to write or change, by its path in the project."""
    settings = load_yaml(root / "dbt_project.yml", root)
    name = str(settings.get("profile"))
    project = find_project(root)
    if project.kit.exists():
        raise ConfigError(
            f"{root} has whctl's kit already. `whctl add --from SOURCE` adds tables, and `whctl upgrade` renews the kit."
        )
    _require_no_clash(project)
    folder = Path(os.path.relpath(project.kit, project.root)).as_posix()
    ignored = (root / ".gitignore").read_text(encoding="utf-8") if (root / ".gitignore").exists() else ""
    missing = "".join(f"{line}\n" for line in _IGNORED if line not in ignored.splitlines())
    return {f"{folder}/{path}": text for path, text in kit_files().items()} | {
        "profiles.yml": _with_plugin(_profile_text(root, name), name),
        "dbt_project.yml": _with_var(_text(root / "dbt_project.yml")),
        ".gitignore": ignored + "\n" * (ignored[-1:] not in ("", "\n")) + missing,
    }


def _text(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig")


def _macros_in(text: str) -> set[str]:
    found = _MACRO.findall(re.sub(r"(?s)\{#.*?#\}", "", text))
    return {
        name if kind == "macro" else f"test_{name}" if kind == "test" else f"materialization {name} {adapter}".strip()
        for kind, name, adapter in found
    }


def _require_no_clash(project: Project) -> None:
    """A package's macros have their own namespace, but one that overrides dbt's would lose to the kit's."""
    ours = _macros_in("\n".join(kit_files().values())) | {"materialization snapshot"}
    clashes = [
        f"\n  {name}, in {os.path.relpath(path, project.root)}"
        for path in project.code_files()
        if path.suffix == ".sql" and "dbt_packages" not in path.parts
        for name in sorted(_macros_in(path.read_text(encoding="utf-8", errors="replace")) & ours)
    ]
    if clashes:
        raise ConfigError(
            f"The kit has macros of these names too. Rename yours, and run this again. Nothing was written.{''.join(clashes)}"
        )


def _profile_text(root: Path, name: str) -> str:
    """whctl reads profiles.yml from the project. One that is kept elsewhere is copied, unless that would put a secret in git."""
    if (root / "profiles.yml").is_file():
        return _text(root / "profiles.yml")
    path = Path(os.environ.get("DBT_PROFILES_DIR") or Path.home() / ".dbt", "profiles.yml")
    if not (profile := load_yaml(path, path.parent).get(name) if path.is_file() else None):
        raise ConfigError(f"There is no profile {name}, in the project's profiles.yml or in {path}.")
    text = yaml.safe_dump({name: profile}, sort_keys=False, allow_unicode=True)
    if any(
        re.search("(?i)pass|secret|token|key|://[^/]*@", line) and "env_var" not in line and not line.endswith(":")
        for line in text.splitlines()
    ):
        raise ConfigError(
            f"The profile {name} in {path} may hold a secret. Copy it to the project's profiles.yml, with env_var() for each."
        )
    return text


def _child(node: Any, key: str) -> Any:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for name, value in pairs if name.value == key), None)


def _with_plugin(text: str, name: str) -> str:
    outputs = _child(_child(yaml.compose(text), name), "outputs")
    settings = ((yaml.safe_load(text) or {}).get(name) or {}).get("outputs") or {}
    ours = [(key.value, node) for key, node in getattr(outputs, "value", []) if is_duckdb(settings[key.value])]
    if not ours:
        raise ConfigError(f"profiles.yml: the profile {name} has no output of the type duckdb.")
    edits = set()
    for output, node in ours:
        path = str(settings[output].get("path", ":memory:"))
        if not is_local_file(path):
            raise ConfigError(f"profiles.yml: the `path` of {output} must name a file on this machine.")
        if plugins := _child(node, "plugins"):
            edits.add(_first_in(plugins, f"{{module: {PLUGIN}}}"))
        elif settings[output].get("plugins"):
            raise ConfigError(
                f"profiles.yml: {output} takes its plugins from elsewhere. Add `- module: {PLUGIN}` there, and write them out here."
            )
        else:
            edits.add(_first_in(node, f"plugins: [{{module: {PLUGIN}}}]"))
    for at, addition in sorted(edits, reverse=True):
        text = text[:at] + addition + text[at:]
    return text


def _first_in(node: Any, entry: str) -> tuple[int, str]:
    """Returns where to put a new first entry of a mapping or a list, and its text. The rest of the file stays as it is written."""
    is_mapping = isinstance(node, yaml.MappingNode)
    if not node.value:
        return node.end_mark.index - 1, entry
    first = (node.value[0][0] if is_mapping else node.value[0]).start_mark
    if node.flow_style:
        return first.index, f"{entry}, "
    return first.index, f"{entry}\n{' ' * first.column}" if is_mapping else f"{entry}\n{' ' * (first.column - 2)}- "


def _with_var(text: str) -> str:
    variables = _child(yaml.compose(text), "vars")
    if variables is None:
        return f"{text.rstrip()}\n\nvars:\n  {_VAR}\n"
    if not isinstance(variables, yaml.MappingNode):
        at, addition = variables.start_mark.index, f"\n  {_VAR}\n"
    else:
        at, addition = _first_in(variables, _VAR.partition(" #")[0] if variables.flow_style else _VAR)
    return text[:at] + addition + text[at:]
