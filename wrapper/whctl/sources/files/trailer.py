"""Reads the control figures from a file's last record."""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from whctl.common.errors import SourceError
from whctl.common.progress import excerpt
from whctl.config.tables import Table
from whctl.sources.raw import Raw

R = TypeVar("R")


def without_trailer(records: Iterator[R], text_of: Callable[[R], str], table: Table, raw: Raw) -> Iterator[R]:
    """Yields the records.

    If the table declares a trailer, the last is held back and its figures go to `raw.trailer`.
    """
    if not table.settings.trailer:
        yield from records
        return
    held: list[R] = []
    for record in records:
        yield from held
        held = [record]
    last = text_of(held[0]).rstrip("\r\n") if held else ""
    if not (found := re.match(table.settings.trailer, last)):
        raise SourceError(
            f"it ends with {excerpt(last)}, not with the declared trailer, so it may be cut short. "
            "Have it delivered again, or correct `trailer:`."
        )
    raw.trailer = {name: figure for name, figure in found.groupdict().items() if figure is not None}
