"""Translates an expression, node by node."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from whctl.serving.errors import SqlError, unsupported
from whctl.serving.tables import SCHEMA
from whctl.serving.translation import aggregates, functions, operators
from whctl.serving.translation.constants import array_items
from whctl.serving.translation.parsing import call_of, name_of, require_only
from whctl.serving.translation.scopes import Context, Named, Scope
from whctl.serving.translation.values import (
    NULL,
    TEXTS,
    Value,
    as_numeric,
    cast,
    checked,
    comparable,
    constant,
    groupable,
    integer_constant,
    resolved,
    unified,
)
from whctl.serving.types import (
    BOOL,
    DATE,
    INT4,
    INT8,
    MOST_DIGITS,
    NUMBERS,
    TEXT,
    TIMESTAMP,
    TIMESTAMPTZ,
    UNKNOWN,
    Type,
)

Subquery = Callable[[exp.Expr, Scope], tuple[str, list[Named]]]

_LONGEST_TRANSLATION = 4_000_000
"""Some functions repeat their arguments, so a short query could grow without bound."""
_ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.Pow: "^"}
_COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_COMPARISONS |= {exp.NullSafeEQ: "is not distinct from", exp.NullSafeNEQ: "is distinct from"}
KEYWORDS: dict[type, str] = {
    exp.CurrentUser: "current_user",
    exp.SessionUser: "session_user",
    exp.CurrentRole: "current_user",
}
KEYWORDS |= {exp.CurrentSchema: "current_schema", exp.CurrentCatalog: "current_database"}
_CLOCKS: dict[type, Type] = {exp.CurrentDate: DATE, exp.CurrentTimestamp: TIMESTAMPTZ, exp.Localtimestamp: TIMESTAMP}
_TYPES = {
    **{
        "BOOLEAN": "bool",
        "SMALLINT": "int2",
        "INT": "int4",
        "BIGINT": "int8",
        "DECIMAL": "numeric",
        "FLOAT": "float4",
        "DOUBLE": "float8",
    },
    **{
        "TEXT": "text",
        "VARCHAR": "varchar",
        "DATE": "date",
        "TIME": "time",
        "TIMESTAMP": "timestamp",
        "TIMESTAMPTZ": "timestamptz",
    },
    **{"INTERVAL": "interval", "UUID": "uuid", "VARBINARY": "bytea", "NAME": "text"},
}
_NO_ARRAYS = "an array anywhere but in = ANY or <> ALL"


def type_name(node: exp.Expr) -> str:
    if not (isinstance(node, exp.DataType) and isinstance(node.this, exp.DType) and node.this.name in _TYPES):
        raise unsupported(f"the type {node.sql('postgres').lower()}")
    return _TYPES[node.this.name]


def trim_name(node: exp.Trim) -> str:
    return {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(str(node.args.get("position")).upper(), "btrim")


class Expressions:
    """A node of sqlglot's class `Name` is translated by the method `_on_name`, and is refused if there is none."""

    def __init__(
        self, context: Context, scope: Scope, subquery: Subquery, windows: Mapping[str, exp.Window] | None = None
    ) -> None:
        self.context, self.scope, self.subquery, self.windows = context, scope, subquery, windows or {}

    def value(self, node: Any) -> Value:
        kind = type(node)
        if kind in _ARITHMETIC:
            value = operators.arithmetic(_ARITHMETIC[kind], self.value(node.this), self.value(node.expression))
        elif kind in _COMPARISONS:
            value = self._comparison(_COMPARISONS[kind], node)
        elif kind in KEYWORDS:
            value = self._function(KEYWORDS[kind], [])
        elif kind in _CLOCKS:
            require_only(node)
            value = cast(self._function("now", []), _CLOCKS[kind])
        elif isinstance(node, exp.Window | exp.Filter | exp.WithinGroup | exp.Anonymous | exp.Dot):
            value = self._call(node)
        elif method := getattr(self, f"_on_{kind.__name__.lower()}", None):
            value = method(node)
        else:
            raise unsupported(
                f"the expression {node.sql('postgres')[:60]}" if isinstance(node, exp.Expr) else "this expression"
            )
        if len(value.sql) > _LONGEST_TRANSLATION:
            raise SqlError("54001", "the query is too complex")
        return value

    def column(self, node: exp.Column) -> Named:
        *qualifiers, name = map(name_of, node.parts)
        if qualifiers[:-1] not in ([], [SCHEMA], [self.context.database, SCHEMA]):
            raise SqlError("42P01", f'missing FROM-clause entry for table "{qualifiers[-1]}"')
        return self.scope.find(name, qualifiers[-1] if qualifiers else None)

    def condition(self, node: exp.Expr, where: str) -> str:
        return operators.condition(self.value(node), where)

    def ordering(self, order: exp.Expr, key: Callable[[exp.Expr], str] | None = None) -> str:
        """PostgreSQL sorts nulls as if they were the greatest values."""
        terms = []
        for item in order.expressions:
            require_only(item, "this", "desc", "nulls_first")
            value = key(item.this) if key else comparable(resolved(self.value(item.this)))
            direction, nulls = (
                "desc" if item.args.get("desc") else "asc",
                "first" if item.args.get("nulls_first") else "last",
            )
            terms.append(f"{value} {direction} nulls {nulls}")
        return f" order by {', '.join(terms)}"

    def _on_column(self, node: exp.Column) -> Value:
        if not node.table and not node.this.args.get("quoted") and node.name.lower() == "user":
            return self._function("current_user", [])
        return self.column(node).value

    def _on_paren(self, node: exp.Paren) -> Value:
        return self.value(node.this)

    def _on_null(self, _: exp.Null) -> Value:
        return NULL

    def _on_boolean(self, node: exp.Boolean) -> Value:
        return constant(str(node.this), BOOL)

    def _on_literal(self, node: exp.Literal) -> Value:
        text = node.name
        if node.is_string:
            return constant(text, UNKNOWN)
        is_whole = text.isdecimal() and len(text) < 20 and int(text) < 2**63
        return constant(text, (INT4 if int(text) < 2**31 else INT8) if is_whole else Type("numeric"))

    def _on_rawstring(self, node: exp.Expr) -> Value:
        return constant(node.name, UNKNOWN)

    _on_bytestring = _on_rawstring

    def _on_parameter(self, node: exp.Parameter) -> Value:
        position = self._position(node)
        given = self.context.parameters[position]
        kind = self.context.inferred.get(position, UNKNOWN) if given.type == UNKNOWN else given.type
        if kind.name.endswith("[]"):
            raise unsupported(_NO_ARRAYS)
        on_typed = partial(self.context.inferred.__setitem__, position) if kind == UNKNOWN else None
        return replace(constant(given.text, kind), on_typed=on_typed, is_unbound=not given.is_bound)

    def _position(self, node: exp.Parameter) -> int:
        if not (node.name.isdecimal() and 0 < int(node.name) <= len(self.context.parameters)):
            raise SqlError("42P02", f"there is no parameter ${node.name}")
        return int(node.name) - 1

    def _on_neg(self, node: exp.Neg) -> Value:
        return operators.negated(self.value(node.this))

    def _on_not(self, node: exp.Not) -> Value:
        return Value(f"(not {self.condition(node.this, 'NOT')})", BOOL)

    def _on_and(self, node: exp.And | exp.Or) -> Value:
        parts = [self.condition(part, node.key.upper()) for part in node.flatten(unnest=False)]
        return Value(f"({f' {node.key} '.join(parts)})", BOOL)

    _on_or = _on_and

    def _on_is(self, node: exp.Is) -> Value:
        if not isinstance(node.expression, exp.Null | exp.Boolean):
            raise unsupported("this form of IS")
        is_null = isinstance(node.expression, exp.Null)
        value = resolved(self.value(node.this)).sql if is_null else self.condition(node.this, "IS")
        test = "is null" if is_null else f"is not distinct from {str(node.expression.this).lower()}"
        return Value(f"(not ({value} {test}))" if node.args.get("negate") else f"({value} {test})", BOOL)

    def _on_dpipe(self, node: exp.DPipe) -> Value:
        return operators.concatenated(self.value(node.this), self.value(node.expression))

    def _on_between(self, node: exp.Between) -> Value:
        require_only(node, "this", "low", "high")
        value, bounds = self.value(node.this), ((">=", node.args["low"]), ("<=", node.args["high"]))
        tests = (f" {sign} ".join(operators.compared(sign, [value, self.value(bound)])) for sign, bound in bounds)
        return Value(f"({' and '.join(tests)})", BOOL)

    def _on_in(self, node: exp.In) -> Value:
        require_only(node, "this", "expressions", "query")
        if query := node.args.get("query"):
            return self._among_rows(self.value(node.this), "in", query)
        if not node.expressions:
            raise SqlError("42601", "syntax error: IN has no values")
        value, items = self.value(node.this), list(map(self.value, node.expressions))
        if (
            value.type.name == "float4" and items[1:]
        ):  # PostgreSQL takes a list for reals, and a single value for a double
            if any(item.constant is None and not item.is_null for item in items):
                raise unsupported("a real IN a list that is not of constants")
            items = unified([value, *items], "IN")[0][1:]
        return self._among(value, items)

    def _on_like(self, node: exp.Expr, escape: Value | None = None) -> Value:
        value = operators.like(node.key, self.value(node.this), self.value(node.expression), escape)
        return Value(f"(not {value.sql})", BOOL) if node.args.get("negate") else value

    _on_ilike = _on_like

    def _on_escape(self, node: exp.Escape) -> Value:
        if not isinstance(node.this, exp.Like | exp.ILike):
            raise unsupported("this use of ESCAPE")
        return self._on_like(node.this, self.value(node.expression))

    def _on_regexplike(self, node: exp.Expr) -> Value:
        require_only(node, "this", "expression")
        return operators.matches(
            self.value(node.this), self.value(node.expression), "si" if isinstance(node, exp.RegexpILike) else "s"
        )

    _on_regexpilike = _on_regexplike

    def _on_case(self, node: exp.Case) -> Value:
        subject, branches = node.this and resolved(self.value(node.this)), node.args["ifs"]
        tests = [
            " = ".join(operators.compared("=", [subject, self.value(each.this)]))
            if subject
            else self.condition(each.this, "CASE")
            for each in branches
        ]
        default = self.value(node.args["default"]) if node.args.get("default") else NULL
        values, kind = unified([*(self.value(each.args["true"]) for each in branches), default], "CASE")
        whens = " ".join(f"when {test} then {value.sql}" for test, value in zip(tests, values, strict=False))
        return Value(f"case {whens} else {values[-1].sql} end", kind)

    def _on_cast(self, node: exp.Cast) -> Value:
        require_only(node, "this", "to")
        value, name = self.value(node.this), type_name(node.to)
        sizes = [int(each.name) for each in node.to.expressions if each.name.isdecimal()]
        sizes = [] if name in ("time", "timestamp", "timestamptz") and sizes == [6] else sizes
        if not all(each.name.isdecimal() for each in node.to.expressions) or (
            sizes and name not in ("numeric", "varchar")
        ):
            raise unsupported(f"the type {node.to.sql('postgres').lower()}")
        if name == "numeric":
            return _as_numeric(value, *([*sizes, 0][:2] if sizes else []))
        value = cast(value, Type(name))
        return Value(f"left({value.sql}, {sizes[0]})", value.type) if sizes else value

    def _on_extract(self, node: exp.Extract) -> Value:
        return functions.call("extract", [constant(node.this.name, TEXT), self.value(node.expression)])

    def _on_substring(self, node: exp.Substring) -> Value:
        require_only(node, "this", "start", "length")
        given = [self.value(node.args[part]) for part in ("this", "start", "length") if node.args.get(part)]
        if any(value.type == UNKNOWN for value in given[1:]):  # PostgreSQL would take it for a pattern
            raise unsupported("substring with a pattern, or with a position of unknown type")
        return functions.call("substring", given)

    def _on_trim(self, node: exp.Trim) -> Value:
        require_only(node, "this", "expression", "position")
        return functions.call(trim_name(node), [self.value(part) for part in (node.this, node.expression) if part])

    def _on_strposition(self, node: exp.StrPosition) -> Value:
        require_only(node, "this", "substr")
        return functions.call("strpos", [self.value(node.this), self.value(node.args["substr"])])

    def _on_attimezone(self, node: exp.AtTimeZone) -> Value:
        return functions.call("timezone", [self.value(node.args["zone"]), self.value(node.this)])

    def _on_collate(self, node: exp.Collate) -> Value:
        if node.expression.name != "default":
            raise unsupported("COLLATE")
        return operators.text_of(self.value(node.this), "COLLATE")

    def _on_exists(self, node: exp.Exists) -> Value:
        return Value(f"exists ({self.subquery(node.this, self.scope)[0]})", BOOL)

    def _on_subquery(self, node: exp.Expr) -> Value:
        text, columns = self.subquery(node, self.scope)
        if len(columns) != 1:
            raise SqlError("42601", "subquery must return only one column")
        return Value(f"({text})", columns[0].value.type)

    def _comparison(self, operator: str, node: exp.Expr) -> Value:
        left, right = self.value(node.this), node.expression
        called = call_of(right)
        if not (
            isinstance(right, exp.Any | exp.All) or (called and called[0] in ("all", "some") and len(called[1]) == 1)
        ):
            return Value(f"({f' {operator} '.join(operators.compared(operator, [left, self.value(right)]))})", BOOL)
        is_all, inside = (
            isinstance(right, exp.All) or bool(called and called[0] == "all"),
            called[1][0] if called else right.this,
        )
        if isinstance(inside, exp.Query):
            return self._among_rows(left, f"{operator} {'all' if is_all else 'any'}", inside)
        if operator != ("<>" if is_all else "="):
            raise unsupported(_NO_ARRAYS)
        found = self._among(left, self._items(inside.unnest(), left.type))
        return Value(f"(not {found.sql})", BOOL) if is_all else found

    def _items(self, array: exp.Expr, kind: Type) -> list[Value]:
        if isinstance(array, exp.Cast) and array.to.this == exp.DType.ARRAY:
            kind = Type(type_name(array.to.expressions[0]))
            return [
                item if kind.name == "numeric" else cast(item, kind) for item in self._items(array.this.unnest(), kind)
            ]
        if isinstance(array, exp.Array):
            return unified(list(map(self.value, array.expressions)), "ARRAY")[0]
        text, kind = array.name if array.is_string else None, resolved(NULL, kind).type
        if isinstance(array, exp.Parameter):
            given = self.context.parameters[self._position(array)]
            kind = kind if given.type == UNKNOWN else Type(given.type.name.removesuffix("[]"))
            self.context.inferred[self._position(array)], text = Type(f"{kind.name}[]"), given.text or "{NULL}"
        if text is None:
            raise unsupported("this kind of array")
        return [constant(item, kind) for item in array_items(text)]

    def _among(self, value: Value, items: Sequence[Value]) -> Value:
        first, *others = operators.compared("=", [value, *items])
        return Value(f"({first} in ({', '.join(others)}))" if items else "false", BOOL)

    def _among_rows(self, value: Value, operator: str, query: exp.Expr) -> Value:
        rows, alias = self._on_subquery(query), f"t{next(self.context.numbers)}"
        one, other = operators.compared(operator, [value, Value(f"{alias}.c1", rows.type)])
        return Value(
            f"({one} {operator} {rows.sql if other == f'{alias}.c1' else f'(select {other} from {rows.sql} as {alias})'})",
            BOOL,
        )

    def _call(self, node: exp.Expr) -> Value:
        over = where = order = ""
        within: list[Value] = []
        if isinstance(node, exp.Window):
            over, node = f" over ({self._window(node).strip()})", node.this
        if isinstance(node, exp.Filter):
            where, node = f" filter (where {self.condition(node.expression.this, 'FILTER')})", node.this
        if isinstance(node, exp.WithinGroup):
            if len(terms := node.expression.expressions) != 1 or terms[0].args.get("desc"):
                raise unsupported("WITHIN GROUP with anything but one value, ascending")
            within, node = [resolved(self.value(terms[0].this))], node.this
        if not (called := call_of(node)):
            raise unsupported(f"the expression {node.sql('postgres')[:60]}")
        name, given = called
        if name == "grouping":
            return Value(f"cast(grouping({', '.join(self.value(each).sql for each in given)}) as integer)", INT4)
        if name not in aggregates.NAMES:
            if over or where or within:
                raise SqlError("42809", f"{name} is not an aggregate or window function that whctl serve has")
            return self._function(name, list(map(self.value, given)))
        if given and isinstance(given[-1], exp.Order):
            order, given = self.ordering(given[-1]), [*given[:-1], given[-1].this]
        is_distinct = bool(given) and isinstance(given[0], exp.Distinct)
        given = [*given[0].expressions, *given[1:]] if is_distinct else given
        if (
            name == "count"
            and is_distinct
            and len(given) == 1
            and isinstance(given[0], exp.Tuple)
            and not (order or over)
        ):
            parts = (groupable(resolved(self.value(each)), "DISTINCT").sql for each in given[0].expressions)
            return Value(f"count(distinct row({', '.join(parts)})){where}", INT8)
        if (name in aggregates.ORDERED_SETS) != bool(within) or (is_distinct and over):
            raise unsupported(f"this form of {name}")
        values = (
            []
            if name == "count" and len(given) == 1 and isinstance(given[0], exp.Star)
            else list(map(self.value, given))
        )
        return aggregates.aggregate(aggregates.Call(name, values + within, is_distinct, order, where + over))

    def _function(self, name: str, arguments: list[Value]) -> Value:
        context, texts = self.context, [each.constant for each in arguments if each.constant is not None]
        if name in ("now", "transaction_timestamp") and not arguments:
            context.is_repeatable = False
            return constant(context.now.isoformat(" "), TIMESTAMPTZ)
        if len(texts) == len(arguments) and (text := context.about_session(name, texts)) is not None:
            context.is_repeatable = False
            return constant(text, INT4 if name == "pg_backend_pid" else BOOL if name == "pg_is_in_recovery" else TEXT)
        return functions.call(name, arguments)

    def _window(self, node: exp.Window) -> str:
        require_only(node, "this", "partition_by", "order", "spec", "alias", "over")
        parts, seen = dict(node.args), set[str]()
        while alias := parts.pop("alias", None):
            if (name := name_of(alias)) not in self.windows or name in seen:
                raise SqlError("42704", f'window "{name}" does not exist')
            seen.add(name)
            parts = self.windows[name].args | {key: value for key, value in parts.items() if value}
        keys = [groupable(resolved(self.value(each)), "PARTITION BY").sql for each in parts.get("partition_by") or []]
        text = (f"partition by {', '.join(keys)}" if keys else "") + (
            self.ordering(parts["order"]) if parts.get("order") else ""
        )
        if spec := parts.get("spec"):
            require_only(spec, "kind", "start", "start_side", "end", "end_side")
            start, end = (self._bound(spec.args.get(side), spec.args.get(f"{side}_side")) for side in ("start", "end"))
            if (kind := str(spec.args["kind"]).lower()) not in ("rows", "range", "groups"):
                raise unsupported("this frame")
            text += f" {kind} between {start} and {end}"
        return text

    def _bound(self, size: Any, side: str | None) -> str:
        if size is None or str(size).upper() == "CURRENT ROW":
            return "current row"
        if str(side).lower() not in ("preceding", "following"):
            raise SqlError("42601", "syntax error in a frame")
        value = None if isinstance(size, str) else self.value(size)
        distance = (
            "unbounded"
            if not value
            else value.sql
            if value.type.name == "interval"
            else integer_constant(value, "a frame's size")
        )
        if isinstance(distance, int) and distance < 0:
            raise SqlError("22013", "a frame's offset must not be negative")
        return f"{distance} {str(side).lower()}"


def _as_numeric(value: Value, precision: int = MOST_DIGITS, scale: int | None = None) -> Value:
    kind = Type("numeric", min(precision, MOST_DIGITS), scale)
    if scale is not None and not (scale <= kind.precision and precision > 0):
        raise unsupported(f"numeric({precision}, {scale})")
    if value.type.name in TEXTS and value.constant is None:
        text = checked(value, kind)
        exact = f"whctl_exact(whctl_matching({text}, '[^eE]*', 'value out of range'))"
        return Value(exact if scale is None else f"cast({text} as {kind.in_duckdb})", kind)
    value = constant(value.constant, kind) if value.type.name in TEXTS else resolved(value, kind)
    if value.type.name not in NUMBERS:
        raise SqlError("42846", f"cannot cast type {value.type.title} to numeric")
    return as_numeric(value, scale, kind.precision)
