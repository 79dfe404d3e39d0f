"""Follows the live rows of landed tables through staging to a fact or a dimension, in plain SQL."""

from collections.abc import Sequence

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Cleansed,
    Dimension,
    Fact,
    History,
    Log,
    Match,
    Node,
    Survivors,
)
from whctl.commands.audit.accounts import Account, Figures, Problem, figures_of, measures_in
from whctl.commands.audit.expectations import fact_candidates, is_log, quarantined
from whctl.commands.log_queries import END_OF_TIME, NUMBERING, active, among, holds, last_of, live, names, where
from whctl.common import sql
from whctl.common.progress import counted
from whctl.engines.sql_runner import SqlRunner

REBUILD = "`whctl refresh --no-extract --full-refresh` builds it anew from the landing, and keeps its surrogate keys."
_KEEP_EVERY_CHANGE = (
    "Have staging pass every change on, with its own _changed_at, and filter with `where=` or after current_rows()."
)


class Reconciliation:
    def __init__(
        self, runner: SqlRunner, graph: Graph, account: Account, landed_measures: dict[str, list[str]]
    ) -> None:
        self.runner, self.graph, self.account, self.landed_measures = runner, graph, account, landed_measures
        self.measures: list[str] = []
        self.entries: list[tuple[Node, Node]] = []
        """Each landed table whose rows are followed, and the staging model that takes them from it."""

    def to_fact(self, fact: Fact) -> Figures:
        account = self.account
        self.measures = [name for name, measure in fact.measures.items() if measure.adds != "never"]
        found = self._figures(active(fact))
        if fact.staging:
            staging, grain = self.graph.by_name[fact.staging], names(fact.grain)
            if is_log(self.runner, staging):
                current = self._staged(staging.sql, staging, self.graph.origins(staging), grain)
            else:
                current = active(staging)
                account.start("staging", staging.name, self._figures(current))
            candidates = fact_candidates(self.runner, fact, staging) if fact.keep_deleted else current
            if fact.keep_deleted:
                account.explain(
                    "deleted at the source, and kept", self._figures(where(candidates, f"not {among(current, grain)}"))
                )
            self._filter(candidates, fact.where)
            self._around_macro(fact, "is_active" if fact.keep_superseded else "true", grain)
        account.reach("fact", fact.name, found, REBUILD)
        return found

    def to_dimension(self, dimension: Dimension) -> Figures:
        history, account = self.graph.named(dimension.snapshot, History), self.account
        parents, key = self.graph.parents(history), names(self.graph.key(history))
        staging = parents[0] if len(parents) == 1 else history
        current = self._staged(f"(\n{history.query}\n)", staging, self.graph.origins_behind(history), key)
        self._filter(current, history.resolved.where)
        macro_rows = f"(\n{dimension.macro_query or dimension.query}\n)"
        is_member = f"{sql.name(dimension.key)} <> -1"
        versions = self.runner.keep(f"select * from {where(macro_rows, is_member)} as source")
        in_force, last = where(versions, "is_current"), where(versions, f"valid_to = {END_OF_TIME}")
        account.explain("they start in the future", -self._figures(where(last, f"not {among(in_force, key)}")))
        account.explain("they end in the future", self._figures(where(in_force, f"not {among(last, key)}")))
        if dimension.infer_from:
            account.explain("inferred, since facts mention them", self._figures(where(versions, "is_inferred")))
        self._around_macro(dimension, f"is_current and {is_member}", names(dimension.key))
        found = self._figures(where(dimension.sql, f"is_current and {is_member}"))
        account.reach("dimension", f"{dimension.name}, current members", found, REBUILD)
        return found

    def _around_macro(self, node: Node, is_counted: str, key: Sequence[str]) -> None:
        """Counts the rows that the user's SQL around the macro drops, adds or changes, by running both queries."""
        if not node.macro_query:
            return
        inner, outer = (
            self.runner.keep(f"select * from {where(query, is_counted)} as source")
            for query in (f"(\n{node.macro_query}\n)", f"(\n{node.query}\n)")
        )
        explain, kept, made = self.account.explain, where(inner, among(outer, key)), where(outer, among(inner, key))
        explain("left out by the SQL around the macro", -self._figures(where(inner, f"not {among(outer, key)}")))
        explain("added by the SQL around the macro", self._figures(where(outer, f"not {among(inner, key)}")))
        explain("changed by the SQL around the macro", self._figures(made) - self._figures(kept))

    def _staged(self, log: str, model: Node, origins: Sequence[Node], key: Sequence[str]) -> str:
        """Accounts for a model's live rows, and returns them.

        Each must come from the latest change of a key in one of its origins.
        """
        account, current = self.account, self._live(log, key)
        before, account.expected, staged = account.expected, None, []
        for origin in origins:
            if len(origins) > 1 and not self._figures(where(log, among(origin.sql, NUMBERING))).rows:
                continue  # it is only looked up
            others, account.expected = account.expected, None
            staged.append(self._from_origin(origin, log, model, len(origins) == 1))
            if others is not None and account.expected is not None:
                account.expected += others
        found = self._figures(current)
        if staged:
            upserts = "(" + " union all ".join(f"select * from {rows} as source" for rows in staged) + ")"
            same, later = [*key, "_changed_at", *NUMBERING], self._later(log, key)
            is_over = f"not {among(current, same)} and ({among(later, same)} or _changed_at >= {END_OF_TIME})"
            account.explain(
                f"replaced by later rows of their key in {model.name}", -self._figures(where(upserts, is_over))
            )
            is_a_change = " or ".join(among(origin.sql, NUMBERING) for origin in origins)
            account.explain(f"added by {model.name}", self._figures(where(current, f"not ({is_a_change})")))
            stale = self._figures(where(current, f"not {among(upserts, same)} and ({is_a_change})"))
            if stale.rows and not account.problems:
                what = f"{counted(stale.rows, 'live row')} of {model.name} came from no live row of its source"
                account.problems.append(Problem("staging", what, _KEEP_EVERY_CHANGE))
            if account.has_gap(found):
                account.reach("staging", model.name, found, _KEEP_EVERY_CHANGE)
        else:
            account.start("staging", model.name, found)
        account.expected = found if before is None else found + before
        return current

    def _from_origin(self, origin: Node, log: str, model: Node, is_alone: bool) -> str:
        """Counts what staging makes of each key's last change in one origin. Returns the upserts that it makes of them.

        Measures are mostly named or computed in staging, so only the rows that it keeps have them.
        """
        account, origin_key = self.account, names(self.graph.key(origin))
        last = self.runner.keep(f"select * from {last_of(origin.sql, self._columns(origin.sql), origin_key)} as source")
        same = self._same_change(origin, log, origin_key) if is_alone else NUMBERING
        rows, made = (
            where(last, "_op = 'upsert'"),
            self.runner.keep(f"select * from {where(log, among(last, same))} as source"),
        )
        kept, dropped = where(made, among(rows, same)), where(rows, f"not {among(log, same)}")
        count, lost, staged = self._figures(rows).rows, self._figures(dropped).rows, self._figures(kept)
        if self.graph.is_landed(origin):
            self.entries.append((origin, model))
            own = self.landed_measures.get(origin.name.lower(), [])
            account.start("landing", origin.name, self._figures(rows, own) if lost else Figures(count, staged.sums))
            account.explain(f"filtered out by {model.name}", -self._figures(dropped, own))
        elif isinstance(origin, Log):
            self._made(origin, rows)
            account.explain(f"filtered out by {model.name}", -self._figures(dropped))
        passed = self._figures(where(rows, among(log, same)))
        account.explain(
            f"split into several rows by {model.name}",
            Figures(staged.rows - passed.rows, dict.fromkeys(staged.sums, 0)),
        )
        if (
            origin is not model
            and (lost or not self.graph.is_landed(origin))
            and staged.sums != (account.expected or staged).sums
        ):
            account.restate("staging", model.name, staged.sums)
        account.explain(f"marked as deleted by {model.name}", -self._figures(where(kept, "_op <> 'upsert'")))
        revived = where(made, f"_op = 'upsert' and not {among(rows, same)}")
        account.explain(f"deleted at the source, and kept by {model.name}", self._figures(revived))
        return where(made, "_op = 'upsert'")

    def _same_change(self, origin: Node, log: str, key: Sequence[str]) -> list[str]:
        """Returns the columns that identify the change behind a staged row.

        Batch and sequence number may not be enough, since a feed's own sequence may count per key.
        """
        repeated = f"select 1 from {origin.sql} as source group by _batch_id, _seq having count(*) > 1 limit 1"
        if not self.runner.rows(repeated):
            return NUMBERING
        shared = {name.lower() for name in self._columns(log)}
        for more in (["_changed_at", *key], key, ["_changed_at"]):
            columns = [*NUMBERING, *more]
            if (
                shared >= {name.lower() for name in more}
                and not self._figures(where(log, f"not {among(origin.sql, columns)}")).rows
            ):
                return columns
        return NUMBERING

    def _later(self, log: str, key: Sequence[str]) -> str:
        """Returns a relation of the rows that a later row of their key has replaced."""
        order = f"partition by {sql.listed(key)} order by _changed_at desc, _seq desc, _batch_id desc"
        return where(f"(select *, rank() over ({order}) as _recency from {log} as source)", "_recency > 1")

    def _made(self, log: Log, current: str) -> None:
        """Accounts for the live rows of a log that the kit made, from those of its inputs."""
        account, key, inputs = self.account, names(self.graph.key(log)), self.graph.inputs(log)
        given = []
        for each in inputs if isinstance(log, Survivors) else inputs[:1]:
            model = self.graph.by_name[each.model]
            given.append(self._staged(model.sql, model, self.graph.origins(model), names(each.key)))
        rows, found = given[0], self._figures(current)
        if isinstance(log, Survivors):
            account.reach("staging", "the records of all these", account.expected or Figures(0), REBUILD)
            self._matched(self.graph.named(log.match, Match), given)
        elif isinstance(log, Cleansed):
            same = [*key, *NUMBERING]
            is_listed = f"{self.runner.key_text(key)} in (select member from {quarantined(log)} as quarantined)"
            kept_out, stay = (
                where(one, f"not {among(other, same)} and {is_listed}")
                for one, other in ((rows, current), (current, rows))
            )
            account.explain(f"quarantined by {log.name}", -self._figures(kept_out))
            account.explain("earlier states that stay meanwhile", self._figures(stay))
            before, after = (
                self._figures(where(one, among(other, same))) for one, other in ((rows, current), (current, rows))
            )
            account.explain(f"values converted by {log.name}", after - before)
        elif len(inputs) > 1:
            for header in (each for each in inputs[1:] if each.is_header):
                headers, header_key = self.graph.by_name[header.model].sql, names(header.key)
                gone = where(headers, f"not {among(self._live(headers, header_key), header_key)}")
                lines = where(rows, among(gone, names(header.on), header_key))
                account.explain(f"their header is deleted in {header.model}", -self._figures(lines))
        else:
            members = f"(select distinct {sql.listed(key)} from {rows} as source)"
            account.explain(f"merged by {log.name}", Figures(self._figures(members).rows - self._figures(rows).rows))
            account.explain("their last period has ended", -self._figures(where(members, f"not {among(current, key)}")))
        account.reach("staging", log.name, found, REBUILD)

    def _matched(self, match: Match, given: Sequence[str]) -> None:
        records = " union all ".join(
            f"""select {sql.text(source.name)} as source, {self.runner.source_key(names(source.key))} as source_key
            from {rows} as records"""
            for source, rows in zip(match.sources, given, strict=True)
        )
        listed = where(match.sql, among(f"({records})", ["source", "source_key"]))
        [(merged,)] = self.runner.rows(
            f"select count(distinct {sql.name(match.id_column)}) - count(*) from {listed} as listed"
        )
        self.account.explain(f"merged with another record by {match.name}", Figures(merged))

    def _filter(self, rows: str, condition: str | None) -> None:
        if condition:
            said = " ".join(condition.split())
            self.account.explain(
                f"filtered out by `where` {said}", -self._figures(where(rows, f"not {holds(condition)}"))
            )

    def _live(self, log: str, key: Sequence[str]) -> str:
        return self.runner.keep(f"select * from {live(log, self._columns(log), key)} as source")

    def _columns(self, rows: str) -> list[str]:
        return names(self.runner.columns(rows))

    def _figures(self, rows: str, measures: Sequence[str] | None = None) -> Figures:
        numbers = [name for name, kind in self.runner.columns(rows).items() if is_number(kind)]
        return figures_of(self.runner, rows, measures_in(numbers, self.measures if measures is None else measures))


def is_number(kind: str) -> bool:
    return kind.startswith("decimal") or kind.endswith(("int", "integer")) or kind in ("double", "float", "real")
