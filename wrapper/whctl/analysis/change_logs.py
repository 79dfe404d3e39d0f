"""Decides whether a query passes a change log on change by change.

Such a query makes its rows out of one change at a time, so each row can still be told from the states that came before
and after it. The shapes that do so are listed here, and any other is refused.
"""

from collections.abc import Callable, Iterator
from enum import Enum, auto

from sqlglot import exp

from whctl.analysis.parsing import cte_of

MEANT = ("whctl_current_rows", "whctl_all_changes")
"""The aliases under which current_rows() and all_changes() read a log."""

_PLAIN_CLAUSES = {"expressions", "from_", "joins", "laterals", "where", "with_", "order"}
_CLAUSE_VERBS = {
    "group": "aggregates",
    "having": "aggregates",
    "distinct": "de-duplicates",
    "qualify": "uses a window over",
    "windows": "uses a window over",
}


class Rows(Enum):
    """What a table in a query holds."""

    CHANGES = auto()
    FIXED = auto()
    """A seed, or what is made of seeds and constants alone."""
    OWN = auto()
    """The table of the incremental model that is being built."""
    OTHER = auto()


class Misread(Exception):
    """The query does something else with a log. `verb` says what, and `log` is where it reads it."""

    def __init__(self, verb: str, log: exp.Table) -> None:
        self.verb, self.log = verb, log


