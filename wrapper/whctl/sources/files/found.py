"""What a reader finds in a file that has no declaration."""

from dataclasses import dataclass, field
from typing import Any

DURATION = "duration"
"""The stored type of a sheet's column of elapsed times."""


@dataclass
class Found:
    """A table in the file or, with no `names`, a part of the file that holds none."""

    names: list[str]
    """Its headings. An empty one stands for a column that has no cells."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings that read it."""
    label: str = ""
    """What tells it from the file's other tables, such as its sheet's name."""
    stored_types: list[str] = field(default_factory=list)
    optional: set[str] = field(default_factory=set)
    """The headings that another such file may lack."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The lines and columns that it would not read, each with the reason and the way to read it."""
    captions: set[str] = field(default_factory=set)
    """The words that start rows which seem to be no records, such as a closing balance. They must not decide a type."""
    encoding: str | None = None
    """For a text file, the encoding that it was read with."""
    parent: "Found | None" = None
    """For an array in JSON records: the table of those records."""
    key: list[str] = field(default_factory=list)
    """The headings that identify a row, where its arrays depend on that, or it is from one."""
