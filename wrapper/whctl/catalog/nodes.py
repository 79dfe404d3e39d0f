"""A typed class for each kind of node in a project, filled from what the kit declared and recorded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from whctl.common import sql
from whctl.common.errors import ConfigError


def listed(given: Any) -> Any:
    """Returns one name, several or none as a list, since the kit takes each of those."""
    return [given] if isinstance(given, str) else given or []


Names = Annotated[list[str], BeforeValidator(listed)]
LowerCase = Annotated[str, AfterValidator(str.lower)]


class Declared(BaseModel):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Code:
    """What a node's own files say. Only a node that was just read from the project has it."""

    language: str = "sql"
    text: str = ""
    macros: list[str] = field(default_factory=list)
    unique_key: list[str] = field(default_factory=list)
    description: str = ""
    column_descriptions: dict[str, str] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    """The columns that a test or a constraint says are never null."""
    relationships: list[tuple[str, str, str]] = field(default_factory=list)
    """From its `relationships` tests: each column, with the id of the node and the column that it refers to."""


class Node(Declared):
    """A source table, a seed, or a model or snapshot of the user's own. Each subclass is one that the kit builds."""

    kind: ClassVar[str] = ""

    id: str
    """dbt's unique id."""
    name: str
    relation: list[str]
    """Its database, schema and name."""
    materialized: str = "table"
    parents: list[str] = []
    star: dict[str, Any] = {}
    """The kit's declaration, as it is stored. Read it through the subclass's fields."""
    query: str | None = None
    """The compiled SQL."""
    macro_query: str | None = None
    """The part of that which the kit's macro wrote, if the user has put SQL around it."""
    columns: dict[str, str] = {}
    """Each in lower case, with its type. Empty unless the warehouse was asked."""
    rows: int = 0
    is_fresh: bool = True
    """Nothing that it was built from has been built again since."""
    code: Code = Code()

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def type(self) -> str:
        """`source`, `seed`, `model` or `snapshot`."""
        return self.id.partition(".")[0]

    @property
    def sql(self) -> str:
        return sql.name(*filter(None, self.relation))

    def stored(self) -> dict[str, Any]:
        """Returns what `node_from` needs to make it again."""
        names = ("id", "name", "relation", "materialized", "parents", "star", "query", "macro_query")
        return {name: getattr(self, name) for name in names}


class Input(Declared):
    """A change log that one of the kit's reads."""

    model: str
    key: Names
    name: str = ""
    """In a match, the system's."""
    on: Names = []
    """For one that is looked up, the columns that hold its key."""
    columns: Names | None = None
    prefix: str = ""
    rename: dict[str, str] = {}
    is_header: bool = False


class Log(Node):
    """A change log that the kit makes from others."""

    kind = "log"
    key: Names = []
    inputs: list[Input] = []


class Cleansed(Log):
    steps: dict[str, dict[str, Any]]


class Attribute(Declared):
    name: str
    columns: Names
    by: str | list[str]
    order_by: str | None


class Survivors(Log):
    """Its key and inputs are those of its `match`."""

    match: str
    attributes: list[Attribute]


class ExactRule(Declared):
    name: str


class Match(Node):
    kind = "match"
    id_column: str
    sources: list[Input]
    exact: list[ExactRule]
    probable: dict[str, Any]
    overrides: str | None


class HistoryTypes(Declared):
    """The type of history that the kit gave each column of a snapshot."""

    key: list[str]
    generation: list[str]
    columns: list[str]
    type_0: list[str]
    type_1: list[str]
    type_2: list[str]
    type_3: list[str]
    carried: list[str]
    """Provenance columns that each version has its own value of, but that never start a version."""
    where: str | None
    soft_deleting: list[str] = []
    """The ids of its sources that have `deleted_when`."""


class History(Node):
    """A snapshot with `strategy: change_log`."""

    kind = "history"
    types: HistoryTypes | None = None
    """None until it has been built."""

    @property
    def resolved(self) -> HistoryTypes:
        assert self.types
        return self.types


class Role(Declared):
    """One key into a dimension."""

    to: str
    on: Names = []
    at: str | None = None
    via: str | None = None
    source: str | None = None


