"""Follows keys back through staging and the kit's logs, to the landed changes that made them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Cleansed,
    Log,
    Match,
    Node,
    Survivors,
)
from whctl.commands.log_queries import NUMBERING, among, names, where
from whctl.common import sql
from whctl.engines.sql_runner import SqlRunner
from whctl.landing.log import CHANGE_COLUMNS
from whctl.landing.row_provenance import with_file_and_line


@dataclass
class Step:
    """One line of a trace: a row of a model, a version that it points to, a matched record, or a landed change."""

    kind: str
    table: str
    key: dict[str, Any]
    values: dict[str, Any] = field(default_factory=dict)
    op: str | None = None
    changed_at: Any = None
    batch: int | None = None
    load: int | None = None
    file: str | None = None
    line: int | None = None
    note: str | None = None


def records(runner: SqlRunner, query: str) -> list[dict[str, Any]]:
    result = runner.con.execute(query)
    columns = [column[0] for column in result.description]
    return [dict(zip(columns, row, strict=True)) for row in result.fetchall()]


def split(row: dict[str, Any], key: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Splits a row into its key and its other columns."""
    is_key = {name.lower() for name in key}
    return {n: v for n, v in row.items() if n.lower() in is_key}, {
        n: v for n, v in row.items() if n.lower() not in is_key
    }


