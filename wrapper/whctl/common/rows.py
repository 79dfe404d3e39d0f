"""A result that can be printed in any format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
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
