"""Converts between instants, which whctl keeps in UTC with no zone attached, and local time in a zone."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo


def clock_at(instant: datetime, zone: str) -> datetime:
    return instant.replace(tzinfo=UTC).astimezone(ZoneInfo(zone))


def instant_of(clock: datetime, zone: str) -> datetime:
    return clock.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC).replace(tzinfo=None)
