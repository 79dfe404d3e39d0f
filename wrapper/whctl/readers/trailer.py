"""Reads the control figures from a file's last record."""

import re

from whctl.errors import SourceError
from whctl.progress import excerpt


def read_trailer(pattern: str, last_record: str) -> dict[str, str]:
    found = re.match(pattern, last_record.rstrip("\r\n"))
    if not found:
        raise SourceError(
            f"it ends with {excerpt(last_record.strip())}, not with the declared trailer, so it may be cut short. "
            "Have it delivered again, or correct `trailer:`."
        )
    return {name: figure for name, figure in found.groupdict().items() if figure is not None}
