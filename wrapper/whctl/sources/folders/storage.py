"""What a folder source needs of the place where its files are kept."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import IO, NamedTuple


class Version(NamedTuple):
    """One state of a file."""

    signature: str
    """See `File.signature`."""
    size: int
    modified: float


class Storage(ABC):
    """Paths count from the source's folder, with `/` between their parts.

    Whatever fails raises `SourceError`. Nothing is reported as missing unless it is known to be.
    """

    @abstractmethod
    def list(self, folder: str) -> dict[str, bool]:
        """Returns the names in a folder, each with whether it is a folder itself. A missing subfolder has none."""

    @abstractmethod
    def version(self, path: str) -> Version | None:
        """Returns the state of a file, or None if there is no such file."""

    @abstractmethod
    def has_changed(self, path: str, version: Version) -> bool: ...

    @abstractmethod
    def is_being_written(self, path: str, version: Version, settle_seconds: float) -> bool:
        """Waits, if need be, until the file has been left alone for so long, and then checks it."""

    @abstractmethod
    def open(self, path: str) -> IO[bytes]:
        """Opens a file in order to read a small part of it."""

    @abstractmethod
    def fetch(self, path: str) -> Path:
        """Returns the file, or a copy of it on this machine that lasts until `close`."""

    def close(self) -> None:  # noqa: B027  a local folder holds nothing open
        """Ends the connection."""
