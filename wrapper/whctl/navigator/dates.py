"""Finds the uses of the calendar's `date` for which any day of the same month, quarter, year or week would do."""

import re

from sqlglot import exp

from whctl.common import sql

_NEEDS = {
    "year": ("year",),
    "quarter": ("year", "quarter"),
    "month": ("year", "month"),
    "week": ("week_start",),
    "isoyear": ("week_start",),
}
_PARTS: dict[type, str] = {exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month"}
_IN_DAYS = (exp.DType.DATE, exp.DType.TIMESTAMP, exp.DType.TIMESTAMPNTZ, exp.DType.DATETIME)


def period_columns(column: exp.Column) -> tuple[str, ...] | None:
    """Returns the calendar's columns that decide what is made of the date here, or None if that needs the day itself."""
    node: exp.Expr = column
    while node.parent and _keeps_the_day(node.parent):
        node = node.parent
    parent = node.parent
    if (
        isinstance(parent, exp.DateTrunc | exp.TimestampTrunc)
        and node.arg_key == "this"
        and not parent.args.get("zone")
    ):
        return _NEEDS.get(_word(parent.args.get("unit")))
    if isinstance(parent, exp.Extract) and node.arg_key == "expression":
        return _NEEDS.get(_word(parent.this))
    if isinstance(parent, exp.Anonymous) and parent.name.lower() in ("date_part", "datepart") and node.index == 1:
        return _NEEDS.get(_word(parent.expressions[0]))
    if type(parent) in _PARTS:
        return _NEEDS[_PARTS[type(parent)]]
    if isinstance(parent, exp.GTE | exp.LT) and node.arg_key == "this":
        return _starting_at(parent.expression)
    return None


def first_day(columns: set[str]) -> str:
    """Returns the SQL of the first day of a row's period, from the columns that `period_columns` gave."""
    if "week_start" in columns:
        return "week_start"
    month = (
        sql.name("month") if "month" in columns else f"{sql.name('quarter')} * 3 - 2" if "quarter" in columns else "1"
    )
    return f"make_date({sql.name('year')}, {month}, 1)"


def _keeps_the_day(node: exp.Expr) -> bool:
    return isinstance(node, exp.Paren | exp.TsOrDsToDate) or (type(node) is exp.Cast and node.to.this in _IN_DAYS)


def _word(unit: exp.Expr | None) -> str:
    return unit.name.lower() if unit and (isinstance(unit, exp.Var) or unit.is_string) else ""


def _starting_at(bound: exp.Expr) -> tuple[str, ...] | None:
    while _keeps_the_day(bound):
        bound = bound.this
    found = re.fullmatch(r"\d{4}-(\d\d)-01(?:[ T]00:00(?::00(?:\.0+)?)?)?", bound.name) if bound.is_string else None
    return (
        _NEEDS["year" if found[1] == "01" else "quarter" if found[1] in ("04", "07", "10") else "month"]
        if found
        else None
    )
