"""Compares a source with its change log, row by row and in every column, once extraction has had its turn."""

from collections.abc import Sequence

from whctl import sql
from whctl.audit.accounts import MOST_KEYS, Account, Figures, Problem, figures_of
from whctl.audit.differences import differing, in_words
from whctl.audit.landed import measures_of
from whctl.audit.reading import Reader
from whctl.capture.extraction import Extraction
from whctl.capture.withdrawing import standing
from whctl.databases.table import DatabaseTable
from whctl.landing.log import CHANGE_COLUMNS
from whctl.progress import counted, excerpt
from whctl.published.engine import Engine
from whctl.published.queries import among, live, where
from whctl.readers.function import Function

_CAUSES = {
    "timestamp": "rows were changed at the source without their stamps",
    "trigger": "rows were changed at the source without firing its triggers",
    "log": "rows were changed at the source without reaching its log",
    "window": "rows from before the window were changed at the source",
}


def shelf_of(table_id: str) -> list[str]:
    """Where the source's good rows are left, as a change log of one batch."""
    return ["_whctl", f"source.{table_id}"]


def compare_with_source(job: Extraction, last_batch_id: int, account: Account) -> None:
    """The log's batches after `last_batch_id` are the rehearsal's."""
    con, table, log, engine = job.con, job.table, job.log, Engine(job.con)
    measures = {column.name: column.slot for column in table.columns if column.name in measures_of(job.layout)}

    def figures(rows: str, condition: str = "true") -> Figures:
        return figures_of(engine, where(rows, condition), measures)

    if not (reading := Reader(job, measures).read()):
        return account.note("not compared with its source, since its latest extract was moved away or left out")
    account.start("source", "rows read", reading.figures)
    account.abreast["source"] = reading.figures
    account.explain("rejected", -figures("refused"))
    account.explain("exact repeats", -reading.repeats)
    account.explain("deletes, or marked as deleted", -figures("given", "_op = 'delete'"))

    has_events, columns = table.settings.capture in ("append", "feed"), [*log.slots, *CHANGE_COLUMNS]
    now = live(log.rows, columns, log.key)
    landed = where(standing(job), "_op = 'upsert'") if has_events else now
    compared = _compared(job)
    _pair_off(job, landed, list(reading.excuses.values()), compared)
    if table.settings.capture == "feed":
        account.explain("events that came before", -figures("unlanded", among(landed, compared)))
        con.execute(f"delete from unlanded as source where {among(landed, compared)}")
        is_landed = among(log.rows, [*log.key, "_changed_at", "_op"])
        con.execute(f"insert into unlanded by name from given as source where _op = 'delete' and not {is_landed}")
    for number, excuse in enumerate(reading.excuses):
        account.explain(excuse, figures("ungiven", f"_excuse = {number}"))
    if has_events:
        account.explain("replaced or deleted by later rows", figures(now) - figures(landed))

    if isinstance(job.source, Function):  # it had no turn, and comparing would land all that differs
        if count := _differences(job, compared)[0]:
            net = figures("ungiven", "_excuse is null") - figures("unlanded")
            account.explain(f"{counted(count, 'change')} not yet extracted", net, always=True)
    else:
        _report(job, compared, account)
        if count := figures(log.rows, f"_batch_id > {last_batch_id}").rows:
            before = live(where(log.rows, f"_batch_id <= {last_batch_id}"), columns, log.key)
            account.explain(
                f"{counted(count, 'change')} not yet extracted", figures(before) - figures(now), always=True
            )
    _shelve(job)


def _compared(job: Extraction) -> list[str]:
    """An event that comes again as an `upsert` is the same event as it was as an `insert`."""
    slots = [column.slot for column in job.table.columns if column is not job.table.op]
    return [*slots, "_changed_at"] if job.table.settings.capture == "feed" else slots


def _pair_off(job: Extraction, landed: str, excuses: Sequence[str], compared: Sequence[str]) -> None:
    """Makes `unlanded` and `ungiven` of the rows that have no twin on the other side. Of equals, the excused go without."""
    cases = " ".join(f"when {condition} then {number}" for number, condition in enumerate(excuses))
    alike = f"partition by {sql.listed(compared)}"
    is_unique = job.table.key and job.table.settings.capture not in ("append", "feed")
    nth = (
        ["1", "1"]
        if is_unique
        else [f"row_number() over ({alike}{order})" for order in ("", " order by _excuse nulls first")]
    )
    ours = f"(select *, {nth[0]} as _nth from given where _op = 'upsert')"
    theirs = f"(select *, {nth[1]} as _nth from (select *, case {cases} end as _excuse from {landed} as source))"
    job.con.execute(f"""
        create or replace temp table unlanded as from {where(ours, f"not {among(theirs, [*compared, '_nth'])}")};
        create or replace temp table ungiven as from {where(theirs, f"not {among(ours, [*compared, '_nth'])}")}""")
    if is_unique:  # the source still has the key, with other values
        job.con.execute(f"update ungiven as source set _excuse = null where {among('unlanded', job.log.key)}")


def _differences(job: Extraction, compared: Sequence[str]) -> tuple[int, list[str]]:
    table, engine = job.table, Engine(job.con)
    named = {column.slot: column.name for column in table.columns} | {"_changed_at": "_changed_at"}
    values = sql.listed(f"{slot} as {sql.name(named[slot])}" for slot in compared)
    stored, wanted = f"(select {values} from ungiven where _excuse is null)", f"(select {values} from unlanded)"
    exactly = dict.fromkeys((named[slot] for slot in compared), "")
    return differing(engine, stored, wanted, exactly, [column.name for column in table.key] or list(exactly))


def _report(job: Extraction, compared: Sequence[str], account: Account) -> None:
    table, (count, keys) = job.table, _differences(job, compared)
    capture = table.settings.capture if isinstance(job.source, DatabaseTable) else ""
    if capture == "timestamp":
        unseen = job.con.execute(f"""
            select _record, {sql.listed(job.log.key)} from refused
            where _record not in (select record from _whctl.rejects where table_id = {sql.text(table.id)} and is_open)
            order by all""").fetchall()
        count += len(unseen)
        keys += [
            f"{in_words((c.name for c in table.key), key)}: has become a bad row, {excerpt(record)}"
            for record, *key in unseen
        ]
    if count:
        cause = _CAUSES.get(capture, "the landing differs from it, and extraction would not notice")
        way_out = f"`whctl refresh --full {table.label}` compares every column, and lands what differs."
        account.problems.append(Problem("source", cause, way_out, count, keys[:MOST_KEYS]))


def _shelve(job: Extraction) -> None:
    values = [f"{column.slot} as {sql.name(column.name)}" for column in job.table.columns]
    job.con.execute(f"""
        create table {sql.name(*shelf_of(job.table.id))} as
        select {sql.listed(values)}{"" if job.table.key else ", uuid() as _row_id"}, _op,
            coalesce(_changed_at, timestamp '{job.as_of}') as _changed_at, cast(0 as bigint) as _batch_id, rowid as _seq
        from given""")
