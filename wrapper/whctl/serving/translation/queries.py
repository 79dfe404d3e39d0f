"""Translates a query: its tables, its clauses and its set operations. Each result column is named c1, c2 and so on."""

import re
from dataclasses import replace
from functools import partial

from sqlglot import exp

from whctl.common import sql
from whctl.serving.errors import SqlError, unsupported
from whctl.serving.tables import SCHEMA
from whctl.serving.translation import operators
from whctl.serving.translation.expressions import Expressions
from whctl.serving.translation.naming import column_name
from whctl.serving.translation.parsing import call_of, name_of, require_only
from whctl.serving.translation.scopes import Context, Named, Scope
from whctl.serving.translation.values import (
    NULL,
    Value,
    cast,
    comparable,
    groupable,
    integer_constant,
    resolved,
    unified,
    widened,
)
from whctl.serving.types import INT8, INTEGERS, INTERVAL, MOMENTS, NUMBERS, TIMESTAMPTZ, UNKNOWN, Type

Translated = tuple[str, list[Named]]

_TAIL = ("with_", "order", "limit", "offset")
_SET_OPERATIONS: dict[type, str] = {exp.Union: "union", exp.Intersect: "intersect", exp.Except: "except"}
_GROUPINGS: dict[type, str] = {
    exp.Rollup: "rollup ",
    exp.Cube: "cube ",
    exp.GroupingSets: "grouping sets ",
    exp.Tuple: "",
}


