"""Rewrites a report's filter so that a period is compared with periods: `month <= '2025-03-31'` takes all of March."""

import re
from collections.abc import Callable

import sqlglot
from sqlglot import exp

from whctl.common import sql
from whctl.common.errors import ConfigError

# On its own, `month` is a period and not a number from 1 to 12.
PERIODS = {"day": ["date"], "week": ["week_start"], "month": ["year_month"], "quarter": ["year", "quarter"]}
PERIODS |= {"fiscal_quarter": ["fiscal_year", "fiscal_quarter"]}

_SYNONYMS = {"date": "day", "week_start": "week", "year_month": "month"}
_EXAMPLES = {
    "day": "'2025-02-01'",
    "week": "'2025-02-03'",
    "month": "'2025-02'",
    "quarter": "'2025-Q1'",
    "year": "2025",
}
_EXAMPLES |= {"fiscal_quarter": "'2025-Q1'", "fiscal_year": "2025"}
_MOST = {"month": 12, "quarter": 4, "fiscal_quarter": 4, "year": 9999, "fiscal_year": 9999}
"""The periods that can also be compared with a plain number, and the largest such number."""

# SQL for each period as a value that sorts in time: first from a row of the calendar, then from any date.
_OF_CALENDAR = {
    "day": "{0}.date",
    "week": "{0}.week_start",
    "month": "{0}.year_month",
    "quarter": "({0}.year * 10 + {0}.quarter)",
    "year": "{0}.year",
    "fiscal_quarter": "({0}.fiscal_year * 10 + {0}.fiscal_quarter)",
    "fiscal_year": "{0}.fiscal_year",
}
_OF_DAY = {
    "day": "{0}",
    "week": "cast(date_trunc('week', {0}) as date)",
    "month": "substr(cast({0} as varchar), 1, 7)",
    "quarter": "(year({0}) * 10 + quarter({0}))",
    "year": "year({0})",
}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Between, exp.In)


def of_calendar(period: str, alias: str) -> str:
    return _OF_CALENDAR[period].format(alias)


def with_periods(condition: exp.Expr, is_calendar: Callable[[str], bool]) -> exp.Expr:
    """Rewrites the periods in a condition. `is_calendar` says whether a column's qualifier means the calendar."""
    root = exp.Paren(this=condition)
    for column in list(root.find_all(exp.Column)):
        name = column.name.lower()
        if (period := _SYNONYMS.get(name, name)) in _EXAMPLES and is_calendar(column.table.lower()):
            _rewrite(column, period)
    return root.this  # type: ignore[no-any-return]


def _rewrite(column: exp.Column, period: str) -> None:
    node: exp.Expr = column
    while isinstance(node.parent, exp.Paren) and node.parent.parent:
        node = node.parent
    parent, name = node.parent, column.name.lower()
    assert parent
    others = [other for other in parent.iter_expressions() if other is not node]
    if isinstance(parent, _COMPARISONS) and not any(other.find(exp.Column) for other in others):
        if name in _MOST and all(_is_number(other, name) for other in others):
            return
        for other in others:
            other.replace(_parsed(_as_period(other, period)))
    elif name in _MOST and not (name == "month" and isinstance(parent, exp.Like | exp.ILike)):
        if name == "month" and any(literal.is_string for literal in parent.find_all(exp.Literal)):
            raise _not_a_period(parent, period)
        return
    column.replace(_parsed(of_calendar(period, sql.name(column.table or "dim_date"))))


def _is_number(value: exp.Expr, name: str) -> bool:
    """Returns whether the value is the number of a month or quarter within a year, or a year."""
    if isinstance(value, exp.Literal):
        return value.name.isdecimal() and int(value.name) <= _MOST[name]
    return isinstance(value, exp.Year | exp.Month | exp.Quarter | exp.Extract) or (
        isinstance(value, exp.Add | exp.Sub | exp.Paren) and (value.this.is_number or _is_number(value.this, name))
    )


def _as_period(value: exp.Expr, period: str) -> str:
    if isinstance(value, exp.Literal):
        text = value.name.strip()
        if period == "month" and (month := re.fullmatch(r"(\d{4})-(0?[1-9]|1[0-2])", text)):
            return f"'{month[1]}-{month[2]:0>2}'"
        if period.endswith("quarter") and (quarter := re.fullmatch(r"(\d{4})[- ]?[Qq]([1-4])", text)):
            return quarter[1] + quarter[2]
        if period.endswith("year") and re.fullmatch(r"\d{4}", text):
            return text
        if not re.fullmatch(r"\d{4}-\d\d?-\d\d?", text):
            raise _not_a_period(value, period)
    if period not in _OF_DAY:
        raise _not_a_period(value, period)
    return _OF_DAY[period].format(f"cast({value.sql('duckdb')} as date)")


def _not_a_period(value: exp.Expr, period: str) -> ConfigError:
    or_day = ", or with a day in it" if period in _OF_DAY and period != "day" else ""
    return ConfigError(
        f"--where cannot take {value.sql('duckdb')} for a {period}. Compare it with one like {_EXAMPLES[period]}{or_day}."
    )


def _parsed(text: str) -> exp.Expr:
    return sqlglot.parse_one(text, dialect="duckdb")
