"""Writes DuckDB's values as PostgreSQL writes its own."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial

from whctl.serving.types import FLOATS, MOMENTS, Type

_NOT_FINITE = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN", "-nan": "NaN"}


def readable(value: str, kind: Type) -> str:
    """Returns the SQL of a text from which PostgreSQL reads the same value."""
    if kind.is_quotient:
        return f"whctl_as_text({value})"
    text = f"cast(cast({value} as {kind.in_duckdb}) as varchar)"
    if kind.name == "bool":
        return f"left({text}, 1)"
    if kind.name == "bytea":
        return rf"'\x' || lower(hex({value}))"
    if kind.name in MOMENTS:
        return rf"regexp_replace({text}, ' \(BC\)(.*)', '\1 BC')"
    if kind.name == "interval":
        months, clock = f"year({value}) * 12 + month({value})", f"(hour({value}) * 60 + minute({value})) * 60000000"
        return f"printf('%+d months %+d days %+d microseconds', {months}, day({value}), {clock} + microsecond({value}))"
    return text


def respelling(kind: Type) -> Callable[[str], str] | None:
    """Returns what turns a text of `readable` into the very one that PostgreSQL writes, if it is not that already."""
    if kind.name in FLOATS:
        return partial(_float, 15 if kind.name == "float8" else 6)
    return _interval if kind.name == "interval" else None


def _float(most_digits: int, text: str) -> str:
    if text in _NOT_FINITE:
        return _NOT_FINITE[text]
    number = Decimal(text).normalize()
    if -4 <= number.adjusted() < most_digits:
        return format(number, "f")
    return f"{format(number, 'e').partition('e')[0]}e{number.adjusted():+03}"


def _interval(text: str) -> str:
    """A part has a plus sign if the one before it is negative."""
    months, days, micros = map(int, text.split()[::2])
    years, parts, is_after_minus = int(months / 12), [], False
    for count, unit in ((years, "year"), (months - 12 * years, "mon"), (days, "day")):
        if count:
            parts.append(f"{'+' * (is_after_minus and count > 0)}{count} {unit}{'s' * (count != 1)}")
            is_after_minus = count < 0
    if micros or not parts:
        seconds, fraction = divmod(abs(micros), 1_000_000)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + f".{fraction:06}".rstrip(
            "0"
        ).rstrip(".")
        parts.append(("-" if micros < 0 else "+" * is_after_minus) + clock)
    return " ".join(parts)
