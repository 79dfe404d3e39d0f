"""Finds the declared columns among a source's own column names."""

from collections.abc import Sequence

from whctl.common.errors import MissingColumnsError, SourceError
from whctl.common.progress import excerpt
from whctl.config.names import folded
from whctl.config.tables import Column


class Header:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._indexes: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            if name:
                self._indexes.setdefault(folded(name), []).append(index)
            if not any(map(str.isalnum, name)):  # a heading with no letters is also column_1, column_2, …
                self._indexes.setdefault(f"column{index + 1}", [index])
        # A repeated name can be told apart as name_1, name_2, …
        for key, indexes in list(self._indexes.items()):
            for nth, index in enumerate(indexes if len(indexes) > 1 else [], 1):
                self._indexes.setdefault(f"{key}{nth}", [index])

    def matches(self, column: Column) -> list[int]:
        for name in column.source_names:
            if indexes := self._indexes.get(folded(name)):
                exact = [index for index in indexes if self.names[index] == name]
                return exact or [index for index in indexes if self.names[index].lower() == name.lower()] or indexes
        return []

    def lacking(self, columns: Sequence[Column]) -> list[Column]:
        return [column for column in columns if not column.optional and not self.matches(column)]

    def found(self, columns: Sequence[Column]) -> int:
        return sum(bool(self.matches(column)) for column in columns)

    def require(self, columns: Sequence[Column]) -> None:
        if lacking := self.lacking(columns):
            shown = ", ".join(excerpt(name, 40) for name in list(filter(None, self.names))[:30])
            raise MissingColumnsError(
                f"it has no column {', '.join(' or '.join(column.source_names) for column in lacking)}. "
                f"Its columns are: {shown or '(none)'}. Give the source's name for a column in `from:`, "
                "or set `optional: true` on one that is not always there."
            )

    def indexes(self, columns: Sequence[Column]) -> list[int | None]:
        """Returns each column's index in the header, or None for an optional one that is not there."""
        self.require(columns)
        matches = [self.matches(column) for column in columns]
        for column, indexes in zip(columns, matches, strict=True):
            if len(indexes) > 1:
                name = self.names[indexes[0]]
                raise SourceError(
                    f"{len(indexes)} of its columns could be {column.name}. "
                    f"Choose one, with `from: {name}_1` or `from: {name}_2`."
                )
        return [indexes[0] if indexes else None for indexes in matches]
