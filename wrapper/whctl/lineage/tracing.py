"""Finds in one query the columns that each result's value is made of, and the expressions on the way.

sqlglot resolves the names. Its own lineage() also counts what merely orders or partitions rows, and says nothing of
what it could not follow, so the walk is here.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema

from whctl.catalog.stars import Address

_BOOKKEEPING = ("_op", "_seq", "_batch_id")


@dataclass
class Traced:
    inputs: list[tuple[Address, str]] = field(default_factory=list)
    formulas: list[str] = field(default_factory=list)
    """In the order in which they are applied. Empty for a plain copy."""
    gaps: list[str] = field(default_factory=list)
    lookups: list[tuple[str, str]] = field(default_factory=list)
    """Each calendar that it is read from, and the column that was looked up there."""


class Tracer:
    def __init__(
        self, columns: Mapping[Address, Mapping[str, str]], database: str, calendars: Collection[Address] = ()
    ) -> None:
        self.database, self.calendars = database, calendars
        self.columns = columns
        nested: dict[str, Any] = {}
        for (database, schema, table), typed in columns.items():
            nested.setdefault(database, {}).setdefault(schema, {})[table] = dict.fromkeys(typed, "unknown")
        self.schema = MappingSchema(nested, dialect="duckdb", normalize=False)

    def read(self, text: str) -> "Query":
        try:
            tree = qualify(
                sqlglot.parse_one(text, dialect="duckdb"),
                dialect="duckdb",
                schema=self.schema,
                catalog=self.database,
                db="main",
                validate_qualify_columns=False,
                allow_partial_qualification=True,
                quote_identifiers=False,
            )
            return Query(traverse_scope(tree), self.columns, self.calendars)
        except (SqlglotError, RecursionError):
            return Query([], self.columns, ())


class Query:
    def __init__(
        self, scopes: list[Scope], columns: Mapping[Address, Mapping[str, str]], calendars: Collection[Address]
    ) -> None:
        self.calendars = calendars
        self.root = scopes[-1] if scopes else None
        self.scopes = {id(scope.expression): scope for scope in scopes}
        self.columns = columns

    def trace(self, name: str, index: int | None = None) -> Traced:
        """Traces one result column. `index` finds a column that the query leaves for DuckDB to name."""
        if not self.root:
            return Traced(gaps=["sqlglot cannot read its SQL"])
        walk, results = _Walk(self), _results(self.root.expression)
        is_unnamed = index is not None and name not in results and results[index : index + 1] == [f"_col_{index}"]
        walk.result(self.root, f"_col_{index}" if is_unnamed else name)
        return walk.found


class _Walk:
    def __init__(self, query: Query) -> None:
        self.query, self.found = query, Traced()
        self.seen: set[tuple[int, str]] = set()

    def result(self, scope: Scope, name: str, *, is_branch: bool = False) -> None:
        query = scope.expression
        if (id(query), name) in self.seen:
            return
        self.seen.add((id(query), name))
        if isinstance(query, exp.SetOperation):
            self._branches(query, name)
        elif isinstance(query, exp.Subquery | exp.Lateral) and id(query.this.unnest()) in self.query.scopes:
            self.result(self.query.scopes[id(query.this.unnest())], name)
        elif isinstance(query, exp.Values):
            self.found.formulas.append("a list of values in the model")
        elif isinstance(query, exp.UDTF):
            self._value(scope.parent or scope, query, name)
        elif isinstance(query, exp.Select) and name in _results(query):
            self._value(scope, query.selects[_results(query).index(name)].unalias(), name, is_branch=is_branch)
        elif _is_open(query):
            self.found.gaps.append("it selects columns by a pattern, or from something whose columns are not known")
        else:
            self.found.gaps.append(f"its SQL has no column {name}")

    def _branches(self, query: exp.SetOperation, name: str) -> None:
        own = _results(query.this)
        # The right side of EXCEPT and INTERSECT only removes rows.
        for side in [query.this, query.expression] if isinstance(query, exp.Union) else [query.this]:
            theirs, scope = _results(side), self.query.scopes[id(side.unnest())]
            if query.args.get("by_name") or side is query.this:
                if name in theirs or _is_open(side) or name not in _results(query):
                    self.result(scope, name, is_branch=True)
            elif _is_open(query) or len(own) != len(theirs) or len(set(theirs)) != len(theirs):
                self._by_position(scope, own, name)
            elif name in own:
                self.result(scope, theirs[own.index(name)], is_branch=True)

    def _by_position(self, scope: Scope, own: list[str], name: str) -> None:
        """Traces a column of a union's branch by position, since a branch may give two columns one name."""
        query = scope.expression
        if isinstance(query, exp.Select) and not _is_open(query) and len(query.selects) == len(own) and name in own:
            self._value(scope, query.selects[own.index(name)].unalias(), name, is_branch=True)
        else:
            self.found.gaps.append("the columns of a union cannot be lined up")

    def _value(self, scope: Scope, value: Any, name: str, *, is_branch: bool = False) -> None:
        value = value.unnest() if isinstance(value, exp.Paren) else value
        if isinstance(value, exp.Column):
            return self._column(scope, value)
        if is_branch and isinstance(value.this if isinstance(value, exp.Cast) else value, exp.Null):
            return None
        for part in _operands(value):
            if isinstance(part, exp.Column):
                if part.name not in _BOOKKEEPING:
                    self._column(scope, part)
            elif inner := self.query.scopes.get(id(part)):
                for result in _results(part):
                    self.result(inner, result)
            else:
                self.found.gaps.append("it uses whole rows, or columns chosen by a pattern")
        if not (scope.is_subquery and scope.parent):  # a subquery is shown within the expression that holds it
            named = "" if name.startswith("_col_") or isinstance(value, exp.Literal) else f"{name} = "
            self.found.formulas.append(f"{named}{_as_written(value)}{' in one branch of a union' * is_branch}")
        return None

    def _column(self, scope: Scope, column: exp.Column) -> None:
        holder: Scope | None = scope
        while holder and column.table not in holder.sources:
            holder = holder.parent
        source = holder.sources[column.table] if holder and column.table else None
        if source is None or (holder and holder.pivots):
            self.found.gaps.append(f"it is not clear which table {column.name} is from")
        elif isinstance(source, Scope):
            self.result(source, column.name)
        elif not isinstance(source.this, exp.Identifier):
            self.found.gaps.append(f"{column.name} comes from a table function")
        else:
            address = (source.catalog, source.db, source.name)
            # `from t as x (a, b)` renames by position.
            renamed = dict(zip(source.alias_column_names, self.query.columns.get(address, ()), strict=False))
            self.found.inputs.append((address, renamed.get(column.name, column.name)))
            if holder and address in self.query.calendars:
                self._looked_up(holder, column.table, source.name)

    def _looked_up(self, scope: Scope, alias: str, calendar: str) -> None:
        """A calendar has no source. What it gives is computed from the value that it is joined by."""
        query = scope.expression
        if (id(query), f" {alias}") in self.seen:
            return
        self.seen.add((id(query), f" {alias}"))
        conditions = [*(join.args.get("on") for join in query.args.get("joins") or []), query.args.get("where")]
        for equal in (each for condition in conditions if condition for each in condition.find_all(exp.EQ)):
            for own, other in ((equal.this, equal.expression), (equal.expression, equal.this)):
                if isinstance(own, exp.Column) and own.table == alias and equal.find_ancestor(exp.Select) is query:
                    for column in (each for each in other.find_all(exp.Column) if each.table != alias):
                        self._column(scope, column)
                        self.found.lookups.append((calendar, column.name))


