"""States of the warehouse, from wherever their rows can be had: the journal, or a file."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime

from whctl.changes.figures import Attribute, Figure, totals
from whctl.changes.journal import Journal
from whctl.changes.pairing import confined
from whctl.changes.shapes import Shape, Side, side_in
from whctl.common import sql
from whctl.common.errors import ConfigError


class Stars(ABC):
    con: sql.Connection
    shapes: dict[str, Shape]

    @abstractmethod
    def side(self, name: str, keys: str | None = None) -> Side | None:
        """Returns a star's rows, or only those with these grains. None if they cannot be had."""

    @abstractmethod
    def last_day(self, name: str) -> date | None: ...

    def has_rows(self, name: str) -> bool:
        """Whether the rows of a fact can be had, and those of the dimensions that it points to."""
        return name in self.shapes

    def totals(self, name: str, by: Sequence[str] = ()) -> list[Figure]:
        side = self.side(name) if name in self.shapes else None
        return totals(self.con, side, self.attributes(name, by)) if side else []

    def attributes(self, fact: str, by: Sequence[str]) -> list[Attribute]:
        found = [self.find(fact, given) for given in by]
        return [
            Attribute(None)
            if not each
            else Attribute(each[1], each[0], self.side(self.shapes[fact].keys[each[0]]) if each[0] else None)
            for each in found
        ]

    def find(self, fact: str, given: str) -> tuple[str | None, str] | None:
        """Finds ATTRIBUTE, DIMENSION.ATTRIBUTE or KEY.ATTRIBUTE. Returns the fact's key, unless it is its own column, and the name."""
        shape, (qualifier, _, column) = self.shapes[fact], given.lower().rpartition(".")
        keys = [
            key
            for key, model in shape.keys.items()
            if qualifier in ("", key, model.lower())
            and (to := self.shapes.get(model))
            and to.grain
            and column in to.columns
        ]
        if column in shape.columns and qualifier in ("", fact.lower()) and len(keys) != 1:
            return None, column
        if len(keys) > 1:
            raise ConfigError(
                f"{fact} reaches {column} in several ways. Choose {' or '.join(f'{key}.{column}' for key in keys)}."
            )
        return (keys[0], column) if keys else None


class InFile(Stars):
    def __init__(self, con: sql.Connection, database: str, shapes: dict[str, Shape], at: datetime) -> None:
        self.con, self.database, self.shapes, self.at = con, database, shapes, at

    def side(self, name: str, keys: str | None = None) -> Side:
        side = side_in(self.database, self.shapes[name])
        return confined(self.con, side, keys, side.shape.grain) if keys else side

    def last_day(self, name: str) -> date | None:
        return self.side(name).last_day(self.con, self.at)


class InJournal(Stars):
    def __init__(self, journal: Journal, publish: int) -> None:
        self.con, self.journal, self.publish, self.states = journal.con, journal, publish, journal.states(publish)
        self.shapes = {name: state.shape for name, state in self.states.items() if state.shape}

    def side(self, name: str, keys: str | None = None) -> Side | None:
        return self.journal.side(self.shapes[name], self.publish, keys)

    def last_day(self, name: str) -> date | None:
        return self.states[name].last_reported

    def has_rows(self, name: str) -> bool:
        needed = [name, *self.shapes[name].keys.values()] if name in self.shapes else []
        return bool(needed) and all(self.journal.can_tell(each, self.publish) for each in needed)

    def totals(self, name: str, by: Sequence[str] = ()) -> list[Figure]:
        if by and self.has_rows(name):
            return super().totals(name, by)
        return [replace(figure, attributes=(None,) * len(by)) for figure in self.journal.totals(name, self.publish)]
