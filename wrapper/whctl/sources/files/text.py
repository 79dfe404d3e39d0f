"""Turns a file's bytes into lines of text."""

import logging
from collections.abc import Iterator
from pathlib import Path

from whctl.common.errors import SourceError
from whctl.sources.files import limits

_RECOGNISED = ("utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be", "windows-1252")


def encoding_of(path: Path, declared: str | None) -> str:
    if declared:
        return declared
    if path.stat().st_size > limits.IN_MEMORY_BYTES:
        raise SourceError(f"a file over {limits.IN_MEMORY_BYTES >> 30} GB needs `encoding:`, unless it is clean CSV.")
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # its one warning is the error below
    # A byte-order mark decides. Without one, these are tried in order.
    decoded = UnicodeDammit(path.read_bytes() + b"\n" * 4, user_encodings=["utf-8", "windows-1252"])
    if decoded.contains_replacement_characters or decoded.original_encoding not in _RECOGNISED:
        raise SourceError(
            "it is not text in UTF-8, UTF-16 or Windows-1252. Set `encoding:`, or give it its true extension."
        )
    return decoded.original_encoding


def lines(path: Path, encoding: str) -> Iterator[str]:
    """Yields the file's lines, each with its line end."""
    number, first = 0, ""
    try:
        with path.open(encoding=encoding, newline="") as file:
            while line := file.readline(limits.LINE_CHARACTERS + 1):
                number += 1
                if len(line) > limits.LINE_CHARACTERS:
                    raise SourceError(
                        f"line {number} is longer than the limit of {limits.LINE_CHARACTERS:,} characters."
                    )
                first = first or line
                # The byte-order mark comes again, with the header, where two files were joined end to end.
                yield line.removeprefix("\ufeff") if line == first else line
    except UnicodeError:
        raise SourceError(
            f"it is not {encoding} text, or is cut short, after line {number}. See `encoding:`."
        ) from None


def whole(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding=encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise SourceError(f"it is not {encoding} text, or is cut short. See `encoding:`.") from None
