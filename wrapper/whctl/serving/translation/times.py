"""The functions of dates and times."""

import re
from collections.abc import Callable
from functools import cache
from zoneinfo import available_timezones

from whctl.common import sql
from whctl.serving.errors import SqlError, unsupported
from whctl.serving.translation.values import TEXTS, Value, cast, constant, resolved, text_constant, widened
from whctl.serving.types import DATE, FLOAT8, INT4, INTEGERS, MOMENTS, NUMBERS, TEXT, TIMESTAMP, TIMESTAMPTZ, Type

_OF_DAYS = ("year", "quarter", "month", "week", "day")
_OF_CLOCKS = ("hour", "minute", "second")
_OF_DATES = (*_OF_DAYS, "dow", "isodow", "doy", "isoyear", "epoch")
_PARTS = {"date": _OF_DATES, "time": _OF_CLOCKS, "interval": ("epoch", "year", "month", "day", *_OF_CLOCKS)}
_PARTS |= dict.fromkeys(("timestamp", "timestamptz"), (*_OF_DATES, *_OF_CLOCKS))
_PATTERNS = {
    **{"YYYY": "%Y", "IYYY": "%G", "YY": "%y", "MM": "%m", "DDD": "%j", "DD": "%d", "IW": "%V", "ID": "%u"},
    **{"HH24": "%H", "HH12": "%I", "HH": "%I", "MI": "%M", "SS": "%S", "MS": "%g", "US": "%f", "AM": "%p", "PM": "%p"},
    **{"Month": "%B", "Mon": "%b", "Day": "%A", "Dy": "%a"},
}
_WORDS = "YYYY|IYYY|YY|MONTH|MON|MM|MI|MS|DAY|DY|DDD|DD|IW|ID|HH24|HH12|HH|SS(?!SS)|US|AM|PM|Q"
_PART = re.compile(rf'"([^"\\]*)"|([-/ :.,_])|(FM)?({_WORDS})', re.IGNORECASE)
_ISO = {"YYYY-MM-DD": r"\d{4}-\d\d-\d\d", "YYYY-MM-DD HH24:MI:SS": r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"}
_ISO["YYYYMMDD"] = r"\d{8}"
_ISO["YYYY-MM-DD HH24:MI:SS.US"] = rf"{_ISO['YYYY-MM-DD HH24:MI:SS']}(\.\d{{1,6}})?"


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def time_zone(name: str) -> str:
    """Returns a zone's name as DuckDB knows it. In PostgreSQL, as in POSIX, GMT+2 is two hours behind."""
    if offset := re.fullmatch(r"(?i)(?:GMT|UTC)([-+])0?(\d\d?)(?::00)?", name):
        name = f"Etc/GMT{offset[1]}{int(offset[2])}"
    if not (found := _zones().get(name.lower())) or not ("/" in found or found in ("UTC", "GMT")):
        raise SqlError(
            "22023", f'whctl serve does not take the time zone "{name[:80]}"', "Use a name such as UTC or Europe/Paris."
        )
    return found


def _moment(value: Value, name: str) -> Value:
    if value.type.name not in MOMENTS:
        raise SqlError("42883", f"function {name} does not take {value.type.title}")
    return value


def _unit(value: Value) -> str:
    return text_constant(value, "a unit", "day").lower().removesuffix("s")


def _truncated(name: str, unit: Value, value: Value) -> Value:
    """PostgreSQL takes a date for the start of its day in the session's zone."""
    if (word := _unit(unit)) not in (*_OF_DAYS, *_OF_CLOCKS):
        raise unsupported(f"date_trunc to a {word}")
    kind = TIMESTAMP if _moment(value, name).type == TIMESTAMP else TIMESTAMPTZ
    if value.type == TIMESTAMPTZ:
        local = f"cast(date_trunc('{word}', cast({value.sql} as timestamp)) as timestamptz)"
        return Value(f"whctl_clock_trunc('{word}', {value.sql})" if word in _OF_CLOCKS else local, kind)
    return Value(f"cast(date_trunc('{word}', {value.sql}) as {kind.in_duckdb})", kind)


def _part(name: str, unit: Value, value: Value) -> Value:
    word, kind = _unit(unit), value.type.name
    if word not in _PARTS.get(kind, ()):
        raise unsupported(f"the {word} of {value.type.title}")
    if word == "second":
        part = Value(f"cast(date_part('microsecond', {value.sql}) * 0.000001 as decimal(8, 6))", Type("numeric", 8, 6))
    elif word == "epoch" and kind != "date":
        micros = f"whctl_microseconds({value.sql})" if kind == "interval" else f"epoch_us({value.sql})"
        part = Value(f"(cast({micros} as decimal(30, 0)) * 0.000001)", Type("numeric", 37, 6))
    else:
        part = Value(f"cast(date_part('{word}', {value.sql}) as decimal(18, 0))", Type("numeric", 18))
    return widened(part, FLOAT8) if name == "date_part" else part


def _formatted(_: str, value: Value, pattern: Value) -> Value:
    text, moment = text_constant(pattern, "a pattern", "YYYY"), f"cast({value.sql} as timestamp)"
    if value.type.name not in MOMENTS or _PART.sub("", text) or not text:
        raise unsupported(f"to_char of {value.type.title} with the pattern {text[:40]!r}")
    parts = [f"left(cast({moment} as varchar), 0)"]  # so that a null gives null, whatever the pattern
    for quoted, sign, is_trimmed, word in _PART.findall(text):
        named = word.capitalize() if word.capitalize() in _PATTERNS else None
        if not word:
            parts.append(sql.text(quoted or sign))
        elif word not in (word.upper(), word.lower(), named):
            raise unsupported(f"the pattern {word}")
        elif word.upper() == "Q":
            parts.append(f"cast(quarter({moment}) as varchar)")
        else:
            part = f"strftime({moment}, '{_PATTERNS[named or word.upper()]}')"
            part = part if word == named else f"{'upper' if word.isupper() else 'lower'}({part})"
            if is_trimmed and not named and word.upper() not in ("AM", "PM", "MS", "US"):
                part = f"cast(cast({part} as integer) as varchar)"
            parts.append(f"rpad({part}, 9, ' ')" if named in ("Month", "Day") and not is_trimmed else part)
    return Value(f"({' || '.join(parts)})", TEXT)


def _parsed(name: str, value: Value, pattern: Value | None = None) -> Value:
    if pattern is None:
        value = resolved(value, FLOAT8)
        if value.type.name not in NUMBERS:
            raise SqlError("42883", f"function to_timestamp({value.type.title}) does not exist")
        return Value(f"to_timestamp({widened(value, FLOAT8).sql})", TIMESTAMPTZ)
    form, kind = (
        _ISO.get(text_constant(pattern, "a pattern", "YYYY-MM-DD").upper()),
        DATE if name == "to_date" else TIMESTAMPTZ,
    )
    if not form or (value := resolved(value)).type.name not in TEXTS:
        raise unsupported(f"{name} with any pattern but {' or '.join(_ISO)}")
    is_run_together = form == _ISO["YYYYMMDD"]
    if value.constant is not None and re.fullmatch(form, value.constant) and not is_run_together:
        return constant(value.constant, kind)
    text = f"whctl_matching({value.sql}, {sql.text(form)}, 'invalid input syntax for the pattern')"
    moment = f"strptime({text}, '%Y%m%d')" if is_run_together else text
    return Value(f"cast({moment} as {kind.in_duckdb})", kind)


def _made(name: str, *parts: Value) -> Value:
    values = [resolved(part, INT4) for part in parts]
    if any(value.type.name not in INTEGERS for value in values):
        raise SqlError("42883", f"function {name} takes integers")
    return Value(f"make_date({', '.join(value.sql for value in values)})", DATE)


def _in_zone(name: str, zone: Value, value: Value) -> Value:
    value = _moment(resolved(value, TIMESTAMPTZ), name)
    value = value if value.type == TIMESTAMP else widened(value, TIMESTAMPTZ)
    given = sql.text(time_zone(text_constant(zone, "a time zone", "UTC")))
    return Value(f"timezone({given}, {value.sql})", TIMESTAMPTZ if value.type == TIMESTAMP else TIMESTAMP)


FUNCTIONS: dict[str, tuple[Callable[..., Value], tuple[int, ...]]] = {
    "date_trunc": (_truncated, (2,)),
    **dict.fromkeys(("date_part", "extract"), (_part, (2,))),
    "to_char": (_formatted, (2,)),
    "to_date": (_parsed, (2,)),
    "to_timestamp": (_parsed, (1, 2)),
    "make_date": (_made, (3,)),
    "date": (lambda _, value: cast(value, DATE), (1,)),
    "timezone": (_in_zone, (2,)),
}
