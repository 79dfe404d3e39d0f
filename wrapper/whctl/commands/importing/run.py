"""Lands a snapshot's changes as the table's first batch. The next extraction is then compared with where they end."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, chdir
from dataclasses import dataclass, replace
from pathlib import Path

from whctl.commands.importing.versions import AT, OP, Snapshot, write_changes
from whctl.commands.refresh import adding_to_failure
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import Progress, counted
from whctl.config.lock import project_lock
from whctl.config.names import suggestion
from whctl.config.project import Project
from whctl.config.tables import Column, Table
from whctl.config.types import data_type
from whctl.engines import engine_for
from whctl.extract.batch.counting import count_changes
from whctl.extract.batch.incoming import read_delivery
from whctl.extract.extraction import Delivery, Extraction
from whctl.landing import copies, landed_schema
from whctl.landing.batches import Counts, new_batch, utc_now
from whctl.landing.loads import Load
from whctl.landing.schema_evolution import evolve_schema
from whctl.privacy.erasing import keep_forgotten
from whctl.privacy.masking_history import mask_history
from whctl.sources.base import File, Query
from whctl.sources.files import parquet
from whctl.sources.kinds import open_source

_WHEN = Column("time", data_type("timestamp"), "c_imported_at", (AT,))
_WHAT = Column("operation", data_type("varchar"), "c_imported_op", (OP,))


@dataclass(frozen=True)
class Imported:
    counts: Counts
    timezone: str
    lacking: list[str]
    """The declared columns that the snapshot did not give. The next extraction fills them."""


def import_snapshot(
    project: Project,
    tables: Sequence[Table],
    table: Table,
    snapshot: Snapshot,
    without: Sequence[str],
    progress: Progress,
    *,
    restart: bool,
) -> Imported:
    engine_for(project).require("import-snapshot")
    if not table.key or table.technique.accumulates or table.period:
        raise ConfigError(
            f"{table.label} needs a key, and `capture:` compare, timestamp, trigger or log, to go on from a snapshot."
        )
    names = {column.name: column for column in table.columns}
    for name in (name for name in without if name not in names):
        raise ConfigError(f"--without {name}: {table.label} has no such column. {suggestion(name, names)}")
    with (
        project_lock(project, "whctl import-snapshot"),
        adding_to_failure("Nothing was imported."),
        ExitStack() as cleanup,
    ):
        copies.start_development(project)
        path = Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="copying", dir=project.work)), "changes.parquet"
        )
        progress.step(f"Reading {snapshot.name}")
        changes = write_changes(snapshot, table, [names[name] for name in without], path)
        known = replace(
            table,
            columns=tuple(changes.columns),
            changed_at=table.changed_at if table.changed_at in changes.columns else None,
        )
        cleanup.enter_context(chdir(project.root))
        source = cleanup.enter_context(open_source(table.url, table.root, table.source))
        with Load(project, "extract") as load, load.landing() as con:
            if not restart and sql.value(con, "select count(*) from _whctl.batches where table_id = ?", table.id):
                raise WhctlError(
                    f"{table.label} has been extracted already. --restart gives up what it has, and starts from the snapshot."
                )
            keep_forgotten(con, tables)
            schema = landed_schema.declared_schema(known, None)
            job = Extraction(con, known, source.table(known), schema, progress, utc_now())
            read = Query(lambda con, columns: parquet.read(con, path, known, columns))
            delivery = read_delivery(replace(job, table=replace(known, extras=(_WHEN, _WHAT))), [read])
            _require_readable(con, delivery)
            _require_continuous(job, delivery)
            job.schema = evolve_schema(con, known, {each.id for each in tables}, restart=True)
            mask_history(con, known, job.schema, job.archive)
            _land(job, delivery)
            keep_forgotten(con, tables, after_batch=0)
            load.end("extracted")
    return Imported(
        job.counts, changes.timezone, [column.name for column in table.columns if column not in changes.columns]
    )


def _require_readable(con: sql.Connection, delivery: Delivery) -> None:
    for column, reason, rows in con.execute(
        f"select _column, _reason, count(*) from {delivery.bad} group by all order by 3 desc"
    ).fetchall():
        raise WhctlError(
            f"{counted(rows, 'version')} cannot be landed, for {column}: {reason}. Declare a type that fits, or give --without {column}."
        )


def _require_continuous(job: Extraction, delivery: Delivery) -> None:
    """Refuses a snapshot of values that staging has changed, since every member would seem to change where the source takes over."""
    con, table, key = job.con, job.table, sql.listed(job.log.key)
    parts = list(job.source.parts())
    latest = [part for part in parts if not isinstance(part, File) or part.dated == getattr(parts[-1], "dated", None)]
    if not latest:
        return
    live = read_delivery(job, latest).rows
    last = f"(from {delivery.rows} qualify row_number() over (partition by {key} order by _row desc) = 1 and {_WHAT.slot} = 'u')"
    differing = sql.listed(
        f"count_if(last.{column.slot} is distinct from live.{column.slot})" for column in table.columns
    )
    [(both, *counts)] = con.execute(
        f"select count(*), {differing} from {last} as last join {live} as live using ({key})"
    ).fetchall()
    if not both and sql.count(con, last) and sql.count(con, live):
        raise WhctlError(
            f"No key of the snapshot's is in {table.label} now. Is it a snapshot of that table, with its keys unchanged?"
        )
    for column, count in zip(table.columns, counts, strict=True):
        if both > 1 and 2 * count > both and column is not table.changed_at:
            raise WhctlError(
                f"{column.name} differs from the source's in {count:,} of {counted(both, 'member')}, so each would get a new version. "
                f"If the snapshot is behind, run `dbt snapshot` first. If staging changes that column, give --without {column.name}."
            )


def _land(job: Extraction, delivery: Delivery) -> None:
    """A delete carries the row's last values, as any other does."""
    con, log = job.con, job.log
    batch = new_batch(con, None, None, sql.value(con, f"select max({_WHEN.slot}) from {delivery.rows}"), is_full=True)
    changes = f"""
        select {sql.listed(log.slots)}, if({_WHAT.slot} = 'd', 'delete', _op) as _op, {_WHEN.slot} as _changed_at, _row
        from {delivery.rows}"""
    with job.landing(batch):
        job.append_in_order(changes, delivery, batch)
        count_changes(job, batch)
        batch.counts.read = delivery.rows_read
