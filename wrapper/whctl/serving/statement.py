"""Splits a client's text into statements."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from whctl.serving.errors import unsupported
from whctl.serving.translation import parsing
from whctl.serving.types import Type

_LONGEST_KEPT = 20_000
_QUERIES = ("select", "with", "values", "(")


@dataclass(frozen=True, eq=False)
class Statement:
    tokens: list[Token]
    text: str
    """The whole text that it is part of."""

    @cached_property
    def words(self) -> list[str]:
        """Its tokens, in lower case unless they are quoted."""
        quoted = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.BYTE_STRING)
        return [each.text if each.token_type in quoted else each.text.lower() for each in self.tokens]

    @cached_property
    def own_text(self) -> str:
        return self.text[self.tokens[0].start : self.tokens[-1].end + 1]

    @cached_property
    def tree(self) -> exp.Expr:
        return parsing.parse(self.tokens, self.text)

    @property
    def is_query(self) -> bool:
        return self.words[0] in _QUERIES

    @cached_property
    def parameters(self) -> int:
        after = (
            word
            for token, word in zip(self.tokens, self.words[1:], strict=False)
            if token.token_type == TokenType.PARAMETER
        )
        return max((int(word) for word in after if re.fullmatch("[0-9]{1,4}|[0-5][0-9]{4}", word)), default=0)

    def after(self, count: int) -> "Statement":
        """Returns the query that follows its first words."""
        if len(self.tokens) <= count or self.words[count] not in _QUERIES:
            raise unsupported(f"this form of {self.words[0].upper()}")
        return Statement(self.tokens[count:], self.text)


@dataclass
class Prepared:
    statement: Statement | None
    """None if its text is empty."""
    oids: list[int]
    types: list[Type]
    described: list[int] | None = None
    """The types of its columns, once the client has been told them."""


def split(text: str) -> list[Statement]:
    return _remembered(text) if len(text) <= _LONGEST_KEPT else _split(text)


def _split(text: str) -> list[Statement]:
    return [Statement(tokens, text) for tokens in parsing.statements(text)]


_remembered = lru_cache(500)(_split)
