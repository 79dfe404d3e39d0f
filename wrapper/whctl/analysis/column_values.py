"""Works out what a model's column is, as an expression of the columns of the one table that it reads."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from whctl.analysis.parsing import cte_of

ValueIn = Callable[[exp.Table, str], exp.Expr | None]
"""Gives the value of a table's column, or None if it has none of that name."""


class NotUnderstoodError(Exception):
    """The SQL may give the column any value."""


def value_of(query: exp.Expr, name: str, value_in: ValueIn) -> exp.Expr | None:
    """Returns the value of the query's first column of that name, in lower case. None if it has none."""
    if not isinstance(query, exp.Select):
        raise NotUnderstoodError
    for item in query.expressions:
        star = item.this if isinstance(item, exp.Column) else item
        if isinstance(star, exp.Star):
            found = _from_star(query, star, item.text("table"), name, value_in)
        elif item.find(exp.Columns):
            raise NotUnderstoodError
        else:
            found = _resolved(query, item, value_in) if item.alias_or_name.lower() == name else None
        if found:
            return found
    return None


def _from_star(query: exp.Select, star: exp.Star, table: str, name: str, value_in: ValueIn) -> exp.Expr | None:
    excluded, replaced, renamed = (star.args.get(part) or [] for part in ("except_", "replace", "rename"))
    for item in (*replaced, *renamed):
        if item.alias.lower() == name:
            return _resolved(query, item, value_in)
    is_left_out = name in (item.unalias().name.lower() for item in (*excluded, *renamed))
    return None if is_left_out else next(_from_inputs(query, table, name, value_in), None)


def _resolved(query: exp.Select, item: exp.Expr, value_in: ValueIn) -> exp.Expr:
    """Returns the item's value. A name that no input has may be that of an earlier item."""
    if item.find(exp.Select, exp.Window):
        raise NotUnderstoodError

    def resolve(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        name = node.name.lower()
        earlier = query.expressions[: item.index] if item.parent is query and not node.table else []
        aliased = (_resolved(query, each, value_in) for each in earlier if each.alias.lower() == name)
        if not (found := next(_from_inputs(query, node.table, name, value_in), None) or next(aliased, None)):
            raise NotUnderstoodError
        return exp.paren(found) if isinstance(found, exp.Binary | exp.Unary) and node.parent else found

    return item.unalias().transform(resolve)


def _from_inputs(query: exp.Select, alias: str, name: str, value_in: ValueIn) -> Iterator[exp.Expr]:
    inputs = [clause.this for clause in (query.args.get("from_"), *query.args.get("joins", [])) if clause]
    for each in (each for each in inputs if alias.lower() in ("", each.alias_or_name.lower())):
        named = cte_of(each) or each if isinstance(each, exp.Table) else each
        if each.alias_column_names or named.alias_column_names or each.args.get("pivots"):
            raise NotUnderstoodError
        found = value_in(named, name) if isinstance(named, exp.Table) else value_of(named.this, name, value_in)
        if found:
            yield found
