"""Parses a query so that its parts can be replaced in its own text.

sqlglot would respell what it writes back, and does not know every aggregate that DuckDB has. So each call to an aggregate
is renamed to a marker before parsing, and a rewrite is a few edits to the text. The rest stays as it was written.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from whctl.analysis.determinism import unknown_functions
from whctl.analysis.functions import Functions, built_in_functions, calls_among
from whctl.analysis.parsing import Parsed
from whctl.common import sql

_MARKER = "whctl_aggregate_call_"

Edit = tuple[int, int, str]
"""The start and end of a span of the marked text, and its replacement."""


class NotProvable(Exception):
    """No rewrite can be proved to give the same result, so the query runs as it was written."""


def numbered(query: str) -> str:
    """Writes each `?` as `$1`, `$2` and so on, since a rewrite may repeat one."""
    try:
        marks = [
            token
            for token in sqlglot.tokenize(query, "duckdb")
            if token.text == "?" and token.token_type == TokenType.PLACEHOLDER
        ]
    except sqlglot.errors.SqlglotError:
        return query
    return _edited(query, [(token.start, token.end + 1, f"${n}") for n, token in enumerate(marks, 1)])


def read_functions(con: sql.Connection, trusted: Collection[str] = ()) -> Functions:
    """Returns DuckDB's built-in functions, less any name that the warehouse has given to a macro, which could do anything.

    The `trusted` macros give a value from their arguments alone.
    """
    own = con.execute("select lower(function_name) from duckdb_functions() where not internal").fetchall()
    return replace(built_in_functions(), known=built_in_functions().known - {name for (name,) in own} | set(trusted))


class Marked:
    def __init__(self, query: str, functions: Functions) -> None:
        if _MARKER in query.lower():
            raise NotProvable("it uses a name of whctl's own")
        try:
            calls = [token for token, _ in calls_among(sqlglot.tokenize(query, "duckdb"))]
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
        self._starts = {token.text: index for token, index in calls_among(self.tokens)}
        if sum(map(self.is_aggregate, self.tree.find_all(exp.Anonymous))) != len(calls):
            raise NotProvable("it calls an aggregate in a way that is not understood")
        called = {token.text.lower() for token, _ in calls_among(self.tokens)} | set(map(str.lower, self.originals))
        unknown = unknown_functions(Parsed(self.text, "duckdb", self.tokens, trees)) | (
            called & built_in_functions().known
        )
        if names := sorted(name for name in unknown - functions.known if not name.startswith(_MARKER)):
            raise NotProvable(f"{names[0]}() is not one of DuckDB's own functions")

    @staticmethod
    def is_aggregate(node: exp.Expr) -> bool:
        return isinstance(node, exp.Anonymous) and node.name.startswith(_MARKER)

    def function(self, call: exp.Expr) -> str:
        return self.originals[int(call.name.removeprefix(_MARKER))].strip('"').lower()

    def call_span(self, call: exp.Expr) -> tuple[int, int, int]:
        """Returns where the call starts, where it ends, and where its FILTER clause ends if it has one."""
        first = self._starts[call.name]
        last = self._closing(first + 1)
        whole = self._closing(last + 2) if isinstance(call.parent, exp.Filter) and call.arg_key == "this" else last
        return self.tokens[first].start, self.tokens[last].end + 1, self.tokens[whole].end + 1

    def _closing(self, opening: int) -> int:
        depth = 0
        for index in range(opening, len(self.tokens)):
            depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(self.tokens[index].token_type, 0)
            if depth == 0:
                return index
        raise NotProvable("its brackets do not close")

    def projection_ends(self) -> list[int]:
        """Returns where each item of the outermost select list ends."""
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

    def brackets_around(self, position: int) -> tuple[int, int]:
        """Returns the tokens that open and close the innermost brackets around a position, or those just outside the whole text."""
        opened: list[int] = []
        for index, token in enumerate(self.tokens):
            if token.start >= position:
                break
            if token.token_type in (TokenType.L_PAREN, TokenType.R_PAREN):
                opened = [*opened, index] if token.token_type == TokenType.L_PAREN else opened[:-1]
        return (opened[-1], self._closing(opened[-1])) if opened else (-1, len(self.tokens))

    def top_level(self, opening: int, closing: int) -> Iterator[int]:
        """Yields the tokens between two that are in no further brackets."""
        depth = 0
        for index in range(opening + 1, closing):
            kind = self.tokens[index].token_type
            depth += (kind in _OPENING) - (kind in _CLOSING)
            if depth == 0:
                yield index

    def part(self, start: int, end: int, edits: Iterable[Edit]) -> str:
        """Returns a span of the marked text, with those of the edits that are within it."""
        return _edited(
            self.text[start:end], [(a - start, b - start, text) for a, b, text in edits if start <= a and b <= end]
        )

    def edited(self, edits: Iterable[Edit]) -> str:
        return re.sub(rf"{_MARKER}(\d+)", lambda marker: self.originals[int(marker[1])], _edited(self.text, edits))


_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)


def _edited(text: str, edits: Iterable[Edit]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text
