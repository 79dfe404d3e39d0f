"""Reads a constant's text as PostgreSQL does, and writes it so that DuckDB cannot read it otherwise."""

import re
from decimal import Decimal

from whctl.common import sql
from whctl.serving.errors import SqlError, unsupported
from whctl.serving.types import FLOATS, INTEGERS, MOMENTS, MOST_DIGITS, Type

_DAY, _CLOCK, _OFFSET = r"\d{4}-\d\d?-\d\d?", r"\d\d?:\d\d(?::[0-5]\d(?:\.\d{1,6})?)?", r"Z|UTC|[+-]\d\d(?::?\d\d){0,2}"
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_MOMENT = re.compile(rf"({_DAY})(?:[ T]({_CLOCK}))? ?({_OFFSET})?", re.ASCII)
FORMS = {
    **dict.fromkeys(INTEGERS, "[-+]?[0-9]+"),
    **dict.fromkeys((*FLOATS, "numeric"), _NUMBER),
    **dict.fromkeys(MOMENTS, rf"{_DAY}(?:[ T]{_CLOCK})?"),
    "time": _CLOCK,
    "bool": "(?i)true|false|t|f|1|0",
    "uuid": "[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}",
}
"""The texts that both engines read alike, for each type."""
_BITS = {"int2": 16, "int4": 32, "int8": 64}
_BOOLEANS = dict.fromkeys(("t", "true", "y", "yes", "on", "1"), "true") | dict.fromkeys(
    ("f", "false", "n", "no", "off", "0"), "false"
)
_MICROSECONDS = {
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1000,
    "microsecond": 1,
}
_DAYS, _MONTHS = {"day": 1, "week": 7}, {"month": 1, "year": 12}
_SHORT = {"h": "hour", "hr": "hour", "min": "minute", "sec": "second", "d": "day", "mon": "month", "yr": "year"}


def numeric_type(text: str) -> Type:
    if not re.fullmatch(_NUMBER, text.strip()):
        raise _invalid(text, Type("numeric"))
    whole, _, fraction = format(Decimal(text).copy_abs(), "f").partition(".")
    if len(whole) + len(fraction) > MOST_DIGITS:
        raise unsupported(f"a number of more than {MOST_DIGITS} digits")
    return Type("numeric", len(whole) + len(fraction), len(fraction))


def constant_sql(text: str, kind: Type) -> str:
    if "\0" in text:
        raise SqlError("22021", 'invalid byte sequence for encoding "UTF8": 0x00')
    if kind.name in ("unknown", "text", "varchar"):
        return sql.text(text)
    given, name = text.strip(), kind.name
    if name in INTEGERS and re.fullmatch("[-+]?[0-9]{1,30}", given):
        if not -(2 ** (_BITS[name] - 1)) <= int(given) < 2 ** (_BITS[name] - 1):
            raise SqlError("22003", f'value "{given}" is out of range for type {kind.title}')
        return str(int(given)) if name == "int4" and int(given) >= 0 else f"cast('{int(given)}' as {kind.in_duckdb})"
    if name == "numeric":
        given = format(Decimal(given), "f")
    elif name == "bool" and given.lower() in _BOOLEANS:
        return _BOOLEANS[given.lower()]
    elif name == "interval":
        return _interval(given)
    elif name == "bytea" and re.fullmatch(r"\\x(?:[0-9a-fA-F]{2})*", given):
        return f"unhex('{given[2:]}')"
    elif name in MOMENTS and (moment := _MOMENT.fullmatch(given)):
        # A type with no zone ignores an offset, which JDBC sends with every date.
        given = moment[1] if name == "date" else f"{moment[1]} {moment[2] or '00:00:00'}"
        given += (
            f"{':00' * (given.count(':') == 1)}{(moment[3] or '').replace('UTC', 'Z')}" if name == "timestamptz" else ""
        )
    elif not (
        re.fullmatch(FORMS.get(name, "(?!)"), given, re.ASCII)
        or (re.fullmatch("(?i)-?infinity|nan", given) and name in FORMS)
    ):
        raise _invalid(text, kind)
    return f"cast({sql.text(given)} as {kind.in_duckdb})"


def array_items(text: str) -> list[str | None]:
    """Splits the text of an array of one dimension."""
    item = re.compile(r'\s*+(?:"((?:[^"\\]|\\.)*+)"\s*+|([^"{},\\]++))(?:,|$)', re.DOTALL)
    text, items, at = text.strip(), list[str | None](), 1
    while found := item.match(text, at, len(text) - 1):
        is_null = found[1] is None and found[2].strip().upper() == "NULL"
        items.append(
            None if is_null else found[2].strip() if found[1] is None else re.sub(r"(?s)\\(.)", r"\1", found[1])
        )
        at = found.end()
    if text[:1] + text[at:].strip() != "{}":
        raise SqlError("22P02", "malformed array literal")
    return items


def _interval(text: str) -> str:
    months = days = micros = 0
    unreadable = unsupported(f'the interval "{text[:80]}"', "Write it in whole units, as in '1 month 2 days 03:00:00'.")
    rest = text.lower()[:200]
    if clock := re.search(r"(?:^| )([-+]?)(\d+):(\d\d)(?::(\d\d(?:\.\d{1,6})?))?$", rest):
        seconds = int(clock[2]) * 3600 + int(clock[3]) * 60 + Decimal(clock[4] or 0)
        micros, rest = int(seconds * 1_000_000) * (-1 if clock[1] == "-" else 1), rest[: clock.start()]
    part = r"\s*([-+]?\d{1,12}(?:\.\d{1,6})?)\s*([a-z]+?)s?(?![a-z])"
    if not 0 < len(text) <= 200 or re.sub(part, "", rest).strip():
        raise unreadable
    for number, unit in ((Decimal(number), _SHORT.get(unit, unit)) for number, unit in re.findall(part, rest)):
        if unit in _MICROSECONDS and (number * _MICROSECONDS[unit]) % 1 == 0:
            micros += int(number * _MICROSECONDS[unit])
        elif (unit in _DAYS or unit in _MONTHS) and number % 1 == 0:
            days, months = days + int(number) * _DAYS.get(unit, 0), months + int(number) * _MONTHS.get(unit, 0)
        else:
            raise unreadable
    return f"(to_months({months}) + to_days({days}) + to_microseconds({micros}))"


def _invalid(text: str, kind: Type) -> SqlError:
    return SqlError("22P02", f'invalid input syntax for type {kind.title}: "{text[:80]}"')
