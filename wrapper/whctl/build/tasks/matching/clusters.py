"""Joins linked records into groups, strongest link first, and never across a decision to keep two apart."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Link(NamedTuple):
    one: int
    other: int
    score: float
    reason: str


class Groups:
    """A union-find in which each group is known by its root record, the one with the lowest number."""

    def __init__(self, apart: Iterable[tuple[int, int]]) -> None:
        self._parents: dict[int, int] = {}
        self._cannot_link: dict[int, set[int]] = {}
        self.best: dict[int, Link] = {}
        """For each record in a group of several, the strongest link that joined it, with the record as `one`."""
        for one, other in apart:
            self._cannot_link.setdefault(one, set()).add(other)
            self._cannot_link.setdefault(other, set()).add(one)

    def root(self, record: int) -> int:
        while (parent := self._parents.get(record, record)) != record:
            self._parents[record] = record = self._parents.get(parent, parent)
        return record

    def are_kept_apart(self, one: int, other: int) -> bool:
        root = self.root(other)
        return any(self.root(rival) == root for rival in self._cannot_link.get(self.root(one), ()))

    def join(self, link: Link) -> bool:
        """Merges the groups of the link's records, unless they are kept apart. Returns whether they are now in one."""
        if self.are_kept_apart(link.one, link.other):
            return False
        lower, higher = sorted([self.root(link.one), self.root(link.other)])
        if lower != higher:
            self._parents[higher] = lower
            if higher in self._cannot_link:
                self._cannot_link.setdefault(lower, set()).update(self._cannot_link.pop(higher))
            self.best.setdefault(link.one, link)
            self.best.setdefault(link.other, link._replace(one=link.other, other=link.one))
        return True

    def undecided(self, links: Iterable[Link]) -> Iterator[Link]:
        """Yields the first of these weak links between each two groups that are neither merged nor kept apart."""
        seen = set()
        for link in links:
            groups = frozenset([self.root(link.one), self.root(link.other)])
            if len(groups) == 2 and groups not in seen and not self.are_kept_apart(link.one, link.other):
                seen.add(groups)
                yield link
