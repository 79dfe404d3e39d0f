"""A proposed warehouse."""

from dataclasses import dataclass, field
from typing import Any

from whctl.commands.init.profiling.inventory import ColumnProfile, Inventory, Reference, TableProfile


@dataclass
class Joined:
    """A table's change log, joined with columns of other tables. `columns` has each by its name in the result."""

    table: TableProfile
    columns: dict[str, ColumnProfile]
    links: list[tuple[list[str], Reference]]
    """Each reference among those columns, with the names of its columns in the result."""
    lookups: list[dict[str, Any]] = field(default_factory=list)
    hierarchies: dict[str, list[list[str]]] = field(default_factory=dict)
    """Each chain of lookups: for each table in it, the columns that point to a row and that name it."""
    is_header: bool = False
    """True if the only lookup is the table's header."""


@dataclass
class Dimension:
    name: str
    key: str
    log: Joined


@dataclass
class Bridge:
    name: str
    key: str
    table: TableProfile
    group: Reference
    member: Reference


@dataclass
class Fact:
    name: str
    log: Joined
    occurred_at: str | None
    roles: dict[str, dict[str, Any]] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)


@dataclass
class Proposal:
    inventory: Inventory
    facts: dict[TableProfile, Fact] = field(default_factory=dict)
    dimensions: dict[TableProfile, Dimension] = field(default_factory=dict)
    bridges: list[Bridge] = field(default_factory=list)

    def staging(self, table: TableProfile) -> str:
        return f"stg_{self.inventory.name}__{table.name}"

    def model_of(self, log: Joined, kind: str) -> str:
        """Returns the name of the staging model that gives this log."""
        return f"stg_{kind}_{log.table.name}" if log.lookups else self.staging(log.table)

    def left_out(self) -> dict[str, str]:
        columns = {f"{t.name}.{c.name}": c.left_out for t in self.inventory.tables for c in t.columns if c.left_out}
        return self.inventory.left_out | columns
