"""Takes out of a query the subqueries that only select, join and filter, and the schemas before its columns' names.

Tools wrap tables in such subqueries. Without them the query means the same, and its SELECT is seen to read a star.
"""

from dataclasses import dataclass

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from whctl.analysis.functions import Functions
from whctl.catalog.graph import Graph
from whctl.common import sql
from whctl.navigator.joins import star_of, tables_of
from whctl.navigator.marking import Edit, Marked, NotProvable

_MOST_STEPS = 12
_PLAIN = {"expressions", "from_", "joins", "where"}
_SET_OPERATIONS = (TokenType.UNION, TokenType.EXCEPT, TokenType.INTERSECT)
_CLAUSES = (
    *(TokenType.SELECT, TokenType.FROM, TokenType.WHERE, TokenType.GROUP_BY, TokenType.HAVING, TokenType.WINDOW),
    *(TokenType.QUALIFY, TokenType.ORDER_BY, TokenType.LIMIT, TokenType.OFFSET, TokenType.FETCH, TokenType.SEMICOLON),
    *_SET_OPERATIONS,
)
_OF_WHOLE_ROWS = (exp.Columns, exp.Lambda, exp.PositionalColumn, exp.TableColumn, exp.Lateral)
_OPAQUE = (exp.Window, exp.Select, exp.Explode, exp.Unnest, exp.UDTF, *_OF_WHOLE_ROWS)

Clauses = dict[TokenType, tuple[int, int]]
"""The first and last token of each clause of a SELECT, without its keyword."""


def simplified(marked: Marked, catalog: Graph, functions: Functions) -> Marked:
    for step in range(_MOST_STEPS):
        edits = (
            _without_schemas(marked, catalog)
            or _with_a_cte_in_place(marked)
            or _with_a_subquery_merged(marked, catalog, step)
        )
        if not edits:
            break
        marked = Marked(marked.edited(edits), functions)
    return marked


def _without_schemas(marked: Marked, catalog: Graph) -> list[Edit]:
    edits = []
    for column in (column for column in marked.tree.find_all(exp.Column) if column.db and not column.is_star):
        select, star = column.find_ancestor(exp.Select), catalog.find(*(part.name for part in column.parts[:-1]))
        named = [
            table
            for table in (tables_of(select) if select else [])
            if table.alias_or_name.lower() == column.table.lower()
        ]
        if star and len(named) == 1 and not named[0].alias and star_of(named[0], catalog) is star:
            edits.append((column.parts[0].meta["start"], column.parts[-2].meta["start"], ""))
    return edits


def _with_a_cte_in_place(marked: Marked) -> list[Edit]:
    ctes = list(marked.tree.find_all(exp.CTE))
    names = [cte.alias.lower() for cte in ctes]
    for cte in (cte for cte in ctes if cte.parent is marked.tree.args.get("with_") and not cte.alias_column_names):
        tables = list(cte.this.find_all(exp.Table))
        is_alone = names.count(cte.alias.lower()) == 1 and all(
            table.db or table.name.lower() not in names for table in tables
        )
        if not (is_alone and tables and _is_plain(cte.this, marked)):
            continue
        first, last = marked.brackets_around(_start_of(tables_of(cte.this)[0]))
        body = marked.text[marked.tokens[first].start : marked.tokens[last].end + 1]
        uses = [
            table
            for table in marked.tree.find_all(exp.Table)
            if not table.db and table.name.lower() == cte.alias.lower()
        ]
        if edits := [
            (
                table.this.meta["start"],
                table.this.meta["end"] + 1,
                body + ("" if table.alias else f" as {sql.name(table.name)}"),
            )
            for table in uses
            if table.this.meta["start"] > marked.tokens[last].end
        ]:
            return edits
    return []


def _with_a_subquery_merged(marked: Marked, catalog: Graph, step: int) -> list[Edit]:
    for select in reversed(list(marked.tree.find_all(exp.Select))):
        for place, source in enumerate(tables_of(select)):
            if isinstance(source, exp.Subquery) and _is_plain(source.this, marked) and not source.alias_column_names:
                try:
                    return _Merge(marked, catalog, select, source, place, step).edits()
                except NotProvable:
                    continue
    return []


def _is_plain(select: exp.Expr, marked: Marked) -> bool:
    if not isinstance(select, exp.Select) or not select.args.get("from_") or _parts_of(select) - _PLAIN:
        return False
    inside = [node for child in select.iter_expressions() for node in child.walk()]
    return not any(isinstance(node, _OPAQUE) or marked.is_aggregate(node) for node in inside)


def _parts_of(node: exp.Expr) -> set[str]:
    return {name for name, value in node.args.items() if value}


def _start_of(node: exp.Expr) -> int:
    """Returns the position of the first name or constant in a node."""
    if not (starts := [each.meta["start"] for each in node.walk() if "start" in each.meta]):
        raise NotProvable("a part of it cannot be found in its text")
    return int(min(starts))


