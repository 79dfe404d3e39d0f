"""What is known of a source."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from whctl.common import sql
from whctl.config.names import folded, snake_case, unique_name
from whctl.config.settings import TableSettings
from whctl.config.tables import Column, Table
from whctl.config.types import DataType, data_type
from whctl.sources.databases.database import Database
from whctl.sources.folders.file import Stored


@dataclass(eq=False)
class ColumnProfile:
    name: str
    """In snake case, and unique in its table."""
    found_by: str
    """A name by which the readers find it. Unlike its name in the source, this is safe to write anywhere."""
    source_name: str
    stored_type: str = ""
    type: DataType = field(default_factory=lambda: data_type("varchar"))
    spelling: dict[str, str] = field(default_factory=dict)
    is_optional: bool = False
    holds_dates: bool = False
    """Its cells look like dates, whether or not they can be read as such."""
    left_out: str | None = None
    secret: str | None = None
    """What it holds, if that must not be landed. It is left out, or masked if it is a key."""
    personal: str | None = None
    """What it holds, if that is personal."""
    nulls: int = 0
    distinct: int = 0
    least: str | None = None
    middle: str | None = None
    greatest: str | None = None
    longest: int = 0
    """The length of its longest text."""
    determined_by: list["TableProfile"] = field(default_factory=list)
    """The tables within whose rows it nearly never varies."""
    is_looked_up: bool = False
    """The source does not have it. Staging adds it: see `UniqueReference`."""
    remarks: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Reference:
    columns: list[ColumnProfile]
    parent: "TableProfile"
    """The table whose key the columns point to."""
    is_declared: bool
    orphans: int = 0


@dataclass(eq=False)
class UniqueReference:
    """A foreign key to columns that are unique, but are not the parent's key."""

    columns: list[ColumnProfile]
    parent: "TableProfile"
    parent_columns: list[ColumnProfile]
    looked_up: list[ColumnProfile] = field(default_factory=list)
    """The columns that have the parent's key, once there is a proposal."""


@dataclass(frozen=True)
class Periods:
    starts: ColumnProfile
    ends: ColumnProfile | None = None
    ends_on_last_day: bool = False
    """A row still holds on the day that `ends` gives."""


@dataclass(eq=False)
class TableProfile:
    name: str
    source_name: str
    columns: list[ColumnProfile]
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings needed to read it, including `from`."""
    files: list[Stored] = field(default_factory=list)
    pattern: str | None = None
    """A glob for its files, and for those that may follow them."""
    is_series: bool = False
    """It has several files, or one whose name will change."""
    date_form: str | None = None
    """How the date in its files' names is written: "" for ISO's way, or None if they have none."""
    dates_in_names: int = 0
    """How many different dates those are."""
    repeats_rows: bool = False
    """Its files have many of each other's rows."""
    shares_days: bool = False
    """Two of its files have different rows for the same days, as those of two shops do."""
    holder: "TableProfile | None" = None
    """For an array in JSON records, the table of those records."""
    captions: set[str] = field(default_factory=set)
    """See `Found.captions`."""
    encodings: dict[str, str] = field(default_factory=dict)
    """Each encoding that its files were read with, and one such file."""
    samples: dict[str, str] = field(default_factory=dict)
    """For each of those files, some of its text that is not ASCII."""
    update_triggers: list[str] = field(default_factory=list)
    """The SQL of each, in lower case."""
    rows: int = 0
    key: list[ColumnProfile] = field(default_factory=list)
    key_is_declared: bool = False
    references: list[Reference] = field(default_factory=list)
    unique_references: list[UniqueReference] = field(default_factory=list)
    periods: Periods | None = None
    """Set if a member and a date identify each row."""
    schema: str = ""
    is_elsewhere: bool = False
    """It stands for a dimension that the project makes of another source, and has only that dimension's natural key."""
    has_lost_referrers: bool = False
    """A table that refers to it was left out."""
    links_are_unique: bool = False
    """No two rows refer to the same things."""
    remarks: list[str] = field(default_factory=list)

    @property
    def is_dated(self) -> bool:
        return self.date_form is not None

    @property
    def kept(self) -> list[ColumnProfile]:
        return [column for column in self.columns if not column.left_out]

    @property
    def referring(self) -> list[ColumnProfile]:
        return [column for reference in self.references for column in reference.columns] + [
            column for unique in self.unique_references for column in unique.columns
        ]

    @property
    def linked(self) -> list[ColumnProfile]:
        """The columns of its key and of its references."""
        return [*self.key, *self.referring]

    def column(self, source_name: str) -> ColumnProfile | None:
        return next((column for column in self.columns if column.source_name.lower() == source_name.lower()), None)

    def bare(self, column: ColumnProfile) -> str:
        """Returns the column's name, without the initials that some schemas put before all of a table's columns."""
        prefix = column.name.partition("_")[0] + "_"
        return (
            column.name.removeprefix(prefix)
            if len(prefix) <= 3 and all(c.name.startswith(prefix) for c in self.columns)
            else column.name
        )

    def slot(self, column: ColumnProfile) -> str:
        return f"c{self.columns.index(column)}"


