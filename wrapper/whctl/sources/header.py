"""Finds the declared columns among a source's own column names."""

from collections.abc import Sequence

from whctl.common.errors import MissingColumnsError, SourceError
from whctl.common.progress import excerpt
from whctl.config.names import folded
from whctl.config.tables import Column


class Header:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            if name:
                self._places.setdefault(folded(name), []).append(place)
            if not any(map(str.isalnum, name)):  # a heading with no letters is also column_1, column_2, …
                self._places.setdefault(f"column{place + 1}", [place])
        # A repeated name can be told apart as name_1, name_2, …
        for key, places in list(self._places.items()):
            for nth, place in enumerate(places if len(places) > 1 else [], 1):
                self._places.setdefault(f"{key}{nth}", [place])

    def matches(self, column: Column) -> list[int]:
        for name in column.source_names:
            if places := self._places.get(folded(name)):
                exact = [place for place in places if self.names[place] == name]
                return exact or [place for place in places if self.names[place].lower() == name.lower()] or places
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

    def places(self, columns: Sequence[Column]) -> list[int | None]:
        """Where each column is. None for an optional one that is not there."""
        self.require(columns)
        matches = [self.matches(column) for column in columns]
        for column, places in zip(columns, matches, strict=True):
            if len(places) > 1:
                name = self.names[places[0]]
                raise SourceError(
                    f"{len(places)} of its columns could be {column.name}. "
                    f"Choose one, with `from: {name}_1` or `from: {name}_2`."
                )
        return [places[0] if places else None for places in matches]
