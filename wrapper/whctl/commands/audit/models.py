"""Audits the models, parents first.

A model whose input failed is skipped, so that only the first bad stage is named.
"""

from collections.abc import Collection

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Aggregate,
    Dimension,
    Fact,
    Match,
    Node,
)
from whctl.commands.audit.accounts import Account, Figures, Problem, figures_of
from whctl.commands.audit.differences import differing
from whctl.commands.audit.expectations import expectations
from whctl.commands.audit.reconciliation import REBUILD, Reconciliation
from whctl.common import sql
from whctl.common.progress import Progress
from whctl.engines.sql_runner import SqlRunner

_STAGES = {"fact": "fact", "aggregate": "aggregate", "log": "staging"}


class Models:
    def __init__(
        self, runner: SqlRunner, graph: Graph, landed_measures: dict[str, list[str]], progress: Progress
    ) -> None:
        self.runner, self.graph, self.landed_measures, self.progress = runner, graph, landed_measures, progress
        self.accounts: dict[str, Account] = {}
        self.reconciliations: dict[str, Reconciliation] = {}

    def audit(self, tables: Collection[str] | None, failed_tables: Collection[str]) -> None:
        """Audits the models made from `tables` and all that those read, or every model if `tables` is None."""
        graph, failed = self.graph, set(failed_tables)
        chosen = [node for node in graph.nodes if tables is None or graph.ancestor_names(node).intersection(tables)]
        needed = {name for node in chosen for name in (node.name, *graph.ancestor_names(node))}
        for node in graph.nodes:
            if node.name not in needed or not node.kind or isinstance(node, Match):
                continue
            self.progress.step(f"Testing {node.name}")
            account = Account(node.name)
            if causes := sorted(failed & graph.ancestor_names(node)):
                account.note(f"not compared, since {causes[0]} must be mended first")
            else:
                self._audit(node, account)
                self.runner.drop_kept()
            if account.problems:
                failed.add(node.name)
            if account.problems or isinstance(node, Fact | Dimension | Aggregate):
                self.accounts[node.name] = account

    def _audit(self, node: Node, account: Account) -> None:
        stage = _STAGES.get(node.kind, "dimension")
        try:
            for expected in expectations(self.runner, self.graph, node):
                columns = self.runner.columns(expected.wanted)
                count, keys = differing(self.runner, expected.stored, expected.wanted, columns, expected.key)
                if count:
                    account.problems.append(Problem(stage, f"it differs from {expected.against}", REBUILD, count, keys))
                    break
            reconciliation = Reconciliation(self.runner, self.graph, account, self.landed_measures)
            if isinstance(node, Fact | Dimension):
                found = reconciliation.to_fact(node) if isinstance(node, Fact) else reconciliation.to_dimension(node)
                account.stage_totals["warehouse"] = found
                self.reconciliations[node.name] = reconciliation
            elif isinstance(node, Aggregate):
                self._sum_up(node, account)
        except self.runner.errors as error:
            account.problems.append(Problem(stage, f"it cannot be compared: {str(error).splitlines()[0]}", REBUILD))

    def _sum_up(self, aggregate: Aggregate, account: Account) -> None:
        fact, measures = self.accounts[aggregate.fact], aggregate.parts.measures
        sums = {m.name: sql.name(m.stored["sum"]) for m in measures if m.expression == sql.name(m.name)}
        totals = dict(figures_of(self.runner, aggregate.sql, sums | {"": "row_count"}).sums)
        found = Figures(totals.pop(""), totals)
        account.start("fact", fact.name, fact.stage_totals["warehouse"])
        account.reach("aggregate", aggregate.name, found, REBUILD)
        account.stage_totals = {"warehouse": fact.stage_totals["warehouse"], "aggregate": found}
