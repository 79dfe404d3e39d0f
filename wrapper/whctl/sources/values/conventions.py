"""Settles, for a whole column, which way its numbers or dates are written."""

from dataclasses import dataclass
from typing import Literal

from whctl.common.errors import SourceError
from whctl.config.tables import Column

Convention = Literal["first", "second"]

_CLEAR_MAJORITY = 0.9


@dataclass(frozen=True)
class Evidence:
    """How many cells are valid under one convention only, and a cell whose value differs between the two."""

    first: int
    second: int
    example_of_first: str | None
    example_of_second: str | None
    ambiguous: str | None


def settle(column: Column, evidence: Evidence) -> Convention:
    """Returns the declared convention, or the one that most cells need. Refuses a column with no clear majority."""
    if column.type.is_number and column.decimal:
        return "first" if column.decimal == "." else "second"
    votes = evidence.first + evidence.second
    lead = max(evidence.first, evidence.second)
    if votes == 0 and evidence.ambiguous is None:
        return "first"
    # Outvoted cells are rejected, where the user sees them. Ambiguous ones load unseen, so they need a clear vote.
    if 2 * lead > votes and (evidence.ambiguous is None or lead >= _CLEAR_MAJORITY * votes):
        return "first" if lead == evidence.first else "second"
    if column.type.is_number:
        ways = "a decimal point or a decimal comma"
        setting = '`decimal: "."` or `decimal: ","`'
    else:
        ways = "the day first or the month first"
        mark = next((c for c in evidence.ambiguous or evidence.example_of_first or "" if c in "/.-"), "/")
        setting = f'`date_format: "%d{mark}%m{mark}%Y"` or `date_format: "%m{mark}%d{mark}%Y"`'
    if votes:
        cause = f"holds both {evidence.example_of_first!r} and {evidence.example_of_second!r}, so it may have {ways}"
    else:
        cause = f"holds {evidence.ambiguous!r}, which may have {ways}, and no other value settles it"
    raise SourceError(f"column {column.name} {cause}. Set {setting} on the column, the table or the source.")
