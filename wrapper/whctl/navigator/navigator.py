"""Plans and runs queries on one open warehouse."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

import duckdb
from sqlglot import exp

from whctl.analysis.functions import Functions
from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Fact,
    Node,
)
from whctl.catalog.stars import read_stars
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.navigator.analysis import analyse
from whctl.navigator.joins import star_of, tables_of
from whctl.navigator.marking import Edit, Marked, NotProvable, numbered, read_functions
from whctl.navigator.merging import simplified
from whctl.navigator.needs import Need, Summary, aggregates_by_fact
from whctl.navigator.rewriting import edits_for

if TYPE_CHECKING:
    import pyarrow

Parameters = Sequence[object] | Mapping[str, object] | None


@dataclass
class Route:
    """How one SELECT over a fact is answered."""

    fact: Fact
    table: Node
    need: Need | None = None
    """None when its shape is not one that any aggregate could serve."""
    reasons: list[str] = field(default_factory=list)


@dataclass
class Plan:
    sql: str
    routes: list[Route] = field(default_factory=list)
    reason: str | None = None
    """Why the whole query runs as it was written."""

    @property
    def aggregates(self) -> list[str]:
        return [route.table.name for route in self.routes if route.table is not route.fact]

    def explain(self) -> str:
        lines = [f"Runs as written: {self.reason}."] if self.reason else []
        for route in self.routes:
            instead = "" if route.table is route.fact else f", in place of {route.fact.name} ({route.fact.rows:,} rows)"
            lines += [
                f"Reads {route.table.name} ({route.table.rows:,} rows){instead}.",
                *(f"  {reason}" for reason in route.reasons),
            ]
        return "".join(f"-- {' '.join(line.splitlines())}\n" for line in lines or ["Reads no fact."]) + self.sql


class Navigator:
    """A read-only connection that sees the warehouse as it was when opened. Open a new one to see a later refresh."""

    def __init__(self, warehouse: str | PathLike[str] = "warehouse.duckdb") -> None:
        if not Path(warehouse).exists():
            raise WhctlError(f"There is no {Path(warehouse).name} yet. Run `whctl refresh`.")
        # A direct connection would share the file, perhaps an older one, that this process already has open at that
        # path.
        self.con, name = sql.connect(Path(":memory:")), sql.name(Path(warehouse).stem)
        try:
            sql.attach(self.con, Path(warehouse), name)
        except WhctlError:
            self.con.close()
            raise
        self.con.execute(
            f"use {name}; detach memory; set temp_directory = {sql.text(f'{Path(warehouse).resolve()}.tmp')}"
        )
        # With this optimizer, the last digit of an avg() depends on what else the query selects.
        self.con.execute("set disabled_optimizers = 'aggregate_function_rewriter'")

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.con.close()

    def query(self, query: str, parameters: Parameters = None, *, aggregates: bool = True) -> "pyarrow.Table":
        """Runs a query, and returns an Arrow table. Needs pyarrow, which the `arrow` extra installs."""
        self.require_statement(query)
        return self.con.sql(
            self.plan(query, parameters).sql if aggregates else query, params=parameters
        ).to_arrow_table()

    def on(self, cursor: sql.Connection) -> Self:
        """Returns a navigator of the same load for another thread, which has this cursor of the connection."""
        other = copy.copy(self)
        other.con = cursor
        return other

    def trust(self, macros: Collection[str]) -> None:
        """Lets queries that call these macros be routed. Each must give a value from its arguments alone."""
        self._functions = read_functions(self.con, macros)

    def require_statement(self, query: str) -> None:
        if not self.con.extract_statements(query):
            raise ConfigError("The query is empty.")

    def plan(self, query: str, parameters: Parameters = None) -> Plan:
        try:
            marked = simplified(
                Marked(numbered(query) if parameters else query, self._functions), self.catalog, self._functions
            )
        except NotProvable as reason:
            return Plan(query, reason=str(reason))
        read = {table.name.lower() for table in marked.tree.find_all(exp.Table)}
        plan, edits = Plan(query), list[Edit]()
        for select in marked.tree.find_all(exp.Select):
            stars = [star_of(table, self.catalog) for table in tables_of(select)]
            if isinstance(select.parent, exp.CTE) and select.parent.alias.lower() not in read:
                continue
            if fact := next((star for star in stars if isinstance(star, Fact)), None):
                plan.routes.append(self._route(select, fact, marked, edits))
        if edits:
            try:
                plan.sql = self._with_same_columns(query, marked, edits, parameters)
            except NotProvable as reason:
                plan.reason = str(reason)
                for route in plan.routes:
                    route.table = route.fact
        return plan

    @cached_property
    def catalog(self) -> Graph:
        return read_stars(self.con)

    @cached_property
    def aggregates(self) -> dict[str, list[Summary]]:
        return aggregates_by_fact(self.catalog)

    @cached_property
    def _functions(self) -> Functions:
        return read_functions(self.con)

    def _route(self, select: exp.Select, fact: Fact, marked: Marked, edits: list[Edit]) -> Route:
        try:
            analysis = analyse(select, marked, self.catalog)
        except NotProvable as reason:
            return Route(fact, fact, reasons=[f"No aggregate can serve, since {reason}."])
        route = Route(fact, fact, analysis.need)
        for aggregate in self.aggregates.get(fact.name, []):
            if not (lack := aggregate.lack(analysis.need)):
                edits += edits_for(analysis, aggregate, marked)
                route.table = aggregate.star
                break
            route.reasons.append(f"{aggregate.star.name} cannot serve, since {lack}.")
        return route

    def _with_same_columns(self, query: str, marked: Marked, edits: list[Edit], parameters: Parameters) -> str:
        """Applies the edits, and gives each rewritten column its old name, since DuckDB names a column for its expression."""
        wanted, ends = self._columns(query, parameters), marked.projection_ends()
        items = marked.tree.expressions if isinstance(marked.tree, exp.Select) else []
        if len(items) == len(wanted) == len(ends):
            unnamed = [not isinstance(item, exp.Alias | exp.Column | exp.Star) for item in items]
            edits = edits + [
                (end, end, f" as {sql.name(name)}")
                for end, (name, _), is_unnamed in zip(ends, wanted, unnamed, strict=True)
                if is_unnamed
            ]
        rewritten = marked.edited(edits)
        if self._columns(rewritten, parameters) != wanted:
            raise NotProvable("a rewrite would change the name or type of a column. Give each aggregate an alias")
        return rewritten

    def _columns(self, query: str, parameters: Parameters) -> list[tuple[str, str]]:
        try:
            if parameters:  # a relation with parameters would be run
                return [(name, kind) for name, kind, *_ in self.con.execute(f"describe {query}", parameters).fetchall()]
            relation = self.con.sql(query)
        except duckdb.Error:
            raise NotProvable("it, or its rewrite, does not bind") from None
        return list(zip(relation.columns, map(str, relation.types), strict=True))
