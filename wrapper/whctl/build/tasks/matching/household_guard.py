"""Holds back likely pairs that may be two people: relatives, namesakes, and records that would bridge them.

The model only weighs "one person" against "two strangers", and a household is much more like the former.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from whctl.build.tasks.matching.kinds import NAMES, PERSONAL, Field
from whctl.build.tasks.matching.model import Model
from whctl.common import sql

DOUBTFUL, UNLIKELY = 0.5, 0.1  # the highest score of a pair with one sign of being two people, and with two
# How well two values agree. A TYPO counts as differing, unless the other of given name and birth date fits.
MISSING, DIFFERS, TYPO, FITS, AGREES = range(5)
MANY = 20  # the close pairs that a column must exceed to count as carelessly typed
RARE_WEIGHT = 6  # the weight of an agreement that fewer than 1 in 64 strangers show
CLEAR_LEAD = 5  # the weight by which a record must fit one person better than another

GRADES = {
    "given_name": {"same": AGREES, "close": AGREES, "swapped": AGREES, "initial": FITS},
    "birth_date": {"same": AGREES, "close": AGREES, "similar": TYPO},
    "identifier": {"same": AGREES, "close": AGREES},
    "generation": {"same": AGREES, "close": AGREES},
}
# For a column that the data shows to be typed carelessly
LENIENT = {
    "given_name": {"similar": TYPO, "ends differently": TYPO},
    "birth_date": {"similar": FITS, "years apart": TYPO},
}


class Evidence(NamedTuple):
    """The best agreement between two records or groups, in each field that a household's members do not share."""

    given_name: int
    birth_date: int
    identifier: int
    generation: int

    @property
    def ceiling(self) -> float:
        """Returns the highest score that a pair with this evidence may have."""
        worse, better = sorted((self.given_name, self.birth_date))
        signs = (worse, better).count(DIFFERS) or int(TYPO in (worse, better) and better < FITS)
        if signs == 2:  # even with one identifier: a couple may share a card
            return DOUBTFUL if self.identifier == AGREES else UNLIKELY
        if self.identifier == AGREES:
            return 1
        only_the_home = self.identifier == DIFFERS and better < AGREES
        return DOUBTFUL if signs or only_the_home or self.generation == DIFFERS else 1


def unsuspected(model: Model) -> str:
    """Returns the SQL condition that a compared pair shows no sign of being two people, and so is fit for training."""
    given_name, birth_date, identifier, _ = _grades(model, set())
    return f"{_anchored(model, set())} and ({identifier} = {AGREES} or {DIFFERS} not in ({given_name}, {birth_date}))"


def ceilings(db: sql.Connection, model: Model, compared: str) -> Iterator[tuple[int, int, float, str]]:
    """Yields the pairs to hold back, each with its highest score and the reason.

    Groups grow from the strongest pair down, so the result holds at whatever threshold pairs are merged later.
    """
    careless = _careless(db, model, compared)
    rows = db.execute(f"""
        select one, other, weight, {_anchored(model, careless)}, {sql.listed(_grades(model, careless))}
        from {compared} order by weight desc, one, other""").fetchall()
    groups = _Groups()
    for one, other, weight, anchored, *grades in rows:
        groups.add(one, other, Evidence(*grades), weight if anchored else 0)
    for one, other, weight, anchored, *grades in rows:
        if groups.of(one) is groups.of(other):
            continue
        ceiling = min(Evidence(*grades).ceiling, groups.between(one, other).ceiling)
        if ceiling < 1:
            yield one, other, ceiling, "may be two people"
        elif weight <= 0:
            continue
        elif not anchored:
            yield one, other, DOUBTFUL, "too little in common"
        elif groups.has_rival(one, other, weight) or groups.has_rival(other, one, weight):
            yield one, other, DOUBTFUL, "fits more than one person"
        else:
            groups.join(one, other)


