"""All that audit's comparisons ask of a SQL engine. Their queries are otherwise plain SQL."""

from collections.abc import Sequence
from typing import Any

import duckdb

from whctl.common import sql


class SqlRunner:
    errors: tuple[type[Exception], ...] = (duckdb.ProgrammingError, duckdb.DataError)
    """What a query that cannot be run raises."""

    def __init__(self, con: sql.Connection) -> None:
        self.con, self._kept = con, list[str]()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.con.execute(query).fetchall()

    def columns(self, relation: str) -> dict[str, str]:
        """Returns the relation's columns, each with its type in lower case."""
        return {name: kind.lower() for name, kind, *_ in self.rows(f"describe select * from {relation} as described")}

    def keep(self, query: str) -> str:
        """Runs the query once, and returns a relation of its rows."""
        name = f"whctl_kept_{len(self._kept)}"
        self.con.execute(f"create or replace temp table {name} as {query}")
        self._kept.append(name)
        return name

    def drop_kept(self) -> None:
        while self._kept:
            self.rows(f"drop table {self._kept.pop()}")

    def key_text(self, columns: Sequence[str]) -> str:
        """Returns SQL that writes a key as the kit's `whctl_key_text` does."""
        return f"cast(to_json([{sql.listed(f'cast({column} as varchar)' for column in columns)}]) as varchar)"

    def source_key(self, columns: Sequence[str]) -> str:
        """Returns SQL that writes a key as a cross-reference does."""
        return f"cast({columns[0]} as varchar)" if len(columns) == 1 else self.key_text(columns)
