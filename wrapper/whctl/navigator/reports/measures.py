"""Reads what `--measure` asks for: a sum, a balance, an average, a count, or the ratio of two of those."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Fact, Keyed, PeriodicSnapshot
from whctl.common.errors import ConfigError
from whctl.config.names import suggestion
from whctl.navigator.reports.attributes import Attributes

_CALL = re.compile(r"(?:(\w+)\.)?(\w+)\s*\(\s*(.*?)\s*\)")


@dataclass(frozen=True)
class Term:
    """What one query of a fact gives for each group."""

    fact: Fact
    kind: Literal["sum", "balance", "values", "rows", "members", "periods"]
    """`values` counts those that are not null, and `periods` those of a periodic snapshot."""
    name: str = ""
    """The measure or, for `members`, the dimension or its key."""


@dataclass(frozen=True)
class Ratio:
    numerator: "Figure"
    denominator: "Figure"


Figure = Term | Ratio


def terms_of(figure: Figure) -> list[Term]:
    return [figure] if isinstance(figure, Term) else terms_of(figure.numerator) + terms_of(figure.denominator)


def adds_of(fact: Fact, column: str, standards: Mapping[str, Any]) -> str:
    [declared] = (given for name, given in fact.measures.items() if name.lower() == column.lower())
    return str(declared.adds or standard(standards, column).get("adds") or "fully")


def standard(standards: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return next((given or {} for known, given in standards.items() if known.lower() == name.lower()), {})


class Measures:
    def __init__(self, catalog: Graph, standards: Mapping[str, Any]) -> None:
        self.catalog, self.standards, self.facts = catalog, standards, catalog.of_kind(Fact)

    def figures(self, names: Sequence[str]) -> dict[str, Figure]:
        """A count that names no fact is of the one that the other measures are from."""
        parts = {name: self._parts(name) for name in names}
        every = [part for own in parts.values() for part in own]
        found = {part: figure for part in every if (figure := self._figure(part, None))}
        facts = list(dict.fromkeys(term.fact for figure in found.values() for term in terms_of(figure)))
        figures: dict[str, Figure] = {}
        for name, own in parts.items():
            beside = [term.fact for part in own if part in found for term in terms_of(found[part])]
            given = [
                each
                for part in own
                if (each := found.get(part) or self._figure(part, beside[:1] or facts or self.facts))
            ]
            figures[name] = Ratio(*given) if given[1:] else given[0]
        return figures

    def _parts(self, name: str) -> list[str]:
        parts = [
            str(part).strip().lower() for part in standard(self.standards, name.strip()).get("ratio") or name.split("/")
        ]
        if len(parts) > 2:
            raise ConfigError(f"{name} is not a measure, or one measure over another.")
        return parts

    def _figure(self, text: str, candidates: list[Fact] | None) -> Figure | None:
        """Returns None for a count that needs the `candidates` for its fact."""
        is_bare = text.rpartition(".")[2] == "count" and not self._having("count")
        if not (call := _CALL.fullmatch(f"{text}()" if is_bare else text)):
            return self._summed(*self._measure(text))
        qualifier, function, argument = (
            call[1] or "",
            call[2],
            call[3].removesuffix("*").removeprefix("distinct ").strip(),
        )
        if function in ("sum", "avg"):
            measure = self._measure(f"{qualifier}.{argument}" if qualifier else argument)
            return self._summed(*measure) if function == "sum" else self._averaged(*measure)
        if function != "count":
            raise ConfigError(f"A report has no function {function}. {suggestion(function, ['avg', 'count', 'sum'])}")
        facts = {fact.name.lower(): fact for fact in self.facts}
        if argument in facts:
            return Term(facts[argument], "rows")
        if qualifier and qualifier not in facts:
            raise ConfigError(f"{qualifier} is not a fact. {suggestion(qualifier, facts, most=3)}")
        if qualifier or candidates is not None:
            return self._counted([facts[qualifier]] if qualifier else candidates or [], argument)
        return None

    def _counted(self, facts: list[Fact], dimension: str) -> Term:
        paths = Attributes(self.catalog, facts).paths
        names = {
            fact: {name.lower() for path in paths[fact] for name in (path[-1][0], path[-1][1].name)} for fact in facts
        }
        having = [fact for fact in facts if not dimension or dimension in names[fact]]
        if not having:
            known = sorted({*(fact.name for fact in self.facts), *(name for own in names.values() for name in own)})
            is_elsewhere = self.catalog.get(dimension, Keyed)
            hint = "Name a fact that has it." if is_elsewhere else suggestion(dimension, known, most=3)
            raise ConfigError(
                f"count() takes a fact, or one of its dimensions, and {dimension} is not one here. {hint}"
            )
        if len(having) > 1:
            ways = (f"{fact.name}.count({dimension})" if dimension else f"count({fact.name})" for fact in having)
            raise ConfigError(f"Several facts could be counted. Name one: {' or '.join(ways)}.")
        return Term(having[0], "members" if dimension else "rows", dimension)

    def _having(self, column: str) -> dict[Fact, bool]:
        """Returns each fact that has the measure, and whether it is a summary there."""
        return {
            fact: given.is_summary
            for fact in self.facts
            for name, given in fact.measures.items()
            if name.lower() == column
        }

    def _measure(self, text: str) -> tuple[Fact, str]:
        qualifier, _, column = text.rpartition(".")
        having = {
            fact: is_summary
            for fact, is_summary in self._having(column).items()
            if qualifier in ("", fact.name.lower())
        }
        # A snapshot or a custom fact repeats measures that are first recorded elsewhere.
        facts = [fact for fact, is_summary in having.items() if not is_summary] or list(having)
        facts = [fact for fact in facts if not fact.core] or facts
        if not facts:
            known = {f"{fact.name}." * bool(qualifier) + name.lower() for fact in self.facts for name in fact.measures}
            known |= {
                "count",
                *(name for name in self.standards if standard(self.standards, name).get("ratio") and name != text),
            }
            raise ConfigError(f"No fact has the measure {text}. {suggestion(text, sorted(known), most=3)}")
        if len(facts) > 1:
            raise ConfigError(
                f"Several facts have {column}. Name one: {' or '.join(f'{fact.name}.{column}' for fact in facts)}."
            )
        return facts[0], column

    def _summed(self, fact: Fact, column: str) -> Term:
        adds = adds_of(fact, column, self.standards)
        if adds == "never":
            raise ConfigError(
                f"{column} does not add up. Report avg({column}), or a ratio of two measures that do, such as a/b."
            )
        if adds == "semi" and not isinstance(fact, PeriodicSnapshot):
            raise ConfigError(
                f"{column} is a balance, and {fact.name} has no periods to take it at. Make a periodic_snapshot() of it."
            )
        return Term(fact, "balance" if adds == "semi" else "sum", column)

    def _averaged(self, fact: Fact, column: str) -> Ratio:
        is_over_time = isinstance(fact, PeriodicSnapshot) and adds_of(fact, column, self.standards) == "semi"
        return Ratio(Term(fact, "sum", column), Term(fact, "periods") if is_over_time else Term(fact, "values", column))
