"""A translated expression, and how it is converted from one type to another."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from whctl.common import sql
from whctl.serving.errors import SqlError, unsupported
from whctl.serving.translation.constants import FORMS, constant_sql, numeric_type
from whctl.serving.types import FLOATS, INTEGERS, MOMENTS, MOST_DIGITS, NUMBERS, QUOTIENT, TEXT, UNKNOWN, Type

TEXTS = ("varchar", "text")
_PLACES_OF_A_FLOAT = 20


@dataclass(frozen=True)
class Value:
    sql: str
    type: Type
    constant: str | None = None
    """Its text, if it is a constant and not null."""
    stored: str | None = None
    """For a column of numbers whose type is widened, the column itself, so that an aggregate of it can be routed."""
    digits: str | None = None
    """For a float that was cast to numeric, the SQL of all its digits, which rounding starts from."""
    on_typed: Callable[[Type], None] | None = None
    """For a parameter of unknown type, it is told the type that its use gives it."""
    is_unbound: bool = False
    """It is a parameter that has no value yet."""

    @property
    def is_null(self) -> bool:
        """Whether it is the constant null, as a parameter is until it is bound."""
        return self.sql == "null" or self.sql.startswith("cast(null as ")


NULL = Value("null", UNKNOWN)


def constant(text: str | None, kind: Type) -> Value:
    """Reads a constant of a type. A numeric takes its precision and scale from the text."""
    if text is None:
        kind = Type("numeric", 1) if kind.name == "numeric" else kind
        return NULL if kind == UNKNOWN else Value(f"cast(null as {kind.in_duckdb})", kind)
    kind = numeric_type(text) if kind.name == "numeric" else kind
    return Value(constant_sql(text, kind), kind, text)


def resolved(value: Value, kind: Type = TEXT) -> Value:
    """Gives a type to a value that has none yet."""
    if value.type != UNKNOWN:
        return value
    kind = TEXT if kind == UNKNOWN else Type(kind.name)
    if value.on_typed:
        value.on_typed(kind)
    return replace(constant(value.constant, kind), is_unbound=value.is_unbound)


def common_type(values: Sequence[Value], what: str, *, is_operator: bool = False) -> Type:
    """Returns the type that PostgreSQL would convert them all to."""
    known = [value.type for value in values if value.type != UNKNOWN]
    if not known:
        return TEXT
    names = {kind.name for kind in known}
    family = next((family for family in (NUMBERS, MOMENTS, TEXTS) if names <= set(family)), None)
    if not family and len(names) > 1:
        titles = " and ".join(dict.fromkeys(kind.title for kind in known))
        raise SqlError("42883" if is_operator else "42804", f"{what}: the types {titles} do not match")
    name = max(names, key=family.index) if family else known[0].name
    if name != "numeric":
        return Type("float8" if is_operator and name == "float4" and len(names) > 1 else name)
    known = [resolved(value, Type(name)).type for value in values if not value.is_null] or [Type(name, 1)]
    if any(kind.is_quotient for kind in known):
        return replace(QUOTIENT, is_scale_exact=all(kind.is_scale_exact for kind in known))
    scale = max(kind.scale or 0 for kind in known)
    precision = min(max(kind.whole_digits for kind in known) + scale, MOST_DIGITS)
    return Type(name, precision, scale, all(kind.is_scale_exact and kind.scale == scale for kind in known))


def unified(values: Sequence[Value], what: str, *, is_operator: bool = False) -> tuple[list[Value], Type]:
    kind = common_type(values, what, is_operator=is_operator)
    return [widened(value, kind) for value in values], kind


def widened(value: Value, kind: Type) -> Value:
    """Converts a value without loss, as PostgreSQL does unasked. Where DuckDB does the same, the SQL stays as it is."""
    value = resolved(value, kind)
    own = value.type
    if kind.is_quotient:
        return (
            value
            if own.is_quotient
            else Value(f"whctl_exact({value.sql})", replace(QUOTIENT, is_scale_exact=own.is_scale_exact))
        )
    if kind.name == "numeric":  # past 38 digits, DuckDB would drop decimal places
        if own.name == "numeric" and own.scale == kind.scale:
            return replace(value, type=kind)
        narrow = Type(kind.name, min(own.whole_digits + (kind.scale or 0), MOST_DIGITS), kind.scale)
        return Value(f"cast({value.sql} as {narrow.in_duckdb})", kind, value.constant)
    if own.name == kind.name or {own.name, kind.name} <= {*TEXTS}:
        return value
    if kind.name in FLOATS and own.name == "numeric":  # by its digits, so that it is rounded once
        return Value(f"cast({_digits(value)} as {kind.in_duckdb})", kind)
    return Value(f"cast({value.sql} as {kind.in_duckdb})", kind, value.constant if kind.name in NUMBERS else None)


def comparable(value: Value) -> str:
    """Returns SQL that sorts and compares as the value does."""
    if value.type.name == "json":
        raise SqlError("42883", "could not identify an equality operator for type json")
    return f"whctl_ordered({value.sql}, 36)" if value.type.is_quotient else value.sql


def groupable(value: Value, where: str) -> Value:
    if value.type.is_quotient:
        raise unsupported(
            f"a quotient of numerics in {where}", "Round it, or cast it to numeric(p, s) or double precision."
        )
    comparable(value)
    return value


def as_text(value: Value) -> Value:
    value = resolved(value)
    kind = value.type
    if kind.name in TEXTS:
        return value
    if kind.name in (*FLOATS, "interval", "bytea") or not kind.is_scale_exact:
        raise unsupported(f"this {kind.title} as text", "Cast it to numeric(p, s) first, or format it in the client.")
    return Value(_digits(value) if kind.name == "numeric" else f"cast({value.sql} as varchar)", TEXT)


def as_numeric(value: Value, scale: int | None = None, precision: int = MOST_DIGITS) -> Value:
    """Converts a number to a numeric. With a `scale`, it is rounded half away from zero, as a cast of text is."""
    own = value.type
    if scale is None:
        if own.name in FLOATS:
            exact = (
                rf"whctl_matching({_digits(value)}, '[^e]*|.*e(\+.*|-0[1-6])', 'value out of range: round it first')"
            )
            kind = Type("numeric", MOST_DIGITS, _PLACES_OF_A_FLOAT, is_scale_exact=False)
            return Value(f"cast({exact} as {kind.in_duckdb})", kind, digits=_digits(value))
        return value if own.name == "numeric" else widened(value, Type("numeric", own.whole_digits))
    kind = Type("numeric", precision, scale)
    is_widened = own.name in INTEGERS or (own.name == "numeric" and not own.is_quotient and (own.scale or 0) <= scale)
    return Value(f"cast({value.sql if is_widened else value.digits or _digits(value)} as {kind.in_duckdb})", kind)


def cast(value: Value, kind: Type) -> Value:
    """An explicit cast to any type but numeric."""
    own = value.type.name
    if value.type == UNKNOWN or (own in TEXTS and value.constant is not None):
        return resolved(value, kind) if value.type == UNKNOWN else constant(value.constant, kind)
    if kind.name in TEXTS:
        return replace(as_text(value), type=kind)
    if own == kind.name:
        return value
    if own in TEXTS and kind.name in FORMS:
        return Value(f"cast({checked(value, kind)} as {kind.in_duckdb})", kind)
    if own == "numeric" and kind.name in INTEGERS:
        value = as_numeric(value, 0)
    elif own in NUMBERS and kind.name in FLOATS:
        return widened(value, kind)
    if (own, kind.name) == ("timestamptz", "time"):
        return cast(cast(value, Type("timestamp")), kind)
    pair = {own, kind.name}
    if not (
        pair <= set(NUMBERS)
        or pair <= set(MOMENTS)
        or pair == {"bool", "int4"}
        or (own, kind.name) == ("timestamp", "time")
    ):
        raise unsupported(f"a cast from {value.type.title} to {kind.title}")
    if pair <= set(INTEGERS) and (value.constant is not None or value.is_null):
        return replace(constant(value.constant, kind), is_unbound=value.is_unbound)
    return Value(f"cast({value.sql} as {kind.in_duckdb})", kind)


def checked(text: Value, kind: Type) -> str:
    """Returns SQL that fails on a text which the two engines might read differently."""
    message = sql.text(f"invalid input syntax for type {kind.title}")
    return f"whctl_matching(trim({text.sql}, ' '), {sql.text(FORMS[kind.name])}, {message})"


def integer_constant(value: Value, what: str, default: int = 0) -> int:
    """Returns a constant that the translation depends on. A parameter has the `default` until it is bound."""
    value = resolved(value, Type("int4"))
    if value.type.name in INTEGERS and value.is_unbound:
        return default
    if value.type.name not in INTEGERS or value.constant is None or not re.fullmatch(r"\s*[-+]?\d+\s*", value.constant):
        raise unsupported(f"{what} that is not a constant whole number")
    return int(value.constant)


def text_constant(value: Value, what: str, default: str) -> str:
    value = resolved(value)
    if value.constant is None and not value.is_unbound:
        raise unsupported(f"{what} that is not a constant")
    return default if value.constant is None else value.constant


def _digits(value: Value) -> str:
    """PostgreSQL takes 15 significant digits of a double, and 6 of a real."""
    if value.type.name in FLOATS:
        return f"printf('%.{15 if value.type.name == 'float8' else 6}g', {value.sql})"
    return f"whctl_as_text({value.sql})" if value.type.is_quotient else f"cast({value.sql} as varchar)"
