"""Works out what one SELECT over a star needs, or why no summary could be proved to give the same result.

The rule: outside its aggregate calls, a SELECT may use only its dimensions' columns. Rows that agree in those are
then treated alike by every filter and grouping, so a summary can replace them.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlglot import exp

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Calendar,
    Keyed,
)
from whctl.navigator.dates import period_columns
from whctl.navigator.joins import StarJoin, conjuncts, star_join, star_of, tables_of
from whctl.navigator.marking import Marked, NotProvable
from whctl.navigator.needs import Need, canonical

_CLAUSES = {
    "expressions",
    "from_",
    "joins",
    "where",
    "group",
    "having",
    "qualify",
    "order",
    "limit",
    "offset",
    "distinct",
    "with_",
    "windows",
}
_STORED = {
    "sum": ["sum"],
    "count": ["count"],
    "min": ["min"],
    "max": ["max"],
    "avg": ["sum", "count"],
    "mean": ["sum", "count"],
}
# What may stand outside an aggregate call. Each gives a value from its parts alone, or orders or groups rows by such values.
_UNDERSTOOD = (
    *(exp.Literal, exp.Boolean, exp.Null, exp.Identifier, exp.Var, exp.Interval, exp.DataType, exp.DataTypeParam),
    *(exp.Binary, exp.Unary, exp.Between, exp.In, exp.Tuple, exp.Bracket, exp.Slice, exp.AtTimeZone, exp.Alias),
    *(exp.Subquery, exp.Any, exp.All, exp.From, exp.Join, exp.Where, exp.Having, exp.Qualify, exp.Distinct),
    *(exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Grouping, exp.Order, exp.Ordered, exp.Limit, exp.Offset),
    *(exp.Window, exp.WindowSpec, exp.Placeholder),
)
_CHANGES_THE_ROWS = (exp.Explode, exp.Unnest, exp.UDTF)
_IGNORES_REPEATS = ("min", "max", "bool_and", "bool_or")


@dataclass
class Call:
    """An aggregate call that a summary answers from its own columns."""

    node: exp.Expr
    function: str
    expression: str | None
    """None for a count of rows."""


@dataclass
class Analysis:
    join: StarJoin
    columns: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    calls: list[Call] = field(default_factory=list)
    is_grouped: bool = False
    periods: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each key to the calendar whose `date` is used only for its period, the columns that give that period."""

    @property
    def need(self) -> Need:
        measures = {
            (stored, call.expression) for call in self.calls if call.expression for stored in _STORED[call.function]
        }
        return Need(
            self.join.fact.star.name,
            {role: frozenset(used) for role, used in self.columns.items()},
            frozenset(measures),
        )


def analyse(select: exp.Select, marked: Marked, catalog: Graph) -> Analysis:
    if extra := {name for name, value in select.args.items() if value} - _CLAUSES:
        raise NotProvable(f"it has a {extra.pop()} clause")
    return _Analyser(select, marked, catalog).run()


