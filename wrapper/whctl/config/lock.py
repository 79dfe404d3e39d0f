"""Lets one process at a time change a project."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from whctl.common.errors import BusyError
from whctl.config.project import Project
from whctl.config.replacing import finish_replacement


@contextmanager
def project_lock(project: Project, command: str) -> Iterator[None]:
    """Holds the project's lock, or raises BusyError.

    The system drops it when its process dies, so it is never stale.
    """
    project.work.mkdir(parents=True, exist_ok=True)
    with (project.work / "lock").open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.seek(0)
            raise BusyError(f"Already running in this project: {file.read() or 'whctl'}. Wait for it to end.") from None
        file.truncate(0)
        file.write(f"{command} (PID {os.getpid()}), since {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC")
        file.flush()
        try:
            finish_replacement(project)
            yield
        finally:
            file.truncate(0)


def lock_holder(project: Project) -> str | None:
    """Returns who holds the lock, if anyone. It does not try the lock, which would make a starting refresh fail."""
    try:
        holder = (project.work / "lock").read_text()
        os.kill(int(holder.partition("(PID ")[2].partition(")")[0]), 0)
    except PermissionError:
        return "another user's whctl"
    except (OSError, ValueError):
        return None
    return holder
