"""Fills a newly declared column in the rows already landed, so that declaring it is not mistaken for a change."""

from collections.abc import Sequence

from whctl.common import sql
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch
from whctl.landing.journal import note_cells, note_fill
from whctl.landing.landed_schema import note_rewritten
from whctl.landing.seals import resealing


def filled_slots(job: Extraction) -> list[str]:
    """Returns the slots of all but the newly declared columns. A landed row is recognised in the source by these."""
    return [column.slot for column in job.table.columns if column.name not in job.schema.unfilled]


def fill(job: Extraction, batch: Batch, incoming: str, match: Sequence[str], which: str = "true") -> None:
    """Copies each new column from `incoming` to the `log` rows that agree in `match` and meet `which`."""
    agrees = " and ".join(f"log.{job.log.names[slot]} is not distinct from incoming.{slot}" for slot in match)
    for column in job.table.columns:
        if column.name in job.schema.unfilled:
            name, after = sql.name(column.name), job.schema.unfilled[column.name]
            is_filled = f"{agrees} and log._batch_id > {after} and ({which})"
            note_fill(
                job.con,
                batch.id,
                column.name,
                after,
                f"{job.log.relation} as log, {incoming} as incoming where {is_filled}",
            )
            with resealing(job.con, job.log.relation):
                job.con.execute(
                    f"update {job.log.relation} as log set {name} = incoming.{column.slot} from {incoming} as incoming where {is_filled}"
                )


def fill_fixed_rows(job: Extraction, batch: Batch, incoming: str) -> bool:
    """Fills a new column for the keys in `incoming` whose rows were rejected when the other rows were filled.

    Returns whether there were any.
    """
    con, log, table, is_any = job.con, job.log, job.table, False
    rejected_then = con.execute(
        """select column_name, min(row_batch_id), min(batch_id) from _whctl.fills
        where seq is null and batch_id in (select batch_id from _whctl.batches where table_id = ?)
            and batch_id in (select batch_id from _whctl.holds where key is not null)
        group by all""",
        [table.id],
    ).fetchall()
    for name, after, filled_in in rejected_then:
        column = next((column for column in table.columns if column.name == name), None)
        if not column or not table.key or name in job.schema.unfilled:
            continue
        fixed = sql.temp_table(
            con,
            "fixed",
            f"""
            select {sql.listed(log.key)}, arg_min_null({column.slot}, _row) as _value from {incoming} as incoming
            where {log.key_text("incoming")} in (select key from _whctl.holds where batch_id = {filled_in})
            group by all""",
        )
        if not sql.count(con, fixed):
            continue
        job.archive.recall_all(con, table)
        con.execute(f"""
            delete from {fixed} as fixed where exists (
                from {log.rows} as log
                where {sql.same(log.key, "log", "fixed")} and (log._batch_id >= {filled_in} or log._seq in (
                    select seq from _whctl.fills where column_name = {sql.text(name)} and row_batch_id = log._batch_id)))""")
        if sql.count(con, fixed):
            agrees = " and ".join(f"log.{log.names[slot]} = fixed.{slot}" for slot in log.key)
            is_filled = f"{agrees} and log._batch_id > {after}"
            note_cells(con, batch.id, name, f"{log.relation} as log, {fixed} as fixed where {is_filled}")
            with resealing(con, log.relation):
                con.execute(
                    f"update {log.relation} as log set {sql.name(name)} = _value from {fixed} as fixed where {is_filled}"
                )
            note_rewritten(con, table.id, job.schema)
            is_any = True
    return is_any
