"""Fills a newly declared column in the rows already landed, so that declaring it is not mistaken for a change."""

from collections.abc import Sequence

from whctl import sql
from whctl.capture.extraction import Extraction


def filled_slots(job: Extraction) -> list[str]:
    """The columns by which a landed row can be recognised in the source."""
    return [column.slot for column in job.table.columns if column.name not in job.layout.unfilled]


def fill(job: Extraction, match: Sequence[str], which: str = "true") -> None:
    """Copies each new column from `incoming` to the `log` rows that agree in `match` and meet `which`."""
    agrees = " and ".join(f"log.{job.log.names[slot]} is not distinct from incoming.{slot}" for slot in match)
    for column in job.table.columns:
        if column.name in job.layout.unfilled:
            job.con.execute(f"""
                update {job.log.relation} as log set {sql.name(column.name)} = incoming.{column.slot}
                from incoming
                where {agrees} and log._batch_id > {job.layout.unfilled[column.name]} and ({which})""")
