"""`overlap: true`: files that repeat each other's rows, as "the last 90 days" does from week to week.

A repeated row has the same key in each, so it counts once, and the newest file decides its values. With no declared key, it
takes the `_row_id` of the row that it repeats. If it brings nothing new, it does not land: see `whctl.extract.batch.repeats`.
"""

import re

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.extract.batch.corrections import without_withdrawn
from whctl.extract.batch.fill import filled_slots
from whctl.extract.extraction import Extraction
from whctl.landing.batches import THIS_LOAD, Batch, last_batch
from whctl.sources.base import FileTable
from whctl.sources.folders.partitions import partitions_of

_FEWEST_TELLING = 3
"""Fewer shared days or keys than this may be chance."""


def date_by_rows(job: Extraction, batch: Batch, incoming: str) -> None:
    """Dates a new file by its latest row, if its name has no date, so that the order of arrival does not matter."""
    if job.table.period and not batch.is_dated and batch.delivery_id == batch.id:
        latest = sql.value(job.con, f"select cast(max({job.table.period.slot}) as timestamp) from {incoming}")
        batch.as_of = min(batch.as_of, latest or batch.as_of)
        if before := last_batch(job.con, job.table, "batch_id = ?", batch.follows):
            batch.as_of = max(batch.as_of, before.as_of)


def delivered(job: Extraction, batch: Batch) -> str:
    """Returns a relation of the rows that files gave, each with its `_delivery` and that delivery's `_as_of`."""
    return f"""(
        select log.*, coalesce(delivery_id, {batch.delivery_id}) as _delivery, coalesce(as_of, {batch.as_of_sql}) as _as_of
        from {without_withdrawn(job)} as log left join _whctl.batches on batch_id = _batch_id)"""


def neighbours(job: Extraction, batch: Batch, rows: str) -> list[int]:
    """Returns the other deliveries that have rows within the span of these rows' periods, and are in the same partition."""
    within = "true"
    if period := job.table.period:
        [(first, last)] = job.con.execute(f"select min({period.slot}), max({period.slot}) from {rows}").fetchall()
        within = f"{period.slot} between '{first}' and '{last}'" if first else f"{period.slot} is null"
    others = (
        f"select distinct _delivery from {delivered(job, batch)} where {within} and _delivery <> {batch.delivery_id}"
    )
    found = job.con.execute(
        f"select batch_id, files from _whctl.batches where batch_id in ({others}) order by all"
    ).fetchall()
    pattern = job.table.settings.name_pattern
    return [
        number
        for number, name in found
        if partitions_of(name or "", pattern) == partitions_of(batch.files or "", pattern)
    ]


def repeatable(job: Extraction, batch: Batch, incoming: str, own: str) -> str:
    """Returns a table of the landed rows whose ids a keyless delivery may take: its `own`, then those of the files it overlaps."""
    others = _without_outdated(job, neighbours(job, batch, incoming))
    overlapped = _overlapped(job, batch, incoming, others) if others and job.table.period else others
    slots = sql.listed(job.log.slots)
    return sql.temp_table(
        job.con,
        "repeatable",
        f"""select {slots}, row_number() over (order by _rank, _seq) as _seq from (
            from (
                select {slots}, _seq, 0 as _rank from {own}
                union all
                select {slots}, _seq, 1 from {delivered(job, batch)} where _delivery in ({sql.listed(map(str, [0, *overlapped]))}))
            qualify row_number() over (partition by _row_id order by _rank, _seq) = 1)""",
    )


def _without_outdated(job: Extraction, deliveries: list[int]) -> list[int]:
    """Leaves out the deliveries that are about to be read again, since a new declaration may read them otherwise."""
    if not (job.read_again and isinstance(job.source, FileTable)):
        return deliveries
    entries = job.manifest.entries
    waiting = {entries[file.name].delivery_id for file in job.source.parts() if file.name in entries}
    done = job.con.execute(f"select delivery_id from _whctl.batches where load_id = {THIS_LOAD}").fetchall()
    return [number for number in deliveries if number not in waiting or (number,) in done]