class Keyed(Node):
    """Anything that a fact's or an aggregate's key can point to."""

    key: LowerCase
    hierarchies: dict[str, list[Annotated[list[LowerCase], BeforeValidator(listed)]]] = {}
    """Each lists its levels from the finest up, and each level its columns."""
    dimensions: dict[str, Role] = {}


class Dimension(Keyed):
    kind = "dimension"
    snapshot: str
    infer_from: dict[str, Any]
    natural_key: list[LowerCase] = []
    """The columns that tell its members apart. Empty until it has been built."""


class Period(Declared):
    columns: list[str]


class Calendar(Keyed):
    kind = "calendar"
    periods: dict[str, Period] = {}


class Junk(Keyed):
    kind = "junk"
    flags: Names


class Mini(Keyed):
    kind = "mini"
    snapshot: str


class Derived(Keyed):
    kind = "derived"
    models: list[str]
    level: list[str]


class Bridge(Keyed):
    kind = "bridge"
    snapshot: str
    group: Names
    weight: str | None


class Measure(Declared):
    adds: str | None = None
    unit: str | None = None
    is_summary: bool = False


class Fact(Node):
    kind = "fact"
    described_as: ClassVar[str] = "transaction"
    grain: list[str]
    staging: str | None = None
    """None for a periodic snapshot, whose rows are no model's rows."""
    occurred_at: str | None
    dimensions: dict[str, Role]
    dates: dict[str, str]
    times: dict[str, str]
    measures: dict[str, Measure]
    where: str | None = None
    keep_deleted: bool = False
    keep_superseded: bool = False
    core: Any = None
    keys: dict[LowerCase, str] = {}
    """Each of its keys, with the name of the model that it points to. Empty until it has been built."""
    is_bare: bool = False
    """It was built from the macro's query alone."""


class Summarised(Declared):
    """The arguments that say what a periodic snapshot sums up."""

    model: str
    occurred_at: str
    flows: dict[str, str]
    balances: dict[str, str]
    levels: dict[str, str]
    where: str | None


class PeriodicSnapshot(Fact):
    described_as = "periodic snapshot"
    by: list[str]
    period: str
    balances: list[str]
    summarised: Summarised | None = None


class Milestone(Declared):
    """A step of an accumulating snapshot that another fact records."""

    fact: str = Field(alias="from")
    at: str
    take: str = "first"
    where: str | None = None
    sums: dict[str, str] = {}


class AccumulatingSnapshot(Fact):
    described_as = "accumulating snapshot"
    milestones: dict[str, str | Milestone] = {}


class Level(Declared):
    role: str
    """The fact's key."""
    base: str
    """The dimension that the fact's key points to."""
    to: str
    """The dimension that the aggregate's key points to."""
    key: str
    columns: list[str] | None
    """Those that `to` has of `base`. None if they are one dimension."""


class StoredMeasure(Declared):
    name: str
    expression: str
    stored: dict[str, str]
    """The column for each function."""


class Parts(Declared):
    levels: list[Level] = []
    measures: list[StoredMeasure] = []
    only_active: bool = False


class Aggregate(Node):
    kind = "aggregate"
    fact: str
    parts: Parts = Field(default_factory=Parts)
    """The declaration as the kit resolved it. Empty until it has been built."""


_BY_KIND: dict[str, type[Node]] = {
    each.kind: each
    for each in (Node, Log, Match, History, Dimension, Calendar, Junk, Mini, Derived, Bridge, Fact, Aggregate)
}
_FACTS: dict[str, type[Node]] = {"periodic": PeriodicSnapshot, "accumulating": AccumulatingSnapshot}
_RENAMED = {"id": "id_column", "columns": "flags"}
"""The kit's keys whose names every node already has a field of."""


def node_from(fields: Mapping[str, Any]) -> Node:
    """Makes a node of the class that its `star` calls for."""
    star = fields.get("star", {})
    kind = _FACTS.get(star.get("type"), _BY_KIND[star.get("kind", "")])
    kind = Cleansed if "steps" in star else Survivors if "match" in star else kind
    try:
        return kind.model_validate({_RENAMED.get(key, key): value for key, value in star.items()} | dict(fields))
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"{fields['name']}: `{'.'.join(map(str, first['loc']))}`: {first['msg'].lower()}.") from None
