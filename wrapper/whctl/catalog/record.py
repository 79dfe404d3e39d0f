"""The record of what was published. Each engine keeps it in the warehouse, and it switches with the rows."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass
class Record:
    code: str = ""
    """The fingerprint of the project's code."""
    landing: str = ""
    """The version of the landing's content."""
    last_batch_id: int = 0
    batches: str = ""
    """The fingerprint of the batches up to that one, which stays the same while the landing only gains others."""
    nodes: list[dict[str, Any]] = field(default_factory=list)
    """In their stored form, so that the warehouse can be audited and traced without dbt or the code."""
    at: str = ""
    tests_passed: int = 0
    warnings: list[str] = field(default_factory=list)
    """The first line of each. The rows that a test quotes may be from tables that readers are not given."""
    warned: list[str] = field(default_factory=list)
    """The ids of the nodes that gave them."""
    stale_from: dict[str, str] = field(default_factory=dict)
    """For each node that the same landing and code may give another result, when that may first be."""
    inspected: dict[str, list[Any]] = field(default_factory=dict)
    """What the build found each model's SQL to be. It is empty if hooks may write to any table."""
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """Those that the kit asked for, by a node's id, followed by `#` and a digest for a scratch table. The next build need not ask."""
    digests: dict[str, str] = field(default_factory=dict)
    """Of each node's and test's own code, by its id."""
    varying: list[str] = field(default_factory=list)
    """The ids of the nodes that may give other rows each time, as one that reads the clock does."""
    erasures: int = 0
    """How many times values had been erased from the landing."""

    def stale_nodes(self, now: datetime) -> set[str]:
        """Returns the ids of the nodes that may by now give another result, from the same landing and code."""
        return {key for key, instant in self.stale_from.items() if datetime.fromisoformat(instant) <= now}

    def is_current(self, wanted: "Record", now: datetime) -> bool:
        """Whether a build from the `wanted` code and landing would give what this record describes."""
        return not self.stale_nodes(now) and (self.code, self.landing) == (wanted.code, wanted.landing)
