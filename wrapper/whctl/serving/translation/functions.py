"""The scalar functions that give the same in both engines, each with what makes it so."""

from collections.abc import Callable, Container

from whctl.serving.errors import SqlError, unsupported
from whctl.serving.translation import times
from whctl.serving.translation.operators import arithmetic, compared, text_of
from whctl.serving.translation.values import (
    Value,
    as_numeric,
    as_text,
    common_type,
    constant,
    groupable,
    integer_constant,
    resolved,
    unified,
    widened,
)
from whctl.serving.types import BOOL, FLOAT8, FLOATS, INT4, INTEGERS, MOST_DIGITS, NUMBERS, TEXT, Type

_LONGEST_PADDING = 10_000
_OF_TEXT: dict[tuple[str, str], tuple[str, Type]] = {
    ("lower", "t"): ("lower({})", TEXT),
    ("upper", "t"): ("replace(upper({}), 'ẞ', 'ß')", TEXT),
    **dict.fromkeys(
        (("length", "t"), ("char_length", "t"), ("character_length", "t")), ("cast(length({}) as integer)", INT4)
    ),
    ("octet_length", "t"): ("cast(strlen({}) as integer)", INT4),
    **{(name, "t"): (f"{name.removeprefix('b')}({{}}, ' ')", TEXT) for name in ("btrim", "ltrim", "rtrim")},
    **{(name, "tt"): (f"{name.removeprefix('b')}({{}}, {{}})", TEXT) for name in ("btrim", "ltrim", "rtrim")},
    **{(name, "ti"): (f"{name}({{}}, {{}})", TEXT) for name in ("left", "right")},
    **dict.fromkeys((("substr", "ti"), ("substring", "ti")), ("whctl_substring({}, {}, 1000000000)", TEXT)),
    **dict.fromkeys((("substr", "tii"), ("substring", "tii")), ("whctl_substring({}, {}, {})", TEXT)),
    ("replace", "ttt"): ("replace({}, {}, {})", TEXT),
    ("translate", "ttt"): ("translate({}, {}, {})", TEXT),
    ("strpos", "tt"): ("cast(strpos({}, {}) as integer)", INT4),
    ("starts_with", "tt"): ("starts_with({}, {})", BOOL),
    ("split_part", "tti"): ("whctl_split_part({}, {}, {})", TEXT),
    ("md5", "t"): ("md5({})", TEXT),
}
"""By name, and the kind of each argument: text or integer."""
_OF_FLOATS = {"sqrt": "sqrt", "ln": "ln", "log": "log10", "log10": "log10", "exp": "exp"}


def call(name: str, arguments: list[Value]) -> Value:
    for (known, kinds), (template, kind) in _OF_TEXT.items():
        if (known, len(kinds)) == (name, len(arguments)):
            given = (
                text_of(value, name).sql if each == "t" else _integer(value, name)
                for value, each in zip(arguments, kinds, strict=True)
            )
            return Value(template.format(*given), kind)
    if name not in _FUNCTIONS:
        raise SqlError(
            "42883",
            f"whctl serve has no function {name} of these arguments, in this place",
            "A mirror on PostgreSQL answers any query.",
        )
    function, counts = _FUNCTIONS[name]
    if len(arguments) not in counts:
        raise SqlError("42883", f"function {name} does not take {len(arguments)} arguments")
    return function(name, *arguments)


def _integer(value: Value, name: str) -> str:
    value = resolved(value, INT4)
    if value.type.name not in INTEGERS:
        raise SqlError("42883", f"function {name} does not take {value.type.title}")
    return value.sql


def number(value: Value, name: str) -> Value:
    value = resolved(value, FLOAT8)
    if value.type.name not in NUMBERS:
        raise SqlError("42883", f"whctl serve has no function {name}({value.type.title})")
    return value


def _choice(name: str, *arguments: Value) -> Value:
    values, kind = unified(arguments, name.upper())
    if name != "coalesce":
        groupable(Value("", kind), name.upper())
    return Value(f"{name}({', '.join(value.sql for value in values)})", kind)


