"""Cuts a fixed-width file into records: at its line ends if it has them, and otherwise by length."""

import re
from collections.abc import Iterator
from pathlib import Path

from whctl.common.errors import SourceError
from whctl.sources.files import text

_SAMPLE_BYTES = 2 << 20


def is_ebcdic(encoding: str) -> bool:
    return "0".encode(encoding) == b"\xf0"


def records(path: Path, encoding: str, length: int, *, has_binary: bool) -> Iterator[bytes | str]:
    """Returns the file's records. Lines come as text, with their line ends, and other records as bytes."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if sample[:4] == min(length + 4, 0xFFFF).to_bytes(2) + b"\0\0" and path.stat().st_size % (length + 4) == 0:
        raise SourceError("its records start with a length (RDW), which is not supported. Transfer it as fixed-length.")
    if is_ebcdic(encoding):
        ends = [b"\x0d\x25", b"\x15", b"\x25", b"\x0d\x0a", b"\x0a"]
    elif has_binary or (len(sample) > length + 2 and not re.search(rb"[\r\n]", sample[:-2])):
        ends = [b"\r\n", b"\n"]
    else:
        return text.lines(path, encoding)
    for end in ends:
        step = length + len(end)
        if len(sample) >= step and all(sample.startswith(end, at) for at in range(length, len(sample) - 1, step)):
            return _by_length(path, length, end)
    if is_ebcdic(encoding) and not has_binary and re.search(rb"[\x15\x25]", sample):
        return (line for lines in text.lines(path, encoding) for line in re.findall("[^\x85]+\x85?|\x85", lines))
    return _by_length(path, length, b"")


def _by_length(path: Path, length: int, end: bytes) -> Iterator[bytes]:
    with path.open("rb") as file:
        number = 0
        while (record := file.read(length + len(end))) and (len(record) >= length or record.strip(b"\r\n\x1a")):
            number += 1
            if len(record) < length or record[length:] not in (end, b""):
                raise SourceError(
                    f"record {number} is not {length} bytes long, as the layout says, so the file is cut short or "
                    "the layout is wrong (see `record_length:`). Records of varying length are not supported."
                )
            yield record[:length]
