"""Tells whether the project's code has changed, without asking dbt."""

import hashlib
import os
import re
import uuid
from importlib.util import find_spec
from pathlib import Path

from whctl.config.project import Project
from whctl.config.target import PRIVATE_COPY, PRIVATE_LANDING

_SETTINGS = ("dbt_project.yml", "profiles.yml", "packages.yml", "dependencies.yml", "vars.yml", ".dbtignore")
_PROGRAMS = ("whctl", "duckdb", "dbt_common", "sqlglot")


def code_fingerprint(project: Project) -> str:
    """Covers every file that dbt reads, the environment variables that they can ask for, and the programs that run them."""
    if any("{{" in str(folder) for folder in project.code_folders):
        return uuid.uuid4().hex  # only dbt knows where that folder is
    installed = [Path(spec.origin).stat().st_mtime for spec in map(find_spec, _PROGRAMS) if spec and spec.origin]
    digest, texts = hashlib.sha256(repr(project.target.name).encode()), []
    for path in [*(project.root / name for name in _SETTINGS), *project.code_files()]:
        content = path.read_bytes() if path.is_file() else b""
        digest.update(repr((os.path.relpath(path, project.root), len(content))).encode() + content)
        if b"env_var" in content and not path.is_relative_to(project.kit):
            texts.append(content.decode(errors="replace"))
    names = names_asked("env_var", "\n".join(texts))
    digest.update(repr(environment(set(os.environ) if names is None else names)).encode(errors="replace"))
    return f"{digest.hexdigest()} {hashlib.sha256(repr((project.root, installed)).encode()).hexdigest()[:16]}"


def is_same_project(fingerprint: str, other: str) -> bool:
    """Whether two fingerprints differ at most in the project's folder and in the programs that run it."""
    return fingerprint.partition(" ")[0] == other.partition(" ")[0]


def names_asked(function: str, code: str) -> set[str] | None:
    """Returns the names that Jinja code gives to `var` or `env_var`. None if any is computed, and so could be any."""
    names = re.findall(rf"""\b{function}\b(?:\s*\(\s*\\?['"]+([\w.:-]+)\\?['"]+\s*[,)])?""", code)
    return None if "" in names else set(names)


def environment(names: set[str]) -> dict[str, str | None]:
    """Returns these variables' values. Secrets are left out, so that not even a hash of one is stored."""
    asked = (
        name
        for name in sorted(names)
        if not name.startswith("DBT_ENV_SECRET") and name not in (PRIVATE_COPY, PRIVATE_LANDING)
    )
    return {name: os.environ.get(name) for name in asked}
