"""Decides whether each table of a run is read, once those that it comes after have been tried."""

import threading
from collections.abc import Sequence
from datetime import datetime

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.tables import Table
from whctl.extract.runner import schedule
from whctl.extract.runner.one_table import Extracted, ExtractOptions
from whctl.landing import landed_schema
from whctl.landing.batches import utc_now


class Scheduler:
    def __init__(
        self, con: sql.Connection, tables: Sequence[Table], chosen: Sequence[Table], options: ExtractOptions
    ) -> None:
        self.needs, self.options = schedule.prerequisites(tables), options
        checked = dict(
            con.execute("select table_id, checked_at from _whctl.tables where checked_at is not null").fetchall()
        )
        # The machine's clock may have been set back since the last extraction.
        self.earliest: datetime = max([utc_now(), *checked.values()])
        read_with = landed_schema.extracted_with(con)
        self.last = {t.label: checked.get(t.id) for t in tables if read_with.get(t.id) == t.fingerprint()}
        self.results = {table.label: Extracted(table.label) for table in chosen}
        self.tried = {table.label: threading.Event() for table in chosen}

    def may_run(self, table: Table) -> bool:
        """Waits for the table's prerequisites, and returns whether to read it. If not, its result says why."""
        result, now, options = self.results[table.label], max(self.earliest, utc_now()), self.options
        is_asked_for = options.full or table.label in (
            *options.restart,
            *options.accept_deletes,
            *options.accept_rejects,
            *options.accept_undone,
        )
        if not (options.ignore_schedule or is_asked_for or schedule.is_due(table, self.last.get(table.label), now)):
            result.skipped = "not due"
            return False
        for label in self.needs[table.label]:
            if label in self.tried:
                self.tried[label].wait()
            other = self.results.get(label)
            if other and other.error:
                result.error = SourceError(f"{table.label}: not read, since it comes after {label}, which failed.")
            elif other.skipped not in (None, "not due") if other else label not in self.last:
                result.skipped = f"waits for {label}"
        if not (options.ignore_schedule or schedule.is_open(table, utc_now())):
            result.skipped = "out of hours"
        is_blocked = any(self.results[label].error for label in self.needs[table.label] if label in self.results)
        return not (is_blocked or result.skipped)
