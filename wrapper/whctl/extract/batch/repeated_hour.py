"""Uses a feed's sequence to date its events in the hour that repeats when daylight saving time ends.

A time with no zone is read as its second occurrence. Where a key's times then run backwards in the order of its sequence, the
events before that point were in the first. The log is put right as a whole, so the order of arrival makes no difference.
"""

from whctl.common import sql
from whctl.config.tables import Table
from whctl.landing.landed_schema import LandedSchema, declared_schema, landed_schemas
from whctl.landing.log import Log
from whctl.landing.seals import resealing


def is_ambiguous(table: Table, schema: LandedSchema) -> bool:
    """Whether the table has a sequence, and times that can fall in such an hour."""
    stamp = table.changed_at
    if not (table.sequence and stamp and stamp in table.columns and stamp not in table.key):
        return False
    return stamp.type.kind == "timestamp" and stamp.name not in schema.with_offsets and table.timezone != "UTC"


def as_landed(con: sql.Connection, table: Table, incoming: str) -> None:
    """Gives each already landed event in `incoming` its time in the log, so that it is seen as a duplicate."""
    assert table.changed_at and table.sequence
    log = Log(con, table)
    con.execute(f"""
        update {incoming} as incoming set _stamp = log._changed_at, {table.changed_at.slot} = log._changed_at
        from (from {log.rows} semi join {incoming} using ({sql.listed(log.key)})) as log
        where {sql.same(log.key, "log", "incoming")} and log._seq = incoming.{table.sequence.slot}
            and log._changed_at < incoming._stamp and {_second("log._changed_at", table.timezone)} = incoming._stamp""")


def find_misplaced(con: sql.Connection, table: Table, keys: str) -> str | None:
    """Returns a table of these keys' events that are on the wrong side of the change of the clocks, if there are any."""
    log, zone = Log(con, table), table.timezone
    key = sql.listed(log.key)
    # How far the clocks went back: a day earlier, the zone's offset was greater by that much.
    day_before = "(_second - interval 1 day)"
    shift = (
        f"(({sql.rezone(day_before, 'UTC', zone)} - {day_before}) - ({sql.rezone('_second', 'UTC', zone)} - _second))"
    )
    misplaced = sql.temp_table(
        con,
        "misplaced",
        f"""
        with events as (
            select {key}, _changed_at, _seq, {_second("_changed_at", zone)} as _second
            from {log.rows} semi join {keys} using ({key})
        ),
        repeated as (
            select *, _second - {shift} as _first, cast({sql.rezone("_second", "UTC", zone)} + interval 12 hour as date) as _night
            from events
            where _first < _second and {_second("_first", zone)} = _second
        ),
        stepped as (
            select *, _second < lag(_second) over (partition by {key}, _night order by _seq, _second) as _went_back from repeated
        )
        select {key}, _changed_at, _seq,
            if(_seq < max(_seq) filter (_went_back) over (partition by {key}, _night), _first, _second) as _placed
        from stepped
        qualify _placed <> _changed_at""",
    )
    return misplaced if sql.count(con, misplaced) else None


def move_misplaced(con: sql.Connection, table: Table, misplaced: str) -> None:
    """Rewrites the times of the events that `find_misplaced` found."""
    assert table.changed_at
    log, stamp = Log(con, table), sql.name(table.changed_at.name)
    agrees = " and ".join(f"log.{log.names[slot]} = misplaced.{slot}" for slot in log.key)
    with resealing(con, log.relation):
        con.execute(f"""
            update {log.relation} as log set _changed_at = _placed, {stamp} = _placed from {misplaced} as misplaced
            where {agrees} and log._changed_at = misplaced._changed_at and log._seq = misplaced._seq""")


def correct_repeated_hours(con: sql.Connection, table: Table) -> None:
    """Corrects the repeated hours in the whole log, after events were taken out of it or put back.

    A log that awaits a new declaration is left as it is.
    """
    schema = landed_schemas(con).get(table.id)
    is_as_declared = schema and declared_schema(table, schema) == schema
    is_needed = schema and is_as_declared and is_ambiguous(table, schema)
    if is_needed and (misplaced := find_misplaced(con, table, Log(con, table).rows)):
        move_misplaced(con, table, misplaced)


def _second(instant: str, zone: str) -> str:
    """Returns the SQL of the last instant that has the same local time as this one."""
    return sql.rezone(sql.rezone(instant, "UTC", zone), zone, "UTC")
