"""Fills in the large values that a log leaves out of an update which did not change them."""

from whctl.common import sql
from whctl.extract.batch.incoming import operation_of
from whctl.extract.batch.rejects import is_open_reject_of
from whctl.extract.extraction import Extraction
from whctl.sources.base import OP, UNCHANGED


def carry_unchanged(job: Extraction, incoming: str) -> None:
    """Takes each such value from the row's state before. A row for which that is not known keeps its `UNCHANGED` list."""
    con, marks = job.con, UNCHANGED.slot
    if not sql.value(con, f"select count({marks}) from {incoming}"):
        return
    for column in job.table.columns:
        mark = f"'{column.slot},'"
        if column.name in job.schema.unfilled:  # the full extract that follows fills it
            con.execute(f"update {incoming} set {marks} = nullif(replace({marks}, {mark}, ''), '')")
        while sql.value(con, f"select exists (from {incoming} where contains({marks}, {mark}))"):
            filled = f"""
                update {incoming} set {column.slot} = _value, {marks} = nullif(replace({marks}, {mark}, ''), '')
                from ({_values_before(job, incoming, column.slot)}) as found
                where found._row = {incoming}._row and contains({marks}, {mark}) and _value is not null"""
            if not sql.value(con, filled):
                break
    con.execute(f"update {incoming} as typed set _op = {operation_of(con, job.table, incoming)}")


def _values_before(job: Extraction, incoming: str, slot: str) -> str:
    """Returns a query of each row's earlier `_value`, or null if that is not known. A large value is never null.

    A change of key is a delete and then an insert, which takes the deleted row's value. So each pass follows one such change.
    A key whose last change was rejected has no known state.
    """
    log, key = job.log, sql.listed(job.log.key)
    is_left_out = f"coalesce(contains({UNCHANGED.slot}, '{slot},'), false)"
    landed = log.latest(f"(from {log.rows} semi join {incoming} using ({key}))")
    return f"""
        with states as (
            select {key}, -1 as _row, false as _is_insert, [{slot}] as _given from {landed} as landed
            where not exists (from _whctl.rejects where {is_open_reject_of(job.table, "landed")})
            union all
            select {key}, _row, {OP.slot} = 'i',
                if({OP.slot} = 'd' or ({OP.slot} = 'u' and {is_left_out}), null, [{slot}])
            from {incoming}
        ),
        carried as (
            select _row, _is_insert, (last(_given ignore nulls) over (partition by {key} order by _row))[1] as _value
            from states
        )
        select _row, if(_is_insert, lag(_value) over (order by _row), _value) as _value from carried"""
