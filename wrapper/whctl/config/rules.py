"""Checks that a table's settings go together."""

import re
from collections.abc import Iterator, Mapping

from whctl.config.names import suggestion
from whctl.config.tables import Table
from whctl.config.techniques import TECHNIQUES


def contradictions(table: Table) -> Iterator[str]:
    """Yields a message for each setting that does not fit the table's technique, columns or other settings."""
    settings, technique = table.settings, table.technique
    for setting in technique.needs:
        if not getattr(settings, setting) and (setting == "key" or settings.format != "debezium"):
            keyless = " A table with no key can use `static` or `append`." if setting == "key" else ""
            yield f"`capture: {technique.name}` needs `{setting}:`.{keyless}"
    if settings.format == "debezium" and (
        not technique.has_events or settings.op or settings.sequence or settings.changed_at
    ):
        yield "`format: debezium` goes with `capture: feed`. Its events give their own `op`, `sequence` and `changed_at`."
    if table.period and not table.period.type.is_moment:
        yield f"`period: {table.period.name}` must be declared a timestamp or a date."
    for setting in dict.fromkeys(setting for other in TECHNIQUES.values() for setting in other.allows):
        if getattr(settings, setting) and setting not in technique.allows:
            others = " or ".join(f"`capture: {other.name}`" for other in TECHNIQUES.values() if setting in other.allows)
            yield f"`{setting}:` applies only to {others}."
    if settings.period and "overlap" in technique.allows and not settings.overlap:
        yield f"under `capture: {technique.name}`, `period:` goes with `overlap: true`."
    if not settings.header and (settings.section or settings.header_rows > 1):
        yield "`section:` and `header_rows:` need a header, so they do not go with `header: false`."
    if table.changed_at and not table.changed_at.type.is_moment:
        yield f"`changed_at: {table.changed_at.name}` must be declared a timestamp or a date."
    if table.sequence and table.sequence.type.kind != "integer":
        yield f"`sequence: {table.sequence.name}` must be declared an integer."
    if table.op and table.op.type.kind != "text":
        yield f"`op: {table.op.name}` must be declared varchar."
    if settings.layout and settings.copybook:
        yield "give `layout:` or `copybook:`, not both."
    if settings.format == "fixed" and not (settings.layout or settings.copybook):
        yield "`format: fixed` needs `layout:` or `copybook:`."
    if settings.copybook and not (table.root / settings.copybook).is_file():
        yield f"the copybook {settings.copybook} is not there. Its path is relative to the project."
    if settings.delimiter == settings.quote:
        yield "`delimiter:` and `quote:` must differ."
    checkable = {"rows", *(column.name for column in table.columns if column.type.is_number)}
    for group in re.compile(settings.trailer or "").groupindex:
        if group not in checkable:
            yield f"the group `{group}` in `trailer:` must be `rows` or a declared number column."
    yield from _about_personal_data(table)


def _about_personal_data(table: Table) -> Iterator[str]:
    for column in table.columns:
        if column.mask and column.type.kind != "text":
            yield f"{column.name} has `mask: hash`, so it must be declared varchar."
        if column.is_personal and column in (table.changed_at, table.op, table.sequence, table.period):
            yield f"{column.name} orders the table's changes, so it cannot be personal or masked."
    names = [column.name for column in table.columns]
    for name in (
        *(table.settings.belongs_to or ()),
        *(name for each in table.columns for name in each.belongs_to or ()),
    ):
        if name not in names:
            yield f"`belongs_to: {name}` is not a declared column. {suggestion(name, names)}"


def unknown_references(table: Table, tables: Mapping[str, Table]) -> Iterator[str]:
    """Yields a message for each `references:` that names no table with a key of one column. `tables` has each by its id."""
    for column in (column for column in table.columns if column.references):
        parent = tables.get(str(column.references).lower())
        if not parent:
            hint = suggestion(str(column.references), (other.label for other in tables.values()))
            yield f"{column.name}: `references: {column.references}` is not a declared table. {hint}"
        elif len(parent.key) != 1:
            yield f"{column.name}: `references:` takes a table whose key is one column, and {parent.label} is not one."
