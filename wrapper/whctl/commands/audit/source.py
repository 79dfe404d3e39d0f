"""Compares a source with its change log, row by row and in every column, after a dry run of its extraction."""

from collections.abc import Sequence
from dataclasses import dataclass

from whctl.commands.audit.accounts import MOST_KEYS, Account, Figures, Problem, figures_of
from whctl.commands.audit.differences import differing, in_words
from whctl.commands.audit.landed import measures_of
from whctl.commands.audit.reading import Reader, Reading
from whctl.commands.log_queries import among, live, where
from whctl.common import sql
from whctl.common.progress import counted, excerpt
from whctl.engines.sql_runner import SqlRunner
from whctl.extract.batch.corrections import without_withdrawn
from whctl.extract.extraction import Extraction
from whctl.landing.log import CHANGE_COLUMNS
from whctl.sources.base import FileTable, Filterable, Streamable


@dataclass(frozen=True)
class _Unpaired:
    """The tables of the rows that have no equal on the other side."""

    at_source: str
    in_log: str
    """Each row has in `_absence` the number of the reason why the source may lack it, or null."""


def source_rows_table(table_id: str) -> list[str]:
    """Returns the schema and name of the table that keeps the source's good rows, as a change log of one batch."""
    return ["_whctl", f"source.{table_id}"]


def compare_with_source(job: Extraction, last_batch_id: int, account: Account) -> None:
    """Explains the difference between the source's rows and the log's live rows.

    The log's batches after `last_batch_id` are the dry run's.
    """
    con, table, log, runner = job.con, job.table, job.log, SqlRunner(job.con)
    measures = {column.name: column.slot for column in table.columns if column.name in measures_of(job.schema)}

    def figures(rows: str, condition: str = "true") -> Figures:
        return figures_of(runner, where(rows, condition), measures)

    if not (reading := Reader(job, measures).read()):
        return account.note("not compared with its source, since its latest extract was moved away or left out")
    account.start("source", "rows read", reading.figures)
    account.stage_totals["source"] = reading.figures
    if reading.forgotten:
        what = f"{counted(reading.forgotten, 'row')} of forgotten people, compared without their personal values"
        account.explain(what, figures(reading.given, "false"), always=True)
    account.explain("rejected", -figures(reading.refused))
    account.explain("exact repeats", -reading.repeats)
    account.explain("deletes, or marked as deleted", -figures(reading.given, "_op = 'delete'"))

    technique, columns = table.technique, [*log.slots, *CHANGE_COLUMNS]
    now = live(log.rows, columns, log.key)
    # Files and events hold a key's earlier states too. Any other keyed source must agree with the live rows.
    has_history = technique.accumulates and (technique.has_events or not table.key or isinstance(job.source, FileTable))
    landed = where(without_withdrawn(job), "_op = 'upsert'") if has_history else now
    compared = _compared(job)
    unpaired = _pair_off(job, reading, landed, compared)
    if technique.has_events:
        account.explain("events that came before", -figures(unpaired.at_source, among(landed, compared)))
        is_landed = among(log.rows, [*log.key, "_changed_at", "_op"])
        con.execute(f"""
            delete from {unpaired.at_source} as source where {among(landed, compared)};
            insert into {unpaired.at_source} by name from {reading.given} as source where _op = 'delete' and not {is_landed}""")
    for number, reason in enumerate(reading.absences):
        account.explain(reason, figures(unpaired.in_log, f"_absence = {number}"))
    if has_history:
        account.explain("replaced or deleted by later rows", figures(now) - figures(landed))

    if not job.source.can_read_twice:  # with no dry run, whatever differs is taken as changed since the last extraction
        if count := _differences(job, unpaired, compared)[0]:
            net = figures(unpaired.in_log, "_absence is null") - figures(unpaired.at_source)
            account.explain(f"{counted(count, 'change')} not yet extracted", net, always=True)
    else:
        _report(job, unpaired, reading.refused, compared, account)
        if count := figures(log.rows, f"_batch_id > {last_batch_id}").rows:
            before = live(where(log.rows, f"_batch_id <= {last_batch_id}"), columns, log.key)
            account.explain(
                f"{counted(count, 'change')} not yet extracted", figures(before) - figures(now), always=True
            )
    _keep_source_rows(job, reading.given)