def _nullif(_: str, value: Value, other: Value) -> Value:
    """Its type is the first argument's, as the operator = takes that."""
    value = resolved(value, other.type)
    (one, two), kind = compared("=", [value, other]), common_type([value, other], "NULLIF", is_operator=True)
    if kind.name not in (value.type.name, *INTEGERS) and kind.name in NUMBERS and value.type.name not in FLOATS:
        value = as_numeric(value) if kind.name == "numeric" else widened(value, kind)
    return Value(f"nullif({one}, {two})" if one == value.sql else f"if({one} = {two}, null, {value.sql})", value.type)


def _absolute(name: str, value: Value) -> Value:
    value = number(value, name)
    return Value(f"{'whctl_absolute' if value.type.is_quotient else 'abs'}({value.sql})", value.type)


def _rounded(name: str, value: Value, places: Value | None = None) -> Value:
    value, name = number(value, name), "ceil" if name == "ceiling" else name
    if places is None and value.type.name != "numeric":
        given = widened(value, FLOAT8).sql
        return Value(f"round_even({given}, 0)" if name == "round" else f"cast({name}({given}) as double)", FLOAT8)
    if value.type.name in FLOATS:
        raise SqlError("42883", f"function {name}({value.type.title}, integer) does not exist", "Cast it to numeric.")
    scale = integer_constant(places, "a number of decimal places") if places else 0
    if not -18 <= scale <= 20:
        raise unsupported(f"{name} to {scale} places")
    if name == "round" and scale >= 0:
        return as_numeric(value, scale)
    exact = value.sql if value.type.is_quotient else f"whctl_exact({value.sql})"
    kind = Type("numeric", MOST_DIGITS, max(scale, 0))
    return Value(f"cast(whctl_as_text(whctl_cut({exact}, {scale}, '{name}')) as {kind.in_duckdb})", kind)


def _sign(name: str, value: Value) -> Value:
    value = number(value, name)
    kind = Type("numeric", 1) if value.type.name == "numeric" else FLOAT8
    signed = f"struct_extract({value.sql}, 'units')" if value.type.is_quotient else value.sql
    return Value(f"cast(sign({signed}) as {kind.in_duckdb})", kind)


def _of_float(name: str, value: Value) -> Value:
    if number(value, name).type.name == "numeric":
        raise unsupported(f"{name} of a numeric", "Cast it to double precision.")
    return Value(f"whctl_real({_OF_FLOATS[name]}({widened(value, FLOAT8).sql}))", FLOAT8)


def _concat(name: str, *arguments: Value) -> Value:
    texts = [
        f"left(cast({value.sql} as varchar), 1)" if value.type == BOOL else as_text(value).sql for value in arguments
    ]
    return Value(f"{name}({', '.join(texts)})", TEXT)


def _padded(name: str, value: Value, length: Value, fill: Value | None = None) -> Value:
    if not 0 <= (count := integer_constant(length, "a length")) <= _LONGEST_PADDING:
        raise unsupported(f"padding to a length outside 0 to {_LONGEST_PADDING:,}")
    return Value(f"{name}({text_of(value, name).sql}, {count}, {text_of(fill or constant(' ', TEXT), name).sql})", TEXT)


_ANY = range(1, 101)
_FUNCTIONS: dict[str, tuple[Callable[..., Value], Container[int]]] = {
    **dict.fromkeys(("coalesce", "greatest", "least"), (_choice, _ANY)),
    "nullif": (_nullif, (2,)),
    "abs": (_absolute, (1,)),
    "sign": (_sign, (1,)),
    **dict.fromkeys(("round", "trunc"), (_rounded, (1, 2))),
    **dict.fromkeys(("floor", "ceil", "ceiling"), (_rounded, (1,))),
    **dict.fromkeys(_OF_FLOATS, (_of_float, (1,))),
    "mod": (lambda _, one, other: arithmetic("%", one, other), (2,)),
    **dict.fromkeys(("power", "pow"), (lambda _, one, other: arithmetic("^", one, other), (2,))),
    "concat": (_concat, _ANY),
    "concat_ws": (_concat, _ANY[1:]),
    **dict.fromkeys(("lpad", "rpad"), (_padded, (2, 3))),
    **times.FUNCTIONS,
}
