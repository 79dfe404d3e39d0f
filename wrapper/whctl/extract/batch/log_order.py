"""Dates Debezium's events so that each key's times are in the order of their log positions.

A change log is ordered by time. But an event's time is that of its statement's start on MySQL, and any server's clock can go
back. So an event is dated no earlier than those before it in the log, and no later than any after it that have already landed.
"""

from itertools import pairwise
from typing import Any

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.debezium import NO_POSITION, ORIGIN, SEQUENCE, TIE_BREAK
from whctl.extract.extraction import Extraction
from whctl.landing.batches import last_cursor

_SEQ, _ORIGIN = SEQUENCE.slot, ORIGIN.slot
_IS_PLACED = f"_reason is null and {_SEQ} <> {NO_POSITION}"

Memory = dict[str, Any]
"""What a table's batches pass on, as their cursor: the `table` that its events are of, the positions of its `snapshots`,
and for each of its `servers` the time and position of its first event, and its highest position."""


def remembered(job: Extraction) -> Memory:
    """Returns what the last batch passed on. It is empty for any other feed than Debezium's."""
    return (last_cursor(job.con, job.table) or {}) if ORIGIN in job.table.extras else {}


def with_same_table(known: Memory, found: Memory) -> Memory:
    """Adds the table that a delivery's events are of, and refuses it if earlier ones were of another."""
    if found and known.get("table", found["table"]) != found["table"]:
        raise SourceError(
            f"its events are of {found['table']}, and those that have landed are of {known['table']}. Name one table in `records:`. "
            "If the table has moved, load it anew with --restart."
        )
    return known | found


def date_in_log_order(job: Extraction, incoming: str, known: Memory) -> None:
    """Sets each event's `_stamp`, and adds this delivery's snapshots and servers to `known`."""
    con, key = job.con, sql.listed(job.log.key)
    _remember(con, incoming, known)
    for snapshot in known["snapshots"]:  # a change that was made before one and committed after it follows it
        committed = f"cast(split_part({TIE_BREAK.slot}, ' ', 1) as bigint)"
        con.execute(
            f"update {incoming} set {_SEQ} = {snapshot} + 1 where {_SEQ} <= {snapshot} and {committed} > {snapshot}"
        )
    con.execute(f"""
        update {incoming} set {_SEQ} = {_SEQ} + _rank
        from (
            select _row, dense_rank() over (partition by {key}, {_SEQ} order by {TIE_BREAK.slot}) - 1 as _rank
            from {incoming} where {TIE_BREAK.slot} is not null and {_ORIGIN} is distinct from 'snapshot'
        ) as ranked
        where ranked._row = {incoming}._row""")
    # A snapshot may have been taken while an earlier change was still uncommitted. Then their times tell which came last.
    is_streamed = f"_seq not in (select unnest({known['snapshots']}::bigint[]))"
    binlog = " + ".join(["0", *(f"(_at >= timestamp '{start}')::int" for start in _new_binlogs(known))])
    in_order = f"partition by {key}, _binlog order by _seq"
    dated = sql.temp_table(
        con,
        "dated",
        f"""
        with events as (
            select *, {binlog} as _binlog from (
                select {key}, {_SEQ} as _seq, _stamp as _at, _row from {incoming} where {_IS_PLACED}
                union all
                select {key}, _seq, _changed_at, null from {job.log.rows} semi join {incoming} using ({key})
                where _seq <> {NO_POSITION}
            )
        )
        select _row, _at, if({is_streamed}, max(_at) over earlier, null) as _floor,
            min(_at) filter (_row is null and {is_streamed}) over later as _ceiling,
            min(_at) filter (_row is null) over ({in_order} range current row) as _landed, {is_streamed} as _is_streamed
        from events
        window earlier as ({in_order} range between unbounded preceding and 1 preceding),
            later as ({in_order} range between 1 following and unbounded following)""",
    )
    far = "_floor - _at > interval 1 day or _at - _ceiling > interval 1 day"
    if sql.value(con, f"select exists (from {dated} where _row is not null and _landed is null and ({far}))"):
        raise SourceError(
            "the log positions of some events contradict their times by more than a day, so the source's log was reset or "
            f"replaced. Take a new snapshot, and load it with --restart {job.table.label}."
        )
    date = "least(greatest(_at, _floor), _ceiling)"
    con.execute(f"""
        update {incoming} set _stamp = if(_is_streamed, coalesce(_landed, {date}), {date})
        from {dated} as dated where dated._row = {incoming}._row""")


def _remember(con: sql.Connection, incoming: str, known: Memory) -> None:
    snapshots = con.execute(f"select distinct {_SEQ} from {incoming} where {_IS_PLACED} and {_ORIGIN} = 'snapshot'")
    known["snapshots"] = sorted({*known.get("snapshots", []), *(position for (position,) in snapshots.fetchall())})
    servers = known.setdefault("servers", {})
    for server, at, first, highest in con.execute(f"""
        select {_ORIGIN}, min(_stamp)::varchar, arg_min({_SEQ}, (_stamp, {_SEQ})), max({_SEQ})
        from {incoming} where {_IS_PLACED} and {_ORIGIN} <> 'snapshot' group by all""").fetchall():
        was = servers.get(server, [at, first, highest])
        servers[server] = [*min(was[:2], [at, first]), max(was[2], highest)]


def _new_binlogs(known: Memory) -> list[str]:
    """Returns the times at which another MySQL server took over, with a binlog whose positions start lower."""
    servers = sorted(known["servers"].values())
    return [at for (_, _, highest), (at, first, _) in pairwise(servers) if first < highest]
