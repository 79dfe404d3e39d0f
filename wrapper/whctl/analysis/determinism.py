"""Decides whether SQL is deterministic: whether the same tables always give it the same result.

This is the only place that does. It lists what it understands, and all else counts as not deterministic.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import TokenType

from whctl.analysis.functions import CLOCK_KEYWORD, DIALECT, built_in_functions, calls_among
from whctl.analysis.parsing import Parsed, cte_of, parse

_ROW_GENERATORS = {"generate_series", "range", "unnest", "json_each", "json_tree", "repeat", "sequence"}


@dataclass(frozen=True)
class Dependencies:
    """What a piece of SQL depends on, beside the row in hand."""

    tables: tuple[exp.Table, ...] = ()
    changing: str | None = None
    """Something that is known to change by itself: the clock, chance, the session or a file."""
    unknown: str | None = None
    """Something that is not understood, such as a function of the user's own."""

    @property
    def is_deterministic(self) -> bool:
        return not (self.changing or self.unknown)

    @property
    def is_of_the_row_alone(self) -> bool:
        return self.is_deterministic and not self.tables


def of_expression(text: str, dialect: str = DIALECT) -> Dependencies:
    return of_statements(parse(f"select (\n{text}\n)", dialect))


def of_statements(parsed: Parsed) -> Dependencies:
    if parsed.trees is None:
        return Dependencies(unknown="SQL that whctl cannot parse")
    nodes = [node for tree in parsed.trees for node in tree.walk()]
    tables = (node for node in nodes if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier))
    return Dependencies(
        tuple(table for table in tables if not cte_of(table)),
        next(_changing(parsed, nodes), None),
        next(_unknown(parsed, nodes), None),
    )


def _changing(parsed: Parsed, nodes: list[exp.Expr]) -> Iterator[str]:
    for token, _ in calls_among(parsed.tokens):
        if token.text.lower() in built_in_functions().changing:
            yield f"{token.text.lower()}()"
    for node in nodes:
        if node.key.startswith(("current", "localtime")) or isinstance(node, exp.Rand | exp.Uuid):
            yield node.sql(parsed.dialect).lower()
        elif isinstance(node, exp.Column) and not node.table and CLOCK_KEYWORD.fullmatch(node.name):
            yield node.name.lower()
        elif isinstance(node, exp.Anonymous) and node.name.lower() == "age" and len(node.expressions) == 1:
            yield "age()"
        elif isinstance(node, exp.TableSample):
            yield "a sample"
        elif isinstance(node, exp.Table | exp.Lateral) and isinstance(node.this, exp.Func):
            name = node.this.sql(parsed.dialect).partition("(")[0].lower()
            if name not in _ROW_GENERATORS:
                yield f"{name}()"
        elif isinstance(node, exp.Copy | exp.Attach):
            yield "a file"


def unknown_functions(parsed: Parsed) -> set[str]:
    """Returns the functions that it calls and that are not built in."""
    names = {call.name.lower() for tree in parsed.trees or [] for call in tree.find_all(exp.Anonymous)}
    if parsed.dialect == DIALECT:  # sqlglot also knows other dialects' functions, which here can only be a user's own
        familiar = Dialect.get_or_raise(parsed.dialect).parser_class.FUNCTIONS
        words = (token.text for token, _ in calls_among(parsed.tokens) if token.token_type == TokenType.VAR)
        names |= {word.lower() for word in words if word.upper() in familiar}
    return {name for name in names if name not in built_in_functions().known}


def _unknown(parsed: Parsed, nodes: list[exp.Expr]) -> Iterator[str]:
    yield from (f"{name}()" for name in sorted(unknown_functions(parsed)))
    for node in nodes:
        if isinstance(node, exp.Command):
            yield f"the statement {node.name.lower()}"
        elif isinstance(node, exp.Placeholder | exp.Parameter):
            yield "a parameter"
