"""One row of a delimited file or a worksheet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class GridRow:
    line: int
    cells: list[str]
    text: str
    problem: str | None = None
    after_blank: bool = False
    native: Sequence[Any] = ()
    """A worksheet's own values, of which `cells` is the text."""
