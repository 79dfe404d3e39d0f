"""Where the user's staging computes a key, new tables that refer to it get the same expression. Otherwise none would match."""

import re
from collections.abc import Mapping, Sequence

from sqlglot import exp

from whctl.analysis.functions import DIALECT
from whctl.analysis.parsing import parse
from whctl.catalog.nodes import Node
from whctl.commands.init.modelling.proposal import Proposal
from whctl.commands.init.profiling.inventory import ColumnProfile, TableProfile
from whctl.common.errors import ConfigError

_JINJA = "whctl_jinja"


def respelled(proposal: Proposal, own_models: Mapping[TableProfile, Sequence[Node]]) -> dict[ColumnProfile, str]:
    """Returns the SQL of each column that a new staging model must compute. `own_models` are the user's, of each table's rows."""
    known: dict[ColumnProfile, exp.Expr | None] = {}

    def expression(table: TableProfile, column: ColumnProfile) -> exp.Expr | None:
        if column not in known:
            known[column] = None  # references may go round
            if staging := proposal.existing.staging.get(table):
                known[column] = _computed(column.name, staging, own_models.get(table, []))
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


def _computed(name: str, staging: str, models: Sequence[Node]) -> exp.Expr | None:
    """Returns the expression by which the staging model makes a column from itself. It refuses any other way of changing it."""
    found = [(model, value) for model in models for value in _values_of(name, model.code.text)]
    if not found:
        return None
    model, value = found[-1]
    if value and len(found) == 1 and model.name == staging and _is_of_itself_alone(name, value):
        return value
    raise ConfigError(
        f"{model.name} changes {name}, which a new table refers to, and whctl cannot do the same to that table's column. "
        f"Compute {name} once, in {staging}, from itself alone and with no macro, or model the new table by hand."
    )


def _values_of(name: str, code: str) -> list[exp.Expr | None]:
    """Lists what a model's code gives that name to, other than a column as it is. None stands for SQL that cannot be read."""
    text = re.sub(r"(?s)\{#.*?#\}|\{%.*?%\}|\{\{-?\s*config\s*\(.*?\}\}", " ", code)
    trees = parse(re.sub(r"(?s)\{\{.*?\}\}", _JINJA, text), DIALECT).trees
    if trees is None:
        return [None] if re.search(rf'(?i)\bas\s+"?{re.escape(name)}\b', text) else []
    values = (alias.this for tree in trees for alias in tree.find_all(exp.Alias) if alias.alias.lower() == name.lower())
    return [value for value in values if not isinstance(value, exp.Column) or value.name == _JINJA]


def _is_of_itself_alone(name: str, value: exp.Expr) -> bool:
    is_plain = not value.find(exp.Select, exp.Window) and _JINJA not in value.sql()
    return is_plain and {column.name.lower() for column in value.find_all(exp.Column)} == {name.lower()}
