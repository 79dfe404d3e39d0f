"""Lands undone deliveries again when their files are gone, from the rows that the undo kept.

Those rows say only what changed, and perhaps against a bad batch. So each file's content is worked out from them, and goes
through the table's technique as the file did, under its first date.
"""

from dataclasses import dataclass
from datetime import datetime

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.tables import Column
from whctl.extract.batch.repeats import repeated_rows
from whctl.extract.extraction import Extraction
from whctl.extract.techniques import full_extracts, technique_module
from whctl.landing.batches import last_batch, new_batch
from whctl.landing.log import CHANGE_COLUMNS
from whctl.sources.base import (
    File,
    FileTable,
    Part,
    Query,
)
from whctl.sources.raw import Raw


@dataclass(frozen=True)
class _Undone:
    batch_id: int
    delivery_id: int
    files: str
    digest: str
    as_of: datetime
    is_full: bool
    is_dated: bool
    undone_in: int


def redeliver(job: Extraction) -> None:
    """Lands the table's undone deliveries again, in order, if any of their files is gone.

    While every file is still in place there is nothing to do, since the technique will read them.
    """
    con, table = job.con, job.table
    waiting = f"table_id = {sql.text(table.id)} and can_redeliver and left_out_under is null"
    found = con.execute(f"""
        select batch_id, delivery_id, files, digest, as_of, is_full, is_dated, undone_in
        from _whctl.undone_batches where {waiting} order by batch_id""").fetchall()
    if not found or not isinstance(job.source, FileTable):
        return
    files = {file.name: file for file in job.source.parts()}
    undone = [batch for batch in (_Undone(*row) for row in found) if not _is_superseded(job, batch, files)]
    if not all(_in_place(job, batch, files) for batch in undone):
        deliveries: dict[int, int] = {}
        for batch in undone:
            _land(job, batch, _in_place(job, batch, files), deliveries)
            con.execute(f"update _whctl.undone_batches set can_redeliver = false where batch_id = {batch.batch_id}")
    con.execute(f"update _whctl.undone_batches set can_redeliver = false where {waiting}")


def _is_superseded(job: Extraction, batch: _Undone, files: dict[str, File]) -> bool:
    """Whether the undone batch has landed again since, or a correction of it has come."""
    is_replaced = (
        job.table.settings.overwritten or job.table.technique.has_events or (batch.is_full and not batch.is_dated)
    )
    same = "(digest = $2 and (as_of = $3 or not is_full))" + ("" if is_replaced else " or files = $4")
    landed = f"select count(*) from _whctl.batches where table_id = $1 and load_id > {batch.undone_in} and ({same}) and $4 is not null"
    is_corrected = not is_replaced and batch.files in files and not _in_place(job, batch, files)
    return is_corrected or bool(sql.value(job.con, landed, job.table.id, batch.digest, batch.as_of, batch.files))


def _in_place(job: Extraction, batch: _Undone, files: dict[str, File]) -> list[File]:
    """Returns the undone batch's files if they are all there with the same content, or else an empty list."""
    names = [batch.files] if batch.files in files else batch.files.split(", ")
    if not all(name in files for name in names):
        return []
    own = [files[name] for name in names]
    digest = full_extracts.digest_of(job, own) if batch.is_full else job.manifest.digest(own[0])
    return own if digest == batch.digest else []


def _land(job: Extraction, undone: _Undone, files: list[File], deliveries: dict[int, int]) -> None:
    """Lands one undone batch again, from its `files` or else from its archived rows.

    `deliveries` has the new id of each delivery that was landed again, for its corrections.
    """
    table = job.table
    if table.is_window and not files and last_batch(job.con, table, "load_id > ?", undone.undone_in):
        raise SourceError(
            f"{undone.files} was undone and is gone, and a later window has landed since. `whctl undo` that one first."
        )
    batch = new_batch(
        job.con, undone.files, undone.digest, undone.as_of, is_full=undone.is_full, is_dated=undone.is_dated
    )
    if undone.delivery_id != undone.batch_id and last_batch(job.con, table, "batch_id = ?", undone.delivery_id):
        deliveries[undone.delivery_id] = undone.delivery_id
    batch.delivery_id = deliveries.setdefault(undone.delivery_id, batch.id)
    parts: list[Part] = [*files] or [Query(lambda *_: _content(job, undone))]
    if undone.is_full:
        compare = getattr(technique_module(table), "compare", full_extracts.compare)
        compare(job, batch, parts, scope=full_extracts.scope_of(job, batch))
    else:
        technique_module(table).land(job, parts[0], batch)
    if not files:
        job.warn(f"is no longer in place, so its rows were taken from undone batch {undone.batch_id}.", undone.files)