def _overlapped(job: Extraction, batch: Batch, incoming: str, others: list[int]) -> list[int]:
    """Returns those of the other deliveries whose rows this one mostly repeats, in the period that both have.

    Two files can also share a period and no rows, as when one has a few late ones. Equal rows are then equal by chance.
    """
    assert job.table.period
    period, content = job.table.period.slot, sql.listed(filled_slots(job))
    found = job.con.execute(f"""
        with mine as (select hash({content}) as content, {period} as period, count(*) as rows from {incoming} group by all),
        theirs as (
            select _delivery, hash({content}) as content, {period} as period, count(*) as rows from {delivered(job, batch)}
            where _delivery in ({sql.listed(map(str, others))}) group by all
        ),
        spans as (
            select _delivery, greatest(min(period), (select min(period) from mine)) as since,
                least(max(period), (select max(period) from mine)) as until
            from theirs group by all
        ),
        paired as (
            select _delivery, coalesce(mine.period, theirs.period) as moment, cast(moment as date) as day,
                coalesce(mine.rows, 0) as here, coalesce(theirs.rows, 0) as there
            from (select _delivery, mine.* from mine join spans on coalesce(period between since and until, since is null)) as mine
            full join (select theirs.* from theirs join spans using (_delivery)
                where coalesce(period between since and until, since is null)) as theirs using (_delivery, content)
        )
        select _delivery, sum(least(here, there)), sum(here), sum(there),
            len(list_intersect(list(distinct day) filter (here > 0), list(distinct day) filter (there > 0))), count(distinct moment)
        from paired group by all""").fetchall()
    overlapped, doubtful = [], []
    for number, repeated, here, there, shared_days, periods in found:
        is_mostly_repeated = 0 < min(here, there) <= 2 * repeated
        may_be_another_account = repeated < min(here, there) and _is_same_days_export(job, batch, number)
        if is_mostly_repeated and (periods > 1 or repeated == there) and not may_be_another_account:
            overlapped.append(number)
        elif is_mostly_repeated or (shared_days >= _FEWEST_TELLING and max(here, there) <= 2 * min(here, there)):
            doubtful.append((number, repeated, there))
    if doubtful and not overlapped:
        number, repeated, there = doubtful[-1]
        other = last_batch(job.con, job.table, "batch_id = ?", number)
        raise SourceError(
            f"it covers days that {other and other.files} covers too, but repeats only {repeated:,} of its {there:,} rows there. "
            "If a column differs from export to export, such as a row number, take it out of the declaration. "
            "If they are of two accounts or shops, tell them apart with `name_pattern:`, or remove `overlap:` and `period:`. "
            "If it replaces the other, use `capture: window`."
        )
    return overlapped


def _is_same_days_export(job: Extraction, batch: Batch, delivery: int) -> bool:
    """Whether the two files' names have the same date, and differ in another number."""
    other = last_batch(job.con, job.table, "batch_id = ?", delivery)
    mine, theirs = (re.findall(r"\d{4}-\d\d-\d\d|\d+", name or "") for name in (batch.files, other and other.files))
    pairs = list(zip(mine, theirs, strict=False))
    return any(a != b for a, b in pairs) and any(
        a == b and re.fullmatch(r"20\d\d-?\d\d-?\d\d", a) for a, b in pairs[-1:]
    )


def check_keys(job: Extraction, batch: Batch, incoming: str) -> None:
    """Refuses a file whose keys are mostly those of rows from other days, since it would overwrite them."""
    if not job.table.period or batch.delivery_id != batch.id:
        return
    period, key = job.table.period.slot, sql.listed(job.log.key)
    known = job.log.latest(f"(from {without_withdrawn(job)} as log semi join {incoming} using ({key}))")
    [(shared, moved)] = job.con.execute(f"""
        select count(*), count(*) filter (known.{period} <> incoming.{period})
        from {incoming} as incoming join {known} as known using ({key})""").fetchall()
    if 2 * moved > shared and (moved >= _FEWEST_TELLING or moved == shared):
        raise SourceError(
            f"{moved:,} of its keys have landed before, with another {job.table.period.name}. If each file numbers its rows anew, "
            f"remove `key:`, and load the table again with --restart {job.table.label}. If the dates have changed, remove `period:`."
        )
