"""Parses SQL once for the analyses, and tells a CTE's name from a table's."""

import logging
from dataclasses import dataclass

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of each statement that it keeps as text


@dataclass(frozen=True)
class Parsed:
    text: str
    dialect: str
    tokens: list[Token]
    trees: list[exp.Expr] | None
    """None when sqlglot cannot parse it."""


def parse(text: str, dialect: str) -> Parsed:
    grammar = Dialect.get_or_raise(dialect)
    try:
        tokens = grammar.tokenize(text)
        trees = grammar.parser().parse(tokens, text)
    except (SqlglotError, RecursionError):
        return Parsed(text, dialect, [], None)
    return Parsed(text, dialect, tokens, [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)])


def cte_of(table: exp.Table) -> exp.CTE | None:
    """Returns the CTE that a table's name stands for: that of the nearest WITH which has defined it by then."""
    if table.db:
        return None
    node: exp.Expr = table
    while parent := node.parent:
        if isinstance(parent, exp.With):
            visible = parent.expressions if parent.args.get("recursive") else parent.expressions[: node.index]
        else:
            clause = parent.args.get("with_")
            visible = clause.expressions if clause and clause is not node else []
        for cte in visible:
            if cte.alias.lower() == table.name.lower():
                return cte  # type: ignore[no-any-return]
        node = parent
    return None
