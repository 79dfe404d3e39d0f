"""`whctl init`: a new project, empty or holding the reference warehouse."""

import re
from pathlib import Path

from whctl.commands.kit import reference_project
from whctl.common.errors import ConfigError

_STARTER = Path(__file__).parent / "starter"
_IN_EVERY_PROJECT = ("profiles.yml", "macros", "models/marts/calendar")
_IN_THE_DEMO = ("hooks", "models", "seeds", "snapshots", "tests/dbt")


def empty_project() -> dict[str, str]:
    files = _common()
    files["dbt_project.yml"] = re.sub(
        r"  (before_extract|standard_facts):.*\n(    .*\n)*", "", files["dbt_project.yml"]
    )
    files["models/marts/calendar/dim_date.sql"] = starter("dim_date.sql")
    return files | {"README.md": starter("README.md"), "models/staging/_sources.yml": starter("sources.yml")}


def demo_project(scale: float) -> dict[str, str]:
    files = _common() | _copied(_IN_THE_DEMO) | {"README.md": starter("README.demo.md")}
    files["hooks/simulate.py"] = files["hooks/simulate.py"].replace("scale=1", f"scale={scale:g}")
    return files


def write_project(folder: Path, files: dict[str, str]) -> None:
    """Writes all of the files or, if any is there already, none."""
    if folder.is_file():
        raise ConfigError(f"{folder} is a file. Name a new or empty folder.")
    if existing := sorted(name for name in files if (folder / name).exists()):
        raise ConfigError(f"{folder} already has {', '.join(existing[:3])}. Nothing was written; name a new folder.")
    write_files(folder, files)


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8", newline="")


def kit_files() -> dict[str, str]:
    """Returns the kit's files, by their paths within it."""
    return {path.removeprefix("macros/whctl/"): text for path, text in _copied(("macros/whctl",)).items()}


def _common() -> dict[str, str]:
    return _copied(("dbt_project.yml", *_IN_EVERY_PROJECT)) | {".gitignore": starter("gitignore")}


def starter(name: str) -> str:
    return (_STARTER / name).read_text(encoding="utf-8")


def _copied(names: tuple[str, ...]) -> dict[str, str]:
    root = reference_project()
    paths = [path for name in names for path in [root / name, *(root / name).rglob("*")]]
    return {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in paths
        if path.suffix in (".sql", ".yml", ".csv", ".py", ".md")
    }
