"""The file and line of each landed row, kept as runs in which `_seq` and the line rise together.

A batch belongs to one table, so its id and a `_seq` are enough to look a row up.
"""

from whctl.common import sql
from whctl.landing.log import Log

_ROWS_WORTH_A_RUN = 1000


def with_file_and_line(rows: str, file: str = "file", line: str = "line") -> str:
    """Returns the query's rows, which have `_batch_id` and `_seq`, with their file and line in columns of these names.

    Both are null for a row that no file gave, such as a delete found by comparison. The line alone is null in Parquet,
    and for the events of one file that share a sequence number.
    """
    is_inside = "landed._seq <= run.last_seq"
    return f"""(
        select landed.*, if({is_inside}, run.file, null) as {sql.name(file)},
            if({is_inside}, run.first_line + (landed._seq - run.first_seq), null) as {sql.name(line)}
        from ({rows}) as landed
        asof left join landing._whctl.places as run on run.batch_id = landed._batch_id and landed._seq >= run.first_seq)"""


def record_in_order(log: Log, lines: str, batch_id: int, base: int, landed: int) -> None:
    """Records the file and line of the rows just landed, whose `_seq` is `base` plus their `_row`.

    `lines` is their `Delivery.lines`.
    """
    # The batch may go on to land rows that no file gave.
    last = sql.value(log.con, f"select max(_seq) from {log.relation} where _seq >= {base}")
    runs = f"""
        select {base} + first_row as first_seq,
            least({base} + lead(first_row) over (order by first_row) - 1, {last}) as last_seq,
            file, if(has_lines, first_line, null) as first_line
        from {lines} qualify first_seq <= last_seq"""
    if landed < _ROWS_WORTH_A_RUN * (sql.count(log.con, lines) - 1):
        runs = f"""
            select distinct run.* from (select _seq from {log.rows} where _batch_id = {batch_id} and _seq >= {base})
            asof join ({runs}) as run on _seq >= first_seq"""
    log.con.execute(f"insert into _whctl.places select {batch_id}, * from ({runs})")


def record_by_sequence(con: sql.Connection, lines: str, batch_id: int, events: str) -> None:
    """Records the file and line of events that bring their own `_seq`.

    `events` is a query of the `_seq` and `_row` of each one that landed.
    """
    con.execute(f"""
        insert into _whctl.places
        with lines as (
            select _seq, any_value(file) as file,
                if(count(*) = 1, any_value(first_line + _row - first_row) filter (has_lines), null) as line
            from ({events}) asof join {lines} on _row >= first_row
            group by _seq
        ),
        shifted as (select *, line - cast(_seq as hugeint) as shift from lines),
        marked as (select *, shift is distinct from lag(shift) over (order by _seq) as is_first from shifted),
        numbered as (select *, count(*) filter (is_first) over (order by _seq) as run from marked)
        select {batch_id}, min(_seq), max(_seq), file, min(line) from numbered group by run, file""")