class _Groups:
    def __init__(self) -> None:
        self.members: dict[int, list[int]] = {}
        self.compared: dict[int, dict[int, tuple[Evidence, float]]] = defaultdict(dict)

    def add(self, one: int, other: int, evidence: Evidence, weight: float) -> None:
        self.compared[one][other] = self.compared[other][one] = (evidence, weight)

    def of(self, record: int) -> list[int]:
        return self.members.setdefault(record, [record])

    def join(self, one: int, other: int) -> None:
        small, large = sorted((self.of(one), self.of(other)), key=len)
        large.extend(small)
        self.members.update(dict.fromkeys(small, large))

    def between(self, one: int, other: int) -> Evidence:
        small, large = sorted((self.of(one), self.of(other)), key=len)
        found = [seen[0] for record in small for to, seen in self.compared[record].items() if self.of(to) is large]
        return Evidence(*map(max, zip((MISSING,) * len(Evidence._fields), *found, strict=True)))

    def has_rival(self, record: int, match: int, weight: float) -> bool:
        """Returns whether the record fits someone else about as well, and lacks what would tell the two apart."""
        known = self.between(record, match)
        if known.identifier == AGREES or known.given_name == known.birth_date == AGREES:
            return False
        for rival, (evidence, rival_weight) in self.compared[record].items():
            apart = self.of(rival) is not self.of(record) and self.of(rival) is not self.of(match)
            if apart and rival_weight > max(weight - CLEAR_LEAD, 0) and evidence.ceiling == 1:
                conflict = self.between(match, rival)
                told_apart = any(c in (DIFFERS, TYPO) and k == AGREES for c, k in zip(conflict, known, strict=True))
                if conflict.ceiling < 1 and not told_apart:
                    return True
        return False


def _careless(db: sql.Connection, model: Model, compared: str) -> set[Field]:
    """Returns the columns in which a near miss is far more often a typo than a relative.

    Relatives mostly have quite different names and birth dates, while typos are mostly small.
    """
    found = set()
    for field in model.levels:
        if field.kind in (*LENIENT, "email"):
            counts = db.execute(f"select gamma_{field.column}, count(*) from {compared} where weight > 0 group by 1")
            seen = Counter({model.labels(field)[gamma]: count for gamma, count in counts.fetchall() if gamma >= 0})
            if seen["close"] > MANY and seen["close"] + seen["similar"] > seen["years apart"] + seen["differs"]:
                found.add(field)
    return found


def _grades(model: Model, careless: set[Field]) -> list[str]:
    """Returns the SQL for each field of a pair's `Evidence`."""
    grades: dict[str, list[str]] = {kind: [str(MISSING)] for kind in Evidence._fields}
    for field in model.levels:
        if field.kind in grades:
            by_label = GRADES[field.kind] | (LENIENT[field.kind] if field in careless else {})
            by_gamma = [MISSING, *(by_label.get(label, DIFFERS) for label in model.labels(field))]
            grades[field.kind].append(f"{by_gamma}[gamma_{field.column} + 2]")
    return [f"greatest({sql.listed(each)})" for each in grades.values()]


def _anchored(model: Model, careless: set[Field]) -> str:
    """Returns the SQL condition that a pair has enough in common to be merged.

    A name and a town are not enough, nor is a birthday or a street alone.
    """
    several = " + ".join(f"cast(mw_{field.column} > 0 as integer)" for field in model.levels) + " > 1"
    conditions = ["false"]
    for field in model.levels:
        if field.kind in (*NAMES, "city", "state", "street_number", "generation"):
            continue
        if field.kind == "email":  # namesakes have like email addresses, too
            labels = ["same", "swapped", "close"] if field in careless else ["same", "swapped"]
        else:
            labels = ["same", "close", "similar"] if field in careless else ["same", "swapped", "close"]
        gammas = [str(gamma) for gamma, label in enumerate(model.labels(field)) if label in labels]
        rare = "true" if field.kind == "birth_date" else f"mw_{field.column} >= {RARE_WEIGHT}"
        enough = f"({several} or gamma_{field.column} = {gammas[-1]})" if field.kind in PERSONAL else several
        conditions.append(f"(gamma_{field.column} in ({sql.listed(gammas)}) and {rare} and {enough})")
    return f"({' or '.join(conditions)})"
