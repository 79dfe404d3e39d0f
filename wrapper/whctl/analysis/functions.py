"""What kind of function each name is, by DuckDB's own catalog."""

import marshal
import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import duckdb
from sqlglot.tokenizer_core import Token, TokenType

from whctl.common.disk_cache import cached

DIALECT = "duckdb"
"""The dialect of SQL whose functions are listed here."""

_CALL = re.compile(r"(\w+)\"?\s*\(")

SYNTAX = frozenset(
    {"cast", "coalesce", "columns", "extract", "grouping", "grouping_id", "if", "ifnull", "try", "try_cast"}
)
"""Written like calls, but part of the grammar, and so not in the catalog."""

CLOCK_KEYWORD = re.compile(r"(?i)current_(date|time|timestamp|schema|catalog|role|user)|localtime(stamp)?|session_user")
"""These need no brackets."""


@dataclass(frozen=True)
class Functions:
    known: frozenset[str]
    aggregates: frozenset[str]
    """With the macros that hide one."""
    volatile: frozenset[str]
    """They can give another value at each call."""
    changing: frozenset[str]
    """They can give another value in the next query. The volatile ones are among them."""


# A function that also takes a time with a zone has overloads that depend on the zone, which whctl fixes at UTC.
_CATALOG = """
    select lower(function_name), bool_or(function_type = 'aggregate'), bool_or(stability = 'VOLATILE'),
        bool_and(stability = 'CONSISTENT_WITHIN_QUERY'), lower(string_agg(macro_definition, ' '))
    from duckdb_functions() group by all"""


def _read_catalog() -> list[tuple[Any, ...]]:
    with duckdb.connect() as con:
        return con.execute(_CATALOG).fetchall()


@cache
def built_in_functions() -> Functions:
    rows = cached(_CATALOG, marshal, _read_catalog)
    bodies = {name: body for name, *_, body in rows if body}
    calls = {name: set(_CALL.findall(body)) for name, body in bodies.items()}

    def with_callers(names: set[str]) -> frozenset[str]:
        while more := {name for name, called in calls.items() if called & names} - names:
            names = names | more
        return frozenset(names)

    volatile = {name for name, _, is_volatile, *_ in rows if is_volatile}
    per_query = {name for name, _, _, is_per_query, _ in rows if is_per_query}
    reading = {name for name, body in bodies.items() if CLOCK_KEYWORD.search(body) or "duckdb_" in body}
    return Functions(
        known=frozenset(row[0] for row in rows) | SYNTAX,
        aggregates=with_callers({row[0] for row in rows if row[1]}),
        volatile=with_callers(volatile),
        changing=with_callers((volatile - {"error"}) | per_query | reading),
    )


def calls_among(tokens: list[Token]) -> list[tuple[Token, int]]:
    """Finds each word that stands before a bracket, with its position. Keywords and the names of types are among them."""
    return [
        (token, place)
        for place, (token, following) in enumerate(pairwise(tokens))
        if following.token_type == TokenType.L_PAREN and token.token_type != TokenType.STRING
    ]
