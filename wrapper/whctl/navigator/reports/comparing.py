"""`--compare`: moves each fact forward in the calendar, so that it falls in the period that it is compared with.

A filter on periods then picks the earlier facts too, and a period with no facts leaves no gap to trip over.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from whctl.common.errors import ConfigError
from whctl.navigator.reports.attributes import Attribute

_PERIOD_OF = {
    "date": "day",
    **dict.fromkeys(("week_start", "iso_week"), "week"),
    **dict.fromkeys(("year_month", "month", "month_name", "fiscal_month"), "month"),
    **{name: name for name in ("quarter", "fiscal_quarter", "year", "fiscal_year")},
    "iso_year": "iso_year",
}
"""The calendar's columns that move, from the finest. The others, such as the day of the week, stay the fact's own."""
_LENGTHS = {"day": "'1' day", "week": "'7' day", "month": "'1' month", "quarter": "'3' month", "year": "'12' month"}


@dataclass(frozen=True)
class Shift:
    date: Attribute
    """One of the calendar's columns, in the role that is compared."""
    period: str
    interval: str

    @staticmethod
    def moves(attribute: Attribute) -> bool:
        return attribute.is_of_calendar and attribute.column in _PERIOD_OF


def shift_for(compare: str, by: Sequence[Attribute], filtered: Sequence[Attribute]) -> Shift:
    """The period is the finest that the report is by or, failing that, is filtered on. A year of weeks has 52."""
    if not (dated := [*filter(Shift.moves, by)] or [*filter(Shift.moves, filtered)]):
        raise ConfigError('--compare needs a period, as in --by month or --where "year = 2025".')
    finest = min(dated, key=lambda attribute: list(_PERIOD_OF).index(attribute.column))
    period = _PERIOD_OF[finest.column]
    if period == "iso_year":
        raise ConfigError("--compare cannot line up ISO years, which have 52 or 53 weeks. Report by week or by year.")
    if compare == "period" and finest not in by:
        raise ConfigError("--compare period needs to know which. Add --by month, or another period.")
    year = "'364' day" if period == "week" else _LENGTHS["year"]
    return Shift(
        finest, period, f"interval {_LENGTHS[period.removeprefix('fiscal_')] if compare == 'period' else year}"
    )
