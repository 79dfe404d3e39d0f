"""The bus matrix, and where the boxes of each star's diagram go."""

from collections import Counter
from dataclasses import dataclass

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Aggregate,
    Fact,
    Keyed,
)
from whctl.common.progress import counted

_WIDTH, _BOX, _HEIGHT, _PITCH, _LETTERS = 600, 172, 42, 54, 22


@dataclass(frozen=True)
class Box:
    kind: str
    name: str
    x: float
    y: float
    width: float
    height: float
    lines: list[str]
    """The first is its title. Each is cut to fit."""
    about: str


@dataclass(frozen=True)
class Diagram:
    fact: Fact
    width: int
    height: float
    boxes: list[Box]
    links: list[tuple[str, str]]
    """The kind and the SVG path of each line."""


@dataclass(frozen=True)
class Matrix:
    dimensions: list[str]
    """The most widely shared first."""
    rows: list[tuple[Fact, dict[str, list[str]]]]
    """Each fact, with its keys into each dimension."""


@dataclass(frozen=True)
class Links:
    stars: list[str]
    """The facts in whose stars a table is."""
    keys: dict[str, str]
    """The table that each of its keys points to."""


def links(catalog: Graph) -> dict[str, Links]:
    """Returns each table's, by its model's name."""
    facts, found = catalog.of_kind(Fact), {}
    for star in catalog.nodes:
        if isinstance(star, Aggregate):
            found[star.name] = Links([star.fact], {level.key.lower(): level.to for level in star.parts.levels})
        elif isinstance(star, Fact):
            found[star.name] = Links([star.name], star.keys)
        elif isinstance(star, Keyed):
            users = [fact.name for fact in facts if star.name in fact.keys.values()]
            found[star.name] = Links(users, {key.lower(): role.to for key, role in star.dimensions.items()})
    return found


def bus_matrix(catalog: Graph) -> Matrix:
    rows = [(fact, _roles(fact)) for fact in catalog.of_kind(Fact)]
    uses = Counter(dimension for _, roles in rows for dimension in roles)
    return Matrix(sorted(uses, key=lambda name: (-uses[name], name)), rows)


def diagram(catalog: Graph, fact: Fact) -> Diagram:
    """Lays out a star: the fact in the middle, its dimensions on either side, and its aggregates in a list below."""
    roles, measures = _roles(fact), list(fact.measures)
    shown = measures if len(measures) <= 8 else [*measures[:7], f"and {len(measures) - 7} more"]
    fact_height = _HEIGHT + 16 * len(shown) + 4
    sides = [list(roles)[0::2], list(roles)[1::2]]
    height = max(fact_height, _PITCH * len(sides[0]) - (_PITCH - _HEIGHT)) + 2
    left, middle = (_WIDTH - _BOX) / 2, height / 2
    boxes = [
        _box("fact", left, middle - fact_height / 2, _BOX, fact_height, fact.name, counted(fact.rows, "row"), *shown)
    ]
    paths = []
    for names, x, edge, fact_edge in [
        (sides[0], 1, _BOX + 1, left),
        (sides[1], _WIDTH - _BOX - 1, _WIDTH - _BOX - 1, left + _BOX),
    ]:
        for index, name in enumerate(names):
            offset = index - (len(names) - 1) / 2
            y, keys = middle + offset * _PITCH, roles[name]
            about = keys[0] if len(keys) == 1 else f"in {len(keys)} roles"
            boxes.append(_box("dimension", x, y - _HEIGHT / 2, _BOX, _HEIGHT, name, about))
            paths.append(("key", f"M{edge} {y:.0f}L{fact_edge} {middle + offset * fact_height / (len(names) + 1):.0f}"))
    top, bottom = middle + fact_height / 2, float(height)
    for aggregate in catalog.of_kind(Aggregate):
        if aggregate.fact == fact.name:
            levels = ", ".join(level.to for level in aggregate.parts.levels)
            paths.append(("sums", f"M{_WIDTH / 2} {top}V{height + 6}H84V{bottom + 16 + _HEIGHT / 2}H100"))
            about = f"{counted(aggregate.rows, 'row')}, by {levels}"
            boxes.append(_box("aggregate", _WIDTH / 2 - 200, bottom + 16, 400, _HEIGHT, aggregate.name, about))
            bottom += 8 + _HEIGHT
    return Diagram(fact, _WIDTH, bottom + 9, boxes, paths)


def _roles(fact: Fact) -> dict[str, list[str]]:
    roles: dict[str, list[str]] = {}
    for key, dimension in fact.keys.items():
        roles.setdefault(dimension, []).append(key)
    return roles


def _box(kind: str, x: float, y: float, width: float, height: float, name: str, *details: str) -> Box:
    most = int(_LETTERS * width / _BOX)
    fitted = [(name, most), *((detail, most * 5 // 4) for detail in details)]
    return Box(
        kind,
        name,
        x,
        y,
        width,
        height,
        [text if len(text) <= n else text[: n - 1] + "…" for text, n in fitted],
        details[0],
    )
