"""One file of a folder, which may be gzipped or in a zip archive."""

import gzip
import hashlib
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.formats import extension_of
from whctl.config.tables import Column, Table
from whctl.sources.base import File
from whctl.sources.files import limits
from whctl.sources.files.formats import format_of, read_file
from whctl.sources.folders import archives
from whctl.sources.folders.partitions import partition_values, partitions_of, with_values
from whctl.sources.folders.storage import Storage, Version
from whctl.sources.raw import Raw

_BLOCK = 1 << 20
_MOST_AHEAD = 256 << 20
"""A larger file would gain little by being read early, and its rows would crowd out those that are being landed."""


@dataclass(frozen=True)
class Stored:
    """Where a file's bytes are."""

    storage: Storage
    path: str
    version: Version
    member: str | None = None
    """Its name in the zip archive at `path`."""
    problem: str | None = None
    """For an archive, why it cannot be opened. That matters only once it is no longer being written."""

    @property
    def name(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def is_gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def is_plain(self) -> bool:
        return not (self.member or self.is_gzipped or self.problem)

    def blocks(self, *, unpacked: bool = True) -> Iterator[bytes]:
        if self.problem:
            raise SourceError(self.problem)
        path, size = self.storage.fetch(self.path), 0
        with archives.open_member(path, self.version, self.member) if self.member else path.open("rb") as file:
            content = gzip.GzipFile(fileobj=file) if unpacked and self.is_gzipped else file
            try:
                while block := content.read(_BLOCK):
                    size += len(block)
                    limits.check_unpacked(size, self.version.size)
                    yield block
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                if not self.is_gzipped:
                    raise
                raise SourceError(f"it is damaged, cut short or not gzip ({error}).") from None

    def unpacked(self, cleanup: ExitStack) -> Path:
        """Returns a plain file on this machine, with this one's content and extension."""
        if self.is_plain:
            return self.storage.fetch(self.path)
        path = Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="whctl-")), f"file{extension_of(self.name)}"
        )
        with path.open("wb") as out:
            out.writelines(self.blocks())
        return path


@dataclass(eq=False)
class FolderFile(File):
    table: Table
    stored: Stored
    dated: datetime | None = None
    _hashes: dict[bool, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.name = self.stored.name
        self.partitions = partitions_of(self.name, self.table.settings.name_pattern)

    @property
    def signature(self) -> str:
        stored = self.stored
        member = f"{hashlib.sha256(stored.member.encode()).hexdigest()[:16]}@" if stored.member else ""
        return member + stored.version.signature

    @property
    def digest(self) -> str:
        content, partitions = self._hash(unpacked=self.stored.is_gzipped), self.partitions
        return hashlib.sha256(f"{content}{partitions}".encode()).hexdigest() if partitions else content

    @property
    def digest_of_bytes(self) -> str:
        return self._hash(unpacked=False)

    def is_empty(self) -> bool:
        return not any(block.strip(b" \t\r\n\0\x1a\xef\xbb\xbf\xfe\xff") for block in self.stored.blocks())

    def is_being_written(self) -> bool:
        stored = self.stored
        return stored.storage.is_being_written(stored.path, stored.version, self.table.settings.settle_seconds)

    def read(self, con: sql.Connection, columns: Sequence[Column], cleanup: ExitStack) -> Raw:
        stored, values = self.stored, partition_values(self.partitions, columns)
        in_file = [replace(column, optional=True) if column in values else column for column in columns]
        raw = read_file(con, stored.unpacked(cleanup), self.table, in_file)
        if stored.storage.has_changed(stored.path, stored.version):
            raise SourceError("it changed while it was being read. Run this again once it is complete.")
        return with_values(con, raw, values) if values else raw

    def read_ahead(self, con: sql.Connection, columns: Sequence[Column], into: str) -> Raw | None:
        from whctl.sources.files.clean_csv import read_if_clean  # a refresh with nothing to do loads no reader

        stored = self.stored
        if not stored.is_plain or stored.version.size > _MOST_AHEAD or partition_values(self.partitions, columns):
            return None
        if format_of(self.name, self.table) != "csv":
            return None
        raw = read_if_clean(con, stored.storage.fetch(stored.path), self.table, columns, into)
        return None if stored.storage.has_changed(stored.path, stored.version) else raw

    def _hash(self, *, unpacked: bool) -> str:
        if unpacked not in self._hashes:
            digest = hashlib.sha256()
            for block in self.stored.blocks(unpacked=unpacked):
                digest.update(block)
            self._hashes[unpacked] = digest.hexdigest()
        return self._hashes[unpacked]
