"""The delimiter and quote of a delimited file."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from whctl.config.settings import TableSettings
from whctl.readers import limits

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

    def with_padded_quotes(self, record: str) -> list[str] | None:
        """The cells of a record whose only fault is blanks after a closing quote, which `csv` does not allow."""
        mark, quote = re.escape(self.delimiter), re.escape(self.quote or "")
        cell = rf" *+(?:{quote}(?:[^{quote}]|{quote}{quote})*+{quote} *+|(?!{quote})[^{mark}\r\n]*+)"
        if re.fullmatch(rf"{cell}(?:{mark}{cell})*+[\r\n]*", record):
            return next(self.reader([record], strict=False))
        return None


def dialects(settings: TableSettings) -> list[Dialect]:
    quote = None if settings.quote == "none" else settings.quote
    return [Dialect(delimiter, quote) for delimiter in settings.delimiter or ",;\t|"]
