"""Finds the attribute that a name stands for, and the keys that lead to it from each fact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Fact, Keyed
from whctl.common.errors import ConfigError
from whctl.config.names import suggestion
from whctl.navigator.reports.periods import PERIODS

CALENDAR = "dim_date"

Path = tuple[tuple[str, Keyed], ...]
"""Each key on the way from a fact, with the table that it points to. A long one goes through a bridge or an outrigger."""


@dataclass(frozen=True)
class Attribute:
    dimension: Keyed
    column: str
    role: str | None = None
    """A key on the way to it, if the user named one."""

    @property
    def is_of_calendar(self) -> bool:
        return self.dimension.name == CALENDAR


class Attributes:
    def __init__(self, catalog: Graph, facts: Sequence[Fact]) -> None:
        self.facts = facts
        self.paths = {fact: list(_paths(catalog, fact.keys, ())) for fact in facts}

    def is_calendar(self, qualifier: str) -> bool:
        return not qualifier or CALENDAR in (qualifier, *(fact.keys.get(qualifier) for fact in self.facts))

    def labelled(self, names: Sequence[str]) -> list[dict[str, Attribute]]:
        """Returns the columns of the result for each name. A period may take two, as a quarter does with its year."""
        asked = []
        for number, given in enumerate(names):
            qualifier, _, name = given.strip().lower().rpartition(".")
            period = PERIODS.get(name) if self.is_calendar(qualifier) else None
            for column in period or [name]:
                label = name if len(period or [name]) == 1 else column
                asked.append((number, qualifier, label, self.named(qualifier or (CALENDAR if period else ""), column)))
        groups, seen = [dict[str, Attribute]() for _ in names], set[str]()
        for number, qualifier, label, attribute in asked:
            if qualifier and any(label == same and attribute != other for *_, same, other in asked):
                label = f"{qualifier}.{label}"
            if label not in seen:
                groups[number][label] = attribute
                seen.add(label)
        return [group for group in groups if group]

    def named(self, qualifier: str, column: str) -> Attribute:
        """The qualifier is a dimension, a key or nothing. A dimension of the fact's own goes before one that is further off."""
        options = self._reached(qualifier)
        found = {option: steps for option, steps in options.items() if column in option[0].columns}
        if not found:
            known = {name for star, _ in options for name in star.columns} | (
                PERIODS.keys() if self.is_calendar(qualifier) else set()
            )
            facts = " or ".join(fact.name for fact in self.facts)
            raise ConfigError(f"No dimension of {facts} has {column}. {suggestion(column, sorted(known), most=3)}")
        shared = [option for option in found if all(self._ends_in(fact, option[0]) for fact in self.facts)] or list(
            found
        )
        nearest = [option for option in shared if found[option] == min(map(found.__getitem__, shared))]
        if len(nearest) > 1:
            names = sorted(f"{star.name}.{column}" for star, _ in nearest)
            raise ConfigError(f"Several dimensions have {column}. Name one: {' or '.join(names)}.")
        return Attribute(nearest[0][0], column, nearest[0][1])

    def dimension(self, name: str) -> Attribute:
        """Returns the key of the dimension that has this name, or that this key points to."""
        options = self._reached(name)
        star, role = min(options, key=options.__getitem__)
        return Attribute(star, star.key, role)

    def path(self, fact: Fact, attribute: Attribute) -> Path:
        """A date is by default the one on which the fact occurred."""
        dimension = attribute.dimension
        paths = [path for path in self._ends_in(fact, dimension) if attribute.role in (None, *(key for key, _ in path))]
        if not paths:
            raise ConfigError(
                f"{fact.name} has no {attribute.role or dimension.name}, so it cannot be reported by {attribute.column}."
            )
        paths = [path for path in paths if len(path) == min(map(len, paths))]
        dated = [key.lower() for key, column in fact.dates.items() if column == fact.occurred_at]
        usual = [path for path in paths if len(path) == 1 and path[0][0] in (dimension.key, *dated)] or paths
        if len(usual) > 1:
            step = next(n for n in range(len(usual[0])) if usual[0][n] != usual[1][n])
            names = " or ".join(f"{path[step][0]}.{attribute.column}" for path in usual)
            raise ConfigError(f"{fact.name} has {dimension.name} in several roles. Name one: {names}.")
        return usual[0]

    def _ends_in(self, fact: Fact, dimension: Keyed) -> list[Path]:
        return [path for path in self.paths[fact] if path[-1][1] is dimension]

    def _reached(self, qualifier: str) -> dict[tuple[Keyed, str | None], int]:
        """Returns each dimension that the qualifier allows, with the key that it names, and the fewest steps to it."""
        paths, found = [path for own in self.paths.values() for path in own], dict[tuple[Keyed, str | None], int]()
        for path in sorted(paths, key=len):
            is_key = any(key == qualifier for key, _ in path)
            if is_key or qualifier in ("", path[-1][1].name.lower()):
                found.setdefault((path[-1][1], qualifier if is_key else None), len(path))
        if qualifier and not found:
            names = dict.fromkeys(name for path in paths for name in (path[-1][0], path[-1][1].name))
            raise ConfigError(
                f"{qualifier} is not a key or a dimension of this report's facts. {suggestion(qualifier, names, most=3)}"
            )
        return found


def _paths(catalog: Graph, keys: dict[str, str], before: Path) -> Iterator[Path]:
    for key, name in keys.items():
        if (star := catalog.get(name, Keyed)) and all(star is not earlier for _, earlier in before):
            yield (path := (*before, (key.lower(), star)))
            yield from _paths(catalog, {own: role.to for own, role in star.dimensions.items()}, path)
