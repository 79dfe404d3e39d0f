"""Turns a file's bytes into lines of text."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from whctl.common.errors import SourceError
from whctl.sources.files import limits

_RECOGNISED = ("utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be", "windows-1252")
_HEAD_BYTES = 8 << 20
_UTF_8 = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
_ONLY_LOOKS_SO = re.compile(rb"(?<=[A-Za-z])(?:[\xc9-\xcb\xcd\xd1-\xdf][\x80-\xbf]|\xe9\xa0[\x80-\xbf])")
"""In Windows-1252, a word's last letter and the sign after it, as in CAFÉ’S, can be valid UTF-8 too."""


def encoding_of(path: Path, declared: str | None) -> str:
    """Returns the encoding that the file's byte-order mark names, or else the first that fits: UTF-8, then the declared one."""
    if not declared and path.stat().st_size > limits.IN_MEMORY_BYTES:
        raise SourceError(f"a file over {limits.IN_MEMORY_BYTES >> 30} GB needs `encoding:`, unless it is clean CSV.")
    with path.open("rb") as file:
        content = b"".join(file.readlines(_HEAD_BYTES)) if declared else file.read()
    if content.isascii():  # as UTF-16 with no mark can be, so it says nothing against what is declared
        return declared or "utf-8"
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # its one warning is the error below
    decoded = UnicodeDammit(content + b"\n" * 4, user_encodings=["utf-8", "windows-1252"])
    found = None if decoded.contains_replacement_characters else decoded.original_encoding
    if declared:
        return "utf-8" if found == "utf-8" else declared
    if not (found or "").startswith("utf"):
        _refuse_mixture(content)
    if not found or found not in _RECOGNISED:
        raise SourceError(
            "it is not text in UTF-8, UTF-16 or Windows-1252. Set `encoding:`, or give it its true extension."
        )
    return found


def _refuse_mixture(content: bytes) -> None:
    """Refuses a file that is partly UTF-8, since any one encoding would garble some of its lines."""
    if not _UTF_8.search(_ONLY_LOOKS_SO.sub(b"", content)):
        return
    numbered = list(enumerate(content.splitlines(), 1))
    good = next(number for number, line in numbered if _UTF_8.search(_ONLY_LOOKS_SO.sub(b"", line)))
    bad = next((number for number, line in numbered if not _UTF_8.sub(b"", line).isascii()), good)
    contrast = "part of it is" if good == bad else f"line {good} has characters that are"
    raise SourceError(
        f"line {bad} is not UTF-8, though {contrast}. If it mixes encodings, correct line {bad}. "
        "If it is all in one other encoding, such as windows-1252 or gbk, set `encoding:`."
    )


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
        raise _undecodable(path, encoding) from None


def whole(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding=encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise _undecodable(path, encoding) from None


def _undecodable(path: Path, encoding: str) -> SourceError:
    number = 1
    with suppress(UnicodeError), path.open(encoding=encoding, errors="replace") as file:
        number = next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 1)
    return SourceError(f"line {number} is not {encoding} text, or is cut short. See `encoding:`.")
