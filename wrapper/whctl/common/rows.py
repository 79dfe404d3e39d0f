"""A result that can be printed in any format."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from whctl.common import sql


@dataclass
class Rows:
    columns: Sequence[str]
    rows: Iterable[Sequence[Any]]


def rows_of(result: sql.Connection) -> Rows:
    def fetch() -> Iterator[Sequence[Any]]:
        while page := result.fetchmany(10_000):
            yield from page

    return Rows([column[0] for column in result.description or []], fetch())


def as_markdown(table: Rows) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = (
            "" if cell is None else format(cell, "f") if isinstance(cell, Decimal) else str(cell) for cell in cells
        )
        return f"| {' | '.join(map(as_markdown_text, texts))} |\n"

    return line(table.columns) + "|---" * len(table.columns) + "|\n" + "".join(map(line, table.rows))


def as_markdown_text(text: str) -> str:
    """Escapes what Markdown would take for formatting, and what would notify someone or make a link in a pull request."""
    escaped = re.sub(r"[|<\[*`\\~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"(?<=@)(?=\w)|(?<=:)(?=//)", "&#8203;", escaped)
