"""Says of each measure what its unit is, and how it may be added up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from whctl.catalog.nodes import Fact, PeriodicSnapshot
from whctl.navigator.reports.measures import adds_of, standard

_HOW = {
    "fully": "Adds up across everything.",
    "semi": "A balance: do not sum it over time. Take the last of each period, or an average.",
    "never": "Does not add up: do not sum it.",
}


@dataclass(frozen=True)
class Described:
    name: str
    unit: str
    adds: str
    how: str


def measures_of(fact: Fact, standards: Mapping[str, Any]) -> list[Described]:
    """Lists the fact's measures, and each standard ratio of which it has a part."""
    found = []
    for name, given in fact.measures.items():
        adds = adds_of(fact, name, standards)
        found.append(Described(name, str(given.unit or standard(standards, name).get("unit") or ""), adds, _HOW[adds]))
    if isinstance(fact, PeriodicSnapshot):
        how = "A balance at the start of the period: do not sum it over time."
        found += [
            Described(f"opening_{each.name}", each.unit, "semi", how) for each in found if each.name in fact.balances
        ]
    own = {name.lower() for name in fact.measures}
    for name in standards:
        given_ratio = standard(standards, name)
        parts = [str(part) for part in given_ratio.get("ratio") or ()]
        if parts and parts[0].lower().removeprefix(f"{fact.name.lower()}.") in own:
            how = f"A ratio, and no column: the sum of {' over the sum of '.join(parts)}. Do not sum or average it."
            found.append(Described(name, str(given_ratio.get("unit") or ""), "never", how))
    return [each for n, each in enumerate(found) if all(each.name != other.name for other in found[:n])]