@dataclass
class Inventory:
    name: str
    url: str
    """As it was given, so relative to the working directory."""
    tables: list[TableProfile] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Tables and files that were not read, and why."""
    database: Database | None = None
    """Open while the inventory is being taken."""

    def leave_out(self, table: TableProfile, reason: str) -> None:
        self.tables.remove(table)
        for reference in table.references:
            reference.parent.has_lost_referrers = True
        is_shared = any(other.source_name == table.source_name for other in self.tables)
        self.left_out[f"{table.source_name}: {table.name}" if is_shared else table.source_name] = reason

    def declared(self, profile: TableProfile, *, as_text: bool = False) -> Table:
        """Returns the declaration under which the ordinary readers read this table."""
        columns = tuple(
            Column(
                name=column.name,
                type=data_type("varchar") if as_text and column.type.kind != "blob" else column.type,
                slot=profile.slot(column),
                source_names=(column.found_by,),
                optional=column.is_optional,
                date_format=column.spelling.get("date_format"),
                decimal=column.spelling.get("decimal"),
                missing=tuple(filter(None, [column.spelling.get("missing")])),
            )
            for column in profile.kept
        )
        settings = TableSettings.model_validate({"capture": "static"} | profile.settings)
        return Table(self.name, profile.name, self.url, Path(), "UTC", settings, columns, (), None, None, None)


def relation(table: TableProfile) -> str:
    """Returns the name of the table of typed rows, which has the columns' slots and `_file`."""
    return sql.name(f"typed {table.name}")


def columns_named(source_names: Sequence[str], stored_types: Sequence[str] = ()) -> list[ColumnProfile]:
    """Makes a profile for each heading, with a unique name.

    See `whctl.sources.header` for the numbered names that find a repeated or a wordless heading.
    """
    repeats, seen = Counter(map(folded, source_names)), Counter[str]()
    columns: list[ColumnProfile] = []
    for index, source_name in enumerate(source_names):
        if not source_name:
            continue
        seen[folded(source_name)] += 1
        name = found_by = snake_case(source_name) or f"column_{index + 1}"
        if repeats[folded(source_name)] > 1 and snake_case(source_name):
            found_by = f"{name}_{seen[folded(source_name)]}"
        if (
            is_writable(source_name)
            and source_names.count(source_name) == 1
            and (found_by != name or source_name[0] == "_")
        ):
            found_by = source_name
        stored_type = stored_types[index].lower() if stored_types else ""
        columns.append(ColumnProfile(unique_name(name, (c.name for c in columns)), found_by, source_name, stored_type))
    return columns


def is_writable(text: str) -> bool:
    """Whether neither dbt nor whctl would take part of it, in a YAML file, for a template."""
    return not any(mark in text for mark in ("{{", "{%", "{#", "${"))
