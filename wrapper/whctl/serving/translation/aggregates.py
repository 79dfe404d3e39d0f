"""Aggregate and window functions."""

from dataclasses import dataclass, replace

from whctl.common import sql
from whctl.serving.errors import SqlError, unsupported
from whctl.serving.translation.functions import number
from whctl.serving.translation.operators import arithmetic, condition, text_of
from whctl.serving.translation.values import (
    Value,
    comparable,
    groupable,
    integer_constant,
    resolved,
    text_constant,
    unified,
    widened,
)
from whctl.serving.types import BOOL, FLOAT8, FLOATS, INT4, INT8, MOST_DIGITS, QUOTIENT, TEXT, Type

_SPREADS = {"stddev": "stddev_samp", "variance": "var_samp"} | {
    name: name for name in ("stddev_samp", "stddev_pop", "var_samp", "var_pop")
}
_RANKS = {"row_number": INT8, "rank": INT8, "dense_rank": INT8, "percent_rank": FLOAT8, "cume_dist": FLOAT8}
_OF_ROWS = {"lag": (1, 2, 3), "lead": (1, 2, 3), "first_value": (1,), "last_value": (1,), "nth_value": (2,)}
_BOOLEANS = {"bool_and": "bool_and", "every": "bool_and", "bool_or": "bool_or"}
ORDERED_SETS = ("percentile_cont", "percentile_disc")
NAMES = frozenset(
    {
        "count",
        "sum",
        "avg",
        "min",
        "max",
        "string_agg",
        "ntile",
        *_SPREADS,
        *_RANKS,
        *_OF_ROWS,
        *_BOOLEANS,
        *ORDERED_SETS,
    }
)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: list[Value]
    is_distinct: bool = False
    order: str = ""
    after: str = ""
    """Its FILTER and OVER clauses."""

    def of(self, function: str, *arguments: str) -> str:
        return f"{function}({'distinct ' * self.is_distinct}{', '.join(arguments)}{self.order}){self.after}"


def aggregate(call: Call) -> Value:
    name, arguments = call.name, call.arguments
    if name in _RANKS and not arguments:
        return Value(call.of(name), _RANKS[name])
    if name == "count" and not arguments:
        return Value(call.of(name, "*"), INT8)
    if len(arguments) in _OF_ROWS.get(name, ()):
        values, kind = unified([arguments[0], *arguments[2:]], name)
        steps = [str(integer_constant(step, "an offset", 1)) for step in arguments[1:2]]
        return Value(call.of(name, values[0].sql, *steps, *(value.sql for value in values[1:])), kind)
    if name == "string_agg" and len(arguments) == 2:
        value, separator = (text_of(each, name) for each in arguments)
        between = "" if separator.is_null else text_constant(separator, "a separator", "")
        return Value(call.of(name, value.sql, sql.text(between)), TEXT)
    if name in ORDERED_SETS and len(arguments) == 2:
        fraction, value = widened(number(arguments[0], name), FLOAT8), groupable(arguments[1], name)
        value = widened(number(value, name), FLOAT8) if name == "percentile_cont" else value
        return Value(f"{name}({fraction.sql}) within group (order by {value.sql}){call.after}", value.type)
    if len(arguments) != 1 or name in (*_RANKS, *_OF_ROWS, "string_agg", *ORDERED_SETS):
        raise SqlError("42883", f"function {name} does not take {len(arguments)} arguments")
    return _of_one(call, groupable(arguments[0], "DISTINCT") if call.is_distinct else arguments[0])


def _of_one(call: Call, value: Value) -> Value:
    name = call.name
    if name == "ntile":
        return Value(f"cast({call.of(name, str(integer_constant(value, 'a number of groups', 1)))} as integer)", INT4)
    if name == "count":
        return Value(call.of(name, _argument(resolved(value))), INT8)
    if name in _BOOLEANS:
        return Value(call.of(_BOOLEANS[name], condition(value, name)), BOOL)
    if name in ("min", "max"):
        return _extreme(call, resolved(value))
    value = number(value, name)
    if name in _SPREADS:
        if value.type.name not in FLOATS:
            raise unsupported(f"{name} of {value.type.title}", "Cast it to double precision.")
        return Value(call.of(_SPREADS[name], widened(value, FLOAT8).sql), FLOAT8)
    if name == "sum":
        return _sum(call, value)
    if value.type.name in FLOATS:
        return Value(call.of(name, value.sql), FLOAT8)
    return arithmetic("/", widened(_sum(call, value), QUOTIENT), aggregate(replace(call, name="count")))


def _argument(value: Value) -> str:
    return value.stored or value.sql


def _extreme(call: Call, value: Value) -> Value:
    if value.type.name in ("bool", "uuid", "json", "bytea"):
        raise SqlError("42883", f"function {call.name}({value.type.title}) does not exist")
    if value.type.is_quotient:
        return Value(call.of(f"arg_{call.name}", value.sql, comparable(value)), value.type)
    found = call.of(call.name, _argument(value))
    kind = TEXT if value.type.name == "varchar" else value.type
    return Value(found if _argument(value) == value.sql else f"cast({found} as {kind.in_duckdb})", kind)


def _sum(call: Call, value: Value) -> Value:
    kind = value.type
    if kind.is_quotient:
        wholes, parts = (
            call.of("sum", f"struct_extract(whctl_ordered({value.sql}, 28), '{part}')") for part in ("whole", "part")
        )
        places = call.of("max", f"struct_extract({value.sql}, 'scale')")
        return Value(f"whctl_total({wholes}, {parts}, {places})", kind)
    if kind.name not in FLOATS:
        kind = INT8 if kind.name in ("int2", "int4") else Type("numeric", MOST_DIGITS, kind.scale, kind.is_scale_exact)
    return Value(f"cast({call.of('sum', _argument(value))} as {kind.in_duckdb})", kind)
