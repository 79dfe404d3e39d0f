"""Traces a key in a model back to a landed column, with the SQL that turns the landed value into the model's."""

from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from whctl.catalog.nodes import Cleansed, Log, Node
from whctl.lineage.columns import Lineages
from whctl.lineage.steps import READ_FROM
from whctl.privacy.rules import VALUE

_IN_A_UNION = " in one branch of a union"
_TIDYING = (
    exp.Column,
    exp.Identifier,
    exp.Cast,
    exp.DataType,
    exp.DataTypeParam,
    exp.Coalesce,
    exp.Nullif,
    exp.Literal,
    exp.Paren,
    exp.Null,
)


@dataclass(frozen=True)
class LandedKey:
    table: str
    column: str
    expression: str = VALUE
    is_exact: bool = True
    """False if the expression is not known, so that the model's values cannot be worked out from the landed ones."""


def landed_keys(
    lineages: Lineages, node: Node, column: str, seen: tuple[tuple[Node, str], ...] = ()
) -> list[LandedKey]:
    """Lists the landed columns that a model's column may come from."""
    column = column.lower()
    if node.type in ("source", "seed"):
        table = lineages.graph.tables.get(node.name.lower())
        return [
            LandedKey(table.id, each.name)
            for each in (table.columns if table else ())
            if table and each.name.lower() == column
        ]
    if (node, column) in seen or (node.columns and column not in node.columns):
        return []
    step = lineages.step(node, column)
    inputs = list(dict.fromkeys(step.inputs))
    if isinstance(node, Log) and not isinstance(node, Cleansed):  # a join on the column gives it both sides' origins
        inputs = [
            (parent, name) for parent, name in inputs if node.inputs and parent.name == node.inputs[0].model
        ] or inputs
    found = [key for parent, name in inputs for key in landed_keys(lineages, parent, name, (*seen, (node, column)))]
    formulas = [_parsed(rule.code) for rule in step.rules if rule.code and not rule.words]
    formulas = [formula for formula in formulas if formula is None or formula.find(exp.Column)]
    is_one_chain = len(inputs) == 1 and not any(rule.code.endswith(_IN_A_UNION) for rule in step.rules[:-1])
    if step.gaps or any(rule.words.startswith(("Decoded", READ_FROM)) for rule in step.rules):
        formulas, is_one_chain = [None], False
    return list(dict.fromkeys(_through(key, formulas, is_one_chain=is_one_chain) for key in found))


def _parsed(formula: str) -> exp.Expr | None:
    name, _, value = formula.removesuffix(_IN_A_UNION).partition(" = ")
    try:
        return sqlglot.parse_one(value or name, dialect="duckdb")
    except SqlglotError:
        return None


def _through(key: LandedKey, formulas: list[exp.Expr | None], *, is_one_chain: bool) -> LandedKey:
    expression = key.expression
    for formula in formulas:
        is_of_one_column = formula and len({column.sql() for column in formula.find_all(exp.Column)}) == 1
        if formula and is_one_chain and is_of_one_column and not formula.find(exp.Window, exp.AggFunc, exp.Select):
            inner = sqlglot.parse_one(f"({expression})" if expression != VALUE else VALUE, dialect="duckdb")
            expression = formula.transform(
                lambda part, inner=inner: inner.copy() if isinstance(part, exp.Column) else part
            ).sql("duckdb")
        elif not (formula and all(isinstance(part, _TIDYING) for part in formula.walk())):
            return LandedKey(key.table, key.column, is_exact=False)
    return LandedKey(key.table, key.column, expression, key.is_exact)
