"""Decides which tables are facts."""

from collections.abc import Sequence
from dataclasses import dataclass

from whctl.commands.init.modelling import traits
from whctl.commands.init.modelling.parts import Part, part_of
from whctl.commands.init.modelling.proposal import Existing
from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import Reference, TableProfile
from whctl.common.errors import ConfigError
from whctl.config.names import folded, suggestion


@dataclass
class Kinds:
    facts: list[TableProfile]
    pairings: list[TableProfile]
    """Many-to-many tables."""
    forced_dimensions: list[TableProfile]
    parts: dict[TableProfile, Part]


def classify(
    tables: Sequence[TableProfile], fact_names: Sequence[str], dimension_names: Sequence[str], existing: Existing
) -> Kinds:
    forced_facts, forced_dimensions = (named(tables, names) for names in (fact_names, dimension_names))
    for table in forced_dimensions:
        if table in forced_facts or not table.key:
            raise ConfigError(
                f"{table.name} cannot be a dimension: it {'is named as a fact too' if table.key else 'has no key'}."
            )
    children = {table: [t for t in tables if any(r.parent is table for r in traits.outward(t))] for table in tables}
    undecided = [table for table in tables if table not in forced_facts + forced_dimensions]
    facts = [table for table in undecided if _is_event(table, children[table])] + forced_facts
    events = [table for table in facts if children[table] or traits.event_date(table)]
    leaves = [table for table in undecided if not children[table]]
    parts = {table: part for table in leaves if (part := part_of(table, events)) and existing.can_take(part)}
    pairings = [table for table in leaves if table not in parts and _is_pairing(table)]
    facts = [table for table in tables if table in facts and table not in (*parts, *pairings)]
    return Kinds(facts, pairings, forced_dimensions, parts)


def named(tables: Sequence[TableProfile], names: Sequence[str]) -> list[TableProfile]:
    found = []
    for name in names:
        matches = [table for table in tables if folded(name) in (folded(table.name), folded(table.source_name))]
        if not matches:
            raise ConfigError(f"The source has no table {name}. {suggestion(name, (table.name for table in tables))}")
        found.append(matches[0])
    return found


def _is_pairing(table: TableProfile) -> bool:
    has_only_ids = all(words.is_key_like(column.name) for column in table.key if column not in table.referring)
    return len(table.references) == 2 and has_only_ids and not traits.attributes(table) and table.links_are_unique


def _is_event(table: TableProfile, children: Sequence[TableProfile]) -> bool:
    if not table.key or (traits.has_unread_date(table) and not children and not traits.is_thing(table)):
        return True
    date, measures, parents = traits.event_date(table), traits.measures(table), traits.outward(table)
    is_line = bool(measures) and any(is_header(table, reference) for reference in parents)
    if traits.is_thing(table):  # unless what seems its name is the free text of an event
        return not children and (is_line or bool(measures and date and not words.is_audit(date.name)))
    if not children:
        if not date and any(reference.columns == table.key for reference in parents):
            return is_line  # more columns for the rows of another table, which may be an event's measures
        is_factless = len(parents) > 1 and (not traits.attributes(table) or set(table.key) <= set(table.referring))
        return bool(measures and date) or bool(parents and (measures or date or is_factless))
    has_lines = any(
        traits.measures(child) and is_header(child, reference)
        for child in children
        for reference in child.references
        if reference.parent is table and not traits.is_thing(child)
    )
    return is_line or bool(date and (len(parents) > 1 or (measures and parents) or has_lines))


def is_header(table: TableProfile, reference: Reference) -> bool:
    """Returns whether the parent is the header of the table's rows: an event of which they are the lines.

    A line has no date, or its header's.
    """
    date, parent_date = traits.event_date(table), traits.event_date(reference.parent)
    if not parent_date or traits.is_thing(reference.parent) or any(column.nulls for column in reference.columns):
        return False
    others = (
        each
        for each in traits.outward(table)
        if each is not reference and table.key[: len(each.columns)] == each.columns
    )
    if not set(reference.columns) <= set(table.key) and any(is_header(table, each) for each in others):
        return False
    is_same_span = date and all(
        (a or "")[:10] == (b or "")[:10]
        for a, b in [(date.least, parent_date.least), (date.greatest, parent_date.greatest)]
    )
    return (
        not date
        or bool(is_same_span)
        or reference.parent in date.determined_by
        or set(reference.columns) <= set(table.key)
    )
