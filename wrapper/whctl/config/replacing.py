"""Replaces a project's landing and warehouse together, so that a crash leaves both old or both new.

Each new file first waits beside the old one, the landing's from before the warehouse's. Renaming the landing commits. So a
warehouse that waits alone is complete and due, and whoever next takes the project's lock puts it in place.
"""

from pathlib import Path

from whctl.common.files import flush
from whctl.common.stat import with_log
from whctl.config.project import Project


def waiting(file: Path) -> Path:
    real = file.resolve()
    return real.with_name(f".{real.stem}.next.duckdb")


def commit_replacement(project: Project) -> None:
    _put_in_place(project.landing)
    finish_replacement(project)


def finish_replacement(project: Project) -> None:
    """Completes a replacement that was committed, or discards one that was not."""
    if waiting(project.landing).exists():
        waiting(project.warehouse).unlink(missing_ok=True)
        waiting(project.landing).unlink()
    elif waiting(project.warehouse).exists():
        with_log(project.warehouse)[1].unlink(missing_ok=True)
        _put_in_place(project.warehouse)


def _put_in_place(file: Path) -> None:
    waiting(file).replace(file.resolve())
    flush(file.resolve().parent)
