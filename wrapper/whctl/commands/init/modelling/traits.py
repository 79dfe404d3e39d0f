"""Guesses what a table's columns are for."""

import re

from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import ColumnProfile, Reference, TableProfile
from whctl.commands.init.profiling.secret_values import EMAIL
from whctl.config import sensitive_names as names

_FEWEST_TELLING = 8
_LONGEST_ATTRIBUTE = 400
_GUID = re.compile(r"\{?[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\}?")


def outward(table: TableProfile) -> list[Reference]:
    """Returns the table's references to other tables."""
    return [reference for reference in table.references if reference.parent is not table]


def stamp(table: TableProfile) -> ColumnProfile | None:
    """Returns the column that says when a row last changed."""
    stamps = [
        c for c in table.kept if c.type.kind == "timestamp" and words.is_stamp(c.name) and 2 * c.nulls < table.rows
    ]
    return next((column for column in stamps if not words.is_about_signing_in(column.name)), None)


def dates(table: TableProfile) -> list[ColumnProfile]:
    return [column for column in table.kept if column.type.is_moment and column is not stamp(table)]


def event_date(table: TableProfile) -> ColumnProfile | None:
    """Returns the date of the row's event: the earliest of those that every row has.

    Later steps are sometimes missing.
    """
    candidates = [
        c
        for c in dates(table)
        if not words.is_personal_date(c.name)
        and not words.is_deadline(c.name)
        and not words.is_stamp(c.name)
        and c.middle
    ]
    return min(
        candidates,
        key=lambda c: (100 * c.nulls // table.rows, (c.middle or "")[:10], words.is_audit(c.name)),
        default=None,
    )


def has_unread_date(table: TableProfile) -> bool:
    """Whether the rows are amounts on a day, though that day had to stay text."""
    days = (c for c in table.kept if c.holds_dates and c.type.kind == "text")
    return bool(measures(table)) and any(not (words.is_personal_date(c.name) or words.is_stamp(c.name)) for c in days)


def measures(table: TableProfile) -> list[ColumnProfile]:
    return [
        column
        for column in table.kept
        if column.type.is_number
        and column not in table.linked
        and not column.personal
        and not (
            column.type.kind == "integer" and column.distinct <= 10 and words.spaced(column.name).endswith("level")
        )
        and not (
            words.is_key_like(column.name) or words.is_position(column.name) or words.is_not_a_quantity(column.name)
        )
    ]


def additivity(column: ColumnProfile) -> str | None:
    """Returns `never`, `semi`, or None for a fully additive measure.

    A number that is the same for all the rows of one thing describes that thing, unless it is named as an amount.
    """
    name = column.name
    is_amount = words.is_whole(name) or (words.is_money(name) and not words.is_size(name))
    is_of_a_thing = any(map(is_thing, column.determined_by)) and column.distinct > 2 and not is_amount
    return "never" if words.is_ratio(name) or is_of_a_thing else "semi" if words.is_level(name) else None


def labels(table: TableProfile) -> list[ColumnProfile]:
    """Returns the columns that name or describe a row."""
    return [c for c in table.kept if c.type.kind == "text" and words.is_label(c.name) and 2 * c.distinct > table.rows]


def names_of(table: TableProfile) -> list[ColumnProfile]:
    """Returns the columns by which a row is called: its labels, and the parts of a person's name."""
    own = [each for each in table.kept if each.personal and each.type.kind == "text" and names.is_own_name(each.name)]
    return own or [column for column in labels(table) if not is_contact(column)]


def is_thing(table: TableProfile) -> bool:
    """Returns whether the rows are people or things, not events.

    An event too can have an email or a description, but no name or birthday.
    """
    if any(column.type.is_moment and words.is_personal_date(column.name) for column in table.kept):
        return True
    amounts = [column for column in measures(table) if not {column.least, column.greatest} <= {"0", "1"}]
    is_own_email = not amounts and any("email" in c.name and c.distinct + c.nulls == table.rows for c in labels(table))
    return is_own_email or any(words.is_name(column.name) or not event_date(table) for column in labels(table))


def attributes(table: TableProfile) -> list[ColumnProfile]:
    return [column for column in table.kept if column not in table.linked and not is_bookkeeping(table, column)]


def is_bookkeeping(table: TableProfile, column: ColumnProfile) -> bool:
    """Returns whether the column is a stamp or a GUID, which says nothing of what the row stands for."""
    is_guid = column.type.sql == "uuid" or all(
        _GUID.fullmatch(value or "") for value in (column.least, column.greatest)
    )
    return column not in table.linked and (
        words.is_audit(column.name) or (is_guid and column.distinct + column.nulls == table.rows)
    )


def is_running_total(table: TableProfile, column: ColumnProfile) -> bool:
    """For a dimension's number: whether it is named as one, or is an amount that nearly every member has its own of."""
    if column not in measures(table):
        return column.type.is_number and column not in table.linked and words.is_counter(column.name)
    filled = table.rows - column.nulls
    is_own = filled >= _FEWEST_TELLING and column.distinct >= 0.8 * filled and column.type.kind != "integer"
    return words.is_counter(column.name) or (
        is_own and not words.is_ratio(column.name) and not words.is_size(column.name)
    )


def is_contact(column: ColumnProfile) -> bool:
    return (
        column.personal == EMAIL
        or words.is_contact(column.name)
        or (not column.type.is_moment and names.is_contact(column.name))
    )


def is_party(table: TableProfile) -> bool:
    """Returns whether each row has a person's name of its own."""
    return any(column.personal and names.is_own_name(column.name) for column in table.kept)


def is_private_to(table: TableProfile, column: ColumnProfile) -> bool:
    """Returns whether the column stays out of other tables' dimensions: it changes often, or is a document."""
    return is_bookkeeping(table, column) or is_running_total(table, column) or column.longest > _LONGEST_ATTRIBUTE


def is_overwritten(table: TableProfile, column: ColumnProfile) -> bool:
    """Returns whether the column should be Type 1: its old values are of no use, or it changes too often to version."""
    return (
        (is_contact(column) and column.type.kind == "text")
        or words.is_contact(column.name)
        or is_private_to(table, column)
    )
