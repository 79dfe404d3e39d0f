"""Among overlapping files, deletes the rows that a newer file should have repeated, and does not.

The source has removed such a row or, with no key, changed it. No file gives these deletes, so they are listed as withdrawn,
as compensating rows are (see `whctl.extract.batch.corrections`). If a file gives the row again, that takes the delete back.
"""

from datetime import date
from itertools import groupby
from typing import NamedTuple

from whctl.common import sql
from whctl.common.spool import spool
from whctl.extract.batch.corrections import withdraw
from whctl.extract.batch.deletes import guard
from whctl.extract.batch.fill import filled_slots
from whctl.extract.batch.overlaps import delivered, neighbours
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch

_UNSURE_DAYS = 7
"""An export may start in mid-day, or be cut by another date than `period`, as card payments are by the day of posting."""
_PENDING = date(9999, 12, 30)
"""Stands for no day, as a payment has until it is booked. Any later export that goes on from this one has it, or its booking."""


class _Day(NamedTuple):
    """How many rows an older and a newer file have for one day."""

    day: date
    older: int
    newer: int
    repeated: int
    missing: int


def delete_dropped(job: Extraction, batch: Batch) -> None:
    """Compares the batch, which has just landed, with the files before and after it."""
    find = _from_their_parents if job.table.parent_key else _from_their_days if job.table.period else None
    if not find or not (dropped := find(job, batch)):
        return
    con, log, key = job.con, job.log, sql.listed(job.log.key)
    held = f"""select key from _whctl.holds where key is not null and batch_id in (
        select batch_id from _whctl.batches where delivery_id = _newer union all select {batch.id})"""
    deletes = sql.temp_table(
        con,
        "deletes",
        f"""select {sql.listed(log.slots, "live")}, 'delete' as _op, greatest(_dropped_at, live._changed_at) as _changed_at
        from {log.latest(f"(from {log.rows} as log semi join {dropped} using ({key}))")} as live
        join (select {key}, min(_as_of) as _dropped_at, arg_min(_newer, _as_of) as _newer from {dropped} group by all) using ({key})
        where live._op = 'upsert' and {log.key_text("live")} not in ({held})
            and not exists (from {delivered(job, batch)} as later
                where {sql.same(log.key, "later", "live")} and (later._as_of, later._delivery) >= (_dropped_at, _newer))""",
    )
    if count := sql.count(con, deletes):
        guard(job, count, live=count + batch.counts.read)
        first = log.next_seq()
        log.append(f"select *, {first - 1} + row_number() over (order by {key}) as _seq from {deletes}", batch.id)
        withdraw(job, batch, f"(from {log.rows} where _seq >= {first})")


def _pairs(batch: Batch, rows: str) -> str:
    """Returns a query of each `_older` and `_newer` delivery among the rows, where one of the two is the batch's."""
    deliveries = f"(select distinct _delivery, _as_of from {rows})"
    return f"""select a._delivery as _older, b._delivery as _newer, b._as_of from {deliveries} as a, {deliveries} as b
        where (a._as_of, a._delivery) < (b._as_of, b._delivery) and {batch.delivery_id} in (a._delivery, b._delivery)"""


def _from_their_parents(job: Extraction, batch: Batch) -> str:
    """Returns a table of the items that a newer copy of their JSON record no longer has."""
    parent, key, everything = sql.listed(c.slot for c in job.table.parent_key), job.log.key, delivered(job, batch)
    mine = f"(from {everything} where _delivery = {batch.delivery_id})"
    rows = sql.temp_table(job.con, "siblings", f"from {everything} as log semi join {mine} as mine using ({parent})")
    return sql.temp_table(
        job.con,
        "dropped",
        f"""select {sql.listed(key, "older")}, _newer, copies._as_of from {rows} as older
        join (select distinct {parent}, _delivery as _newer, _as_of from {rows}) as copies using ({parent})
        where (older._as_of, older._delivery) < (copies._as_of, _newer)
            and not exists (from {rows} as newer where newer._delivery = _newer and {sql.same(key, "newer", "older")})""",
    )


def _from_their_days(job: Extraction, batch: Batch) -> str | None:
    """Returns a table of the rows that a newer file lacks, on the days that it has in full."""
    assert job.table.period
    con, key = job.con, job.log.key
    if not (others := neighbours(job, batch, f"(from {delivered(job, batch)} where _delivery = {batch.delivery_id})")):
        return None
    rows = sql.temp_table(
        con,
        "overlapping",
        f"""select {sql.listed(key)}, _delivery, _as_of, coalesce(cast({job.table.period.slot} as date), date '{_PENDING}') as _day,
            hash({sql.listed(filled_slots(job))}) as _content
        from {delivered(job, batch)} where _delivery in ({sql.listed(map(str, [batch.delivery_id, *others]))})
        qualify row_number() over (partition by _delivery, {sql.listed(key)} order by _seq desc) = 1""",
    )
    pairs = sql.temp_table(con, "pairs", _pairs(batch, rows))
    compared = f"""(
        select {sql.listed(key, "older")}, pairs.*, older._day, newer._content is null as _is_missing,
            newer._content is not distinct from older._content as _is_repeated
        from {pairs} as pairs join {rows} as older on older._delivery = _older
        left join {rows} as newer on newer._delivery = _newer and {sql.same(key, "newer", "older")})"""
    counts = con.execute(f"""
        select _older, _newer, _day, sum(older), sum(newer), sum(repeated), sum(missing) from (
            select _older, _newer, _day, 1 as older, 0 as newer, _is_repeated::int as repeated, _is_missing::int as missing from {compared}
            union all
            select _older, _newer, _day, 0, 1, 0, 0 from {pairs} join {rows} on _delivery = _newer)
        group by all order by all""").fetchall()
    in_full = [
        (*pair, str(day))
        for pair, group in groupby(counts, key=lambda row: row[:2])
        for day in _days_in_full([_Day(*row[2:]) for row in group], is_open_ended=pair == (batch.follows, batch.id))
    ]
    if not in_full:
        return None
    days = spool(con, sql.temp_name("days"), {"_older": "bigint", "_newer": "bigint", "_day": "date"}, in_full)
    return sql.temp_table(
        con, "dropped", f"from {compared} semi join {days} using (_older, _newer, _day) where _is_missing"
    )


def _days_in_full(days: list[_Day], *, is_open_ended: bool) -> list[date]:
    """Returns the days with missing rows for which the newer file has all that the source had.

    Those are the days past its start, and any on which it has no fewer rows than the older file. There are none unless
    it mostly repeats the older file, which a file of changes or of another account does not.
    """
    dated = [each for each in days if each.day != _PENDING]
    repeating, own = [each.day for each in dated if each.repeated], [each.day for each in dated if each.newer]
    if not repeating:
        return []
    is_from_the_start = own[0] == days[0].day
    start = own[0] if is_from_the_start else repeating[min(_UNSURE_DAYS - 1, (len(repeating) - 1) // 2)]
    end = date.max if is_open_ended else own[-1]
    lacking = [
        each
        for each in days
        if each.missing and (start < each.day <= end or each.newer >= each.older or each.day == _PENDING)
    ]
    is_a_repeat = sum(each.repeated for each in days) >= sum(each.missing for each in lacking)
    return [each.day for each in lacking] if is_a_repeat else []
