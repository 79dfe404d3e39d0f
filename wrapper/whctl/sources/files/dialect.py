"""The delimiter, quote and escape of a delimited file."""

import csv
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from whctl.config.settings import TableSettings
from whctl.sources.files import limits

if TYPE_CHECKING:
    from _csv import Reader

NO_DELIMITER = "\ufdef"
"""For a file of one column, where a comma or a semicolon is part of the value."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None
    escape: str | None = None

    def reader(self, lines: Iterable[str], *, strict: bool) -> "Reader":
        csv.field_size_limit(limits.FIELD_CHARACTERS)
        return csv.reader(
            map(self._prepared, lines),
            escapechar=self.escape,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.delimiter != " ",
            strict=strict,
        )

    def _prepared(self, line: str) -> str:
        """Takes out tabs that pad a quoted cell, and protects a backslash that escapes nothing, as in `\\N` or `C:\\temp`."""
        if self.quote and self.delimiter != "\t" and f"\t{self.quote}" in line:
            mark, quote = re.escape(self.delimiter), re.escape(self.quote)
            line = re.sub(rf"(^|{mark})[ \t]+(?={quote}(?!{quote}))", r"\1", line)
        if self.escape and self.escape in line:
            special = f"{self.escape}{self.delimiter}{self.quote or ''}\r\n"
            line = re.sub(
                r"(?s)\\(.?)", lambda found: found[0] if found[1] and found[1] in special else "\\" + found[0], line
            )
        return line

    def may_be_unquoted(self, settings: TableSettings) -> bool:
        """Whether a quote may be an ordinary character. Files of tabs or pipes are often written so, and text seldom has either."""
        return self.delimiter in "\t|" and "quote" not in settings.model_fields_set

    def quoting_check(self) -> Callable[[str], object]:
        """Returns a test that a record's quotes all close, and have only blanks between them and a delimiter."""
        mark, quote = re.escape(self.delimiter), re.escape(self.quote or '"')
        blanks = {" ": "", "\t": " *+"}.get(self.delimiter, r"[ \t]*+")
        slash, escaped = (r"\\", r"|\\(?s:.?)") if self.escape else ("", "")
        quoted = f"{quote}(?:[^{quote}{slash}]++|{quote}{quote}{escaped})*+{quote}"
        cell = rf"{blanks}(?:{quoted}{blanks}|(?!{quote})(?:[^{mark}{slash}\r\n]++{escaped})*+)"
        return re.compile(rf"{cell}(?:{mark}{cell})*+[\r\n]*").fullmatch


def dialects(settings: TableSettings) -> list[Dialect]:
    quote = None if settings.quote == "none" else settings.quote
    return [Dialect(delimiter, quote, settings.escape) for delimiter in settings.delimiter or ",;\t|"]


def cleanness(names: Iterable[str]) -> int:
    """Rates a header's split, since names match without their punctuation: `a<tab>,b` has the names a and b in two ways."""
    return -sum(name.startswith((",", ";", "|")) or name.endswith((",", ";", "|")) for name in names)
