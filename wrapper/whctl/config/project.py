"""Finds the dbt project, and knows where its files are."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whctl.common.errors import ConfigError
from whctl.config.address import without_passwords
from whctl.config.settings import time_zone
from whctl.config.target import MAIN_FILE, Target, find_target
from whctl.config.yaml_files import load_yaml

WAREHOUSE_NOTE = "warehouse"
"""The state file that records which `target` last replaced the warehouse file, and that file's `signature`."""

_CODE_FOLDERS = {
    "model-paths": "models",
    "snapshot-paths": "snapshots",
    "seed-paths": "seeds",
    "macro-paths": "macros",
    "test-paths": "tests",
    "function-paths": "functions",
    "packages-install-path": "dbt_packages",
}


@dataclass(frozen=True)
class Project:
    root: Path
    timezone: str
    before_extract: Path | None
    code_folders: tuple[Path, ...]
    standard_facts: dict[str, Any]
    kit: Path
    """The project's copy of the kit: `whctl` in its first macro folder."""
    model_folder: Path
    snapshot_folder: Path
    target: Target
    mirror_url: str | None = None
    sandbox: Path | None = None
    """A folder of private copies that stand in for the target's landing and warehouse."""

    @property
    def home(self) -> Path:
        """The folder of the target's landing: the project's root for warehouse.duckdb, or else `landing-<target>`."""
        if self.sandbox:
            return self.sandbox
        is_main = self.target.file and self._is_same_file(self.target.file, MAIN_FILE)
        return self.root if is_main else self.root / f"landing-{self.target.name}"

    @property
    def is_secondary(self) -> bool:
        """Whether it works on files of its own, while production has warehouse.duckdb."""
        return bool(self.sandbox or (self.production_target and self.target.file and self.home != self.root))

    @property
    def production_target(self) -> str | None:
        """The name of another output that has warehouse.duckdb."""
        return next((name for name, file in self.target.others.items() if self._is_same_file(file, MAIN_FILE)), None)

    @property
    def landing(self) -> Path:
        return self.home / "landing.duckdb"

    @property
    def warehouse(self) -> Path:
        file = self.root / (self.target.file or MAIN_FILE)
        return self.sandbox / file.name if self.sandbox else file

    @property
    def work(self) -> Path:
        """Scratch space. Nothing in it needs a backup."""
        return self.home / ".whctl"

    @property
    def draft(self) -> Path:
        """The private copy of the warehouse. It has the same name, since views mention it."""
        return self.work / "build" / self.warehouse.name

    @property
    def mirror(self) -> str | None:
        """The URL of the PostgreSQL database that gets a copy of each load. Only production has one."""
        return None if self.is_secondary else self.mirror_url

    @property
    def mirrored(self) -> Path:
        """The warehouse file that the mirror was last given, from when it is replaced until the mirror has caught up."""
        return self.work / "mirrored.duckdb"

    def code_files(self) -> list[Path]:
        """Lists the files in the code folders. It follows links, since dbt installs a local package as one."""
        return sorted(set(_files_in(self.code_folders, self.root / "dbt_project.yml", set())))

    def require_own_files(self) -> None:
        """Refuses a target that would overwrite another's warehouse, or that would abandon the existing landing."""
        target = self.target
        if not target.file or target.file.startswith(":memory:"):
            return
        if self.warehouse.stem.lower() == "landing":
            raise ConfigError(f"profiles.yml: the output {target.name} cannot keep its warehouse in {target.file}.")
        if sharing := [name for name, file in target.others.items() if self._is_same_file(file, target.file)]:
            publisher = self._last_publisher()
            if publisher in sharing or not (publisher == target.name or target.is_default):
                raise ConfigError(
                    f"profiles.yml: the output {target.name} would overwrite {target.file}, which is {sharing[0]}'s too. "
                    f"Give it a file of its own, such as `path: {target.name}.duckdb`."
                )
        is_unclaimed = self.home != self.root and not self.is_secondary and (self.root / "landing.duckdb").exists()
        if is_unclaimed and not self.landing.exists():
            raise ConfigError(
                f"landing.duckdb goes with {MAIN_FILE}, and no output in profiles.yml has that path. For {target.name} to go on "
                f"with that history, put its path back, or move landing.duckdb into {self.home.name}/ and {MAIN_FILE} to {target.file}."
            )

    def _is_same_file(self, one: str, other: str) -> bool:
        return (self.root / one).resolve() == (self.root / other).resolve()

    def _last_publisher(self) -> str | None:
        with suppress(OSError, ValueError, KeyError):
            return str(json.loads((self.work / f"{WAREHOUSE_NOTE}.json").read_bytes())["target"])
        return None