def _results(query: Any) -> list[str]:
    query = query.unnest()
    if isinstance(query, exp.SetOperation):
        left = _results(query.this)
        return left + [name for name in _results(query.expression) if query.args.get("by_name") and name not in left]
    return [select.alias_or_name for select in getattr(query, "selects", [])]


def _is_open(query: Any) -> bool:
    """Returns whether some of the query's columns are not listed by name, as with `*`."""
    query = query.unnest()
    if isinstance(query, exp.SetOperation):
        return _is_open(query.this) or _is_open(query.expression)
    return not isinstance(query, exp.Select) or any(one.is_star or one.find(exp.Columns) for one in query.selects)


def _operands(value: Any) -> Iterator[Any]:
    """Yields the columns and subqueries that a value is computed from, but not those that only order or partition."""
    if isinstance(value, exp.Column | exp.Select | exp.SetOperation | exp.Columns | exp.TableColumn | exp.Star):
        yield value
    elif isinstance(value, exp.Window | exp.Order | exp.ArgMax | exp.ArgMin):
        yield from _operands(value.this)
    elif value is not None and not (isinstance(value, exp.Count) and isinstance(value.this, exp.Star)):
        for part in value.iter_expressions():
            yield from _operands(part)


def _as_written(value: Any) -> str:
    """Returns an expression's SQL without table aliases, which mean nothing outside the query.

    They stay if they tell two columns apart.
    """
    value = value.copy()
    columns = list(value.find_all(exp.Column))
    if len({column.name for column in columns}) == len({(column.table, column.name) for column in columns}):
        for column in columns:
            column.set("table", None)
    if isinstance(value, exp.UDTF):
        value.set("alias", None)
    return str(
        value.sql("duckdb", normalize_functions="lower", comments=False, unsupported_level=sqlglot.ErrorLevel.IGNORE)
    )
