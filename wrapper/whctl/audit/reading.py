"""Reads all that a source holds now, as extraction would, into the tables `given` and `refused`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from whctl import sql
from whctl.audit.accounts import Figures, figures_of
from whctl.capture.compare import one_row_per_key
from whctl.capture.extraction import Extraction
from whctl.capture.feed import check_events
from whctl.capture.incoming import Part, read_delivery
from whctl.capture.periods import start_before, start_of_delivered
from whctl.errors import MissingColumnsError
from whctl.landing.batches import last_batch
from whctl.published.engine import Engine
from whctl.readers.files import list_files

MOVED = "from files that were moved away, replaced or left out"


@dataclass
class Reading:
    figures: Figures
    """Of every row that was read, good, bad or repeated."""
    repeats: Figures
    """Of those that were dropped as exact repeats."""
    excuses: dict[str, str] = field(default_factory=dict)
    """Why a landed row may be missing from the source, each with its condition on the row, as `source`."""


class Reader:
    def __init__(self, job: Extraction, measures: Mapping[str, str]) -> None:
        self.job, self.measures = job, measures
        nothing = Figures(0, dict.fromkeys(measures, 0))
        self.reading = Reading(nothing, nothing)
        self.slots = sql.listed(column.slot for column in job.table.columns)
        self.batches = f"from _whctl.batches where table_id = {sql.text(job.table.id)}"
        job.con.execute(f"""
            create or replace temp table given as select {self.slots}, _op, _changed_at from {job.log.rows} limit 0;
            create or replace temp table refused as select {self.slots}, '' as _record from {job.log.rows} limit 0""")

    def read(self) -> Reading | None:
        """None when the extract that the landing shows is no longer there to be read."""
        job, source, capture = self.job, self.job.source, self.job.table.settings.capture
        if capture == "feed" and source:
            self._add([lambda: source.read(job.con, job.table.source_columns)])
            self.reading.excuses["events that the source no longer has"] = "true"
        elif capture in ("append", "feed"):
            self._arrivals()
        elif not self._whole_table():
            return None
        return self.reading

    def _whole_table(self) -> bool:
        job, source, last = self.job, self.job.source, last_batch(self.job.con, self.job.table, "is_full")
        if source:
            self._add([lambda: source.read(job.con, job.table.columns)])
        else:
            files = [file for file in list_files(job.table) if last and (not last.is_dated or file.dated == last.as_of)]
            if (
                not last
                or ", ".join(file.name for file in files) != last.files
                or not all(map(job.ledger.has_same_content, files))
            ):
                return False
            try:
                self._add(files)
            except MissingColumnsError:  # it was landed before a column was declared
                return False
        self._excuse_held(str(last.read_in if last else 0))
        if job.table.period and last:
            since = start_before(job, last.as_of) if source else start_of_delivered(job, last)
            self.reading.excuses["from before the window"] = f"{job.table.period.slot} < timestamp '{since}'"
        return True

    def _arrivals(self) -> None:
        job, read = self.job, ["(0, '')"]
        for file in list_files(job.table):
            entry = job.ledger.entries.get(file.name)
            if entry and entry.delivery_id and job.ledger.has_same_content(file):
                try:
                    self._add([file])
                except MissingColumnsError:  # it was landed before a column was declared
                    continue
                read.append(f"({entry.delivery_id}, {sql.text(entry.digest)})")
        in_place = f"(values {sql.listed(read)}) as files (delivery_id, digest)"
        # A feed keeps the events of a file's earlier content, where a corrected file takes back what it gave.
        same = "delivery_id, digest" if job.table.settings.capture == "feed" else "delivery_id"
        self.reading.excuses[MOVED] = (
            f"_batch_id not in (select batch_id from ({self.batches}) semi join {in_place} using ({same}))"
        )
        self._excuse_held(f"select max(batch_id) {self.batches} group by delivery_id")

    def _excuse_held(self, batches: str) -> None:
        log = self.job.log
        is_held = f"{log.key_text('source')} in (select key from _whctl.holds where batch_id in ({batches}) and key is not null)"
        if self.job.table.key and self.job.table.settings.capture not in ("append", "feed"):
            is_held += f" or exists (from refused where {sql.same(log.key, 'refused', 'source')})"
        self.reading.excuses["earlier states that stay while their rows are rejected"] = is_held

    def _add(self, parts: Sequence[Part]) -> None:
        def check(job: Extraction) -> None:
            self.reading.figures += figures_of(Engine(job.con), "incoming", self.measures)
            if job.table.key and job.table.settings.capture not in ("append", "feed"):
                self.reading.repeats += figures_of(Engine(job.con), _repeats(job), self.measures)
            if job.table.settings.capture != "append":
                (check_events if job.table.settings.capture == "feed" else one_row_per_key)(job)

        read_delivery(self.job, parts, check)
        self.job.con.execute(f"""
            insert into given select {self.slots}, _op, _stamp from incoming;
            insert into refused select {self.slots}, _record from bad""")


def _repeats(job: Extraction) -> str:
    """The good rows of `incoming` after their key's first, where all of that key's are alike."""
    key, every = sql.listed(job.log.key), sql.listed([*job.log.slots, "_op"])
    return f"""(
        from incoming where _reason is null
        qualify row_number() over (partition by {key}) > 1 and count(*) over (partition by {key}) = count(*) over (partition by {every}))"""
