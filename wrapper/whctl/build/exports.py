"""Keeps a build that is not production's from overwriting the files that production's hooks and models export."""

import re
from pathlib import Path

from whctl.common import sql

_PATH = r"'((?:[^']|'')+)'"
_WRITES = re.compile(
    rf"(?is)\bcopy\b(?:'(?:[^']|'')*'|[^;'])*?\bto\s+{_PATH}|\bexport\s+database\s+(?:\S+\s+to\s+)?{_PATH}"
)


class Exports:
    """Sends each file that a statement writes to a folder of the build's own, and later statements there to read it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._moved = folder, dict[str, str]()

    def redirected(self, statement: str) -> str:
        if re.search(r"(?i)\b(copy|export)\b", statement):
            for path in (copied or exported for copied, exported in _WRITES.findall(statement)):
                self.folder.mkdir(parents=True, exist_ok=True)
                own = self.folder / re.sub(r"[^\w.-]", "_", path)
                self._moved[f"'{path}'"], self._moved[f"'{path}/"] = sql.text(str(own)), sql.text(f"{own}/")[:-1]
        for old, new in self._moved.items():
            statement = statement.replace(old, new)
        return statement
