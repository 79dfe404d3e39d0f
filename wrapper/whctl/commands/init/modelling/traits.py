"""Guesses what a table's columns are for."""

from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import ColumnProfile, Reference, TableProfile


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
            words.is_key_like(column.name) or words.is_position(column.name) or words.is_not_a_quantity(column.name)
        )
    ]


def additivity(name: str) -> str | None:
    """Returns `never`, `semi`, or None for a fully additive measure.

    It goes by the name alone, since a name must mean the same in every fact.
    """
    return "never" if words.is_ratio(name) else "semi" if words.is_level(name) else None


def labels(table: TableProfile) -> list[ColumnProfile]:
    """Returns the columns that name or describe a row."""
    return [c for c in table.kept if c.type.kind == "text" and words.is_label(c.name) and 2 * c.distinct > table.rows]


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
    return [column for column in table.kept if column not in table.linked and not words.is_audit(column.name)]


def is_overwritten(column: ColumnProfile) -> bool:
    """Returns whether the column should be Type 1: its old values are of no use, or it changes too often to version."""
    return (
        words.is_contact(column.name)
        or words.is_audit(column.name)
        or (column.type.is_number and words.is_counter(column.name))
    )
