"""Parses a query so that its parts can be replaced in its own text.

sqlglot would respell what it writes back, and does not know every aggregate that DuckDB has. So each call to an aggregate
is renamed to a marker before parsing, and a rewrite is a few edits to the text. The rest stays as it was written.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from whctl import sql

_MARKER = "whctl_aggregate_call_"
_CALL = re.compile(r"(\w+)\"?\s*\(")

Edit = tuple[int, int, str]
"""Where it starts and ends in the marked text, and what goes there."""


class NotProvable(Exception):
    """The query has a shape that is left as it was written."""


@dataclass(frozen=True)
class Functions:
    aggregates: frozenset[str]
    """With the macros that may hide one."""
    volatile: frozenset[str]


def read_functions(con: sql.Connection) -> Functions:
    rows = con.execute("""
        select lower(function_name), function_type = 'aggregate' or not internal, stability = 'VOLATILE', macro_definition
        from duckdb_functions() where function_type in ('aggregate', 'macro') or stability = 'VOLATILE'""").fetchall()
    calls = [(name, set(_CALL.findall((body or "").lower()))) for name, _, _, body in rows]

    def with_callers(names: set[str]) -> frozenset[str]:
        while more := {name for name, called in calls if called & names} - names:
            names |= more
        return frozenset(names)

    return Functions(with_callers({row[0] for row in rows if row[1]}), with_callers({row[0] for row in rows if row[2]}))


class Marked:
    def __init__(self, query: str, functions: Functions) -> None:
        if _MARKER in query.lower():
            raise NotProvable("it uses a name of whctl's own")
        try:
            calls = [token for token, _ in _calls(sqlglot.tokenize(query, "duckdb"))]
            if volatile := [token.text for token in calls if token.text.lower() in functions.volatile]:
                raise NotProvable(f"{volatile[0]}() gives another value for each row")
            calls = [token for token in calls if token.text.lower() in functions.aggregates]
            self.originals = [query[token.start : token.end + 1] for token in calls]
            self.text = _edited(query, [(token.start, token.end + 1, f"{_MARKER}{n}") for n, token in enumerate(calls)])
            self.tokens = sqlglot.tokenize(self.text, "duckdb")
            trees = [
                tree for tree in sqlglot.parse(self.text, "duckdb") if tree and not isinstance(tree, exp.Semicolon)
            ]
        except (sqlglot.errors.SqlglotError, RecursionError):
            raise NotProvable("sqlglot cannot parse it") from None
        if len(trees) != 1 or not isinstance(trees[0], exp.Query):
            raise NotProvable("it is not one query")
        self.tree: exp.Query = trees[0]
        self._starts = {token.text: place for token, place in _calls(self.tokens)}
        if sum(map(self.is_aggregate, self.tree.find_all(exp.Anonymous))) != len(calls):
            raise NotProvable("it calls an aggregate in a way that is not understood")

    @staticmethod
    def is_aggregate(node: exp.Expr) -> bool:
        return isinstance(node, exp.Anonymous) and node.name.startswith(_MARKER)

    def function(self, call: exp.Expr) -> str:
        return self.originals[int(call.name.removeprefix(_MARKER))].strip('"').lower()

    def call_span(self, call: exp.Expr) -> tuple[int, int, int]:
        """Where the call starts, where it ends, and where its FILTER clause ends if it has one."""
        first = self._starts[call.name]
        last = self._closing(first + 1)
        whole = self._closing(last + 2) if isinstance(call.parent, exp.Filter) and call.arg_key == "this" else last
        return self.tokens[first].start, self.tokens[last].end + 1, self.tokens[whole].end + 1

    def _closing(self, opening: int) -> int:
        depth = 0
        for place in range(opening, len(self.tokens)):
            depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(self.tokens[place].token_type, 0)
            if depth == 0:
                return place
        raise NotProvable("its brackets do not close")

    def projection_ends(self) -> list[int]:
        """Where each item of the outermost select list ends."""
        ends, depth, is_inside = [], 0, False
        for before, token in zip([self.tokens[0], *self.tokens], self.tokens, strict=False):
            kind = token.token_type
            if (
                depth == 0
                and is_inside
                and (kind == TokenType.COMMA or (kind == TokenType.FROM and before.token_type != TokenType.DISTINCT))
            ):
                ends += [before.end + 1] * (before.token_type != TokenType.COMMA)
                if kind == TokenType.FROM:
                    break
            is_inside = is_inside or (depth == 0 and kind == TokenType.SELECT)
            depth += (kind in _OPENING) - (kind in _CLOSING)
        return ends

    def edited(self, edits: Iterable[Edit]) -> str:
        return re.sub(rf"{_MARKER}(\d+)", lambda marker: self.originals[int(marker[1])], _edited(self.text, edits))


_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)


def _calls(tokens: list[Token]) -> list[tuple[Token, int]]:
    return [
        (token, place)
        for place, (token, following) in enumerate(pairwise(tokens))
        if following.token_type == TokenType.L_PAREN and token.token_type != TokenType.STRING
    ]


def _edited(text: str, edits: Iterable[Edit]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text
