"""The names that PostgreSQL gives a query's columns."""

from sqlglot import exp

from whctl.serving.translation.expressions import KEYWORDS, trim_name, type_name
from whctl.serving.translation.parsing import call_of, name_of

_UNNAMED = "?column?"
_NAMES: dict[type, str] = {
    **{
        exp.Exists: "exists",
        exp.Extract: "extract",
        exp.Substring: "substring",
        exp.StrPosition: "position",
        exp.AtTimeZone: "timezone",
    },
    **{
        exp.CurrentDate: "current_date",
        exp.CurrentTimestamp: "current_timestamp",
        exp.Localtimestamp: "localtimestamp",
    },
    **KEYWORDS,
}


def column_name(node: exp.Expr) -> str:
    """An expression is named for its column or function. Failing that, it is named for its outermost cast or CASE."""
    if isinstance(node, exp.Alias):
        return name_of(node.args["alias"])
    if name := _own_name(node):
        return name
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Cast):
        return type_name(node.to) if isinstance(node.to, exp.DataType) and node.to.this != exp.DType.ARRAY else _UNNAMED
    return "case" if isinstance(node, exp.Case) else _UNNAMED


def _own_name(node: exp.Expr | None) -> str | None:
    if isinstance(node, exp.Column):
        return None if node.is_star else name_of(node.this)
    if isinstance(node, exp.Paren | exp.Window | exp.Filter | exp.WithinGroup | exp.Collate | exp.Cast):
        return _own_name(node.this)
    if isinstance(node, exp.Case):
        return _own_name(node.args.get("default"))
    if isinstance(node, exp.Subquery):
        return next((column_name(first) for first in getattr(node.unnest(), "selects", [])[:1]), None)
    if isinstance(node, exp.Trim):
        return trim_name(node)
    return called[0] if node and (called := call_of(node)) else _NAMES.get(type(node))
