"""Decides which tables are facts, and how each table is captured."""

from collections.abc import Sequence
from dataclasses import dataclass

from whctl.config.names import folded, suggestion
from whctl.errors import ConfigError
from whctl.modelling import traits
from whctl.profiling import words
from whctl.profiling.inventory import Reference, TableProfile

_LARGE = 1_000_000


@dataclass
class Kinds:
    facts: list[TableProfile]
    pairings: list[TableProfile]
    """Many-to-many tables."""
    insisted_dimensions: list[TableProfile]


def classify(tables: Sequence[TableProfile], fact_names: Sequence[str], dimension_names: Sequence[str]) -> Kinds:
    insisted_facts, insisted_dimensions = (_named(tables, names) for names in (fact_names, dimension_names))
    for table in insisted_dimensions:
        if table in insisted_facts or not table.key:
            raise ConfigError(
                f"{table.name} cannot be a dimension: it {'is named as a fact too' if table.key else 'has no key'}."
            )
    children = {table: [t for t in tables if any(r.parent is table for r in traits.outward(t))] for table in tables}
    undecided = [table for table in tables if table not in insisted_facts + insisted_dimensions]
    pairings = [table for table in undecided if not children[table] and _is_pairing(table)]
    facts = [table for table in undecided if table not in pairings and _is_event(table, children[table])]
    return Kinds([table for table in tables if table in facts + insisted_facts], pairings, insisted_dimensions)


def _named(tables: Sequence[TableProfile], names: Sequence[str]) -> list[TableProfile]:
    found = []
    for name in names:
        matches = [table for table in tables if folded(name) in (folded(table.name), folded(table.source_name))]
        if not matches:
            raise ConfigError(f"The source has no table {name}. {suggestion(name, (table.name for table in tables))}")
        found.append(matches[0])
    return found


def _is_pairing(table: TableProfile) -> bool:
    return len(table.references) == 2 and not traits.attributes(table) and len(table.key) > 1


def _is_event(table: TableProfile, children: Sequence[TableProfile]) -> bool:
    date, measures, parents = traits.event_date(table), traits.measures(table), traits.outward(table)
    if not table.key:
        return True
    has_own_date = date and not words.is_audit(date.name)
    if traits.labels(table):  # unless it is the free text of an event
        return not children and bool(measures) and (bool(has_own_date) or any(is_header(table, r) for r in parents))
    if not children:
        is_extension = any(reference.columns == table.key for reference in parents)
        is_factless = len(parents) > 1 and not traits.attributes(table)
        return (
            bool(measures or date or is_factless)
            and bool(parents or (measures and date))
            and not (is_extension and not date)
        )
    has_lines = any(
        traits.measures(child) and not traits.event_date(child) and not traits.labels(child) for child in children
    )
    return (bool(date) and (len(parents) > 1 or bool(measures and parents) or has_lines)) or (
        bool(measures) and any(is_header(table, r) for r in parents)
    )


def is_header(table: TableProfile, reference: Reference) -> bool:
    """Whether the parent is an event of which the table's rows are parts."""
    parent, date = reference.parent, traits.event_date(table)
    is_part = set(reference.columns) <= set(table.key) or not date or words.is_audit(date.name)
    is_required = not any(column.nulls for column in reference.columns)
    return is_part and is_required and bool(traits.event_date(parent)) and not traits.labels(parent)


def capture_of(table: TableProfile, *, is_fact: bool) -> tuple[dict[str, object], str]:
    """The table's capture settings, and the reason for them."""
    stamp = traits.stamp(table)
    settings: dict[str, object] = {"key": [column.name for column in table.key]} if table.key else {}
    if stamp and table.key:
        settings["changed_at"] = stamp.name
    is_series = table.repeats_rows or (table.is_dated and table.key and not is_fact)
    if is_series and (table.repeats_rows or len(table.files) == 1):
        capture, reason = "compare", "each dated file is the whole table again"
    elif table.is_dated or len(table.files) > 1:
        capture, reason = "append", "each file brings new rows"
    elif not table.key:
        capture, reason = "static", "it has no key, so its rows are replaced when they change"
    elif stamp and any(stamp.source_name.lower() in trigger for trigger in table.update_triggers):
        capture, reason = "timestamp", f"a trigger keeps {stamp.name} up to date"
    elif stamp and not table.files and table.rows > _LARGE:
        capture, reason = "timestamp", f"it is large, and {stamp.name} says which rows changed"
    elif stamp:
        capture, reason = "compare", f"it is small, and comparing it whole also finds changes that skip {stamp.name}"
    else:
        capture, reason = "compare", "it has a key, and nothing that says which rows changed"
    return {"capture": capture} | settings, reason
