"""A declared source table, checked and with every default filled in."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from whctl.common.errors import ConfigError
from whctl.config.settings import TableSettings
from whctl.config.techniques import TECHNIQUES, Technique
from whctl.config.types import DataType

PARENT = "../"
"""Starts a column's `from:` that names a field of the JSON record that holds this table's array."""
POSITION = "#position"
"""The `from:` of a column that numbers a JSON array's items, from 1."""


@dataclass(frozen=True)
class Column:
    name: str
    type: DataType
    slot: str
    """Its name in whctl's working tables (c0, c1, …), where no user's name can collide with whctl's own."""
    source_names: tuple[str, ...]
    optional: bool = False
    date_format: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    personal: bool = False
    mask: str | None = None
    references: str | None = None
    belongs_to: tuple[str, ...] | None = None
    """The SOURCE.TABLE whose key it holds."""

    @property
    def is_personal(self) -> bool:
        """A hash still tells one person from another, so a masked column is personal too."""
        return self.personal or bool(self.mask)


@dataclass(frozen=True)
class Table:
    source: str
    name: str
    url: str
    """As declared, with `${NAME}` unexpanded."""
    root: Path
    project_timezone: str
    settings: TableSettings
    columns: tuple[Column, ...]
    """The declared columns, which are the ones that are landed."""
    key: tuple[Column, ...]
    changed_at: Column | None
    op: Column | None
    sequence: Column | None
    period: Column | None = None
    slot: str | None = None
    """As declared: the name of its source's replication slot."""
    slot_limit: float | None = None
    """The bytes of log that the slot may hold before `status --check` fails."""
    extras: tuple[Column, ...] = ()
    """Metadata columns that an event has beside its row, such as its commit time."""

    read_elsewhere: tuple[str, ...] = ()
    """The sheets and sections that other tables read from the same files."""

    @property
    def label(self) -> str:
        return f"{self.source}.{self.name}"

    @property
    def id(self) -> str:
        """The table's id in the landing. It is in lower case, since DuckDB's names ignore case."""
        return self.label.lower()

    @property
    def timezone(self) -> str:
        return self.settings.timezone or self.project_timezone

    @property
    def source_columns(self) -> tuple[Column, ...]:
        """The declared columns, plus a feed's operation, sequence and time, which are read even when not landed."""
        return self.columns + tuple(c for c in (self.op, self.sequence, self.changed_at) if c and c not in self.columns)

    @property
    def read_columns(self) -> tuple[Column, ...]:
        return self.source_columns + self.extras

    @property
    def masked(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.mask)

    @property
    def technique(self) -> Technique:
        return TECHNIQUES[self.settings.capture]

    @property
    def is_window(self) -> bool:
        """Whether each extract replaces a period."""
        return self.period is not None and self.technique.is_full_extract

    @property
    def parent_key(self) -> tuple[Column, ...]:
        """For an array in JSON records, the columns of its key that come from the record that holds the array."""
        return tuple(column for column in self.key if column.source_names[0].startswith(PARENT))

    @property
    def item_position(self) -> Column | None:
        """For an array in records that overlapping files repeat, the column of its key that numbers the items.

        A record with no items gives a delete at position 0, so that the landing knows of that copy of it too.
        """
        found = next((column for column in self.key if column.source_names[0] == POSITION), None)
        return found if self.settings.overlap and self.parent_key else None

    @property
    def slot_name(self) -> str:
        name = self.expand(self.slot) if self.slot else re.sub("[^a-z0-9]", "_", f"whctl_{self.source.lower()}")[:63]
        if not re.fullmatch("[a-z_][a-z0-9_]{0,62}", name):
            raise ConfigError(f"{self.source}: `slot:` takes up to 63 lower-case letters, digits and underscores.")
        return name

    def fingerprint(self) -> str:
        """Returns a hash of the parts of the declaration that affect the rows.

        When it changes, the same source might give other rows, so what was read must be read again.
        """
        settings = self.settings.model_dump_json(
            exclude_defaults=True, exclude={"settle_seconds", "every", "hours", "after", "belongs_to", "reject_text"}
        )
        columns = [
            (c.name, c.type.sql, c.source_names, c.optional, c.date_format, c.decimal, c.missing) for c in self.columns
        ]
        digest = hashlib.sha256(repr((settings, columns, self.timezone, self.project_timezone)).encode())
        if self.masked:
            digest.update(repr([column.name for column in self.masked]).encode())
        if self.settings.copybook:
            digest.update((self.root / self.settings.copybook).read_bytes())
        return digest.hexdigest()

    def expand(self, declared: str) -> str:
        return expand(declared, self.label)


def expand(declared: str, needed_by: str) -> str:
    """Fills in `${NAME}` from the environment. The result may be secret, so it never goes in a message."""

    def lookup(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise ConfigError(f"{needed_by} needs the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", lookup, declared)
