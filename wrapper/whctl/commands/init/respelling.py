"""Where the user's staging computes a key, new tables that refer to it get the same expression. Otherwise none would match."""

import re
from collections.abc import Mapping

from sqlglot import exp

from whctl.analysis.column_values import NotUnderstoodError, value_of
from whctl.analysis.functions import DIALECT
from whctl.analysis.parsing import parse
from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Dimension, Log, Node
from whctl.commands.init.modelling.proposal import Proposal
from whctl.commands.init.profiling.inventory import ColumnProfile, TableProfile
from whctl.common.errors import ConfigError
from whctl.config.tables import Table

_PARENT, _JINJA = "whctl_parent", "whctl_jinja"


def respelled(proposal: Proposal, graph: Graph, declared: Mapping[TableProfile, Table]) -> dict[ColumnProfile, str]:
    """Returns the SQL of each column that a new staging model must compute."""
    known: dict[ColumnProfile, exp.Expr | None] = {}

    def expression(table: TableProfile, column: ColumnProfile) -> exp.Expr | None:
        if column not in known:
            known[column] = None  # references may go round
            if table in proposal.existing.staging:
                known[column] = _computed(proposal, graph, table, column, declared[table])
            elif (target := _target(table, column)) and (theirs := expression(*target)):
                known[column] = theirs.transform(
                    lambda node: exp.column(column.name, quoted=True) if isinstance(node, exp.Column) else node
                )
        return known[column]

    new = (table for table in proposal.inventory.tables if table not in proposal.existing.staging)
    return {
        column: found.sql(DIALECT) for table in new for column in table.kept if (found := expression(table, column))
    }


def _target(table: TableProfile, column: ColumnProfile) -> tuple[TableProfile, ColumnProfile] | None:
    """Returns the column that this one refers to, if any. One that is looked up has its parent's spelling already."""
    links = [(each.columns, each.parent, each.parent.key) for each in table.references]
    links += [(each.columns, each.parent, each.parent_columns) for each in table.unique_references]
    found = (
        (parent, theirs[own.index(column)])
        for own, parent, theirs in links
        if column in own and not parent.is_elsewhere
    )
    return None if column.is_looked_up else next(found, None)


def _computed(
    proposal: Proposal, graph: Graph, table: TableProfile, column: ColumnProfile, declared: Table
) -> exp.Expr | None:
    """Returns the expression by which the project makes a column from itself, or None if it leaves it as it is.

    New models find it by its name in staging, and as the natural key of the table's dimension. Both must agree.
    """
    name, staging = column.name.lower(), graph.by_name[proposal.existing.staging[table]]
    uses = [(staging, name)]
    if isinstance(dimension := proposal.existing.models.get(table), Dimension) and column in table.key:
        history = graph.by_name[dimension.snapshot]
        key = [each.lower() for each in history.code.unique_key]
        uses.append((history, name if name in key else key[table.key.index(column)]))
    try:
        values = {value for node, called in uses if (value := _value(graph, node, called, declared))}
    except NotUnderstoodError:
        values = set()
    value = values.pop() if len(values) == 1 else None
    if value and _JINJA not in value.sql() and {each.name for each in value.find_all(exp.Column)} == {name}:
        return None if isinstance(value, exp.Column) else value
    raise ConfigError(
        f"A new table refers to {table.name}.{column.name}, and whctl cannot tell how to spell that as {uses[-1][0].name} does. "
        f"Pass it on, or compute it once, in {staging.name}, from itself alone and with no Jinja. Or model the new table by hand."
    )


def _value(graph: Graph, node: Node, name: str, declared: Table) -> exp.Expr | None:
    """Returns a column of a node that is made of one source table's rows, as an expression of that table's columns."""
    if node.type == "source":
        return exp.column(name) if name in (column.name.lower() for column in declared.columns) else None
    if isinstance(node, Log):
        return _value(graph, graph.by_name[node.inputs[0].model], name, declared)
    parent = next(each for each in graph.parents(node) if each.type != "seed")
    trees = parse(_without_jinja(node.code.text, parent), DIALECT).trees
    if not trees:
        raise NotUnderstoodError
    return value_of(
        trees[0], name, lambda table, name: _value(graph, parent, name, declared) if table.name == _PARENT else None
    )


def _without_jinja(code: str, parent: Node) -> str:
    """Returns a model's SQL with a name in place of each Jinja expression."""
    reading = r"source\s*\(" if parent.type == "source" else rf"ref\s*\(\s*['\"]{re.escape(parent.name)}['\"]"
    text = re.sub(r"(?s)\{#.*?#\}|\{%.*?%\}|\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", " ", code)
    return re.sub(r"(?s)\{\{-?\s*(.*?)\}\}", lambda found: _PARENT if re.match(reading, found[1]) else _JINJA, text)
