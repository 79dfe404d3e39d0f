"""Arithmetic, comparison and pattern matching."""

import re
from collections.abc import Sequence
from dataclasses import replace

from whctl.serving.errors import SqlError, unsupported
from whctl.serving.translation.values import (
    TEXTS,
    Value,
    as_text,
    common_type,
    comparable,
    constant,
    resolved,
    text_constant,
    unified,
    widened,
)
from whctl.serving.types import (
    BOOL,
    DATE,
    FLOAT8,
    FLOATS,
    INT4,
    INTEGERS,
    INTERVAL,
    MOMENTS,
    MOST_DIGITS,
    NUMBERS,
    QUOTIENT,
    TEXT,
    TIMESTAMP,
    UNKNOWN,
    Type,
)

_PLAIN_PATTERN = re.compile(r"(?:[^\\\[(]|\\[^\w]|\\d|\((?!\?)|\(\?:|\[\^?[\w .,:;@/+-]+\])*", re.ASCII)
"""The regular expressions that mean the same to PostgreSQL and to RE2."""


def arithmetic(operator: str, left: Value, right: Value) -> Value:
    if left.type == UNKNOWN and right.type == UNKNOWN:
        raise SqlError("42725", f"operator is not unique: unknown {operator} unknown")
    if left.type.name in MOMENTS and operator == "+" and left.type != DATE:
        right = resolved(right, INTERVAL)
    left, right = resolved(left, right.type), resolved(right, left.type)
    if not {left.type.name, right.type.name} <= set(NUMBERS):
        return _on_time(operator, left, right)
    kind = common_type([left, right], f"operator {operator}", is_operator=True)
    if kind.name in FLOATS or (operator == "^" and kind.name in INTEGERS):
        return _on_floats(operator, left, right, FLOAT8 if operator == "^" else kind)
    if operator == "^":
        raise unsupported("a power of a numeric", "Cast it to double precision.")
    if kind.name == "numeric":
        return _on_numerics(operator, left, right, kind)
    # DuckDB would take a constant for the other operand's type, however narrow.
    is_led = any(value.type == kind and value.constant is None for value in (left, right))
    one, other = (value.sql if is_led else widened(value, kind).sql for value in (left, right))
    if operator in "/%" and not (right.constant and int(right.constant)):
        return Value(f"{'whctl_divide' if operator == '/' else 'whctl_remainder'}({one}, {other})", kind)
    return Value(f"({one} {'//' if operator == '/' else operator} {other})", kind)


def _on_floats(operator: str, left: Value, right: Value, kind: Type) -> Value:
    one, other = (widened(value, kind).sql for value in (left, right))
    if operator == "%":
        raise _no_operator(operator, left, right)
    if operator == "^":
        return Value(f"whctl_real(pow({one}, {other}))", kind)
    result = f"whctl_divide_floats({one}, {other})" if operator == "/" else f"{one} {operator} {other}"
    return Value(f"whctl_finite({result})", kind)


def _on_numerics(operator: str, left: Value, right: Value, kind: Type) -> Value:
    is_exact = left.type.is_scale_exact and right.type.is_scale_exact
    if operator == "/" or kind.is_quotient:
        if operator == "%":
            raise unsupported("the remainder of a quotient")
        right = negated(widened(right, QUOTIENT)) if operator == "-" else right
        one, other = widened(left, QUOTIENT).sql, widened(right, QUOTIENT).sql
        if operator == "/":
            return Value(f"whctl_quotient({one}, {other}, {is_exact})", QUOTIENT)
        return Value(
            f"whctl_{'multiply' if operator == '*' else 'add'}({one}, {other})",
            replace(QUOTIENT, is_scale_exact=is_exact),
        )
    if operator == "*":
        scale = (left.type.scale or 0) + (right.type.scale or 0)
        if scale >= MOST_DIGITS:
            raise unsupported(f"a product with {scale} decimal places")
        digits = left.type.whole_digits + right.type.whole_digits + scale
        # DuckDB keeps a product of narrow decimals in 18 digits, which more than a few decimal places would overflow.
        wide = (
            f"cast({left.sql} as decimal({MOST_DIGITS}, {left.type.scale}))" if scale > 4 and digits > 18 else left.sql
        )
        return Value(f"({wide} * {right.sql})", Type("numeric", min(digits, MOST_DIGITS), scale, is_exact))
    result = Type("numeric", min(kind.precision + 1, MOST_DIGITS), kind.scale, is_exact)
    one, other = (
        value.sql if kind.precision < MOST_DIGITS - 1 else widened(value, result).sql for value in (left, right)
    )
    return Value(f"whctl_remainder({one}, {other})" if operator == "%" else f"({one} {operator} {other})", result)


