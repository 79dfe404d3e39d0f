"""Records a delivery's bad rows, and refuses a delivery that has too many."""

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.progress import counted, excerpt
from whctl.config.tables import Table
from whctl.extract.extraction import Delivery, Extraction
from whctl.landing.batches import Batch

_TOLERATED_ROWS = 10
_TOLERATED_SHARE = 0.01
_SAME_ROW = "known.record = bad._record and known.occurrence = bad._occurrence"


def record_rejects(job: Extraction, batch: Batch, delivery: Delivery, scope: str) -> None:
    """Opens a reject for each bad row, and closes the earlier ones of this `scope` that are gone. The scope names what was read."""
    con, table, bad = job.con, job.table, f"{delivery.bad} as bad"
    mine = f"known.table_id = {sql.text(table.id)}"
    in_scope = f"{mine} and known.scope = {sql.text(scope)}"
    con.execute(f"update _whctl.rejects as known set is_open = false where {in_scope} and is_open")
    if not sql.count(con, bad):
        return
    # Each full extract repeats the last one's bad rows, which were accepted then.
    seen = mine if batch.is_full else in_scope
    new = sql.value(con, f"select count(*) from {bad} anti join _whctl.rejects as known on {seen} and {_SAME_ROW}")
    is_all = new == batch.counts.read and (batch.is_full or bool(batch.files))  # a stream's batch may be one event
    too_many = new > max(_TOLERATED_ROWS, _TOLERATED_SHARE * batch.counts.read) or is_all
    if too_many and not job.accept_rejects:
        raise SourceError(
            f"refused, because {new:,} of its {counted(batch.counts.read, 'row')} cannot be loaded:\n{_examples(con, bad, 5)}\n"
            f"Fix the source or the declaration, or load the rest with --accept-rejects {table.label}."
        )
    con.execute(f"""
        update _whctl.rejects as known set is_open = true, file = bad._file, line = bad._line
        from {bad} where {in_scope} and {_SAME_ROW}""")
    batch.counts.rejected = sql.value(
        con,
        f"""insert into _whctl.rejects
        select ?, ?, ?, _file, _line, _column, coalesce(_text, _record), _reason, _record, _occurrence, true
        from {bad} anti join _whctl.rejects as known on {in_scope} and {_SAME_ROW}
        order by _row""",
        *(table.id, batch.id, scope),
    )
    if batch.counts.rejected:
        job.warn(
            f"rejected {counted(batch.counts.rejected, 'row')} (see `whctl rejects`):\n{_examples(con, bad, 2)}",
            batch.files,
        )


def is_open_reject_of(table: Table, row: str) -> str:
    """Returns the condition that a row of `rejects` is open, and has this row's key. Its record must be a list of cells."""
    cell = "try_cast(json_extract_string(if(json_valid(rejects.record), rejects.record, null), {}) as {})".format
    its_key = " and ".join(f"{cell(table.columns.index(c), c.type.sql)} = {row}.{c.slot}" for c in table.key)
    return f"rejects.table_id = {sql.text(table.id)} and rejects.is_open and {its_key}"


def _examples(con: sql.Connection, bad: str, count: int) -> str:
    rows = con.execute(
        f"select _line, _column, coalesce(_text, _record), _reason from {bad} order by _row limit {count}"
    )
    return "\n".join(
        "  "
        + ": ".join(filter(None, [line and f"line {line}", f"{column or ''} {text and excerpt(text)}".strip(), reason]))
        for line, column, text, reason in rows.fetchall()
    )