class Follower:
    def __init__(self, runner: SqlRunner, graph: Graph) -> None:
        self.runner, self.graph = runner, graph
        self.steps: list[Step] = []
        self._cleansers: list[str] = []

    def model(self, model: Node, key: Sequence[str], keys: str, role: str = "", log: str | None = None) -> None:
        """Follows keys through a model to its origins.

        `keys` is a relation with the columns of `key`. For a snapshot, `log` is its query, which is read in its place.
        """
        origins = self.graph.origins_behind(model) if log else self.graph.origins(model)
        rows = self._keep(where(log or model.sql, among(keys, names(key))))
        columns = {name.lower() for name in self.runner.columns(rows)}
        for origin in origins:
            own = self.graph.key(origin)
            if "_seq" not in columns:  # ordinary rows, which lead to a log's changes only if they still have its key
                if columns >= {name.lower() for name in own}:
                    self._log(origin, rows, f"has its key, and is read by {model.name}", origin, origin.sql)
            elif origin is model and own == list(key):
                self._log(origin, keys, role, model, rows)
            else:
                found = self._same_changes(origin, rows, key)
                self._log(
                    origin, self._keep(f"(select distinct {sql.listed(names(own))} from {found})"), role, model, rows
                )

    def matched(self, match: Match, listed: str, role: str = "") -> None:
        """Adds a step for each record in `listed`, rows of the cross-reference, and follows it to its source."""
        for source in match.sources:
            own = where(listed, f"source = {sql.text(source.name)}")
            for row in records(self.runner, f"from {own} order by source_key"):
                note = row["matched_key"] and f"matched {row['matched_source']} {row['matched_key']}: {row['reason']}"
                self.steps.append(Step("record", match.name, *split(row, ["source", "source_key"]), note=note))
            model, key = self.graph.by_name[source.model], names(source.key)
            keys = where(model.sql, f"{self.runner.source_key(key)} in (select source_key from {own})")
            self.model(model, source.key, self._keep(keys), role)

    def _same_changes(self, origin: Node, rows: str, key: Sequence[str]) -> str:
        """Returns the origin's changes that these staged rows came from.

        A feed's own sequence may repeat across keys. Then times, and keys under any name, tell its changes apart.
        """
        found = self._keep(where(origin.sql, among(rows, NUMBERING)))
        values = " union all ".join(f"select cast({name} as varchar) from {rows}" for name in names(key))
        shared = {name.lower() for name in self.runner.columns(rows)}
        tests = [among(rows, [*NUMBERING, "_changed_at"])]
        for name in self.graph.key(origin):
            is_named = name.lower() in shared
            tests.append(
                among(rows, [*NUMBERING, sql.name(name)])
                if is_named
                else f"cast({sql.name(name)} as varchar) in ({values})"
            )
        for test in tests:
            if not self.runner.rows(f"select 1 from {found} group by _batch_id, _seq having count(*) > 1 limit 1"):
                break
            if self.runner.rows(f"select 1 from {where(found, test)} limit 1"):
                found = self._keep(where(found, test))
        return found

    def _log(self, log: Node, keys: str, role: str, reader: Node, read: str) -> None:
        key = self.graph.key(log)
        if not isinstance(log, Log):
            return self._landed(log, where(log.sql, among(keys, names(key))), role, reader, read)
        if isinstance(log, Survivors):
            match = self.graph.named(log.match, Match)
            return self.matched(match, self._keep(where(match.sql, among(keys, names(key)))), role)
        first, *lookups = self.graph.inputs(log)
        model = self.graph.by_name[first.model]
        if isinstance(log, Cleansed):
            self._cleansers.append(log.id)
            self._broken_in_made_logs(log, keys)
        if first.key != key:
            keys = self._keep(where(model.sql, among(keys, names(key))))
        self.model(model, first.key, keys, role)
        for lookup in lookups:
            pairs = zip(names(lookup.on), names(lookup.key), strict=True)
            looked_up = sql.listed(f"{on} as {name}" for on, name in pairs)
            found = f"(select distinct {looked_up} from {where(log.sql, among(keys, names(key)))})"
            its_role = f"{'header' if lookup.is_header else 'looked up'} in {log.name}"
            self.model(self.graph.by_name[lookup.model], lookup.key, self._keep(found), its_role)

    def _landed(self, table: Node, changes: str, role: str, reader: Node, read: str) -> None:
        key, cleansers = self.graph.key(table), sql.listed(map(sql.text, self._cleansers)) or "null"
        query = f"""
            select source.*, batches.load_id as _load, not {among(read, NUMBERING)} as _is_left_out,
                source._seq in (
                    select seq from landing._whctl.withdrawn where table_id = {sql.text(table.name.lower())}) as _is_withdrawn,
                (
                    select string_agg({_BROKEN}, '; ' order by "rule") from _whctl.broken_rules
                    where node in ({cleansers}) and batch_id = source._batch_id and seq = source._seq and changed_at = source._changed_at
                ) as _broken
            from {with_file_and_line(f"from {changes}", "_file", "_line")} as source
            left join landing._whctl.batches as batches on batches.batch_id = source._batch_id
            order by {sql.listed(names(key), "source")}, source._changed_at, source._seq"""
        for row in records(self.runner, query):
            op, changed_at, batch, _ = map(row.pop, CHANGE_COLUMNS)
            provenance = [row.pop(name) for name in ("_load", "_file", "_line")]
            notes = [
                role,
                row.pop("_is_withdrawn") and "taken back by a correction, or landed to make up for one",
                row.pop("_is_left_out") and f"left out by {reader.name}, or under another key there",
                row.pop("_broken"),
            ]
            step = Step("change", table.name, *split(row, key), op, changed_at, batch, *provenance)
            step.note = "; ".join(filter(None, notes)) or None
            if step not in self.steps:
                self.steps.append(step)

    def _broken_in_made_logs(self, cleanser: Node, keys: str) -> None:
        """Adds a step for each change that broke a rule and that the kit made by a join, since no landed change shows it."""
        key = self.graph.key(cleanser)
        query = f"""
            select distinct {sql.listed(names(key), "keys")}, broken_rules.changed_at as _changed_at, {_BROKEN} as _broken
            from {keys} as keys
            join _whctl.broken_rules on broken_rules.member = {self.runner.key_text([f"keys.{name}" for name in names(key)])}
            where broken_rules.node = {sql.text(cleanser.id)} and broken_rules.batch_id is null order by all"""
        for row in records(self.runner, query):
            changed_at, note = row.pop("_changed_at"), row.pop("_broken")
            self.steps.append(Step("change", cleanser.name, row, op="upsert", changed_at=changed_at, note=note))

    def _keep(self, rows: str) -> str:
        return self.runner.keep(f"from {rows}")


_BROKEN = """case broken_rules.action when 'warn' then 'breaks the rule: ' else 'quarantined by the rule: ' end || broken_rules.rule"""
