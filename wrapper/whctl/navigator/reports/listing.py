"""Lists the measures and attributes that a report can ask for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Dimension, Fact, Keyed
from whctl.common.errors import ConfigError
from whctl.common.rows import Rows
from whctl.navigator.reports.attributes import CALENDAR, Attributes, Path
from whctl.navigator.reports.measures import Measures, adds_of, standard, terms_of
from whctl.navigator.reports.periods import PERIODS

_BOOKKEEPING = ("valid_from", "valid_to", "is_current", "weight")


def listing(catalog: Graph, standards: Mapping[str, Any], asked: Sequence[str]) -> Rows:
    """With measures `asked`, it lists only their facts' measures, and the attributes that all of those have."""
    measures = Measures(catalog, standards)
    facts = list(dict.fromkeys(term.fact for figure in measures.figures(asked).values() for term in terms_of(figure)))
    rows = list(_measures(measures, facts or measures.facts))
    names: dict[tuple[str, str], list[str]] = {}
    for group in [facts] if facts else [[fact] for fact in measures.facts]:
        for name in _attributes(Attributes(catalog, group)):
            names.setdefault(name, []).extend(fact.name for fact in group)
    rows += [
        [kind, name, None, None, ", ".join(own)]
        for (kind, name), own in sorted(names.items(), key=lambda each: each[0][0] != "measure")
    ]
    return Rows(["kind", "name", "unit", "adds", "facts"], rows)


def _measures(measures: Measures, facts: Sequence[Fact]) -> Iterator[list[Any]]:
    def source(name: str) -> list[Fact]:
        with suppress(ConfigError):
            return list(dict.fromkeys(term.fact for term in terms_of(measures.figures([name])[name])))
        return []

    standards = measures.standards
    for fact in facts:
        for column, given in fact.measures.items():
            name = column if source(f"avg({column})") == [fact] else f"{fact.name}.{column}"
            unit = given.unit or standard(standards, column).get("unit")
            yield [
                "measure",
                name if source(name) else f"avg({name})",
                unit,
                adds_of(fact, column, standards),
                fact.name,
            ]
        yield ["measure", f"count({fact.name})", None, "fully", fact.name]
    for name in (name for name in standards if standard(standards, name).get("ratio")):
        if (own := source(name)) and set(own) <= set(facts):
            yield [
                "measure",
                name,
                standard(standards, name).get("unit"),
                "never",
                ", ".join(fact.name for fact in own),
            ]


def _attributes(attributes: Attributes) -> Iterator[tuple[str, str]]:
    """Yields each under the shortest name that finds it in all the facts."""
    first = attributes.facts[0]
    for path in attributes.paths[first]:
        star = path[-1][1]
        if isinstance(star, Dimension) and len(attributes.facts) == 1:
            is_usual = _finds(attributes, f"{star.name}.{star.key}", path)
            yield "measure", f"count({star.name if is_usual else path[-1][0]})"
        for column in _columns(star):
            spellings = (column, f"{star.name}.{column}", *(f"{key}.{column}" for key, _ in reversed(path)))
            if name := next((each for each in spellings if _finds(attributes, each, path)), None):
                yield "attribute", name


def _columns(star: Keyed) -> list[str]:
    periods = list(PERIODS) if star.name == CALENDAR else []
    hidden = {star.key, *map(str.lower, star.dimensions), *_BOOKKEEPING[: 3 if isinstance(star, Dimension) else 4]}
    return list(dict.fromkeys([*periods, *(name for name in star.columns if name not in hidden)]))


def _finds(attributes: Attributes, name: str, path: Path) -> bool:
    try:
        [group] = attributes.labelled([name])
        paths = [attributes.path(fact, next(iter(group.values()))) for fact in attributes.facts]
        return paths[0] == path
    except ConfigError:
        return False
