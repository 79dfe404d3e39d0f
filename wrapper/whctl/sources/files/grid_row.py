"""One row of a delimited file or a worksheet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

BLANKS = " \t\r\n\u00a0"


@dataclass(slots=True)
class GridRow:
    line: int
    cells: list[str]
    text: str
    problem: str | None = None
    after_blank: bool = False
    native: Sequence[Any] = ()
    """A worksheet's own values, of which `cells` is the text."""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def reach(self) -> int:
        """How many cells it has, up to the last that is filled."""
        return next((index for index in range(len(self.cells), 0, -1) if self.cells[index - 1]), 0)

    @property
    def is_rule(self) -> bool:
        """Whether it is only a line drawn across the page."""
        return self.at(0).startswith(("---", "===", "***", "___")) and not "".join(self.cells).strip("-=*_")

    def at(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""
