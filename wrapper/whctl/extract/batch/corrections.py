"""Takes back rows that a correction shows were never true.

The log only grows. So a row is withdrawn by listing it in `_whctl.withdrawn`, and by landing a compensating row: one
at the same instant, with what is true there without it. Those are listed as withdrawn too, since no source gives them.
"""

from whctl.common import sql
from whctl.extract.batch.repeats import has_repeats, with_repeats
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch


def withdrawn(job: Extraction) -> str:
    return f"select seq from _whctl.withdrawn where table_id = {sql.text(job.table.id)}"


def without_withdrawn(job: Extraction) -> str:
    """Returns a relation of the rows that deliveries gave and still give, repeats included."""
    return f"(from {with_repeats(job)} where _seq not in ({withdrawn(job)}))"


def withdraw(job: Extraction, batch: Batch, rows: str) -> None:
    job.con.execute(f"insert into _whctl.withdrawn select {sql.text(job.table.id)}, _seq, {batch.id} from {rows}")


def compensate_for_withdrawn(job: Extraction, batch: Batch) -> None:
    """Lands rows that make the log read as if its withdrawn rows were absent, for the keys that this batch touched.

    A repeat that comes after what was touched may now be a change, so it gets a row too.
    """
    if not (sql.value(job.con, f"select exists ({withdrawn(job)})") or has_repeats(job)):
        return
    log, key, first_seq, rows = job.log, sql.listed(job.log.key), job.log.next_seq(), with_repeats(job)
    values = ", ".join(f"if(given._op is null, landed.{slot}, given.{slot}) as {slot}" for slot in log.slots)
    restated = f"""
        with touched as (
            select {key}, min(_changed_at) as _since from {rows}
            where (_batch_id = {batch.id} and _seq >= 0) or _seq in ({withdrawn(job)} and batch_id = {batch.id}) group by all
        ),
        changes as (
            select log.*, _since, coalesce(delivery_id, {batch.delivery_id}) as _delivery
            from {rows} as log join touched using ({key}) left join _whctl.batches on batch_id = _batch_id
        ),
        landed as (
            from changes where _seq >= 0 or _changed_at >= _since
            qualify row_number() over (partition by {key}, _changed_at order by _seq desc) = 1
        ),
        given as (
            from changes where _seq not in ({withdrawn(job)})
            qualify row_number() over (partition by {key}, _changed_at order by _delivery desc, _seq desc) = 1
        )
        select {values}, coalesce(given._op, 'delete') as _op, landed._changed_at,
            {first_seq - 1} + row_number() over (order by landed._seq) as _seq
        from landed
        asof left join given on {sql.same(log.key, "landed", "given")} and landed._changed_at >= given._changed_at
        where landed._seq < 0 or landed._op <> coalesce(given._op, 'delete')
            or (landed._op = 'upsert' and not ({sql.same(log.slots, "landed", "given")}))"""
    log.append(restated, batch.id)
    withdraw(job, batch, f"(from {log.rows} where _seq >= {first_seq})")
