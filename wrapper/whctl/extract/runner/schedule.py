"""When a table may be read, and after which others."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from graphlib import CycleError, TopologicalSorter

from whctl.common.errors import ConfigError
from whctl.common.zones import clock_at
from whctl.config.settings import duration
from whctl.config.sources import select_tables
from whctl.config.tables import Table

_MOST_EARLY = timedelta(minutes=1)


def is_due(table: Table, last: datetime | None, now: datetime) -> bool:
    """Whether the table's `every:` has passed since `last`.

    A run that comes a little early still counts, or an hourly job would read an hourly table every other time.
    """
    if not table.settings.every or not last:
        return True
    every = duration(table.settings.every)
    return now - last >= every - min(every / 10, _MOST_EARLY)


def is_open(table: Table, now: datetime) -> bool:
    """Whether `now` is within the table's `hours:`, in the source's local time, daylight saving included."""
    if not table.settings.hours:
        return True
    start, end = table.settings.hours.split("-")
    clock = f"{clock_at(now, table.timezone):%H:%M}"
    return start <= clock < end if start < end else not end <= clock < start


def prerequisites(tables: Sequence[Table]) -> dict[str, list[str]]:
    """Maps each table's label to those that must succeed first. Every table is listed after its prerequisites."""
    needs = {}
    for table in tables:
        try:
            needs[table.label] = [
                other.label for other in select_tables(tables, table.settings.after) if other is not table
            ]
        except ConfigError as error:
            raise ConfigError(f"{table.label}: `after:` {error}") from None
    try:
        return {label: needs[label] for label in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        raise ConfigError(f"`after:` goes in a circle: {' → '.join(error.args[1])}.") from None
