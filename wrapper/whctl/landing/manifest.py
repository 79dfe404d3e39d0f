"""Remembers which files were read, so that an unchanged one is neither parsed nor hashed again."""

from dataclasses import dataclass

from whctl.common import sql
from whctl.common.errors import naming
from whctl.config.tables import Table
from whctl.sources.base import File


@dataclass(frozen=True)
class Entry:
    signature: str
    digest: str
    delivery_id: int | None


class FileManifest:
    def __init__(self, con: sql.Connection, table: Table) -> None:
        self.con, self.table_id = con, table.id
        rows = con.execute("select * exclude (table_id) from _whctl.files where table_id = ?", [table.id]).fetchall()
        self.entries = {name: Entry(*rest) for name, *rest in rows}
        self._recorded = {entry.digest for entry in self.entries.values()}

    def is_untouched(self, file: File) -> bool:
        return file.name in self.entries and self.entries[file.name].signature == file.signature

    def has_same_content(self, file: File) -> bool:
        return file.name in self.entries and self.entries[file.name].digest == self.digest(file)

    def digest(self, file: File) -> str:
        """Returns the digest by which the landing knows the file's content, without reading a file that is untouched."""
        if self.is_untouched(file):
            return self.entries[file.name].digest
        with naming(file.name):
            if file.name.lower().endswith(".gz"):
                recorded = self._recorded
            else:  # the same bytes in another partition are other rows
                recorded = {self.entries[file.name].digest} if file.name in self.entries else set()
            return file.digest_of_bytes if recorded and file.digest_of_bytes in recorded else file.digest

    def note(self, file: File, delivery_id: int | None = None) -> None:
        """Records that the file was read. Give its batch's `delivery_id` if its rows stay landed, so that audit reads it again."""
        entry = Entry(file.signature, self.digest(file), delivery_id)
        if self.entries.get(file.name) != entry:
            self.forget(file.name)
            row = [self.table_id, file.name, entry.signature, entry.digest, delivery_id]
            self.con.execute("insert into _whctl.files values (?, ?, ?, ?, ?)", row)
            self.entries[file.name] = entry

    def rename(self, name: str, new_name: str) -> None:
        self.entries[new_name] = self.entries.pop(name)
        self.con.execute(
            "update _whctl.files set name = ? where table_id = ? and name = ?", [new_name, self.table_id, name]
        )

    def forget(self, name: str) -> None:
        if self.entries.pop(name, None):
            self.con.execute("delete from _whctl.files where table_id = ? and name = ?", [self.table_id, name])
