"""A folder on this machine."""

import fcntl
import os
import re
import signal
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from whctl.common.errors import SourceError
from whctl.common.stat import signature
from whctl.config.tables import expand
from whctl.sources.base import Source
from whctl.sources.folders.source import Folder
from whctl.sources.folders.storage import Storage, Version


def connect(url: str, root: Path, name: str) -> Source:
    return Folder(LocalStorage(root / Path(expand(url, name)).expanduser(), url))


class LocalStorage(Storage):
    def __init__(self, root: Path, url: str) -> None:
        self.root, self.url = root, url

    def list(self, folder: str) -> dict[str, bool]:
        with self._unless_missing(folder), os.scandir(self.root / folder) as entries:
            return {entry.name: entry.is_dir() for entry in entries}
        return {}

    def version(self, path: str) -> Version | None:
        with self._unless_missing(path):
            found = (self.root / path).stat()
            if stat.S_ISREG(found.st_mode):
                return Version(signature(found), found.st_size, found.st_mtime)
        return None

    def has_changed(self, path: str, version: Version) -> bool:
        return self.version(path) != version

    def is_being_written(self, path: str, version: Version, settle_seconds: float) -> bool:
        time.sleep(min(settle_seconds, max(0.0, version.modified + settle_seconds - time.time())))
        return self.has_changed(path, version) or _is_open_for_writing(self.root / path)

    def open(self, path: str) -> IO[bytes]:
        return (self.root / path).open("rb")

    def fetch(self, path: str) -> Path:
        return self.root / path

    @contextmanager
    def _unless_missing(self, path: str) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            if not self.root.is_dir():
                raise SourceError(
                    f"there is no folder {self.url}. `url:` is a folder, relative to the project, or a database's URL."
                ) from None
        except OSError as error:
            raise SourceError(f"{path or self.url} cannot be listed: {error.strerror}.") from None


def _is_open_for_writing(path: Path) -> bool:
    """Whether some process has the file open for writing, which Linux shows by refusing a read lease.

    On other systems, and for another user's file, it cannot tell and returns False.
    """
    if sys.platform != "linux":
        return False
    with path.open("rb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease would otherwise kill this process
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            # NFS and SMB also refuse a lease whenever their server has not granted one.
            return _is_local(path)
        except OSError:
            return False
    return False


def _is_local(path: Path) -> bool:
    device = path.stat().st_dev
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace")
    return not re.search(rf"^\S+ \S+ {os.major(device)}:{os.minor(device)} .* - (?:nfs|cifs|smb)", mounts, re.MULTILINE)
