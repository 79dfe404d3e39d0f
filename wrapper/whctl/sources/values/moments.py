"""Dates and times as people type them. The first convention is day first, the second month first."""

import re
from datetime import UTC, date, datetime, time, timedelta

from whctl.config.settings import SERIAL_DATE_FORMATS
from whctl.sources.values.reading import Reading, certain, unreadable

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: i for i, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 9)} | {"sept": 9}
_WEEKDAY = re.compile(r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? +")
_CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<offset>[+-](?:[01][0-9]|2[0-3])):?(?P<offset_minutes>[0-5][0-9])?)?"
_DAY_AND_CLOCK = re.compile(rf"(?P<day>.+?)(?:(?:t|,? (?:at )?){_CLOCK}{_ZONE})?")
# The clocks of DB2 and Oracle (10.00.00), of SAS (:10:00:00) and of ISO's basic form (T100000).
_MACHINE_CLOCK = re.compile(r"(?:[- ]|(?<=[a-z]\d{4}):)(\d\d)[.:](\d\d)[.:](\d\d)(?!\d)|(?<=^\d{8})t(\d\d)(\d\d)(\d\d)")
_NUMERIC_DAY = re.compile(r"([0-9]{1,4})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{1,4})")
_NAMED_DAYS = [
    re.compile(r"[-/., ]+".join(parts))
    for day, month, year in [(r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?", r"(?:of )?(?P<m>[a-z]{3,9})", r"(?P<y>[0-9]{2,4})")]
    for parts in [(day, month, year), (month, day, year), (r"(?P<y>[0-9]{4})", month, day)]
] + [re.compile(r"(?P<d>[0-9]{2})(?P<m>[a-z]{3})(?P<y>[0-9]{4})")]
_SHORT_YEAR = unreadable('its year has no century: set `date_format:`, such as "%d/%m/%y"')
_NOT_A_DATE = unreadable("not a date, or not in a known form (see `date_format:`)")


def read_moment(text: str, date_format: str | None) -> Reading:
    """Parses a date or a timestamp into ISO text, with its offset if it had one."""
    if date_format in SERIAL_DATE_FORMATS and re.fullmatch(r"-?[0-9]{1,16}(?:\.[0-9]*)?", text):
        return from_serial(float(text), date_format)
    pattern = None if date_format in SERIAL_DATE_FORMATS else date_format
    if pattern and (whole := _by_pattern(text, pattern)):
        return certain(whole.isoformat(" "))
    parts = _DAY_AND_CLOCK.fullmatch(_MACHINE_CLOCK.sub(r" \1\4:\2\5:\3\6", " ".join(text.lower().split())))
    clock = _clock(parts) if parts and parts["hour"] else time()
    if not parts or clock is None:
        return _NOT_A_DATE
    day = _read_day(parts["day"])
    if pattern and (declared := _by_pattern(parts["day"], pattern)):
        day = certain(declared.date().isoformat())
    elif pattern and (day.first != day.second or day.reason):
        return unreadable(f'not a date in the format "{pattern}"')
    zone = f"{parts['offset'] or '+00'}:{parts['offset_minutes'] or '00'}" if parts["zone"] else ""
    first, second = (f"{plain} {clock}{zone}" if plain else None for plain in (day.first, day.second))
    return Reading(first, second, day.reason)


def read_time(text: str) -> Reading:
    parts = re.fullmatch(_CLOCK, " ".join(text.lower().split()))
    clock = _clock(parts) if parts else None
    return unreadable("not a time of day") if clock is None else certain(str(clock))


def from_serial(serial: float, system: str) -> Reading:
    try:
        if system.startswith("unix"):
            since_epoch = timedelta(
                **{{"unix": "seconds", "unix_ms": "milliseconds", "unix_us": "microseconds"}[system]: serial}
            )
            return certain(f"{datetime(1970, 1, 1) + since_epoch}+00:00")
        if serial < 0 or (system == "excel1900" and int(serial) in (0, 60)):
            return unreadable("not a day in the calendar")  # the 1900 system counts a 29 February 1900
        epoch = datetime(1904, 1, 1) if system == "excel1904" else datetime(1899, 12, 31 if serial < 60 else 30)
        return certain(str(epoch + timedelta(milliseconds=round(serial * 86_400_000))))
    except OverflowError:
        return _NOT_A_DATE


def _by_pattern(text: str, pattern: str) -> datetime | None:
    try:
        moment = datetime.strptime(text, pattern)
    except ValueError:
        return None
    # With no separators, strptime would read 1122025 as 11 February.
    if re.search("%[YymdHMS]%[YymdHMS]", pattern) and len(text) < len(
        moment.replace(year=2000, microsecond=0).strftime(pattern.replace("%f", "0").replace("%z", "Z"))
    ):
        return None
    if not moment.tzinfo and text.upper().endswith(("Z", "UTC", "GMT")):
        return moment.replace(tzinfo=UTC)
    return (
        None if "%Z" in pattern and not moment.tzinfo else moment
    )  # strptime also takes the machine's own zone's name


def _clock(parts: re.Match[str]) -> time | None:
    hour = int(parts["hour"])
    if parts["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if parts["half"] == "p" else 0)
    try:
        return time(hour, int(parts["minute"]), int(parts["second"] or 0), int(f"{parts['fraction'] or '':0<6}"[:6]))
    except ValueError:
        return None


def _read_day(text: str) -> Reading:
    text = _WEEKDAY.sub("", text)
    if re.fullmatch("(?:19|20)[0-9]{6}|99991231|00010101", text):
        return _either(_day(text[:4], text[4:6], text[6:]))
    if re.fullmatch(r"[0-9]+(?:\.[0-9]+)?", text):
        return unreadable(f"a number, not a date: set `date_format:` to a pattern or {', '.join(SERIAL_DATE_FORMATS)}")
    if numeric := _NUMERIC_DAY.fullmatch(text):
        a, _, b, c = numeric.groups()
        if len(a) == 4:
            return _either(_day(a, b, c))
        if len(c) != 4:
            return _SHORT_YEAR if len(c) == 2 else _NOT_A_DATE
        day_first, month_first = _day(c, b, a), _day(c, a, b)
        return Reading(day_first, month_first) if day_first or month_first else _NOT_A_DATE
    for pattern in _NAMED_DAYS:
        if (named := pattern.fullmatch(text)) and named["m"] in _MONTHS:
            return _either(_day(named["y"], _MONTHS[named["m"]], named["d"])) if len(named["y"]) == 4 else _SHORT_YEAR
    return _NOT_A_DATE


def _either(day: str | None) -> Reading:
    return certain(day) if day else _NOT_A_DATE


def _day(year: str, month: str | int, day: str) -> str | None:
    try:
        return date(int(year), int(month), int(day)).isoformat()
    except ValueError:
        return None
