"""A proposed warehouse."""

from dataclasses import dataclass, field
from typing import Any

from whctl.catalog.nodes import Node
from whctl.commands.init.modelling.parts import Part
from whctl.commands.init.profiling.inventory import ColumnProfile, Inventory, Reference, TableProfile

_MOST_LISTED = 10


@dataclass
class Joined:
    """A table's change log, joined with columns of other tables. `columns` has each by its name in the result."""

    table: TableProfile
    columns: dict[str, ColumnProfile]
    links: list[tuple[list[str], Reference]]
    """Each reference among those columns, with the names of its columns in the result."""
    lookups: list[dict[str, Any]] = field(default_factory=list)
    joined: list[TableProfile] = field(default_factory=list)
    """The tables that are looked up."""
    overwritten: list[str] = field(default_factory=list)
    """In a dimension, the columns that are Type 1."""
    hierarchies: dict[str, list[list[str]]] = field(default_factory=dict)
    """Each chain of lookups: for each table in it, the columns that point to a row and that name it."""
    is_header: bool = False
    """True if the only lookup is the table's header."""


@dataclass
class Dimension:
    name: str
    key: str
    log: Joined
    outriggers: dict[str, dict[str, Any]] = field(default_factory=dict)
    is_there: bool = False
    """The project has it already."""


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
class Existing:
    """What a project has already."""

    names: set[str] = field(default_factory=set)
    """Of all its nodes, in lower case."""
    declared: set[TableProfile] = field(default_factory=set)
    staging: dict[TableProfile, str] = field(default_factory=dict)
    models: dict[TableProfile, Node] = field(default_factory=dict)
    """The dimension, fact or bridge that each table has."""
    meanings: dict[str, str] = field(default_factory=dict)
    """The model that each of its facts' keys points to."""
    additivity: dict[str, str | None] = field(default_factory=dict)

    def can_take(self, part: Part) -> bool:
        """A dimension that is there is not changed, so a new part of its table gets a model of its own."""
        owner = part.reference.parent
        return not owner.is_elsewhere and (owner not in self.models or part.table in self.declared)


@dataclass
class Proposal:
    inventory: Inventory
    existing: Existing = field(default_factory=Existing)
    parts: dict[TableProfile, Part] = field(default_factory=dict)
    additivity: dict[str, str | None] = field(default_factory=dict)
    """Of each measure, by its name, which must mean the same in every fact."""
    facts: dict[TableProfile, Fact] = field(default_factory=dict)
    dimensions: dict[TableProfile, Dimension] = field(default_factory=dict)
    bridges: list[Bridge] = field(default_factory=list)
    computed: dict[ColumnProfile, str] = field(default_factory=dict)
    """The SQL of each column that staging does not pass on as it is."""

    def name(self, prefix: str, table: TableProfile, suffix: str = "") -> str:
        """Returns the name of a model of the table. If the project has given that to another, the source's name goes in front."""
        name = f"{prefix}{table.name}{suffix}"
        is_another = name in self.existing.names and table not in self.existing.models
        is_calendar = prefix == "dim_" and table.name in ("date", "time")
        return f"{prefix}{self.inventory.name}_{table.name}{suffix}" if is_another or is_calendar else name

    def landed(self, table: TableProfile) -> str:
        """Returns the name of the staging model that reads the table's log."""
        return self.existing.staging.get(table) or f"stg_{self.inventory.name}__{table.name}"

    def staging(self, table: TableProfile) -> str:
        """Returns that of the one which has all its columns, those that are looked up too."""
        return f"stg_{self.inventory.name}__{table.name}_keyed" if table.unique_references else self.landed(table)

    def by_member(self, part: Part) -> str:
        """Returns that of the log which has a row for each member of the table that this is part of."""
        return (
            self.staging(part.table)
            if part.kind == "columns"
            else f"stg_{self.inventory.name}__{part.table.name}_by_member"
        )

    def model_of(self, log: Joined, kind: str) -> str:
        """Returns the name of the staging model that gives this log."""
        return self.name(f"stg_{kind}_", log.table) if log.lookups else self.staging(log.table)

    def left_out(self) -> dict[str, str]:
        columns = {f"{t.name}.{c.name}": c.left_out for t in self.inventory.tables for c in t.columns if c.left_out}
        views = [name for name, why in self.inventory.left_out.items() if why.endswith(" view")]
        if len(views) <= _MOST_LISTED:
            return self.inventory.left_out | columns
        others = {name: why for name, why in self.inventory.left_out.items() if name not in views}
        return {f"{len(views)} views": "`whctl profile` lists them"} | others | columns
