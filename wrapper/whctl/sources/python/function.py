"""Reads what a function in one of the project's Python files yields. Its rows are then read as JSON records."""

import inspect
import json
import os
import re
import runpy
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from whctl.common import sql
from whctl.common.errors import ConfigError, SourceError, failed_in
from whctl.config.tables import Column, Table
from whctl.sources.base import Part, Query, Resumable, Source
from whctl.sources.files import json_records
from whctl.sources.raw import Raw

_SECRET_VARIABLE = re.compile("(?i)passw|pwd.|secret|token|key|credential|auth")


def connect(url: str, root: Path, name: str) -> Source:
    return Script()


class Script(Source):
    def table(self, table: Table) -> "Function":
        return Function(table)


class Function(Resumable):
    can_read_twice = False

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.script = table.root / table.expand(table.url)
        if not self.script.is_file():
            raise ConfigError(f"{table.label}: there is no file {table.url}. Its path is relative to the project.")

    def parts(self) -> list[Part]:
        return [self.after(None)]

    def after(self, cursor: Any) -> Part:
        return Query(lambda con, columns: self._call(con, columns, cursor))

    def _call(self, con: sql.Connection, columns: Sequence[Column], cursor: Any) -> Raw:
        """Reads what the function yields. The next cursor is the one that it returns, or else the one that it was given."""
        with tempfile.TemporaryDirectory(prefix="whctl-") as folder:
            path, function = Path(folder, "rows.jsonl"), self._function()
            with path.open("w", encoding="utf-8") as out, self._explained():
                yielded = iter(function(cursor) if inspect.signature(function).parameters else function())
                try:
                    while True:
                        out.writelines(json.dumps(row, default=_as_text) + "\n" for row in _rows(next(yielded)))
                except StopIteration as end:
                    cursor = cursor if end.value is None else end.value
            settings = self.table.settings.model_copy(update={"format": "jsonl", "encoding": "utf-8"})
            raw = json_records.read(con, path, replace(self.table, settings=settings), columns)
        try:
            json.dumps(cursor)
        except (TypeError, ValueError):
            raise SourceError(
                "the cursor that it returns must be text, a number, or a list or dict of those."
            ) from None
        return replace(raw, stored=True, cursor=cursor)

    def _function(self) -> Callable[..., Any]:
        name = self.table.settings.from_ or self.table.name
        with self._explained():
            function: Callable[..., Any] | None = runpy.run_path(
                str(self.script), run_name=f"whctl_source_{self.table.source}"
            ).get(name)
        if not callable(function):
            raise ConfigError(f"{self.table.label}: {self.table.url} has no function {name}. Give its name in `from:`.")
        return function

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns the script's error into a SourceError with secrets masked.

        An HTTP library's error often quotes the URL, with its API key.
        """
        try:
            yield
        except (Exception, SystemExit) as error:
            cause = re.sub(r"(?<=[?&])(\w+=)[^&\s]+|(?<=://)[^/\s]+(?=@)", r"\1***", f"{type(error).__name__}: {error}")
            for name, value in os.environ.items():
                if _SECRET_VARIABLE.search(name) and len(value) > 3:
                    cause = cause.replace(value, "***")
            raise SourceError(f"{failed_in(self.script, error)}: {cause}") from None


def _rows(yielded: Any) -> list[Any]:
    rows = yielded.to_pylist() if hasattr(yielded, "to_pylist") else yielded if isinstance(yielded, list) else [yielded]
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("yield a dict, a list of dicts, or an Arrow batch")
    return [dict(row) for row in rows]


def _as_text(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else f"{value:f}" if isinstance(value, Decimal) else str(value)
