"""Zip archives, which are read as folders."""

import posixpath
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO

from whctl.common.errors import SourceError
from whctl.sources.files import limits
from whctl.sources.folders.patterns import matches
from whctl.sources.folders.storage import Storage, Version


def members(storage: Storage, path: str, version: Version, pattern: str) -> list[str]:
    """Returns the names of the archive's files that match. It reads only the archive's index."""
    with _as_source_errors(), storage.open(path) as file, zipfile.ZipFile(file) as archive:
        files = [member for member in archive.infolist() if not member.is_dir()]
    limits.check_unpacked(sum(member.file_size for member in files), version.size)
    names = {_tidy(member.filename) for member in files}
    if len(names) < len(files):
        raise SourceError("it holds two files of one name. Unpack it, and rename one.")
    folders: dict[str, dict[str, bool]] = defaultdict(dict)
    for name in names:
        parts = name.split("/")
        for depth, part in enumerate(parts, 1):
            folders["/".join(parts[: depth - 1])][part] = depth < len(parts)
    return [name for name, rest in matches(folders.__getitem__, pattern) if name in names and not rest]


@contextmanager
def open_member(path: Path, version: Version, name: str) -> Iterator[IO[bytes]]:
    with _as_source_errors():
        archive, by_name = _opened(path, version)
        if by_name[name].flag_bits & 1:
            raise SourceError("its archive is protected by a password. Unpack it first.")
        with archive.open(by_name[name]) as file:
            yield file


@lru_cache(maxsize=2)  # or else the index would be read again for each member
def _opened(path: Path, version: Version) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    archive = zipfile.ZipFile(path)
    return archive, {_tidy(member.filename): member for member in archive.infolist()}


def _tidy(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/")


@contextmanager
def _as_source_errors() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, UnicodeError) as error:
        raise SourceError(f"it is damaged, cut short or not a zip archive ({error}).") from None
    except NotImplementedError as error:
        raise SourceError(f"its archive is packed in a way that cannot be read ({error}). Unpack it first.") from None
