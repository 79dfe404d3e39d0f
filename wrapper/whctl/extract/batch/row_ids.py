"""Gives the rows of a table with no key their `_row_id`."""

from collections.abc import Sequence
from dataclasses import replace

from whctl.common import sql
from whctl.extract.extraction import Delivery, Extraction


def assign_row_ids(job: Extraction, delivery: Delivery, landed: str, slots: Sequence[str], salt: str = "") -> Delivery:
    """Returns the delivery with ids. A row takes that of the `landed` row with the same content and occurrence, if there is one.

    Matching by content, not by id, keeps ids stable when columns are declared or dropped.
    """
    content = ", ".join(f"cast(incoming.{slot} as varchar)" for slot in slots)
    new_id = f"md5(to_json([{content}, cast(incoming._nth as varchar), {sql.text(f'{salt}/{job.schema.revision}')}]))"
    identified = f"""
        select columns(lambda name: name not in ('_nth', '_row_id', '_id')), _id as _row_id
        from (
            select incoming.*, coalesce(landed._row_id, cast({new_id} as uuid)) as _id
            from (select *, row_number() over (partition by {sql.listed(slots)} order by _row) as _nth from {delivery.rows})
                as incoming
            left join (select *, row_number() over (partition by {sql.listed(slots)} order by _seq) as _nth from {landed})
                as landed on {sql.same([*slots, "_nth"], "incoming", "landed")}
        )"""
    rows = sql.temp_table(job.con, "incoming", identified)
    job.con.execute(f"drop table {delivery.rows}")
    return replace(delivery, rows=rows)