def _on_time(operator: str, left: Value, right: Value) -> Value:
    if operator in "+*" and (right.type.name in MOMENTS or (right.type == INTERVAL and left.type.name in NUMBERS)):
        left, right = right, left
    one, other = left.type.name, right.type.name
    if operator in "+-" and one == "date" and other in ("int2", "int4"):
        return Value(f"({left.sql} {operator} {right.sql})", DATE)
    if operator == "-" and one == other == "date":
        return Value(f"cast({left.sql} - {right.sql} as integer)", INT4)
    if operator in "+-" and one == "timestamptz" and other == "interval":
        return Value(f"whctl_later({left.sql}, {(right if operator == '+' else negated(right)).sql})", left.type)
    if operator == "+" and (one, other) == ("date", "time"):
        return Value(f"({left.sql} + {right.sql})", TIMESTAMP)
    if operator in "+-" and one in (*MOMENTS, "interval") and other == "interval":
        return Value(f"({left.sql} {operator} {right.sql})", TIMESTAMP if one == "date" else left.type)
    if operator == "-" and {one, other} <= set(MOMENTS):
        moments, kind = unified([left, right], "operator -")
        start, end = (value.sql if kind == TIMESTAMP else f"timezone('UTC', {value.sql})" for value in moments)
        return Value(f"({start} - {end})", INTERVAL)
    if operator == "*" and one == "interval" and other in NUMBERS:
        return Value(f"({left.sql} * whctl_whole({widened(right, FLOAT8).sql}))", INTERVAL)
    raise _no_operator(operator, left, right)


def negated(value: Value) -> Value:
    if value.constant is not None and value.type.name in (*INTEGERS, "numeric"):
        text = value.constant.strip()
        return constant(text[1:] if text.startswith("-") else f"-{text.removeprefix('+')}", value.type)
    if value.type.name not in (*NUMBERS, "interval"):
        raise SqlError("42883", f"operator does not exist: - {value.type.title}")
    return Value(
        f"whctl_multiply({value.sql}, whctl_exact(-1))" if value.type.is_quotient else f"(- {value.sql})", value.type
    )


def compared(operator: str, values: Sequence[Value]) -> list[str]:
    """Returns the SQL of values that are to be compared with each other. A column stays bare where it can, to be filtered quickly."""
    kind = common_type(values, f"operator {operator}", is_operator=True)
    is_narrow = kind.name in INTEGERS or (
        kind.name == "numeric" and kind.precision < MOST_DIGITS and not kind.is_quotient
    )
    return [resolved(value, kind).sql if is_narrow else comparable(widened(value, kind)) for value in values]


def concatenated(left: Value, right: Value) -> Value:
    if not {left.type.name, right.type.name} & {*TEXTS, "unknown"}:
        raise _no_operator("||", left, right)
    if all(value.constant is not None and value.type.name in (*TEXTS, "unknown", *INTEGERS) for value in (left, right)):
        texts = (
            str(int(each.constant or 0)) if each.type.name in INTEGERS else str(each.constant) for each in (left, right)
        )
        return constant("".join(texts), TEXT)  # so that it can be cast to an interval
    return Value(f"({as_text(left).sql} || {as_text(right).sql})", TEXT)


def text_of(value: Value, what: str) -> Value:
    value = resolved(value)
    if value.type.name not in TEXTS:
        raise SqlError("42883", f"{what} does not take {value.type.title}", "Cast it to text.")
    return value


def like(operator: str, value: Value, pattern: Value, escape: Value | None) -> Value:
    value, pattern = text_of(value, operator.upper()), text_of(pattern, operator.upper())
    mark = text_constant(escape, "an escape", "\\") if escape else "\\"
    is_needed = mark and (pattern.constant is None or mark in pattern.constant)
    return Value(
        f"({value.sql} {operator} {pattern.sql}{f' escape {constant(mark, TEXT).sql}' if is_needed else ''})", BOOL
    )


def matches(value: Value, pattern: Value, flags: str) -> Value:
    text = text_constant(pattern, "a regular expression", "")
    if not _PLAIN_PATTERN.fullmatch(text) or text.startswith("***"):
        raise unsupported(
            "this regular expression", "Use only plain characters, classes such as [a-z], \\d, groups and repeats."
        )
    return Value(f"regexp_matches({text_of(value, '~').sql}, {resolved(pattern).sql}, '{flags}')", BOOL)


def condition(value: Value, where: str) -> str:
    value = resolved(value, BOOL)
    if value.type != BOOL:
        raise SqlError("42804", f"argument of {where} must be type boolean, not type {value.type.title}")
    return value.sql


def _no_operator(operator: str, left: Value, right: Value) -> SqlError:
    return SqlError("42883", f"whctl serve has no operator {left.type.title} {operator} {right.type.title}")
