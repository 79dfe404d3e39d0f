"""Parses sizes such as 4GB."""

import re


def bytes_in(size: str) -> float | None:
    """Returns the bytes in a size such as 4GB or 512MiB, or None if it is not one."""
    parts = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([KMGT])(I?)B", size.upper())
    return float(parts[1]) * (1024.0 if parts[3] else 1000.0) ** (1 + "KMGT".index(parts[2])) if parts else None
