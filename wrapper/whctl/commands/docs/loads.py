"""The landing's record of loads, summed so that it stays small however many there were."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from whctl.common import sql
from whctl.common.progress import some_of

MOST_BARS = 60
_RECENT = 10

_PERIODS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365}


@dataclass(frozen=True)
class Bar:
    position: int
    starts: datetime
    loads: int
    failed: int
    rows: int
    rejects: int
    seconds: float | None
    """The duration of the longest load."""


@dataclass(frozen=True)
class Load:
    id: int | None
    command: str
    started_at: datetime
    outcome: str | None
    cause: str | None
    seconds: float | None
    rows: int
    rejects: int
    files: str


@dataclass(frozen=True)
class Loads:
    count: int
    period: str
    """What a bar stands for: a load, or a period of the calendar."""
    bars: list[Bar]
    recent: list[Load]
    """The last few, and the last failures before them."""


def read_loads(con: sql.Connection, rejects: str) -> Loads:
    """Reads the loads, and sums them into bars. Batches that have no recorded load count as one load a day."""
    con.execute(f"""
        create or replace temp table rejected as
        select _batch_id as batch_id, count(*) as rejects, list(distinct coalesce(file, label)) as places from {rejects} group by all;
        create or replace temp table loads as
        with landed as (
            select
                load_id, min(extracted_at) as extracted_at,
                sum(rows_new + rows_changed + rows_deleted) as rows, sum(rejects) as rejects
            from _whctl.batches left join temp.rejected using (batch_id) group by load_id, if(load_id is null, extracted_at::date, null)
        )
        select
            load_id, coalesce(command, 'earlier batches') as command, coalesce(started_at, extracted_at) as began, outcome, cause,
            epoch(ended_at - started_at) as seconds, coalesce(rows, 0) as rows, coalesce(rejects, 0) as rejects
        from _whctl.loads full join landed using (load_id)""")
    count, first, last = con.execute("select count(*), min(began), max(began) from temp.loads").fetchall()[0]
    period = "load"
    position = "row_number() over (order by began, load_id) - 1"
    if count > MOST_BARS:
        period = next((name for name, days in _PERIODS.items() if last - first <= timedelta(days * MOST_BARS)), "year")
        position = f"date_diff('{period}', date_trunc('{period}', min(began) over ()), date_trunc('{period}', began))"
    bars = con.execute(f"""
        select position, min(began), count(*), count(*) filter (outcome = 'failed'), sum(rows), sum(rejects), max(seconds)
        from (select *, {position} as position from temp.loads) group by position order by position""").fetchall()
    recent = con.execute(f"""
        (from temp.loads order by began desc limit {_RECENT})
        union (from temp.loads where outcome = 'failed' order by began desc limit 3)
        order by began desc""").fetchall()
    listed = [(*load, _files(con, load[0])) for load in recent]
    return Loads(count, period, [Bar(*bar) for bar in bars], [Load(*load) for load in listed])


def _files(con: sql.Connection, load: int | None) -> str:
    """Names the files or tables that had rows rejected in the load."""
    query = "select distinct unnest(places) from temp.rejected join _whctl.batches using (batch_id) where load_id = ? order by all"
    return some_of([name for (name,) in con.execute(query, [load]).fetchall()])
