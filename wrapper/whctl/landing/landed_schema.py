"""What the landing remembers of the declaration under which a table was landed."""

import hashlib
import json
import uuid
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.names import folded
from whctl.config.tables import Table

_BY_COMPARISON = "other than append or feed"
"""Stands for each technique that lands differences. A table can move between those and keep its history."""


@dataclass
class LandedSchema:
    place: list[str]
    """The log's schema and name."""
    origin: str
    """A hash of where the rows come from, by which a renamed table is recognised."""
    technique: str
    key: list[str]
    types: dict[str, str]
    source_names: dict[str, list[str]]
    timezone: str
    project_timezone: str
    history_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    revision: int = 0
    retired: dict[str, int] = field(default_factory=dict)
    """Columns no longer declared, each with the last batch that had it."""
    unfilled: dict[str, int] = field(default_factory=dict)
    """Newly declared columns, each with the batch after which its values are missing."""
    with_offsets: list[str] = field(default_factory=list)
    """Timestamp columns that come with their own zone."""
    without_offsets: list[str] = field(default_factory=list)
    """Those that come without one. If a column is in both lists, its landed values cannot be moved to another zone."""
    source_types: dict[str, str] = field(default_factory=dict)
    """A database table's columns, declared or not, as they were last seen."""
    must_read_again: bool = False
    """The next extraction reads the whole source, as after an undo of a batch that did."""
    personal: list[str] = field(default_factory=list)
    """The columns that were declared personal when it was last extracted."""
    masked: list[str] = field(default_factory=list)
    """The columns, declared or dropped, whose landed values are hashes. They are in lower case."""
    hash_check: str = ""
    """A hash of a fixed text, which shows whether the key is still the one that those were made with."""
    has_purged_columns: bool = False


def declared_schema(table: Table, landed: LandedSchema | None = None) -> LandedSchema:
    """Returns the schema that the declaration asks for.

    Fields that are not declared keep their values from `landed`.
    """
    settings = table.settings
    technique = table.technique.name if table.technique.accumulates else _BY_COMPARISON
    origin = (
        table.url,
        folded(Path(settings.from_ or table.name).stem),
        settings.sheet,
        settings.records,
        settings.record_when,
    )
    declared: dict[str, Any] = {
        "place": [table.source, table.name],
        "origin": hashlib.sha256(repr(origin).encode()).hexdigest(),
        "technique": technique + (" with a sequence" if table.sequence else ""),
        "key": [column.name for column in table.key],
        "types": {column.name: column.type.sql for column in table.columns},
        "source_names": {column.name: list(column.source_names) for column in table.columns},
        "timezone": table.timezone,
        "project_timezone": table.project_timezone,
    }
    return replace(landed, retired=dict(landed.retired), **declared) if landed else LandedSchema(**declared)


def landed_schemas(con: sql.Connection) -> dict[str, LandedSchema]:
    return {
        name: LandedSchema(**json.loads(text))
        for name, text in con.execute("select table_id, layout from _whctl.tables").fetchall()
    }


def save_schema(con: sql.Connection, table: Table, schema: LandedSchema) -> None:
    """Stores the table's schema. Until `mark_extracted` is called, the table counts as never extracted."""
    con.execute("delete from _whctl.tables where table_id = ?", [table.id])
    con.execute("insert into _whctl.tables (table_id, layout) values (?, ?)", [table.id, json.dumps(asdict(schema))])


def note_rewritten(con: sql.Connection, table_id: str, schema: LandedSchema) -> None:
    """Records that rows were changed in place, so that any copy of the log is made anew."""
    schema.revision += 1
    con.execute("update _whctl.tables set layout = ? where table_id = ?", [json.dumps(asdict(schema)), table_id])


def mark_extracted(con: sql.Connection, table: Table, schema: LandedSchema, now: datetime) -> None:
    personal = [column.name for column in table.columns if column.is_personal]
    schema = replace(schema, unfilled={}, must_read_again=False, personal=personal)
    con.execute(
        "update _whctl.tables set layout = ?, read_with = ?, checked_at = ? where table_id = ?",
        [json.dumps(asdict(schema)), table.fingerprint(), now, table.id],
    )


def extracted_with(con: sql.Connection) -> dict[str, str]:
    """Returns the fingerprint of each table's declaration at its last complete extraction."""
    return dict(con.execute("select table_id, read_with from _whctl.tables where read_with is not null").fetchall())


def cannot_continue(table: Table, landed_with: str, why: str = "") -> ConfigError:
    return ConfigError(
        f"{table.label} was landed with {landed_with}, and that history cannot be continued under its new declaration. "
        f"{why}Put the declaration back, or start a new history from what the source has now, with --restart {table.label}."
    )
