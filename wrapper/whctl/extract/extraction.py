"""What a capture technique works with while it extracts one table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from whctl.common import sql
from whctl.common.errors import naming
from whctl.common.progress import Progress
from whctl.config.tables import Table
from whctl.extract.read_ahead import ReadAhead
from whctl.landing import batches, row_provenance, seals
from whctl.landing.archive import Archive
from whctl.landing.batches import Batch, Counts
from whctl.landing.journal import noting_reject_changes
from whctl.landing.landed_schema import LandedSchema
from whctl.landing.log import Log
from whctl.landing.manifest import FileManifest
from whctl.privacy.incoming import Protection
from whctl.sources.base import File, SourceTable


@dataclass(frozen=True)
class Delivery:
    """The temporary relations that hold what a source gave in one go, and that become one batch."""

    rows: str
    """The good rows. They have the columns' slots, and:

    - `_row`: the row's position in the delivery, from 0
    - `_stamp`: its `changed_at` as an instant, if the table has one
    - `_op`: `delete` when the source's own soft-delete condition holds, else `upsert`
    """
    bad: str
    """The other rows, each with its `_reason`, `_record`, `_file` and `_line`. `_written` is the record unredacted, and is never stored."""
    lines: str
    """Runs of rows on consecutive lines: the `first_row` of each, with its `file` and `first_line`."""
    rows_read: int
    cursor: Any
    """How far the source has been read, if it can resume."""
    rows_forgotten: int = 0
    """How many are about forgotten people, and were erased as they were read."""


@dataclass
class Extraction:
    con: sql.Connection
    table: Table
    source: SourceTable
    schema: LandedSchema
    progress: Progress
    as_of: datetime
    read_again: bool = False
    """Read even what seems unchanged, because `--full` was given or the declaration is new."""
    is_full: bool = False
    """`--full` was given."""
    accept_deletes: bool = False
    accept_rejects: bool = False
    archive: Archive = field(default_factory=Archive)
    on_changes: Callable[[], None] = lambda: None
    """Called whenever it looks as if something will be landed."""
    since: datetime | None = None
    """Where the period that a `window` replaces begins, in the terms of its `period` column."""
    counts: Counts = field(default_factory=Counts)
    is_checked: bool = True
    """False when the whole table was left out, so that it goes stale."""
    ahead: ReadAhead | None = None

    def __post_init__(self) -> None:
        self.log, self.manifest = Log(self.con, self.table), FileManifest(self.con, self.table)
        self.protection = Protection(self.con, self.table, has_purged_columns=self.schema.has_purged_columns)
        no_keys = f"select {sql.listed(self.log.key)} from {self.log.rows} limit 0"
        self.filled_keys = sql.temp_table(self.con, "filled", no_keys) if self.schema.unfilled else None
        """The keys whose newly declared columns an earlier batch of this extraction has filled."""

    @contextmanager
    def landing(self, batch: Batch) -> Iterator[None]:
        """Commits one batch's rows, rejects, counts and files together, or not at all."""
        with sql.in_any_order(self.con), sql.transaction(self.con), naming(batch.files):
            with noting_reject_changes(self.con, self.table.id, batch.id):
                yield
            seals.seal(self.con, self.log.relation, batch.id)
            batches.record(self.con, self.table, batch, is_read_again=self.read_again)
        self.counts += batch.counts
        if batch.counts.new or batch.counts.changed or batch.counts.deleted:
            self.on_changes()
            self.archive.after_batch(self.con, self.table)

    @contextmanager
    def reading_ahead(self, files: Sequence[File]) -> Iterator[None]:
        """Within the block, reading one of these files starts the reading of the next."""
        with ReadAhead(self.con, self.table.read_columns, files) if len(files) > 1 else nullcontext() as self.ahead:
            try:
                yield
            finally:
                self.ahead = None

    def append_in_order(self, rows: str, delivery: Delivery, batch: Batch) -> None:
        """Lands a query's rows, which come from the delivery, in the order of their `_row`."""
        base = self.log.next_seq()
        landed = self.log.append(f"select *, {base} + _row as _seq from ({rows})", batch.id)
        if landed and batch.files:
            row_provenance.record_in_order(self.log, delivery.lines, batch.id, base, landed)

    def warn(self, text: str, file: str | None = None) -> None:
        self.progress.warn(f"{self.table.label}: {file + ': ' if file else ''}{text}")
