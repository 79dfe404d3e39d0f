"""Keeps out of the log the rows that an overlapping file only repeats.

Each is listed in `_whctl.repeats`, under a `_seq` of its own that is below zero. So what each file gave is still known, and
a repeat can be withdrawn as any other row is, or take over from a row that was.
"""

from whctl.common import sql
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch


def set_repeats_aside(job: Extraction, batch: Batch, incoming: str) -> None:
    """Takes out of `incoming` each row that says what its key's last change says, no earlier than that did."""
    log, table = job.log, sql.text(job.table.id)
    last = log.latest(f"(from {log.rows} as log semi join {incoming} using ({sql.listed(log.key)}))")
    in_time = "incoming._stamp = last._changed_at" if job.table.changed_at else f"{batch.as_of_sql} >= last._changed_at"
    first_seq = -batch.id * 2**32
    job.con.execute(f"""
        insert into _whctl.repeats
        select {table}, {batch.id}, {first_seq} + _row, last._seq
        from {incoming} as incoming join {last} as last on {sql.same([*log.slots, "_op"], "incoming", "last")} and {in_time}
        where last._seq not in (select seq from _whctl.withdrawn where table_id = {table});
        delete from {incoming} where {first_seq} + _row in (select seq from _whctl.repeats where batch_id = {batch.id})""")


def has_repeats(job: Extraction) -> bool:
    return bool(sql.value(job.con, "select exists (from _whctl.repeats where table_id = ?)", job.table.id))


def repeated_rows(job: Extraction, log: str, repeats: str = "_whctl.repeats") -> str:
    """Returns a query of the repeats as rows like the log's. `log` is a relation that has the rows that they repeat."""
    at = "log._changed_at" if job.table.changed_at else "coalesce(batches.as_of, log._changed_at)"
    return f"""
        select {sql.listed(job.log.slots, "log")}, log._op, {at} as _changed_at, batch_id as _batch_id, repeats.seq as _seq
        from {repeats} as repeats join {log} as log on log._seq = repeats.repeated_seq left join _whctl.batches using (batch_id)
        where repeats.table_id = {sql.text(job.table.id)}"""


def with_repeats(job: Extraction) -> str:
    """Returns a relation of the log as it would be if the repeats had landed."""
    return f"(from {job.log.rows} union all {repeated_rows(job, job.log.rows)})" if has_repeats(job) else job.log.rows
