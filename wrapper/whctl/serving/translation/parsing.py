"""Parses PostgreSQL's SQL with sqlglot, leaving each call and interval as it was written."""

import re
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.tokenizer_core import Token, TokenType

from whctl.serving.errors import SqlError, unsupported

_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")
_UNITS = ("year", "month", "day", "hour", "minute", "second")


class _AsWritten(Postgres):
    class Tokenizer(Postgres.Tokenizer):
        COMMANDS: ClassVar[set[TokenType]] = set()  # it would make one token of all that follows SHOW or FETCH

    class Parser(PostgresParser):
        FUNCTIONS: ClassVar[dict[str, Any]] = {}
        FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
            name: PostgresParser.FUNCTION_PARSERS[name] for name in ("CAST", "EXTRACT", "SUBSTRING", "TRIM", "POSITION")
        }

        def _parse_type(self, *arguments: Any, **options: Any) -> Any:
            """In `date '2025-01-02'::text`, sqlglot would apply the second cast first."""
            first = self._curr
            found = super()._parse_type(*arguments, **options)
            if first and first.token_type in self.TYPE_TOKENS - {TokenType.INTERVAL} and isinstance(found, exp.Cast):
                chain = inner = found.this
                while isinstance(inner, exp.Cast):
                    inner = inner.this
                if inner is not chain and inner.is_string:
                    inner.replace(exp.Cast(this=inner.copy(), to=found.to))
                    return chain.pop()
            return found

        def _parse_interval(self, *_: Any, **__: Any) -> Any:
            """sqlglot would add to an interval the constants that follow it."""
            if not (
                self._curr
                and self._next
                and (self._curr.token_type, self._next.token_type) == (TokenType.INTERVAL, TokenType.STRING)
            ):
                return None
            text = self._next.text
            self._advance(2)
            if self._curr and self._curr.text.lower() in _UNITS:
                if not re.fullmatch(r"-?\d+", text):
                    self.raise_error("Write the unit inside the interval's quotes")
                text = f"{text} {self._curr.text}"
                self._advance()
            return self._parse_column_ops(
                exp.Cast(this=exp.Literal.string(text), to=exp.DataType(this=exp.DType.INTERVAL))
            )


_DIALECT = _AsWritten()


def statements(text: str) -> list[list[Token]]:
    """Splits a text at its semicolons."""
    try:
        tokens = _DIALECT.tokenize(text)
    except SqlglotError:
        raise SqlError("42601", "syntax error: a quote or a comment is not closed") from None
    found: list[list[Token]] = [[]]
    for token in tokens:
        if token.token_type == TokenType.SEMICOLON:
            found.append([])
        else:
            found[-1].append(token)
    return [tokens for tokens in found if tokens]


def parse(tokens: list[Token], text: str) -> exp.Expr:
    try:
        [tree] = _DIALECT.parser().parse(tokens, text)
    except (SqlglotError, ValueError, IndexError, AttributeError, TypeError) as error:
        near = error.errors[0].get("highlight") if isinstance(error, ParseError) and error.errors else None
        raise SqlError("42601", f'syntax error at or near "{near}"' if near else "syntax error") from None
    if tree is None:
        raise SqlError("42601", "syntax error")
    return tree


def name_of(identifier: Any) -> str:
    """Returns a name as PostgreSQL takes it: in lower case, unless it is quoted."""
    if not isinstance(identifier, exp.Identifier):
        raise SqlError("42601", "syntax error: a name is expected")
    return str(identifier.name if identifier.quoted else identifier.name.translate(_ASCII_LOWER))


def require_only(node: exp.Expr, *known: str) -> None:
    """Refuses a node that has any part but these."""
    for name, value in node.args.items():
        if value and name not in known:
            raise unsupported(f"{name.strip('_').upper()} in {node.key.upper()}")


def call_of(node: exp.Expr) -> tuple[str, list[exp.Expr]] | None:
    """Returns the name and the arguments of a call."""
    if isinstance(node, exp.Dot) and node.this.name.lower() == "pg_catalog":
        node = node.expression
    if not isinstance(node, exp.Anonymous):
        return None
    return name_of(node.this) if isinstance(node.this, exp.Identifier) else node.name.lower(), node.expressions
