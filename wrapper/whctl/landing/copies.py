"""Copies a target's two files for another to work on. It takes no lock on them, and writes nothing beside them."""

import shutil
import time
from pathlib import Path

from whctl.common.errors import BusyError, ConfigError
from whctl.common.stat import database_signature, with_log
from whctl.config.project import WAREHOUSE_NOTE, Project, find_project
from whctl.config.state import read_state, write_state
from whctl.config.target import DEVELOPMENT

_PAUSES = (0.2, 1, 3, 9, 20)


def start_development(project: Project) -> None:
    """Gives the development target a copy of production's files, if it has none of its own yet."""
    is_new = not (project.landing.exists() or project.warehouse.exists())
    if project.target.name == DEVELOPMENT and project.is_secondary and is_new and not project.sandbox:
        production = find_project(project.root, project.production_target)
        if production.landing.exists():
            copy_files(production, project)


def reset(project: Project) -> None:
    """Replaces a target's files with copies of production's."""
    if not project.is_secondary:
        raise ConfigError(
            f"--reset copies production's files over another target's. Name that target, as in --target {DEVELOPMENT}."
        )
    production = find_project(project.root, project.production_target)
    if not production.landing.exists():
        raise ConfigError("Production has landed nothing yet, so there is nothing to reset to.")
    copy_files(production, project)


def copy_files(source: Project, project: Project) -> None:
    """Copies the warehouse first, so that the landing has all that it was built from.

    Both take their places only once both are whole. If that is cut short, a refresh builds the warehouse from the landing.
    """
    drafts = project.work / "copying"
    shutil.rmtree(drafts, ignore_errors=True)
    drafts.mkdir(parents=True)
    try:
        published = copy_database(source.warehouse, drafts / "warehouse")
        copy_database(source.landing, drafts / "landing")
        for path in (*with_log(project.landing), *with_log(project.warehouse)):
            path.unlink(missing_ok=True)
        project.warehouse.parent.mkdir(parents=True, exist_ok=True)
        for name, file in (("landing", project.landing), ("warehouse", project.warehouse)):
            for copy, path in reversed(list(zip(with_log(drafts / name), with_log(file), strict=True))):
                if copy.exists():
                    shutil.move(copy, path)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
    is_as_published = read_state(source, WAREHOUSE_NOTE).get("signature") == published
    signature = database_signature(project.warehouse) if is_as_published else None
    write_state(project, WAREHOUSE_NOTE, {"target": project.target.name, "signature": signature})


def copy_database(file: Path, copy: Path) -> str:
    """Copies a DuckDB file and its log while neither changes, which gives what a crash would have left. Returns its signature."""
    for pause in (*_PAUSES, None):
        before = database_signature(file)
        try:
            for original, copied in zip(with_log(file), with_log(copy), strict=True):
                copied.unlink(missing_ok=True)
                if original.exists():
                    shutil.copy(original, copied)
                    copied.chmod(copied.stat().st_mode | 0o600)
            if database_signature(file) == before:
                return before
        except FileNotFoundError:  # the log went, at a checkpoint
            pass
        time.sleep(pause or 0)
    raise BusyError(f"{file} kept changing while it was being copied. Run this again once its load has ended.")
