"""A folder as a source: lists each table's files, and the files that no table reads."""

import glob
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from whctl.common.errors import SourceError
from whctl.config.formats import EXTENSIONS, extension_of, stem_of
from whctl.config.names import folded
from whctl.config.tables import Table
from whctl.sources.base import FileTable, Source
from whctl.sources.folders import archives
from whctl.sources.folders.dates import date_in
from whctl.sources.folders.file import FolderFile, Stored
from whctl.sources.folders.patterns import is_archive, is_pattern, is_skipped, matches
from whctl.sources.folders.storage import Storage

_DATA = (*EXTENSIONS, ".zip")


class Folder(Source):
    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    def table(self, table: Table) -> "FolderTable":
        return FolderTable(table, self)

    def find(self, pattern: str) -> Iterator[Stored]:
        """Yields the files that match. An archive that ends the pattern stands for all the files in it."""
        for path, rest in dict.fromkeys(matches(self.storage.list, pattern)):
            if not (version := self.storage.version(path)):
                continue
            if not is_archive(path):
                yield Stored(self.storage, path, version)
                continue
            try:
                members = archives.members(self.storage, path, version, rest or "**")
            except SourceError as error:
                yield Stored(self.storage, path, version, problem=str(error))
            else:
                yield from (Stored(self.storage, path, version, member) for member in members)

    def unread(self, tables: Sequence[Table], known: Collection[str]) -> list[str]:
        """Looks in the folders that hold the tables' files, and those above. Any other folder is named as a whole."""
        patterns = [pattern for table in tables for pattern in self.table(table).patterns()]
        read = {posixpath.normpath(path) for pattern in patterns for path, _ in matches(self.storage.list, pattern)}
        extensions = {*_DATA, *map(extension_of, read)}
        above = {path[: slash.start()] for path in read for slash in re.finditer("/", path)}
        folders, unread = {"", *(folder for folder in above if not folder.startswith(("/", "..")))}, []
        for folder in sorted(folders):
            for name, is_folder in sorted(self.storage.list(folder).items()):
                path = posixpath.join(folder, name)
                if is_skipped(name) or path in read or path in folders:
                    continue
                if not is_folder:
                    unread += [path] * (extension_of(name) in extensions)
                elif f"{path}/" in known or self._holds_any(path, extensions):
                    unread.append(f"{path}/")
        return unread + self._unread_members(patterns, extensions)

    def _unread_members(self, patterns: Sequence[str], extensions: Collection[str]) -> list[str]:
        """Looks in the last archive that each pattern leads into. Digits are masked, so that next month's is not new."""
        last = {
            max(paths)
            for pattern in patterns
            if (paths := [path for path, rest in matches(self.storage.list, pattern) if rest])
        }
        read = {
            stored.name for pattern in patterns if last and ".zip" in pattern.lower() for stored in self.find(pattern)
        }
        inside = (stored for path in last for stored in self.find(glob.escape(path)) if stored.name not in read)
        return sorted(
            {
                "*.zip/" + re.sub("[0-9]+", "*", each.member)
                for each in inside
                if each.member and extension_of(each.member) in extensions
            }
        )

    def _holds_any(self, folder: str, extensions: Collection[str]) -> bool:
        try:
            return any(
                extension_of(path) in extensions for path, _ in matches(self.storage.list, f"{glob.escape(folder)}/**")
            )
        except SourceError:  # no table needs it, so it may well be closed to us
            return False

    def close(self) -> None:
        self.storage.close()


class FolderTable(FileTable):
    def __init__(self, table: Table, folder: Folder) -> None:
        super().__init__(table)
        self.folder = folder
        self.wanted = table.expand(table.settings.from_ or table.name)

    @property
    def is_pattern(self) -> bool:
        return is_pattern(self.table.settings.from_ or "")

    def patterns(self) -> list[str]:
        """Returns `from:` as a glob or, without it, one for each file that is named as the table is."""
        storage = self.folder.storage
        if storage.version(self.wanted):
            return [glob.escape(self.wanted)]
        if self.table.settings.from_:
            return [self.wanted]
        return [
            glob.escape(name)
            for name in sorted(storage.list(""))
            if extension_of(name) in _DATA and folded(stem_of(name)) == folded(self.wanted) and not is_skipped(name)
        ]

    def parts(self) -> list[FolderFile]:
        table, patterns = self.table, self.patterns()
        if len(patterns) > 1:
            raise SourceError(f"it could be any of {', '.join(patterns)}. Choose one with `from:`.")
        is_one_file = self.folder.storage.version(self.wanted)
        dates_count = table.technique.dates_rows_by_file if is_one_file else bool(table.settings.from_)
        files = [
            FolderFile(table, stored, date_in(stored.name, table) if dates_count else None)
            for pattern in patterns
            for stored in self.folder.find(pattern)
        ]
        return sorted(files, key=lambda file: (file.dated or datetime.max, in_natural_order(file.name)))

    def nothing_found(self) -> SourceError:
        pattern = self.table.settings.from_ or f"{self.table.name}.*"
        return SourceError(f"no file in {self.table.url} matches {pattern}. See `from:`.")


def in_natural_order(name: str) -> tuple[list[tuple[str, int]], str]:
    """Returns a sort key that puts part_9 before part_10, and `a.csv` before `a (1).csv`."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", stem_of(name))], name
