"""A folder on this machine as a source: lists each table's files, and tells whether each is complete."""

import fcntl
import glob
import hashlib
import os
import re
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.stat import signature
from whctl.common.zones import instant_of
from whctl.config.formats import EXTENSIONS
from whctl.config.names import folded
from whctl.config.tables import Column, Table
from whctl.sources.base import File, FileTable, Source
from whctl.sources.files.formats import read_file
from whctl.sources.raw import Raw

UNFINISHED = re.compile(r"^(?:\.|~\$)|(?:\.(?:part|partial|filepart|tmp|crdownload|swp)|~)$", re.IGNORECASE)
DATE_IN_NAME = re.compile(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)(?:T(\d\d)[-:.]?(\d\d)(?:[-:.]?(\d\d))?)?(?!\d)")


def connect(url: str, root: Path, name: str) -> Source:
    return Folder()


class Folder(Source):
    def table(self, table: Table) -> "FolderTable":
        return FolderTable(table)


class FolderTable(FileTable):
    @property
    def is_pattern(self) -> bool:
        return any(mark in (self.table.settings.from_ or "") for mark in "*?[")

    def parts(self) -> list["LocalFile"]:
        table = self.table
        folder = table.root / Path(table.expand(table.url)).expanduser()
        if not folder.is_dir():
            raise SourceError(
                f"there is no folder {table.url}. `url:` is a folder, relative to the project, or a database's URL."
            )
        pattern = table.expand(table.settings.from_ or table.name)
        if (folder / pattern).is_file():
            names, dates_count = [pattern], table.technique.dates_rows_by_file
        elif table.settings.from_:
            found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207  Path.glob refuses `..`
            names, dates_count = [name for name in found if not UNFINISHED.search(Path(name).name)], True
        else:
            names, dates_count = _named_like(folder, table.name), False
        files = [
            LocalFile(table, name, path, _date_in(name, table) if dates_count else None)
            for name in names
            if (path := folder / name).is_file()
        ]
        return sorted(files, key=lambda file: (file.dated or datetime.max, _numbers_in_order(file.name)))

    def nothing_found(self) -> SourceError:
        pattern = self.table.settings.from_ or f"{self.table.name}.*"
        return SourceError(f"no file in {self.table.url} matches {pattern}. See `from:`.")


class LocalFile(File):
    def __init__(self, table: Table, name: str, path: Path, dated: datetime | None) -> None:
        """`name` is relative to the source's folder."""
        self.table, self.name, self.path, self.dated = table, name, path, dated
        self._stat = path.stat()
        self._digest: str | None = None

    @property
    def signature(self) -> str:
        return signature(self._stat)

    @property
    def digest(self) -> str:
        if not self._digest:  # cached_property would let only one thread at a time work on any file
            with self.path.open("rb") as file:
                self._digest = hashlib.file_digest(file, "sha256").hexdigest()
        return self._digest

    def is_being_written(self) -> bool:
        """Waits, if need be, until the file has been left alone for `settle_seconds`, and then checks it."""
        seconds = self.table.settings.settle_seconds
        time.sleep(min(seconds, max(0.0, self._stat.st_mtime + seconds - time.time())))
        return self._has_changed() or _is_open_for_writing(self.path)

    def read(self, con: sql.Connection, columns: Sequence[Column], cleanup: ExitStack) -> Raw:
        raw = read_file(con, self.path, self.table, columns, cleanup)
        if self._has_changed():
            raise SourceError("it changed while it was being read. Run this again once it is complete.")
        return raw

    def _has_changed(self) -> bool:
        return not self.path.exists() or signature(self.path.stat()) != self.signature


def _named_like(folder: Path, name: str) -> list[str]:
    names = []
    for path in folder.iterdir():
        unpacked = Path(path.name.lower().removesuffix(".gz"))
        if unpacked.suffix in EXTENSIONS and folded(unpacked.stem) == folded(name) and not UNFINISHED.search(path.name):
            names.append(path.name)
    if len(names) > 1:
        raise SourceError(f"it could be any of {', '.join(sorted(names))}. Choose one with `from:`.")
    return names


def _numbers_in_order(name: str) -> list[tuple[str, int]]:
    """Returns a sort key that puts part_9 before part_10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", name)]


def _date_in(name: str, table: Table) -> datetime | None:
    if not (dates := DATE_IN_NAME.findall(name)):
        return None
    try:
        local = datetime.fromisoformat("{}-{}-{}T{:0>2}:{:0>2}:{:0>2}".format(*dates[-1]))
        return instant_of(local, table.project_timezone)
    except (ValueError, OverflowError):
        raise SourceError(f"the date in the name of {name} is not in the calendar. Rename the file.") from None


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
