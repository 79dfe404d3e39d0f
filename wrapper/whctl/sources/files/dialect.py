"""The delimiter and quote of a delimited file."""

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

    def reader(self, lines: Iterable[str], *, strict: bool) -> "Reader":
        csv.field_size_limit(limits.FIELD_CHARACTERS)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.delimiter != " ",
            strict=strict,
        )

    def may_be_unquoted(self, settings: TableSettings) -> bool:
        """Whether a quote may be an ordinary character. Files of tabs or pipes are often written so, and text seldom has either."""
        return self.delimiter in "\t|" and "quote" not in settings.model_fields_set

    def quoting_check(self) -> Callable[[str], object]:
        """Returns a test that a record's quotes all close, and have only blanks between them and a delimiter."""
        mark, quote = re.escape(self.delimiter), re.escape(self.quote or '"')
        blanks = "" if self.delimiter == " " else " *+"
        quoted = f"{quote}[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*+{quote}"
        cell = rf"{blanks}(?:{quoted}{blanks}|(?!{quote})[^{mark}\r\n]*+)"
        return re.compile(rf"{cell}(?:{mark}{cell})*+[\r\n]*").fullmatch


def dialects(settings: TableSettings) -> list[Dialect]:
    quote = None if settings.quote == "none" else settings.quote
    return [Dialect(delimiter, quote) for delimiter in settings.delimiter or ",;\t|"]