class Queries:
    def __init__(self, context: Context) -> None:
        self.context = context

    def query(self, node: exp.Expr, outer: Scope, *, may_be_untyped: bool = False) -> Translated:
        """With `may_be_untyped`, a constant keeps its unknown type, for a set operation to settle."""
        scope, ctes = outer.inner(), list[str]()
        if given := node.args.get("with_"):
            require_only(given, "expressions")
            for cte in given.expressions:
                require_only(cte, "this", "alias", "materialized")
                text, columns = self.query(cte.this, scope)
                scope.ctes[name_of(cte.args["alias"].this)] = (name := self._alias()), _renamed(columns, cte)
                ctes.append(f"{name} as ({text})")
        if isinstance(node, exp.Select):
            text, columns = self._select(node, scope, may_be_untyped=may_be_untyped)
        else:
            text, columns = self._combined(node, scope)
        return (f"with {', '.join(ctes)} " if ctes else "") + text + self._limits(node), columns

    def _alias(self) -> str:
        return f"t{next(self.context.numbers)}"

    def _expressions(self, scope: Scope, select: exp.Select | None = None) -> Expressions:
        windows = {name_of(each.this): each for each in select.args.get("windows") or []} if select else {}
        return Expressions(self.context, scope, self.query, windows)

    def _combined(self, node: exp.Expr, scope: Scope) -> Translated:
        if isinstance(node, exp.Subquery):
            require_only(node, "this", "alias", *_TAIL)
            text, columns = self.query(node.this, scope)
        elif isinstance(node, exp.Values):
            text, columns = self._values(node, scope)
        elif type(node) in _SET_OPERATIONS:
            text, columns = self._set_operation(node, scope)
        else:
            raise unsupported(f"{node.key.upper()} here")
        if not any(node.args.get(clause) for clause in _TAIL):
            return text, columns
        alias, by = self._alias(), ""
        columns = _read_as(alias, columns)
        if order := node.args.get("order"):
            by = self._expressions(Scope()).ordering(order, partial(_result_column, columns))
        return f"select {_aliased([column.value.sql for column in columns])} from ({text}) as {alias}{by}", columns

    def _values(self, node: exp.Values, scope: Scope) -> Translated:
        require_only(node, "expressions", "alias", *_TAIL)
        rows = [[self._expressions(scope).value(cell) for cell in row.expressions] for row in node.expressions]
        typed = [unified(cells, "VALUES") for cells in _transposed(rows, "VALUES lists must all be the same length")]
        listed = ", ".join(
            f"({', '.join(cell.sql for cell in row)})" for row in zip(*(cells for cells, _ in typed), strict=True)
        )
        columns = [Named(f"column{n}", Value(f"c{n}", kind)) for n, (_, kind) in enumerate(typed, 1)]
        return (
            f"select * from (values {listed}) as {self._alias()} ({sql.listed(column.value.sql for column in columns)})",
            columns,
        )

    def _set_operation(self, node: exp.Expr, scope: Scope) -> Translated:
        require_only(node, "this", "expression", "distinct", *_TAIL)
        word = _SET_OPERATIONS[type(node)]
        if isinstance(node, exp.Intersect) and isinstance(
            node.this, exp.Union | exp.Except
        ):  # it binds more tightly in PostgreSQL
            raise unsupported("INTERSECT after UNION or EXCEPT, without brackets")
        sides = [
            (self._alias(), *self.query(side, scope, may_be_untyped=True)) for side in (node.this, node.expression)
        ]
        values = [
            [
                each.value if each.value.type == UNKNOWN else read.value
                for each, read in zip(own, _read_as(alias, own), strict=True)
            ]
            for alias, _, own in sides
        ]
        pairs = _transposed(values, f"each {word.upper()} query must have the same number of columns")
        typed = [unified(pair, word.upper()) for pair in pairs]
        for _, kind in typed if node.args.get("distinct") or word != "union" else []:
            groupable(Value("", kind), word.upper())
        parts = []
        for n, (alias, text, _) in enumerate(sides):
            items = [pair[n].sql for pair, _ in typed]
            is_same = items == [f"{alias}.c{place + 1}" for place in range(len(items))]
            parts.append(f"({text})" if is_same else f"(select {_aliased(items)} from ({text}) as {alias})")
        columns = [Named(column.name, Value("", kind)) for column, (_, kind) in zip(sides[0][2], typed, strict=True)]
        return f" {word} {'' if node.args.get('distinct') else 'all '}".join(parts), columns

    def _select(self, node: exp.Select, scope: Scope, *, may_be_untyped: bool) -> Translated:
        require_only(node, "expressions", "from_", "joins", "where", "group", "having", "distinct", "windows", *_TAIL)
        parts = node.args
        tables = (
            f" from {self._joined(parts['from_'].this, parts.get('joins') or [], scope)}" if parts.get("from_") else ""
        )
        expressions = self._expressions(scope, node)
        given = [column for item in node.expressions for column in self._items(item, expressions)]
        if not given:
            raise unsupported("a SELECT with no columns")
        columns = [column if may_be_untyped else replace(column, value=resolved(column.value)) for column in given]
        clauses = f" where {expressions.condition(parts['where'].this, 'WHERE')}" if parts.get("where") else ""
        if group := parts.get("group"):
            require_only(group, "expressions")
            if group.args.get("all") is False:
                raise unsupported("GROUP BY DISTINCT")
            clauses += (
                f" group by {', '.join(self._grouping(each, expressions, columns) for each in group.expressions)}"
            )
        clauses += f" having {expressions.condition(parts['having'].this, 'HAVING')}" if parts.get("having") else ""
        key, distinct, order = partial(self._sort_key, expressions, columns), "", parts.get("order")
        if parts.get("distinct") and (on := parts["distinct"].args.get("on")):
            distinct = f"distinct on ({', '.join(map(key, on.expressions if isinstance(on, exp.Tuple) else [on]))}) "
        elif parts.get("distinct"):
            distinct, columns = (
                "distinct ",
                [replace(column, value=groupable(column.value, "DISTINCT")) for column in columns],
            )
            if order and not all(key(each.this).isdecimal() for each in order.expressions):
                raise SqlError("42P10", "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
        clauses += expressions.ordering(order, key) if order else ""
        return f"select {distinct}{_aliased([column.value.sql for column in columns])}{tables}{clauses}", columns

    def _items(self, item: exp.Expr, expressions: Expressions) -> list[Named]:
        star = (
            item if isinstance(item, exp.Star) else item.this if isinstance(item, exp.Column) and item.is_star else None
        )
        if not star:
            inner, value = item.unalias().unnest(), expressions.value(item.unalias())
            origin = (
                expressions.column(inner).origin if isinstance(inner, exp.Column) and value.constant is None else None
            )
            return [Named(column_name(item), value, origin=origin)]
        require_only(star)
        table, scope = name_of(item.args["table"]) if star is not item else None, expressions.scope
        if not (table in scope.tables if table else scope.tables):
            raise SqlError(
                "42P01",
                f'missing FROM-clause entry for table "{table}"' if table else "SELECT * with no tables is not valid",
            )
        return [column for column in scope.columns if (column.table == table if table else not column.is_merged)]

    def _sort_key(self, expressions: Expressions, columns: list[Named], node: exp.Expr) -> str:
        position = _position(node, columns, "ORDER BY")
        value = resolved(expressions.value(node) if position is None else columns[position].value)
        same, key = [n for n, column in enumerate(columns, 1) if column.value.sql == value.sql], comparable(value)
        return str(same[0]) if same and key == value.sql else _not_a_position(key)

    def _grouping(self, node: exp.Expr, expressions: Expressions, columns: list[Named]) -> str:
        """In GROUP BY, a name is a table's column before it is a result's."""
        if type(node) in _GROUPINGS:
            return f"{_GROUPINGS[type(node)]}({', '.join(self._grouping(each, expressions, columns) for each in node.expressions)})"
        node, scope = node.unnest() if isinstance(node, exp.Paren) else node, expressions.scope
        is_input = isinstance(node, exp.Column) and (
            node.table or scope.own(name_of(node.this)) or name_of(node.this) in scope.hidden
        )
        position = None if is_input else _position(node, columns, "GROUP BY")
        value = groupable(
            resolved(expressions.value(node) if position is None else columns[position].value), "GROUP BY"
        )
        return _not_a_position(value.sql)

    def _limits(self, node: exp.Expr) -> str:
        text = ""
        for word, clause in ((word, node.args[word]) for word in ("limit", "offset") if node.args.get(word)):
            require_only(clause, "expression", "direction", "count", "limit_options")
            require_only(clause.args.get("limit_options") or exp.Null(), "rows")
            given = (
                (clause.args.get("count") or exp.Literal.number(1))
                if isinstance(clause, exp.Fetch)
                else clause.expression
            )
            is_all = isinstance(given, exp.Var) and given.name.upper() == "ALL"
            value = NULL if is_all else resolved(self._expressions(Scope()).value(given), INT8)
            if not value.is_null:
                if (count := integer_constant(value, f"a {word.upper()}")) < 0:
                    raise SqlError("2201W", f"{word.upper()} must not be negative")
                text += f" {word} {count}"
        return text

    def _joined(self, first: exp.Expr, joins: list[exp.Join], scope: Scope) -> str:
        """Translates tables and their joins, and adds their columns to the scope."""
        text, after_comma = self._table(first, scope), False
        for join in joins:
            require_only(join, "this", "on", "using", "side", "kind")
            using = [
                name_of(each.this if isinstance(each, exp.Column) else each) for each in join.args.get("using") or []
            ]
            side, on = join.side.lower(), join.args.get("on")
            binds_otherwise = after_comma and (using or side in ("right", "full"))
            if join.kind not in ("", "INNER", "OUTER", "CROSS") or (side and not (using or on)) or binds_otherwise:
                raise unsupported("this kind of join")
            after_comma |= not (using or on or join.kind)
            before = len(scope.columns)
            table = self._table(join.this, scope)
            condition = (
                self._merge(scope, before, using, side)
                if using
                else on and self._expressions(scope).condition(on, "JOIN")
            )
            text += f" {side} join {table} on {condition}" if condition else f" cross join {table}"
        return text

    def _merge(self, scope: Scope, before: int, names: list[str], side: str) -> str:
        merged, conditions = [], []
        for name in names:
            left, right = (
                Scope(columns, hidden=scope.hidden).find(name, None)
                for columns in (scope.columns[:before], scope.columns[before:])
            )
            conditions.append(" = ".join(operators.compared("=", [left.value, right.value])))
            (one, other), kind = unified([left.value, right.value], "USING")
            value = (
                Value(f"coalesce({one.sql}, {other.sql})", kind)
                if side == "full"
                else other
                if side == "right"
                else one
            )
            merged.append(
                Named(name, value, origin=None if side == "full" else (right if side == "right" else left).origin)
            )
            scope.columns[:] = [
                replace(each, is_merged=True) if each is left or each is right else each for each in scope.columns
            ]
        scope.columns[:0] = merged
        return " and ".join(conditions)

    def _table(self, node: exp.Expr, scope: Scope) -> str:
        inner = Scope(outer=scope.outer, ctes=scope.ctes)
        if (
            isinstance(node, exp.Subquery)
            and isinstance(node.this, exp.Table | exp.Subquery)
            and node.this.args.get("joins")
            and not node.alias
        ):
            first = node.this.copy()
            text = self._joined(first, first.args.pop("joins"), inner)
            scope.columns += inner.columns
            scope.tables += inner.tables
            scope.hidden += inner.hidden
            return f"({text})"
        alias, name = self._alias(), None
        if isinstance(node, exp.Subquery | exp.Values):
            text, columns = self.query(node, inner)
            text, columns = f"({text})", _read_as(alias, columns)
        elif isinstance(node, exp.Table) and (called := call_of(node.this)):
            require_only(node, "this", "db", "alias")
            text, kind = self._series(*called)
            name = name_of(node.args["alias"].this) if node.alias else called[0]
            columns = [Named(name, Value(f"{alias}.c1", kind))]
        elif isinstance(node, exp.Table):
            require_only(node, "this", "db", "catalog", "alias")
            name = name_of(node.this)
            text, columns = self._stored(node, alias, scope)
        else:
            raise unsupported(f"{node.key.upper()} in FROM")
        name = name_of(node.args["alias"].this) if node.alias else name or alias
        if name in scope.tables:
            raise SqlError("42712", f'table name "{name}" specified more than once')
        scope.tables.append(name)
        scope.columns += [
            Named(column.name, column.value, name, origin=column.origin) for column in _renamed(columns, node)
        ]
        return f"{text} as {alias}"

    def _stored(self, node: exp.Table, alias: str, scope: Scope) -> Translated:
        *qualifiers, name = map(name_of, node.parts)
        if not qualifiers and name in scope.ctes:
            return scope.ctes[name][0], _read_as(alias, scope.ctes[name][1])
        table = self.context.tables.get(name) if qualifiers in ([], [SCHEMA], [self.context.database, SCHEMA]) else None
        if not table and name in self.context.hidden:
            hint = "Its columns are personal or cannot be traced, as `whctl docs` shows; or plain dbt has run since the last refresh."
            raise SqlError("42501", f"permission denied for table {name}", hint)
        if not table:
            raise SqlError("42P01", f'relation "{".".join([*qualifiers, name])}" does not exist')
        if table.needs_utc and self.context.about_session("current_setting", ["timezone"]) not in (
            "UTC",
            "Etc/UTC",
            "GMT",
        ):
            raise unsupported(
                f"the view {name} in this time zone, which might change its rows",
                "Make it a table, or SET TIME ZONE UTC.",
            )
        scope.hidden += self.context.hidden.get(name, [])
        columns = []
        for column in table.columns:
            stored, kind = f"{alias}.{sql.name(column.name)}", column.type
            value = Value(
                column.conversion.replace("{}", stored), kind, stored=stored if kind.name in NUMBERS else None
            )
            columns.append(Named(column.name, value, origin=(table.name, column.name)))
        return sql.name(SCHEMA, table.name), columns

    def _series(self, name: str, given: list[exp.Expr]) -> tuple[str, Type]:
        if name != "generate_series" or len(given) not in (2, 3):
            raise unsupported(f"the function {name} in FROM")
        values = list(map(self._expressions(Scope()).value, given))
        ends, kind = unified(values[:2], name)
        if kind.name not in (*INTEGERS, *MOMENTS) or (kind.name in MOMENTS and len(values) < 3):
            raise unsupported(f"generate_series of {kind.title}")
        kind = TIMESTAMPTZ if kind.name == "date" else kind
        step = [cast(value, INTERVAL if kind.name in MOMENTS else INT8).sql for value in values[2:]]
        bounds = sql.listed([*(widened(end, kind).sql for end in ends), *step])
        return f"(select cast(generate_series as {kind.in_duckdb}) as c1 from generate_series({bounds}))", kind


def _aliased(items: list[str]) -> str:
    return ", ".join(f"{item} as c{n}" for n, item in enumerate(items, 1))


def _read_as(alias: str, columns: list[Named]) -> list[Named]:
    return [
        Named(each.name, Value(f"{alias}.c{n}", each.value.type), origin=each.origin)
        for n, each in enumerate(columns, 1)
    ]


def _renamed(columns: list[Named], node: exp.Expr) -> list[Named]:
    names = [name_of(each) for each in node.args["alias"].columns] if node.args.get("alias") else []
    if len(names) > len(columns):
        raise SqlError("42P10", f"{len(names)} columns are named, and there are {len(columns)}")
    return [replace(column, name=name) for column, name in zip(columns, names, strict=False)] + columns[len(names) :]


def _transposed(rows: list[list[Value]], otherwise: str) -> list[list[Value]]:
    if len(set(map(len, rows))) != 1:
        raise SqlError("42601", otherwise)
    return list(map(list, zip(*rows, strict=True)))


def _position(node: exp.Expr, columns: list[Named], clause: str) -> int | None:
    """Returns which result column a number or a bare name stands for."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Literal):
        if node.is_string or not node.name.isdecimal() or not 0 < int(node.name) <= len(columns):
            raise SqlError("42P10", f"{clause} position {node.name[:20]} is not in select list")
        return int(node.name) - 1
    name = name_of(node.this) if isinstance(node, exp.Column) and not node.table else None
    found = {column.value.sql: n for n, column in enumerate(columns) if column.name == name}
    if len(found) > 1:
        raise SqlError("42702", f'{clause} "{name}" is ambiguous')
    return next(iter(found.values()), None)


def _result_column(columns: list[Named], node: exp.Expr) -> str:
    if (position := _position(node, columns, "ORDER BY")) is None:
        raise SqlError("42703", "ORDER BY after a set operation takes only the names of its columns")
    return comparable(columns[position].value)


def _not_a_position(text: str) -> str:
    return f"coalesce({text})" if re.fullmatch(r"\d+|'.*'|null|true|false", text, re.DOTALL) else text
