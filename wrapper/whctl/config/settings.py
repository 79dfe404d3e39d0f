"""The keys that `meta.whctl` takes on a source, a table and a column."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StrictBool

from whctl.common.sizes import bytes_in
from whctl.config.formats import FORMATS
from whctl.config.techniques import TECHNIQUES

SERIAL_DATE_FORMATS = ("excel1900", "excel1904", "unix", "unix_ms", "unix_us")


def time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone. Use a name such as UTC or America/Chicago") from None
    return name


def text_encoding(name: str) -> str:
    import ebcdic  # noqa: F401  registers the code pages that Python lacks, such as cp1047

    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not a text encoding. Use a name such as utf-8, cp1250 or cp037") from None
    return name


def _date_format(pattern: str) -> str:
    if pattern in SERIAL_DATE_FORMATS:
        return pattern
    if "%p" in pattern and "%I" not in pattern:
        raise ValueError("with %p, write the hour as %I")
    sample = datetime.fromisoformat("2001-02-03T04:05:06+00:00")
    try:
        usable = re.search("%[Yy]", pattern) and datetime.strptime(sample.strftime(pattern), pattern).year == 2001
    except (ValueError, re.error):
        usable = False
    if not usable:
        raise ValueError(f'write a pattern such as "%d/%m/%Y", or one of {", ".join(SERIAL_DATE_FORMATS)}')
    return pattern


def _date_in_name(pattern: str) -> str:
    if not re.fullmatch("(?:%[YymdbBHMS]|[^%])*%[Yy](?:%[mdbBHMS]|[^%])*", pattern):
        raise ValueError('write a pattern such as "%Y%m%d" or "%B_%Y", with a year and any of %m %b %B %d %H %M %S')
    return _date_format(pattern)


def _one_of(names: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            *others, last = map(repr, names)
            raise ValueError(f"should be {', '.join(others)} or {last}")
        return name

    return AfterValidator(check)


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def duration(text: str) -> timedelta:
    given = re.fullmatch(r"([1-9][0-9]{0,4}) ?([smhd])", text)
    if not given:
        raise ValueError(f"{text!r} is not a length of time. Write one such as 30s, 5m, 2h or 7d")
    return timedelta(seconds=int(given[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[given[2]])


def _duration(text: str) -> str:
    duration(text)
    return text


def _size(text: str) -> str:
    if bytes_in(text) is None:
        raise ValueError("write a size such as 500MB or 20GB")
    return text


def _hours(text: str) -> str:
    if (
        not re.fullmatch(r"([01][0-9]|2[0-3]):[0-5][0-9]-(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)", text)
        or text[:5] == text[6:]
    ):
        raise ValueError('write a span such as "22:00-06:00"')
    return text


Duration = Annotated[str, AfterValidator(_duration)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda given: given if isinstance(given, list) else [given])]
TimeZone = Annotated[str, AfterValidator(time_zone)]
Character = Annotated[str, Field(pattern=r"^[^\r\n]$")]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


class Spelling(Settings):
    """How values are written. A column inherits these from its table, and a table from its source."""

    date_format: Annotated[str, AfterValidator(_date_format)] | None = None
    decimal: Literal[".", ","] | None = None
    missing: Names = ()


class FileSettings(Spelling):
    """How files are written. A table inherits these from its source."""

    timezone: TimeZone | None = None
    format: Annotated[str, _one_of(FORMATS)] | None = None
    encoding: Annotated[str, AfterValidator(text_encoding)] | None = None
    delimiter: Character | None = None
    quote: Character | Literal["none"] = '"'
    escape: Literal["\\"] | None = None
    header: bool = True
    header_rows: int = Field(1, ge=1, le=5)
    short_rows: Literal["reject", "pad"] = "reject"
    footer: bool = True
    binary: Literal["base64", "hex"] | None = None
    settle_seconds: float = Field(1, ge=0, le=3600)


class Schedule(Settings):
    """When a table is read. It inherits these from its source."""

    every: Duration | None = None
    hours: Annotated[str, AfterValidator(_hours)] | None = None
    after: Names = ()


class SourceSettings(FileSettings, Schedule):
    url: str = Field(min_length=1)
    slot: str | None = None
    slot_limit: Annotated[str, AfterValidator(_size)] | None = None


class LayoutField(Settings):
    """One field of a fixed-width record: text of a `width`, or a COBOL `pic` with its `usage`."""

    name: str
    start: int | None = Field(None, ge=1)
    width: int | None = Field(None, ge=1)
    pic: str | None = None
    usage: str | None = None


class TableSettings(FileSettings, Schedule):
    from_: str | None = Field(None, alias="from", min_length=1)
    capture: Annotated[str, _one_of(TECHNIQUES)]
    key: Names = ()
    changed_at: str | None = None
    deleted_when: str | None = None
    op: str | None = None
    sequence: str | None = None
    period: str | None = None
    window: Duration | None = None
    overwritten: bool = False
    overlap: bool = False
    name_pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    date_in_name: Annotated[str, AfterValidator(_date_in_name)] | None = None
    trailer: Annotated[str, AfterValidator(_pattern)] | None = None
    sheet: str | None = None
    section: StrictBool | str = False
    records: str | None = None
    layout: tuple[LayoutField, ...] = ()
    copybook: str | None = None
    record_length: int | None = Field(None, ge=1)
    record_when: dict[str, Names] | None = None
    floats: Literal["ibm", "ieee"] | None = None
    belongs_to: Names | None = None
    reject_text: bool = True


class ColumnSettings(Spelling):
    from_: Names = Field((), alias="from")
    optional: bool = False
    personal: bool = False
    mask: Literal["hash"] | None = None
    references: str | None = None
    belongs_to: Names | None = None
