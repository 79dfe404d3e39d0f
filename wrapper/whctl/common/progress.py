"""How long-running work talks to whoever started it."""

from typing import Protocol


class Progress(Protocol):
    def step(self, text: str) -> None:
        """Say what is being done now."""

    def warn(self, text: str) -> None:
        """Say something that the user should know, though the work goes on."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def excerpt(text: str, length: int = 80) -> str:
    """A source's text, quoted and cut to fit in a message."""
    return repr(text if len(text) <= length else text[:length] + "…")
