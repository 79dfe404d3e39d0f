"""Rewrites a query of the catalog for DuckDB. It may name only the catalog's tables, and the functions that are listed."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError

from whctl.serving.catalog.functions import AGGREGATES, MACROS, SAME_IN_DUCKDB
from whctl.serving.errors import SqlError, unsupported
from whctl.serving.translation.constants import array_items
from whctl.serving.translation.expressions import KEYWORDS
from whctl.serving.translation.naming import column_name
from whctl.serving.translation.parsing import name_of
from whctl.serving.translation.scopes import Context
from whctl.serving.types import INTEGERS

_SCHEMAS = ("pg_catalog", "information_schema")
_NAMED_OIDS = ("regclass", "regtype", "regnamespace")
_LOOKUPS = (
    "format_type",
    "obj_description",
    "col_description",
    "to_regclass",
    "to_regtype",
    "pg_get_keywords",
    "quote_ident",
)
VECTORS = ("indkey", "indoption", "indclass", "indcollation")
"""PostgreSQL numbers the items of these vectors from 0."""
_TYPES = {
    **dict.fromkeys(
        ("text", "varchar", "name", "char", "bpchar", "regproc", "sql_identifier", "character_data"), "varchar"
    ),
    **{
        "smallint": "smallint",
        "int2": "smallint",
        "int": "integer",
        "int4": "integer",
        "bigint": "bigint",
        "int8": "bigint",
    },
    **{
        "oid": "uinteger",
        "boolean": "boolean",
        "bool": "boolean",
        "json": "json",
        "float": "float",
        "double": "double",
    },
}
_SYNTAX = (
    exp.Cast,
    exp.Case,
    exp.If,
    exp.Connector,
    exp.Array,
    exp.Exists,
    exp.Unnest,
    exp.Substring,
    exp.Trim,
    exp.StrPosition,
)
"""What sqlglot counts as functions, although they have a syntax of their own."""


def is_about_catalog(tree: exp.Expr, tables: Collection[str]) -> bool:
    own = {*tables, *(cte.alias for cte in tree.find_all(exp.CTE))}
    named = [table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    if named:
        return any(
            each.db.lower() in _SCHEMAS or (each.name.lower().startswith("pg_") and each.name not in own)
            for each in named
        )
    return any(call.name.lower() in (*MACROS, *_LOOKUPS) for call in tree.find_all(exp.Anonymous)) or any(
        _type_name(cast.to) in _NAMED_OIDS for cast in tree.find_all(exp.Cast)
    )


class Translation:
    def __init__(
        self, context: Context, tables: Collection[str], empty: Collection[str], macros: Collection[str]
    ) -> None:
        self.context, self.tables, self.empty, self.macros = context, tables, empty, macros

    def of(self, tree: exp.Expr) -> str:
        if not isinstance(tree, exp.Query):
            raise unsupported("this statement")
        root = exp.Paren(this=tree.copy())
        for identifier in root.find_all(exp.Identifier):
            identifier.set("this", name_of(identifier))
            identifier.set("quoted", True)
        self._shown = list(_branches(root.this))
        for select in reversed(list(root.find_all(exp.Select))):
            self._name_columns(select)
            if self._has_no_rows(select):
                nothing = (
                    exp.alias_(exp.null(), item.alias_or_name or "x", quoted=True) for item in select.expressions
                )
                select.replace(exp.select(*nothing).where(exp.false()))
        for node in reversed(list(root.dfs())):  # each after its children
            if (new := self._rewritten(node)) is not node:
                node.replace(new)
        try:
            return str(root.this.sql("duckdb", comments=False))
        except SqlglotError:
            raise unsupported("this query of the catalog") from None

    def _name_columns(self, select: exp.Select) -> None:
        for item in (
            item for item in list(select.expressions) if not (isinstance(item, exp.Alias | exp.Column) or item.is_star)
        ):
            inner = item.this if isinstance(item, exp.Cast) else item
            try:
                name = inner.expression.name if isinstance(inner, exp.Dot) else column_name(item)
            except SqlError:
                name = "?column?"
            item.replace(exp.alias_(item.copy(), name, quoted=True))

    def _has_no_rows(self, select: exp.Select) -> bool:
        """Clients ask for policies, triggers and the like in SQL of every kind. Where there are none, that need not run."""
        joins = select.args.get("joins") or []
        if not select.args.get("from_") or any(join.side in ("RIGHT", "FULL") for join in joins) or select.is_star:
            return False
        calls = (call for call in select.find_all(exp.Anonymous) if call.find_ancestor(exp.Select) is select)
        if not select.args.get("group") and any(call.name.lower() in AGGREGATES for call in calls):
            return False
        required = [select.args["from_"].this, *(join.this for join in joins if not join.side)]
        is_outermost = any(select is each for each in self._shown)
        return is_outermost and any(
            isinstance(each, exp.Table) and _table_name(each) in self.empty for each in required
        )

    def _rewritten(self, node: exp.Expr) -> Any:
        match node:
            case exp.Table():
                return self._table(node)
            case exp.Column() if node.db in _SCHEMAS:
                node.set("db", None)
            case exp.Dot() if isinstance(node.this, exp.Identifier | exp.Column) and node.this.name in _SCHEMAS:
                return node.expression
            case exp.Anonymous():
                return self._call(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Parameter():
                return self._parameter(node)
            case exp.Collate():
                return node.this
            case exp.Operator() | exp.RegexpLike() | exp.RegexpILike():
                return _matching(node)
            case exp.Like() | exp.ILike() if not isinstance(node.parent, exp.Escape):
                return exp.Escape(this=node.copy(), expression=exp.Literal.string("\\"))
            case exp.Bracket() if node.this.name in VECTORS:
                return _called(
                    "list_extract",
                    node.this,
                    exp.Add(this=exp.paren(node.expressions[0]), expression=exp.Literal.number(1)),
                )
            case exp.Any() if (text := node.this.unnest()).is_string:
                node.set("this", exp.paren(_array(text.name)))
            case exp.Column() if not node.table and node.name == "user":
                return self._about_session("current_user", []) or node
            case _ if type(node) in KEYWORDS:
                return self._about_session(KEYWORDS[type(node)], []) or node
            case exp.Div() | exp.Mod() if not (node.expression.is_int and int(node.expression.name)):
                raise unsupported("division by anything but a constant, in a query of the catalog")
            case exp.Div():
                node.set("typed", False)
            case (
                exp.Into()
                | exp.DML()
                | exp.DDL()
                | exp.Command()
                | exp.Pivot()
                | exp.Lambda()
                | exp.Placeholder()
                | exp.Copy()
            ):
                raise unsupported(f"{node.key.upper()} in a query of the catalog")
            case exp.Func() if not isinstance(node, _SYNTAX):
                raise unsupported(f"{node.sql_name()} in a query of the catalog")
        return node

    def _table(self, node: exp.Table) -> exp.Expr:
        is_call = not isinstance(node.this, exp.Identifier)
        if is_call and node.this.name.startswith("whctl_") and node.alias:  # it gives one row
            return exp.select(exp.alias_(node.this, node.alias, quoted=True)).subquery(f"{node.alias}_row")
        if is_call and node.this.name != "pg_get_keywords":
            node.set("db", None)
            if (
                (alias := node.args.get("alias"))
                and not alias.columns
                and node.this.name in ("generate_series", "unnest")
            ):
                alias.set("columns", [alias.this.copy()])
            return node
        name = node.this.name if is_call else _table_name(node)
        if not node.db and name in _visible_ctes(node):
            return node
        if name == "pg_cursors":  # psycopg asks before it closes one
            self.context.is_repeatable = False
            names = exp.Array(expressions=list(map(exp.Literal.string, self.context.cursors)))
            return exp.select(exp.alias_(_called("unnest", exp.cast(names, "text[]")), "name")).subquery(
                node.alias or name
            )
        if name not in self.tables:
            if node.name in self.context.tables:
                raise unsupported("a query of both the catalog and the warehouse's tables")
            raise SqlError("42P01", f'relation "{".".join(part.name for part in node.parts)}" does not exist')
        node.set("alias", node.args.get("alias") or exp.TableAlias(this=exp.to_identifier(node.this.name, quoted=True)))
        node.set("this", exp.to_identifier(name))
        node.set("db", exp.to_identifier("main"))
        node.set("catalog", None)
        return node

    def _call(self, node: exp.Anonymous) -> exp.Expr:
        name, given = node.name.lower(), node.expressions
        if all(each.is_string for each in given) and (
            answer := self._about_session(name, [each.name for each in given])
        ):
            return answer
        if name == "generate_series" and not isinstance(node.parent, exp.Table):
            return _called("unnest", _called(name, *given))
        if name == "generate_subscripts" and given and given[0].name in VECTORS:
            return exp.paren(exp.Sub(this=_called(name, *given), expression=exp.Literal.number(1)))
        if name in self.macros or name == "json_build_object":
            return _called(f"whctl_{name}" if name in self.macros else "json_object", *given)
        if name not in (*SAME_IN_DUCKDB, "pg_get_keywords", "array", "all", "some"):
            raise SqlError("42883", f"whctl serve has no function {name} for the catalog")
        return _called(name, *given)

    def _about_session(self, name: str, arguments: list[str]) -> exp.Expr | None:
        if (text := self.context.about_session(name, arguments)) is None:
            return None
        self.context.is_repeatable = False
        return exp.Literal.string(text)

    def _cast(self, node: exp.Cast) -> Any:
        name, value = _type_name(node.to), node.this
        if name in _NAMED_OIDS:
            oid, parent = _called(f"whctl_{name}", value), node.parent
            is_shown = isinstance(parent, exp.Alias) and any(parent.parent is each for each in self._shown)
            is_text = isinstance(parent, exp.DPipe) or (
                isinstance(parent, exp.Cast) and _TYPES.get(_type_name(parent.to)) == "varchar"
            )
            return _called(f"whctl_{name}_name", oid) if is_shown or is_text else oid
        if not (kind := _TYPES.get(name.removesuffix("[]"))):
            raise unsupported(f"the type {name} in a query of the catalog")
        if kind == name == "varchar" and value.is_string:
            return value
        is_array = name.endswith("[]")
        return exp.Cast(
            this=_array(value.name) if is_array and value.is_string else value,
            to=exp.DataType.build(kind + "[]" * is_array, "duckdb"),
        )

    def _parameter(self, node: exp.Parameter) -> exp.Expr:
        if not (node.name.isdecimal() and 0 < int(node.name) <= len(self.context.parameters)):
            raise SqlError("42P02", f"there is no parameter ${node.name}")
        given = self.context.parameters[int(node.name) - 1]
        if given.text is None:
            return exp.null()
        if given.type.name in INTEGERS and re.fullmatch(r"-?[0-9]{1,18}", given.text):
            return exp.Literal.number(given.text)
        return exp.Literal.string(given.text)


def _branches(query: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(query, exp.SetOperation):
        yield from (*_branches(query.this), *_branches(query.expression))
    else:
        yield from _branches(query.this) if isinstance(query, exp.Subquery) else [query]


def _visible_ctes(node: exp.Expr) -> set[str]:
    names, above = set[str](), node
    while above.parent:
        below, above = above, above.parent
        if isinstance(above, exp.With):
            names |= {cte.alias for cte in above.expressions[: (below.index or 0) + bool(above.args.get("recursive"))]}
        elif (ctes := above.args.get("with_")) and ctes is not below:
            names |= {cte.alias for cte in ctes.expressions}
    return names


def _table_name(table: exp.Table) -> str:
    if table.db == "information_schema":
        return f"information_schema_{table.name}"
    return table.name if table.db in ("", "pg_catalog") and not table.name.startswith("information_schema_") else ""


def _type_name(kind: exp.Expr) -> str:
    if isinstance(kind, exp.DataType) and kind.this == exp.DType.ARRAY:
        return f"{_type_name(kind.expressions[0])}[]"
    text = str(
        kind.this.name if isinstance(kind.this, exp.DType) and not kind.args.get("kind") else kind.sql("postgres")
    )
    return text.lower().replace('"', "").rpartition(".")[2]


def _called(name: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(arguments))


def _array(text: str) -> exp.Expr:
    return exp.Array(
        expressions=[exp.null() if item is None else exp.Literal.string(item) for item in array_items(text)]
    )


def _matching(node: exp.Expr) -> exp.Expr:
    operator = str(node.args.get("operator") or ("~*" if isinstance(node, exp.RegexpILike) else "~")).removeprefix(
        "pg_catalog."
    )
    if operator == "=":
        return exp.EQ(this=node.this, expression=node.expression)
    if operator not in ("~", "~*", "!~", "!~*"):
        raise unsupported(f"the operator {operator}")
    found = _called("regexp_matches", node.this, node.expression, exp.Literal.string("i" if "*" in operator else "c"))
    return exp.paren(exp.Not(this=found)) if "!" in operator else found
