"""The date in a file's name."""

import re
from datetime import datetime

from whctl.common.errors import SourceError
from whctl.common.zones import instant_of
from whctl.config.tables import Table

_ISO = re.compile(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)(?:T(\d\d)[-:.]?(\d\d)(?:[-:.]?(\d\d))?)?(?!\d)")
_MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_MONTH = f"(?P<b>{'|'.join(name[:3] for name in _MONTHS)})(?:{'|'.join(name[3:] for name in _MONTHS)}|t)"
_FIELDS = {"%Y": r"(?P<Y>\d{4})", "%B": _MONTH, "%b": _MONTH} | {f"%{name}": rf"(?P<{name}>\d\d)" for name in "ymdHMS"}


def date_in(name: str, table: Table) -> datetime | None:
    """Returns the last date in a file's path, as an instant."""
    try:
        local = written_date(name, table.settings.date_in_name)
        return instant_of(local, table.project_timezone) if local else None
    except (ValueError, OverflowError):
        raise SourceError(f"the date in the name of {name} is not in the calendar. Rename the file.") from None


def written_date(name: str, form: str | None) -> datetime | None:
    """Finds a date in the strptime pattern `form`, or else in ISO's. Raises ValueError for one that is no date."""
    if not form:
        dates = _ISO.findall(name)
        return datetime.fromisoformat("{}-{}-{}T{:0>2}:{:0>2}:{:0>2}".format(*dates[-1])) if dates else None
    if not (found := list(pattern_of(form).finditer(name))):
        return None
    fields = found[-1].groupdict()
    return datetime.strptime(" ".join(fields.values()), " ".join(f"%{field}" for field in fields))


def pattern_of(form: str) -> re.Pattern[str]:
    pattern = re.sub("%.|[^%]+", lambda part: _FIELDS.get(part[0]) or re.escape(part[0]), form)
    return re.compile(rf"(?:(?<!\d)|(?!\d)){pattern}(?:(?!\d)|(?<!\d))", re.IGNORECASE)