def _content(job: Extraction, undone: _Undone) -> Raw:
    """Reads back the good rows that the file had."""
    con, table, log, number = job.con, job.table, job.log, undone.batch_id
    then = f"""(
        select batch_id, delivery_id, as_of, shelf, false as was_bad from (select *, null as shelf from _whctl.batches)
        where table_id = {sql.text(table.id)} and batch_id <= {number}
        union all
        select batch_id, delivery_id, as_of, shelf, left_out_under is not null from _whctl.undone_batches
        where table_id = {sql.text(table.id)} and batch_id <= {number} and undone_in >= {undone.undone_in})"""
    archived = con.execute(f"select distinct shelf from {then} where shelf is not null").fetchall()
    columns = sql.listed([*(f"{name} as {slot}" for slot, name in log.names.items()), *CHANGE_COLUMNS])
    logs = [log.relation, *(sql.name("landing", "_whctl", name) for (name,) in archived)]
    for kept in logs[1:]:
        if con.execute(f"describe {kept}").fetchall() != con.execute(f"describe {log.relation}").fetchall():
            raise SourceError(
                f"{undone.files} was undone and is gone, and its kept rows have other columns than are now declared. "
                "Put the declaration back until they have landed."
            )
    withdrawn = " union all ".join(
        f"select seq from _whctl.{name} semi join {then} using (batch_id)" for name in ("withdrawn", "undone_withdrawn")
    )
    everything = " union all ".join(f"select {columns} from {name}" for name in logs)
    landed = f"(from ({everything}) as log semi join {then} on batch_id = _batch_id)"
    repeats = repeated_rows(job, landed, "(from _whctl.repeats union all from _whctl.undone_repeats)")
    rows = f"""(
        select log.*, delivery_id, as_of, was_bad from (from {landed} union all {repeats}) as log
        join {then} on batch_id = _batch_id where _seq not in ({withdrawn}))"""
    if undone.is_full:
        held = f"select key from _whctl.undone_holds where batch_id = {number} and key is not null"
        shown = f"(from {rows} as log where as_of <= timestamp '{undone.as_of}' and not (was_bad and {log.key_text('log')} in ({held})))"
        is_gone = f"_op = 'delete' and (\n{_deleted_when(job)}\n) is not true"
        rows = f"(from {log.latest(shown)} where not ({is_gone}))"
    elif table.technique.has_events:
        rows = f"(from {rows} where _batch_id = {number})"
    else:
        rows = f"(from {rows} where delivery_id = {undone.delivery_id})"
    values = sql.listed(
        f"cast({_value(job, column)} as {column.type.sql}) as {column.slot}" for column in table.read_columns
    )
    raw = sql.temp_table(con, "raw", f"select {values} from {rows} as kept order by _seq")
    return Raw(raw, as_written=f"from {raw}", is_landed=True, runs=lambda: [])


def _deleted_when(job: Extraction) -> str:
    named = sql.listed(f"{column.slot} as {sql.name(column.name)}" for column in job.table.columns)
    return f"select {job.table.settings.deleted_when or 'false'}\nfrom (select {named})"


def _value(job: Extraction, column: Column) -> str:
    """Returns the log's column for a column that is read.

    A feed's undeclared operation, time and sequence are in `_op`, `_changed_at` and `_seq`.
    """
    table = job.table
    if column in table.columns:
        return column.slot
    own = [(table.op, "_op"), (table.changed_at, "_changed_at"), (table.sequence, "_seq")]
    return next((name for extra, name in own if extra is column), "null")