class LogReading:
    def __init__(self, holds: Callable[[exp.Table], Rows]) -> None:
        self._holds = holds

    def first_log(self, node: exp.Expr) -> exp.Table | None:
        """Returns the first log that the query reads without either macro."""
        return next((table for table, rows in self._tables(node, set()) if rows is Rows.CHANGES), None)

    def require_passed_on(self, node: exp.Expr) -> None:
        """Raises `Misread` unless each row that comes from a log comes from one change of it."""
        if not (log := self.first_log(node)):
            return
        if any(not pivot.args.get("unpivot") for pivot in node.args.get("pivots") or []):
            raise Misread("aggregates", log)
        if any(node.args.get(clause) for clause in ("sample", "limit", "offset")):
            raise Misread("takes only some rows of", log)
        if isinstance(node, exp.Select):
            self._select(node, log)
        elif isinstance(node, exp.SetOperation):
            self._union(node, log)
        elif isinstance(node, exp.Pivot) and not node.args.get("unpivot"):
            raise Misread("aggregates", log)
        elif isinstance(node, exp.Table | exp.Subquery) and node.args.get("joins"):
            raise Misread("joins other rows to", log)
        elif isinstance(node, exp.Subquery | exp.Pivot):
            self.require_passed_on(node.this)
        elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            if cte := cte_of(node):
                if cte.parent and cte.parent.args.get("recursive") and _reads_itself(cte):
                    raise Misread("recurses over", log)
                self.require_passed_on(cte.this)
        else:
            raise Misread("looks things up in", log)

    def _union(self, union: exp.SetOperation, log: exp.Table) -> None:
        if not isinstance(union, exp.Union) or union.args.get("distinct"):
            raise Misread("de-duplicates", log)
        for branch in (union.left, union.right):
            if self.first_log(branch):
                self.require_passed_on(branch)
            elif not self._is_fixed(branch):
                raise Misread("adds other rows to", log)

    def _select(self, select: exp.Select, log: exp.Table) -> None:
        joins, first = select.args.get("joins") or [], select.args.get("from_")
        sources = [first.this, *(join.this for join in joins)] if first else []
        carrying = [place for place, source in enumerate(sources) if self.first_log(source)]
        own = list(select.walk(prune=lambda node: node is not select and _is_apart(node)))[1:]
        subqueries = [node for node in own if isinstance(node, exp.Query) and not any(node is s for s in sources)]
        if len(carrying) > 1:
            raise Misread("joins another change log to", log)
        if not carrying or any(map(self.first_log, subqueries)):
            raise Misread("looks things up in", log)
        for clause, value in select.args.items():
            if value and clause not in _PLAIN_CLAUSES:
                raise Misread(_CLAUSE_VERBS.get(clause, f"has a {clause} clause on"), log)
        if any(isinstance(node, exp.Window) for node in own):
            raise Misread("uses a window over", log)
        if any(isinstance(node, exp.AggFunc) and not isinstance(node.parent, exp.Dot) for node in own):
            raise Misread("aggregates", log)
        for alias in (
            node for node in own if isinstance(node, exp.Alias) and node.alias.lower() in ("_batch_id", "_seq")
        ):
            if not (isinstance(alias.this, exp.Column) and alias.this.name.lower() == alias.alias.lower()):
                raise Misread(f"replaces the {alias.alias} of", log)
        for alias in (node for node in own if isinstance(node, exp.Alias) and node.alias.lower() == "_op"):
            if not _is_operation(alias.this):
                raise Misread("gives a value other than 'upsert' or 'delete' to the _op of", log)
        others = [source for place, source in enumerate(sources) if place != carrying[0]]
        keeps_to_changes = all(_keeps_to_changes(join, place, carrying[0]) for place, join in enumerate(joins, 1))
        if not (keeps_to_changes and all(map(self._is_fixed, others))):
            raise Misread("joins other rows to", log)
        if not all(self._is_fixed(query) or self._is_last_batch(query) for query in subqueries):
            raise Misread("compares other rows with", log)
        self.require_passed_on(sources[carrying[0]])

    def _is_fixed(self, node: exp.Expr) -> bool:
        return all(rows is Rows.FIXED for _, rows in self._tables(node, set()))

    def _is_last_batch(self, query: exp.Expr) -> bool:
        """Whether the subquery asks only which batches the model has. Going by any other column would miss a late change."""
        is_own = all(rows is Rows.OWN for _, rows in self._tables(query, set()))
        return is_own and {column.name.lower() for column in query.find_all(exp.Column)} == {"_batch_id"}

    def _tables(self, node: exp.Expr, seen: set[int]) -> Iterator[tuple[exp.Table, Rows]]:
        """Yields the tables that a query reads, also through CTEs. A CTE that nothing uses is not read."""
        for table in node.walk(prune=lambda each: isinstance(each, exp.With)):
            if not isinstance(table, exp.Table) or not isinstance(table.this, exp.Identifier):
                continue
            if table.alias in MEANT:
                yield table, Rows.OTHER
            elif not (cte := cte_of(table)):
                yield table, self._holds(table)
            elif id(cte) not in seen:
                seen.add(id(cte))
                yield from self._tables(cte.this, seen)


def _is_operation(value: exp.Expr | None) -> bool:
    """Whether each value that the expression can take is the row's own `_op`, `upsert` or `delete`."""
    match value:
        case exp.Paren() | exp.Cast():
            return _is_operation(value.this)
        case exp.Case():
            return all(
                map(_is_operation, [*(branch.args["true"] for branch in value.args["ifs"]), value.args.get("default")])
            )
        case exp.If():
            return _is_operation(value.args["true"]) and _is_operation(value.args.get("false"))
        case exp.Column():
            return value.name.lower() == "_op"
    return isinstance(value, exp.Literal) and value.name in ("upsert", "delete")


def _is_apart(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query | exp.With)


def _reads_itself(cte: exp.CTE) -> bool:
    return any(cte_of(table) is cte for table in cte.this.find_all(exp.Table))


def _keeps_to_changes(join: exp.Join, place: int, log_place: int) -> bool:
    """Whether each row of the join still has a change in it, whatever other changes there are."""
    if join.method == "POSITIONAL" or join.side == "FULL":
        return False
    if place == log_place:
        return join.side != "LEFT" and join.kind not in ("SEMI", "ANTI") and join.method != "ASOF"
    return place < log_place or join.side != "RIGHT"
