"""Progress reports from long-running work, and helpers that word them."""

from collections.abc import Sequence
from typing import Protocol


class Progress(Protocol):
    def step(self, text: str) -> None:
        """Reports what is being done."""

    def warn(self, text: str) -> None:
        """Reports something that the user should know, though the work goes on."""


class Quiet:
    """For work on a private copy, whose steps and warnings are not the user's concern."""

    def step(self, text: str) -> None:
        """Prints nothing."""

    def warn(self, text: str) -> None:
        """Prints nothing."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def excerpt(text: str, length: int = 80) -> str:
    """Quotes a source's text, cut to fit in a message."""
    return repr(text if len(text) <= length else text[:length] + "…")