def _files_in(folders: tuple[Path, ...], own: Path, seen: set[Path]) -> Iterator[Path]:
    """Yields the files under the folders. In a dbt package, it reads only the folders that the package names."""
    for folder in folders:
        for parent, children, names in os.walk(folder, followlinks=True):
            here, settings = Path(parent), Path(parent, "dbt_project.yml")
            if here.resolve() in seen:
                children.clear()
            elif settings.is_file() and settings != own:
                children.clear()
                seen.add(here.resolve())
                yield settings
                theirs = _code_folders(here, load_yaml(settings, own.parent))
                yield from _files_in(tuple(path for paths in theirs.values() for path in paths), settings, seen)
            else:
                seen.add(here.resolve())
                children.sort()
                files = (here / name for name in names if not name.startswith(".") and not name.endswith(".pyc"))
                yield from filter(Path.is_file, files)


def find_project(folder: Path | None = None, target: str | None = None) -> Project:
    """Loads the project in `folder`, or else the nearest one upward from the working directory."""
    start = (folder or Path()).resolve()
    for root in [start] if folder else [start, *start.parents]:
        if (root / "dbt_project.yml").is_file():
            project = _load(root, target)
            project.require_own_files()
            return project
    raise ConfigError(
        f"No dbt_project.yml in {start}{'' if folder else ' or above it'}. "
        "Start a project with `whctl init DIR`, or name one with --project-dir."
    )


def _load(root: Path, target: str | None) -> Project:
    settings = load_yaml(root / "dbt_project.yml", root)
    variables = _variables(settings)
    try:
        zone = time_zone(str(variables.get("timezone", "UTC")))
    except ValueError as error:
        raise ConfigError(f"dbt_project.yml: var `timezone`: {error}.") from None
    hook = variables.get("before_extract")
    folders = _code_folders(root, settings)
    return Project(
        root=root,
        timezone=zone,
        before_extract=root / str(hook) if hook else None,
        code_folders=tuple(path for paths in folders.values() for path in paths),
        standard_facts=variables.get("standard_facts") or {},
        kit=folders["macro-paths"][0] / "whctl",
        model_folder=folders["model-paths"][0],
        snapshot_folder=folders["snapshot-paths"][0],
        target=find_target(root, settings.get("profile"), target),
        mirror_url=_mirror_url(variables.get("mirror")),
    )


def _mirror_url(given: object) -> str | None:
    """dbt copies its vars into its artifacts, so a password must not be written out."""
    if given and (not isinstance(given, str) or "{{" in given or without_passwords(given) != given):
        raise ConfigError(
            "dbt_project.yml: write the var `mirror` as postgresql://user:${PASSWORD}@host:port/database, with the password in "
            "the environment."
        )
    return str(given) if given else None


def _code_folders(root: Path, settings: dict[str, Any]) -> dict[str, list[Path]]:
    return {key: _paths(root, settings.get(key) or default) for key, default in _CODE_FOLDERS.items()}


def _paths(root: Path, given: object) -> list[Path]:
    return [root / str(path) for path in (given if isinstance(given, list) else [given])]


def _variables(settings: dict[str, Any]) -> dict[str, Any]:
    variables = settings.get("vars") or {}
    if not isinstance(variables, dict):
        raise ConfigError("dbt_project.yml: `vars` must hold keys and values.")
    scoped = variables.get(settings.get("name"))
    return variables | scoped if isinstance(scoped, dict) else variables
