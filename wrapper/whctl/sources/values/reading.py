"""What a parser makes of one cell."""

from typing import NamedTuple

# Readers put one of these Unicode noncharacters, which no real text holds, in front of a cell.
NATIVE = "\ufdd0"
"""The file stored a number, so no convention of writing applies to it."""
FAULTY = "\ufdd1"
"""The reader could not read the cell. The reason follows the mark."""
NOT_TEXT = FAULTY + "binary data: declare the column blob"


class Reading(NamedTuple):
    """The cell in plain form, under each of its kind's two conventions. None where it makes no sense."""

    first: str | None
    second: str | None
    reason: str | None = None
    unit: str | None = None


MISSING = Reading("", "")


def certain(plain: str) -> Reading:
    return Reading(plain, plain)


def unreadable(reason: str) -> Reading:
    return Reading(None, None, reason)