def _span(column: exp.Column) -> tuple[int, int]:
    return column.parts[0].meta["start"], column.parts[-1].meta["end"] + 1


def _ancestors(node: exp.Expr) -> list[exp.Expr]:
    """Lists them up to the clause of a SELECT."""
    return [node.parent, *_ancestors(node.parent)] if node.parent and not isinstance(node.parent, exp.Select) else []


def _clauses(marked: Marked, opening: int, closing: int, around: int = 0) -> Clauses:
    """Finds those of the SELECT between two brackets. Of several, it is the one that has the token `around`."""
    found: Clauses = {}
    kind, start = TokenType.WITH, opening + 1
    for index in [*marked.top_level(opening, closing), closing]:
        token = marked.tokens[index].token_type if index < closing else TokenType.SEMICOLON
        if token in _CLAUSES and not (
            token == TokenType.FROM and marked.tokens[index - 1].token_type == TokenType.DISTINCT
        ):
            found[kind], kind, start = (start, index - 1), token, index + 1
            if token in _SET_OPERATIONS:
                if index > around:
                    break
                found = {}
    return found


@dataclass(frozen=True)
class _Table:
    alias: str
    columns: list[str]


class _Merge:
    """Merges one subquery into the SELECT that reads it. Every column that is moved gets its table's name, so none is captured."""

    def __init__(
        self, marked: Marked, catalog: Graph, select: exp.Select, source: exp.Subquery, place: int, step: int
    ) -> None:
        self.marked, self.catalog, self.select, self.source, self.inner = marked, catalog, select, source, source.this
        joins = [*(select.args.get("joins") or []), *(self.inner.args.get("joins") or [])]
        if any(
            join.side not in ("", "LEFT") or join.method or join.kind not in ("", "INNER", "CROSS", "OUTER")
            for join in joins
        ):
            raise NotProvable("it has a join that is not understood")
        self.is_optional = place > 0 and select.args["joins"][place - 1].side == "LEFT"
        if (place and self.inner.args.get("joins")) or (self.is_optional and self.inner.args.get("where")):
            raise NotProvable("the subquery cannot be moved")
        if _parts_of(source) - {"this", "alias"}:
            raise NotProvable("the subquery is sampled or pivoted")
        self.using = {
            each.name.lower() for join in select.args.get("joins") or [] for each in join.args.get("using") or []
        }
        self.tables = [self._table(node) for node in tables_of(self.inner)]
        self.aliases = {table.alias: sql.name(f"whctl {step} {n}") for n, table in enumerate(self.tables)}
        self.others = [self._table(node) for node in tables_of(select) if node is not source]
        self.first, self.last = marked.brackets_around(_start_of(tables_of(self.inner)[0]))
        self.renaming = [self._qualified(column) for column in self.inner.find_all(exp.Column) if not column.is_star]
        for node, table in zip(tables_of(self.inner), self.tables, strict=True):
            name, alias = node.args["alias"].this if node.alias else node.this, self.aliases[table.alias]
            start, end = name.meta["start"], name.meta["end"] + 1
            self.renaming.append((start, end, alias) if node.alias else (end, end, f" as {alias}"))

    def edits(self) -> list[Edit]:
        marked, tokens, clauses = self.marked, self.marked.tokens, _clauses(self.marked, self.first, self.last)
        outputs, alias = self._outputs(clauses), self.source.args.get("alias")
        end = alias.this.meta["end"] + 1 if alias else tokens[self.last].end + 1
        edits = [(tokens[self.first].start, end, self._text(*clauses[TokenType.FROM])), *self._outer_columns(outputs)]
        for name in self.using:
            is_inside = any(name in table.columns for table in self.tables)
            if is_inside != (name in outputs) or (is_inside and not outputs[name].endswith(f".{sql.name(name)}")):
                raise NotProvable("it joins on a name that the subquery changes")
        if TokenType.WHERE not in clauses:
            return edits
        condition = self._text(*clauses[TokenType.WHERE])
        outer = _clauses(marked, *marked.brackets_around(tokens[self.first].start), around=self.first)
        first, last = outer.get(TokenType.WHERE) or outer[TokenType.FROM]
        start, end = tokens[first].start, tokens[last].end + 1
        if TokenType.WHERE in outer:
            return [*edits, (start, start, f" ({condition}) and ("), (end, end, ")")]
        return [*edits, (end, end, f" where {condition}")]

    def _table(self, node: exp.Expr) -> _Table:
        is_beside = (
            isinstance(node, exp.Subquery) and isinstance(node.this, exp.Select) and node.parent_select is self.select
        )
        if is_beside and not node.alias_column_names:
            inside = [star_of(table, self.catalog) for table in tables_of(node.this)] if node.this.is_star else []
            if None in inside:
                raise NotProvable("its columns are not known")
            starred = [name for star in inside if star for name in star.columns]
            return _Table(node.alias.lower(), [*starred, *map(str.lower, node.this.named_selects)])
        star = star_of(node, self.catalog)
        if not star or node.alias_column_names or _parts_of(node) - {"this", "db", "catalog", "alias"}:
            raise NotProvable("it reads something that is not a star")
        return _Table(node.alias_or_name.lower(), list(star.columns))

    def _qualified(self, column: exp.Column) -> Edit:
        name = column.name.lower()
        owners = [table for table in self.tables if name in table.columns and column.table.lower() in ("", table.alias)]
        if not owners or column.db:
            raise NotProvable("a name in the subquery is not a plain column")
        return *_span(column), f"{self.aliases[owners[0].alias]}.{sql.name(name)}"

    def _text(self, first: int, last: int) -> str:
        return self.marked.part(self.marked.tokens[first].start, self.marked.tokens[last].end + 1, self.renaming)

    def _outputs(self, clauses: Clauses) -> dict[str, str]:
        """Returns the SQL of each of the subquery's columns, by name. Of two with one name, the first has it."""
        tokens = self.marked.tokens
        if TokenType.SELECT not in clauses or clauses[TokenType.SELECT][0] > clauses[TokenType.FROM][0]:
            raise NotProvable("its select list does not come first")
        first, last = clauses[TokenType.SELECT]
        commas = [n for n in self.marked.top_level(first - 1, last + 1) if tokens[n].token_type == TokenType.COMMA]
        outputs: dict[str, str] = {}
        for item, before, after in zip(self.inner.expressions, [first - 1, *commas], [*commas, last + 1], strict=False):
            if (
                star := item
                if isinstance(item, exp.Star)
                else item.this
                if isinstance(item, exp.Column) and item.is_star
                else None
            ):
                if _parts_of(star):
                    raise NotProvable("it changes the columns of a *")
                for table in (table for table in self.tables if star is item or item.table.lower() == table.alias):
                    outputs = {
                        name: f"{self.aliases[table.alias]}.{sql.name(name)}" for name in table.columns
                    } | outputs
                continue
            end, value = after - 1, item.unalias()
            if isinstance(item, exp.Alias):
                if item.args["alias"].meta.get("start") != tokens[end].start:
                    raise NotProvable("an alias comes first")
                end -= 2 if tokens[end - 1].token_type == TokenType.ALIAS else 1
            text = self._text(before + 1, end)
            if not isinstance(value, exp.Column):
                if self.is_optional or not isinstance(item, exp.Alias):
                    raise NotProvable("a column has no name, or would have a value where the join finds no row")
                text = (
                    f"({text})" if value.find(exp.Column) else f"coalesce({text})"
                )  # a bare number would be a position
            outputs.setdefault(item.alias_or_name.lower(), text)
        return outputs

    def _outer_columns(self, outputs: dict[str, str]) -> list[Edit]:
        sources, edits = tables_of(self.select), list[Edit]()
        for node in self.select.walk(
            prune=lambda node: isinstance(node, exp.With) or any(node is each for each in sources)
        ):
            is_counted = node.parent and self.marked.is_aggregate(node.parent)
            if isinstance(node, _OF_WHOLE_ROWS) or (isinstance(node, exp.Star) and not is_counted):
                raise NotProvable("it uses * or COLUMNS")
            if isinstance(node, exp.Column) and (text := self._outer_column(node, outputs)):
                edits.append(
                    (*_span(node), text + (f" as {sql.name(node.name)}" if node.parent is self.select else ""))
                )
        return edits

    def _outer_column(self, node: exp.Column, outputs: dict[str, str]) -> str | None:
        """Returns what a name in the outer SELECT becomes, or None if it stays."""
        name, table, own = node.name.lower(), node.table.lower(), self.source.alias.lower()
        inside = {name for each in self.tables for name in each.columns}
        if node.parent_select is not self.select or node.db:
            if {part.name.lower() for part in node.parts} & {own, *outputs, *inside} and (
                table in ("", own) or node.db
            ):
                raise NotProvable("a subquery may refer to its rows")
            return None
        above = _ancestors(node)
        is_alias = not table and any(
            isinstance(item, exp.Alias) and item.alias.lower() == name for item in self.select.expressions
        )
        if is_alias and len(above) == 2 and isinstance(above[-1], exp.Order):
            return None
        others = [other for other in self.others if name in other.columns]
        is_merged = name in self.using and tables_of(self.select)[0] is self.source
        if name in outputs and (table == own if table else not others or is_merged):
            is_after_grouping = above and isinstance(above[-1], exp.Order | exp.Having | exp.Qualify)
            if is_alias and is_after_grouping and not any(map(self.marked.is_aggregate, above)):
                raise NotProvable("a name is both a column and an alias")
            return outputs[name]
        if (
            not table
            and name in inside
            and name not in outputs
            and len(others) == 1
            and others[0].alias
            and not is_alias
        ):
            return sql.name(others[0].alias, node.name)
        is_captured = (table or name) in {own, *inside, *outputs} - {other.alias for other in self.others if table}
        if is_captured and not (not table and name in self.using and name in outputs):
            raise NotProvable("a name is not a plain column")
        return None
