"""Finds the tables that are part of another's rows, and so belong in its dimension, and the references that lead further."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from whctl.commands.init.modelling import traits
from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import ColumnProfile, Periods, Reference, TableProfile
from whctl.config.names import unique_name

_MOST_VERSIONS = 24
"""With more dated rows than this for each member, a table with no end dates is a series of measurements."""


@dataclass(frozen=True)
class Part:
    table: TableProfile
    reference: Reference
    """To the table that it is part of."""
    kind: Literal["columns", "details", "history"]
    """More columns under the same key; an email or the like, of which there could be several; or dated states."""
    periods: Periods | None = None

    @property
    def columns(self) -> list[ColumnProfile]:
        """Those that it adds."""
        table, own_ids = self.table, [each for each in self.table.key if words.is_key_like(each.name)]
        skipped = [
            *self.reference.columns,
            *((self.periods.starts, self.periods.ends) if self.periods else ()),
            *(each for each in own_ids if each not in table.referring),
        ]
        return [column for column in table.kept if column not in skipped and not traits.is_bookkeeping(table, column)]


def part_of(table: TableProfile, events: Sequence[TableProfile]) -> Part | None:
    """Call it for a table that nothing refers to."""
    for reference in traits.outward(table):
        if reference.parent in events or not table.key or any(column.nulls for column in reference.columns):
            continue
        is_in_key = table.key[: len(reference.columns)] == reference.columns
        if reference.columns == table.key and table not in events:
            return Part(table, reference, "columns")
        if (is_in_key or len(table.references) == 1) and (history := _history(table, reference)):
            return history
        part = Part(table, reference, "details")
        values = [column for column in part.columns if column not in table.referring]
        is_one_each = len(reference.columns) == 1 and reference.columns[0].distinct == table.rows
        if (
            is_one_each
            and not traits.event_date(table)
            and any(map(traits.is_contact, values))
            and not traits.is_party(table)
        ):
            return part
    return None


def _history(table: TableProfile, reference: Reference) -> Part | None:
    """Each row must hold from its date until the next. So it has nothing to add up, but for what the member itself has."""
    if not (periods := table.periods):
        return None
    own = {column.name for column in reference.parent.kept}
    measures = traits.measures(table)
    if periods.ends:
        is_state = all(traits.additivity(column) == "never" or column.name in own for column in measures)
    else:
        is_few = table.rows <= _MOST_VERSIONS * reference.columns[0].distinct and len(traits.outward(table)) == 1
        is_state = (
            is_few
            and bool(traits.attributes(table))
            and all(traits.additivity(column) == "never" for column in measures)
        )
    return Part(table, reference, "history", periods) if is_state else None


def lead_further(tables: Sequence[TableProfile]) -> None:
    """Makes each reference one to the key of a table that describes something.

    One to a table of pairs becomes a reference to each of the pair. One to a unique column gets a column that has the key.
    """
    for table in tables:
        for reference in list(table.references):
            parent = reference.parent
            sides = [side for side in traits.outward(parent) if set(side.columns) < set(parent.key)]
            if len(sides) > 1 and {column for side in sides for column in side.columns} == set(parent.key):
                own = dict(zip(parent.key, reference.columns, strict=True))
                direct = [replace(side, columns=[own[column] for column in side.columns]) for side in sides]
                known = [(each.parent, each.columns) for each in table.references]
                table.references += [side for side in direct if (side.parent, side.columns) not in known]
                if not traits.attributes(parent):
                    table.references.remove(reference)
        for unique in table.unique_references:
            for key in unique.parent.key:
                subject = words.without_key_word(unique.columns[0].name) or unique.parent.name
                name = unique_name(
                    f"{subject}_{key.name.removeprefix(f'{subject}_')}", (column.name for column in table.columns)
                )
                table.columns.append(
                    added := replace(key, name=name, nulls=unique.columns[0].nulls, is_looked_up=True, remarks=[])
                )
                unique.looked_up.append(added)
            table.references.append(Reference(unique.looked_up, unique.parent, is_declared=True))