def _compared(job: Extraction) -> list[str]:
    """Returns the columns to compare. The op is left out: an `insert` sent again as an `upsert` is the same event."""
    slots = [column.slot for column in job.table.columns if column is not job.table.op]
    return [*slots, "_changed_at"] if job.table.technique.has_events else slots


def _pair_off(job: Extraction, reading: Reading, landed: str, compared: Sequence[str]) -> _Unpaired:
    """Pairs the source's rows with equal ones in the log, and returns those left over.

    Among equal rows in the log, those that the source may rightly lack are paired last.
    """
    cases = " ".join(f"when {condition} then {number}" for number, condition in enumerate(reading.absences.values()))
    alike = f"partition by {sql.listed(compared)}"
    is_unique = job.table.key and not job.table.technique.accumulates
    nth = (
        ["1", "1"]
        if is_unique
        else [f"row_number() over ({alike}{order})" for order in ("", " order by _absence nulls first")]
    )
    ours = f"(select *, {nth[0]} as _nth from {reading.given} where _op = 'upsert')"
    theirs = f"(select *, {nth[1]} as _nth from (select *, case {cases} end as _absence from {landed} as source))"
    same = [*compared, "_nth"]
    unpaired = _Unpaired(
        at_source=sql.temp_table(job.con, "at_source", f"from {where(ours, f'not {among(theirs, same)}')}"),
        in_log=sql.temp_table(job.con, "in_log", f"from {where(theirs, f'not {among(ours, same)}')}"),
    )
    if is_unique:  # the source still has the key, with other values
        has_key = among(unpaired.at_source, job.log.key)
        job.con.execute(f"update {unpaired.in_log} as source set _absence = null where {has_key}")
    return unpaired


def _differences(job: Extraction, unpaired: _Unpaired, compared: Sequence[str]) -> tuple[int, list[str]]:
    table, runner = job.table, SqlRunner(job.con)
    named = {column.slot: column.name for column in table.columns} | {"_changed_at": "_changed_at"}
    values = sql.listed(f"{slot} as {sql.name(named[slot])}" for slot in compared)
    stored, wanted = (
        f"(select {values} from {unpaired.in_log} where _absence is null)",
        f"(select {values} from {unpaired.at_source})",
    )
    exactly = dict.fromkeys((named[slot] for slot in compared), "")
    return differing(runner, stored, wanted, exactly, [column.name for column in table.key] or list(exactly))


def _report(job: Extraction, unpaired: _Unpaired, refused: str, compared: Sequence[str], account: Account) -> None:
    table, (count, keys) = job.table, _differences(job, unpaired, compared)
    is_read_in_part = isinstance(job.source, Filterable | Streamable)  # any other is read whole, whatever the technique
    if is_read_in_part and table.technique.reads_by_stamp:
        unseen = job.con.execute(f"""
            select _record, {sql.listed(job.log.key)} from {refused}
            where _record not in (select record from _whctl.rejects where table_id = {sql.text(table.id)} and is_open)
            order by all""").fetchall()
        count += len(unseen)
        keys += [
            f"{in_words((c.name for c in table.key), key)}: has become a bad row, {excerpt(record)}"
            for record, *key in unseen
        ]
    if count:
        cause = (
            is_read_in_part and table.technique.misses
        ) or "the landing differs from it, and extraction would not notice"
        way_out = f"`whctl refresh --full {table.label}` compares every column, and lands what differs."
        account.problems.append(Problem("source", cause, way_out, count, keys[:MOST_KEYS]))


def _keep_source_rows(job: Extraction, given: str) -> None:
    values = [f"{column.slot} as {sql.name(column.name)}" for column in job.table.columns]
    job.con.execute(f"""
        create table {sql.name(*source_rows_table(job.table.id))} as
        select {sql.listed(values)}{"" if job.table.key else ", uuid() as _row_id"}, _op,
            coalesce(_changed_at, timestamp '{job.as_of}') as _changed_at, cast(0 as bigint) as _batch_id, rowid as _seq
        from {given}""")
