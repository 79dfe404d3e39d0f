"""Runs the audit: seals first, then sources, then models.

It changes neither the landing, the warehouse nor a source.
"""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from whctl.commands.audit.accounts import Account, Figures, Problem, figures_of, measures_in
from whctl.commands.audit.dry_run import audit_sources
from whctl.commands.audit.landed import account_for_publishing, live_rows, measures_of, report_mismatches
from whctl.commands.audit.models import Models
from whctl.commands.audit.reconciliation import Reconciliation
from whctl.commands.audit.source import source_rows_table
from whctl.common import sql
from whctl.common.progress import Progress
from whctl.config.lock import project_lock
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.engines.base import Engine
from whctl.engines.published import Published
from whctl.landing.store import open_landing


@dataclass
class Audit:
    tables: list[Account]
    models: list[Account]

    @property
    def accounts(self) -> list[Account]:
        return self.tables + self.models


def audit(
    project: Project, tables: Sequence[Table], chosen: Sequence[Table], progress: Progress, *, with_source: bool
) -> Audit:
    """Audits the chosen tables and all that is made from them.

    It holds the project lock, so that no refresh changes the landing or advances a source's log meanwhile.
    """
    engine = engine_for(project)
    with (
        project_lock(project, "whctl audit"),
        engine.published() as published,
        tempfile.TemporaryDirectory(prefix="audit-", dir=project.work) as scratch,
    ):
        for leftover in set(project.work.glob("audit-*")) - {Path(scratch)}:  # a killed audit's copy of the landing
            shutil.rmtree(leftover, ignore_errors=True)
        labels = {".".join(schema.place).lower(): ".".join(schema.place) for schema in published.schemas.values()}
        accounts = {table.id: Account(table.label) for table in chosen}
        is_whole = len(chosen) == len(tables)
        for table_id in _tables_read(published, None if is_whole else list(accounts)):
            accounts.setdefault(table_id, Account(labels[table_id]))
        _check_landing(engine, published, accounts)
        failed_tables = [account.name for account in accounts.values() if account.problems]
        if with_source:
            sound = {table: accounts[table.id] for table in chosen if not accounts[table.id].problems}
            copy = audit_sources(project, Path(scratch), tables, sound, progress, published.archive)
            if published.can_substitute:
                sql.attach(published.runner.con, copy, "dry_run")
        for table_id, account in accounts.items():
            if table_id in published.schemas:
                account_for_publishing(published, table_id, account)
            else:
                account.note("never extracted")
        measures = {table_id: measures_of(schema) for table_id, schema in published.schemas.items()}
        models = Models(published.runner, published.graph, measures, progress)
        models.audit(None if is_whole else [table.label for table in chosen], failed_tables)
        for reconciliation in models.reconciliations.values():
            _add_stage_totals(published, reconciliation, accounts)
        return Audit(list(accounts.values()), list(models.accounts.values()))


def _tables_read(published: Published, chosen: Sequence[str] | None) -> list[str]:
    """Returns the ids of all tables read by the models built on the chosen ones, since their seals must hold too."""
    graph, found = published.graph, set[str]()
    for node in graph.nodes:
        read = {name.lower() for name in graph.ancestor_names(node)} & published.schemas.keys()
        if chosen is None or read.intersection(chosen):
            found |= read
    return sorted(found)


def _check_landing(engine: Engine, published: Published, accounts: dict[str, Account]) -> None:
    with open_landing(engine.project, read_only=True) as con:
        for table_id in accounts.keys() & published.schemas.keys():
            mismatches = engine.check_log(con, table_id, published.schemas[table_id])
            report_mismatches(con, table_id, mismatches, accounts[table_id])
    for node in published.graph.nodes:
        if node.materialized == "source" and (table_id := node.name.lower()) in published.rewritten:
            what = "batches that were published have since been taken back, resealed or declared anew"
            account = accounts.setdefault(table_id, Account(node.name))
            account.problems.append(
                Problem("landing", what, "`whctl refresh --no-extract` publishes them as they are.")
            )


def _add_stage_totals(published: Published, reconciliation: Reconciliation, tables: dict[str, Account]) -> None:
    """Adds a star's totals at the source and in the landing. Staging names and computes the measures, so both are read through it."""
    graph = published.graph
    for origin, _ in reconciliation.entries:
        if tables[origin.name.lower()].problems:
            reconciliation.account.note(f"it ties back to the landing, but {origin.name} fails at its source")
    for stage in ("source", "landing"):
        total = None
        for origin, model in reconciliation.entries:
            table_id = origin.name.lower()
            if (found := tables[table_id].stage_totals.get(stage)) is None:
                total = None
                break
            source_rows = sql.name("dry_run", *source_rows_table(table_id))
            rows = source_rows if stage == "source" else live_rows(published, table_id, published.whole_log(table_id))
            between = [graph.by_name[name] for name in (model.name, *graph.ancestor_names(model))]
            sums = {}
            if (
                reconciliation.measures
                and published.can_substitute
                and graph.origins(model) == [origin]
                and not any(n.materialized in ("table", "incremental") for n in between)
            ):
                # A table that is declared anew may not fit the view that was published.
                with suppress(duckdb.ProgrammingError, duckdb.DataError), published.substituting(table_id, rows):
                    staged = f"(from {model.sql} where _op = 'upsert')"
                    measures = measures_in(published.runner.columns(staged), reconciliation.measures)
                    sums = dict(figures_of(published.runner, staged, measures).sums)
            total = Figures(found.rows, sums) if total is None else total + Figures(found.rows, sums)
        if total is not None:
            reconciliation.account.stage_totals[stage] = total