class _Analyser:
    def __init__(self, select: exp.Select, marked: Marked, catalog: Graph) -> None:
        self.select, self.marked, self.catalog = select, marked, catalog
        self.join = star_join(select, catalog)
        self.result = Analysis(self.join, is_grouped=self._has_groups())
        self.aliases = {item.alias.lower() for item in select.expressions if isinstance(item, exp.Alias)}
        self.skipped: list[exp.Expr] = [*self.join.joining, *(source.node for source in self.join.sources)]

    def run(self) -> Analysis:
        if self.join.fact.star.keep_superseded:
            self._require_active_rows()
        for clause, content in self.select.args.items():
            for node in content if isinstance(content, list) else [content]:
                if isinstance(node, exp.Expr) and clause != "with_":
                    self._visit(node, aliases_win=clause in ("having", "order", "qualify"))
        if not self.result.is_grouped and not (self.select.args.get("distinct") and not self.select.find(exp.Window)):
            raise NotProvable("it lists rows, and does not summarise them")
        self._require_stable_names()
        for role, columns in list(self.result.periods.items()):
            if "date" in self.result.columns[role] or (
                "week_start" in columns and len(columns) > 1
            ):  # a week may span two months
                self.result.columns[role].add("date")
                del self.result.periods[role]
            else:
                self.result.columns[role] |= columns
        return self.result

    def _has_groups(self) -> bool:
        """Returns whether the SELECT has groups.

        GROUP BY ALL groups nothing unless a selected item uses one of the star's columns, outside a window.
        """
        group = self.select.args.get("group")
        if not group or not group.args.get("all"):
            return bool(group)
        columns = (
            column
            for item in self.select.expressions
            if not item.find(exp.Window, exp.Query)
            for column in item.find_all(exp.Column)
        )
        return any(map(self.join.owner, columns))

    def _require_stable_names(self) -> None:
        """Refuses a query whose result could depend on a column name that the rewrite changes.

        DuckDB names a column for its expression. The outermost query's names are restored, but an inner query's are
        not.
        """
        if any(call.name.lower() == "alias" for call in self.select.find_all(exp.Anonymous)):
            raise NotProvable("it asks for a column's name")
        table: exp.Expr = self.select
        while isinstance(table.parent, exp.Subquery | exp.SetOperation | exp.CTE):
            if (
                isinstance(table.parent, exp.SetOperation)
                and table.arg_key != "this"
                and not table.parent.args.get("by_name")
            ):
                return
            table = table.parent
        is_value = isinstance(table, exp.Subquery) and not isinstance(
            table.parent, exp.From | exp.Join | exp.Lateral | exp.Pivot | exp.Describe | exp.Summarize | exp.Table
        )
        if table.parent is None or is_value or isinstance(table.parent, exp.Exists):
            return
        unnamed = self.select.expressions[len(table.alias_column_names) :]
        if any(not isinstance(item, exp.Alias) and any(map(self.marked.is_aggregate, item.walk())) for item in unnamed):
            raise NotProvable("an aggregate in a subquery has no alias, and would get another name")

    def _require_active_rows(self) -> None:
        where = self.select.args.get("where")
        for condition in conjuncts(where.this if where else None):
            if isinstance(condition, exp.Column) and self.join.owner(condition) == (self.join.fact, "is_active"):
                self.skipped.append(condition)
                return
        raise NotProvable("it counts superseded rows too: it has no `where is_active`")

    def _visit(self, node: exp.Expr, *, aliases_win: bool) -> None:
        if any(node is skipped for skipped in self.skipped):
            return
        if isinstance(node, exp.Star | exp.Columns | exp.PositionalColumn):
            if not (node.parent and self.marked.is_aggregate(node.parent) and self._is_window(node.parent)):
                raise NotProvable("it uses * or COLUMNS")
        elif isinstance(node, exp.Select | exp.SetOperation):
            self._require_uncorrelated(node)
        elif isinstance(node, exp.Column) and not isinstance(node.this, exp.Star):
            # After grouping, a name that is both an alias and an ungrouped column can only mean the alias.
            if not (
                aliases_win and not node.table and node.name.lower() in self.aliases and self.select.args.get("group")
            ):
                self._use(node)
        elif self.marked.is_aggregate(node) and not self._is_window(node):
            self._read_call(node)
        elif isinstance(node, exp.Filter) and self.marked.is_aggregate(node.this) and not self._is_window(node.this):
            self._read_call(node.this)
            self._visit(node.expression, aliases_win=False)
            if node.expression.find(exp.Query) or any(map(self.marked.is_aggregate, node.expression.walk())):
                raise NotProvable("a FILTER holds a subquery")
        else:
            self._require_understood(node)
            for child in node.iter_expressions():
                self._visit(child, aliases_win=aliases_win)

    def _require_understood(self, node: exp.Expr) -> None:
        is_window = self._is_window(node)
        if isinstance(node, exp.Filter | exp.IgnoreNulls | exp.RespectNulls | exp.AggFunc) and is_window:
            return
        is_scalar = isinstance(node, exp.Func) and not isinstance(node, (exp.AggFunc, *_CHANGES_THE_ROWS))
        if not (is_scalar or isinstance(node, _UNDERSTOOD)):
            raise NotProvable(f"it uses a construct that is not understood ({node.key})")

    @staticmethod
    def _is_window(call: exp.Expr) -> bool:
        while isinstance(call.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls) and call.arg_key == "this":
            call = call.parent
        return isinstance(call.parent, exp.Window) and call.arg_key == "this"

    def _use(self, column: exp.Column) -> None:
        if not (owner := self.join.owner(column)):
            return
        source, name = owner
        if source.role and isinstance(source.star, Calendar) and name == "date" and (period := period_columns(column)):
            self.result.periods[source.role].update(period)
        elif source.role:
            self.result.columns[source.role].add(name)
        elif (dimension := self.catalog.get(source.star.keys.get(name, ""), Keyed)) is not None:
            self.result.columns[name].add(dimension.key)
        else:
            raise NotProvable(f"it filters or groups by {name}, a column of the fact itself")

    def _read_call(self, call: exp.Expr) -> None:
        self.result.is_grouped = True
        function, arguments = self.marked.function(call), call.expressions
        if (
            isinstance(call.parent, exp.Dot | exp.WithinGroup | exp.IgnoreNulls | exp.RespectNulls)
            or len(arguments) > 1
        ):
            raise NotProvable(f"{function}() cannot be worked out from a summary")
        argument = arguments[0] if arguments else exp.Star()
        if function in ("count", "count_star") and isinstance(argument, exp.Star | exp.Literal):
            self.result.calls.append(Call(call, "count", None))
            return
        if argument.find(
            exp.Query, exp.Star, exp.Columns, exp.Order, exp.Lambda, exp.PositionalColumn, exp.Placeholder
        ):
            raise NotProvable(f"the argument of {function}() is not a plain expression")
        columns = list(argument.find_all(exp.Column))
        owners = [self.join.owner(column) for column in columns]
        if not columns or None in owners:
            raise NotProvable(f"the argument of {function}() is not made of this star's columns")
        of_fact = [
            source is self.join.fact and name not in source.star.keys and name == column.name.lower()
            for column, (source, name) in zip(columns, filter(None, owners), strict=True)
        ]
        is_distinct = isinstance(argument, exp.Distinct)
        if all(of_fact) and function in _STORED and not is_distinct:
            self.result.calls.append(Call(call, function, canonical(argument)))
        elif not any(of_fact) and (function in _IGNORES_REPEATS or (is_distinct and function == "count")):
            for column in columns:
                self._use(column)
        else:
            raise NotProvable(f"{function}({argument.sql('duckdb')}) cannot be worked out from a summary")

    def _require_uncorrelated(self, subquery: exp.Expr) -> None:
        for column in subquery.find_all(exp.Column):
            if self.join.owner(column) and not self._is_its_own(column):
                raise NotProvable("a subquery may refer to its rows")

    def _is_its_own(self, column: exp.Column) -> bool:
        """Whether the subquery's nearest FROM is known to have the column."""
        select = column.find_ancestor(exp.Select)
        if select is None or select is self.select:
            return False
        return any(
            star and column.name.lower() in star.columns and column.table.lower() in ("", table.alias_or_name.lower())
            for table in tables_of(select)
            for star in [star_of(table, self.catalog)]
        )
