"""Finds the rows that were asked for, and starts the trace in the way that suits the kind of model."""

from collections.abc import Sequence

import duckdb

from whctl.catalog.nodes import (
    AccumulatingSnapshot,
    Aggregate,
    Dimension,
    Fact,
    History,
    Keyed,
    Log,
    Match,
    Node,
    PeriodicSnapshot,
)
from whctl.commands.log_queries import among, grouped_fact, names, where
from whctl.commands.trace.following import Follower, Step, records, split
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import Progress
from whctl.config.names import suggestion
from whctl.config.project import Project
from whctl.engines import engine_for
from whctl.engines.published import Published

_MOST_ROWS = 100
_VALIDITY = ["valid_from", "valid_to", "is_current"]


def trace(project: Project, model: str, conditions: Sequence[str], progress: Progress) -> list[Step]:
    with engine_for(project).require("trace").published() as published:
        graph = published.graph
        known = {node.name: node for node in graph.nodes if node.kind or graph.is_landed(node)}
        if model not in known:
            raise ConfigError(f"No fact, dimension or change log `{model}` is published. {suggestion(model, known)}")
        if stale := sorted(published.rewritten & {name.lower() for name in graph.ancestor_names(known[model])}):
            raise WhctlError(f"{stale[0]} has been rewritten since it was published. Run `whctl refresh --no-extract`.")
        return _Tracer(published, known[model], conditions, progress).trace()


class _Tracer:
    def __init__(self, published: Published, node: Node, conditions: Sequence[str], progress: Progress) -> None:
        self.runner, self.graph, self.node, self.progress = published.runner, published.graph, node, progress
        self.follower, self.asked = Follower(self.runner, self.graph), " ".join(conditions)
        self.steps = self.follower.steps
        self.values = dict(map(self._value, conditions))

    def trace(self) -> list[Step]:
        node = self.node
        is_asked = " and ".join(f"{sql.name(name)} is not distinct from {value}" for name, value in self.values.items())
        rows = self.runner.keep(f"from {node.sql} where {is_asked} limit {_MOST_ROWS + 1}")
        [(count,)] = self.runner.rows(f"select count(*) from {rows}")
        if count > _MOST_ROWS:
            raise ConfigError(f"More than {_MOST_ROWS} rows of {node.name} have {self.asked}. Name more columns.")
        match node:
            case Fact(staging=str(staging)):
                self._list("row", node, rows, node.grain)
                self._pointers(node, rows)
                self.follower.model(self.graph.by_name[staging], node.grain, self._keys(rows, node.grain))
                self._point_to_milestones()
            case Dimension() | History():
                history = self.graph.by_name[node.snapshot] if isinstance(node, Dimension) else node
                key = self.graph.key(history)
                self._list("row", node, rows, [node.key if isinstance(node, Dimension) else "dbt_scd_id"])
                self.follower.model(history, key, self._keys(rows, key), log=f"(\n{history.query}\n)")
            case Match():
                self.follower.matched(node, where(node.sql, among(rows, names(node.id_column))))
            case Aggregate():
                self._group(node, rows)
            case Log() | Node(kind=""):
                self.follower.model(node, self.graph.key(node), self._keys(rows, self.graph.key(node)))
            case _:
                raise ConfigError(self._what_to_trace_instead())
        if not self.steps:
            raise WhctlError(f"No row of {node.name} has {self.asked}, and no published change led to one.")
        if not count:
            self.progress.warn(f"No row of {node.name} has {self.asked} now. These changes led to none.")
        return self.steps

    def _value(self, condition: str) -> tuple[str, str]:
        columns = self.runner.columns(self.node.sql)
        given, is_pair, text = condition.partition("=")
        if not is_pair:
            raise ConfigError(f"Write `{condition}` as COLUMN=VALUE.")
        if not (name := next((name for name in columns if name.lower() == given.lower()), None)):
            raise ConfigError(f"{self.node.name} has no column `{given}`. {suggestion(given, columns)}")
        value = f"cast({sql.text(text)} as {columns[name]})"
        try:
            # A cast would round 1.5 to the key 2.
            is_exact = (
                not columns[name].endswith(("int", "integer"))
                or str(sql.value(self.runner.con, f"select {value}")) == text
            )
            self.runner.rows(f"select {value}")
        except duckdb.DataError:
            is_exact = False
        if not is_exact:
            raise ConfigError(f"{name} is {columns[name]}, and `{text}` is not.")
        return name, value

    def _keys(self, rows: str, key: Sequence[str]) -> str:
        """Returns the keys to follow.

        A whole key given by the user counts even if its row was deleted, filtered out or quarantined.
        """
        values = {name.lower(): value for name, value in self.values.items()}
        if values.keys() != {name.lower() for name in key}:
            return rows
        return self.runner.keep(f"select {sql.listed(f'{values[name.lower()]} as {sql.name(name)}' for name in key)}")

    def _list(self, what: str, node: Node, rows: str, key: Sequence[str], note: str | None = None) -> None:
        for row in records(self.runner, f"from {rows} order by {sql.listed(names(key))}"):
            self.steps.append(Step(what, node.name, *split(row, key), note=note))

    def _pointers(self, fact: Fact, rows: str) -> None:
        for role, given in fact.dimensions.items():
            dimension = self.graph.named(given.to, Keyed)
            key, shown = dimension.key, "*"
            if isinstance(dimension, Dimension):
                natural_key = self.graph.key(self.graph.by_name[dimension.snapshot])
                shown = sql.listed(names([key, *natural_key, *_VALIDITY]))
            versions = where(dimension.sql, among(rows, names(key), names(role)))
            self._list("points to", dimension, f"(select {shown} from {versions})", [key], role)

    def _point_to_milestones(self) -> None:
        if isinstance(self.node, AccumulatingSnapshot):
            facts = [parent.name for parent in self.graph.parents(self.node) if isinstance(parent, Fact)]
            for step in (step for step in self.steps if step.kind == "row" and facts):
                step.note = f"for its later milestones, trace {' and '.join(facts)}"

    def _group(self, aggregate: Aggregate, rows: str) -> None:
        fact, keys = self.graph.named(aggregate.fact, Fact), [level.key for level in aggregate.parts.levels]
        levels = [f"_level_{number}" for number in range(len(keys))]
        grouped = where(grouped_fact(self.graph, aggregate), among(rows, levels, names(keys)))
        members = f"(select * exclude ({sql.listed(levels)}) from {grouped})"
        self._list("row", self.node, rows, keys)
        self._list("summed", fact, members, fact.grain)

    def _what_to_trace_instead(self) -> str:
        below, waiting = dict[str, None](), self.graph.parents(self.node)
        while waiting:
            node = waiting.pop(0)
            if self.graph.is_landed(node) or isinstance(node, Fact | History | Log | Dimension):
                below[node.name] = None
            elif not node.kind:
                waiting += self.graph.parents(node)
        if isinstance(self.node, PeriodicSnapshot):
            roles = {role.to for role in self.node.dimensions.values()}
            return (
                f"A row of {self.node.name} sums up a period. Trace the rows that it sums, by {', '.join(self.node.by)} "
                f"and their date, in: {', '.join(name for name in below if name not in roles)}."
            )
        made_from = f" Trace what it is made from: {', '.join(below)}." if below else ""
        return f"A row of {self.node.name} is made by no change of its own.{made_from}"
