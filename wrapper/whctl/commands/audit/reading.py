"""Reads all that a source holds now, as extraction would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from whctl.commands.audit.accounts import Figures, figures_of
from whctl.common import sql
from whctl.common.errors import MissingColumnsError
from whctl.engines.sql_runner import SqlRunner
from whctl.extract.batch.compare import one_row_per_key
from whctl.extract.batch.incoming import read_delivery
from whctl.extract.batch.log_order import remembered
from whctl.extract.batch.periods import start_before, start_of_delivered
from whctl.extract.extraction import Extraction
from whctl.extract.techniques.feed import check_events
from whctl.landing.batches import last_batch
from whctl.sources.base import FileTable, Part

MOVED = "from files that were moved away, replaced or left out"


@dataclass
class Reading:
    given: str
    """The table of the good rows."""
    refused: str
    """The table of the bad ones."""
    figures: Figures
    """The totals of every row that was read: good, bad or repeated."""
    repeats: Figures
    """The totals of the rows that were dropped as exact repeats."""
    forgotten: int = 0
    """How many rows are about forgotten people."""
    absences: dict[str, str] = field(default_factory=dict)
    """Maps each reason why a landed row may be missing from the source to its SQL condition on the alias `source`."""


class Reader:
    def __init__(self, job: Extraction, measures: Mapping[str, str]) -> None:
        self.job, self.measures = job, measures
        nothing = Figures(0, dict.fromkeys(measures, 0))
        self.slots = sql.listed(column.slot for column in job.table.columns)
        self.batches = f"from _whctl.batches where table_id = {sql.text(job.table.id)}"
        given = sql.temp_table(job.con, "given", f"select {self.slots}, _op, _changed_at from {job.log.rows} limit 0")
        refused = sql.temp_table(job.con, "refused", f"select {self.slots}, '' as _record from {job.log.rows} limit 0")
        self.reading = Reading(given, refused, nothing, nothing)

    def read(self) -> Reading | None:
        """Reads the source. Returns None if the extract that was last landed can no longer be read."""
        source = self.job.source
        if not self.job.table.technique.accumulates:
            return self.reading if self._whole_table() else None
        if isinstance(source, FileTable):
            self._arrivals(source)
        else:
            self._add(source.parts())
            gone = "events" if self.job.table.technique.has_events else "rows"
            self.reading.absences[f"{gone} that the source no longer has"] = "true"
        return self.reading

    def _whole_table(self) -> bool:
        job, source, last = self.job, self.job.source, last_batch(self.job.con, self.job.table, "is_full")
        if isinstance(source, FileTable):
            files = [file for file in source.parts() if last and (not last.is_dated or file.dated == last.as_of)]
            is_landed = last and ", ".join(file.name for file in files) == last.files
            if not (last and is_landed and all(map(job.manifest.has_same_content, files))):
                return False
            try:
                self._add(files)
            except MissingColumnsError:  # it was landed before a column was declared
                return False
        else:
            self._add(source.parts())
        self._explain_held(str(last.read_in if last else 0))
        if job.table.period and last:
            is_delivered = isinstance(source, FileTable)
            since = start_of_delivered(job, last, self.reading.given) if is_delivered else start_before(job, last.as_of)
            self.reading.absences["from before the window"] = f"{job.table.period.slot} < timestamp '{since}'"
        return True

    def _arrivals(self, source: FileTable) -> None:
        job, read = self.job, ["(0, '')"]
        for file in source.parts():
            entry = job.manifest.entries.get(file.name)
            if entry and entry.delivery_id and job.manifest.has_same_content(file):
                try:
                    self._add([file])
                except MissingColumnsError:  # it was landed before a column was declared
                    continue
                read.append(f"({entry.delivery_id}, {sql.text(entry.digest)})")
        in_place = f"(values {sql.listed(read)}) as files (delivery_id, digest)"
        # A feed keeps the events of a file's earlier content, whereas a corrected file replaces its earlier rows.
        same = "delivery_id, digest" if job.table.technique.has_events else "delivery_id"
        self.reading.absences[MOVED] = (
            f"_batch_id not in (select batch_id from ({self.batches}) semi join {in_place} using ({same}))"
        )
        self._explain_held(f"select max(batch_id) {self.batches} group by delivery_id")

    def _explain_held(self, batches: str) -> None:
        log = self.job.log
        is_held = f"{log.key_text('source')} in (select key from _whctl.holds where batch_id in ({batches}) and key is not null)"
        if self.job.table.key and not self.job.table.technique.accumulates:
            is_held += (
                f" or exists (from {self.reading.refused} as refused where {sql.same(log.key, 'refused', 'source')})"
            )
        self.reading.absences["earlier states that stay while their rows are rejected"] = is_held

    def _add(self, parts: Sequence[Part]) -> None:
        reading, technique = self.reading, self.job.table.technique

        def check(job: Extraction, incoming: str) -> None:
            reading.figures += figures_of(SqlRunner(job.con), incoming, self.measures)
            if technique.has_events:
                check_events(job, incoming, remembered(job))
            elif job.table.key and (job.table.settings.overlap or not technique.accumulates):
                reading.repeats += figures_of(SqlRunner(job.con), _repeats(job, incoming), self.measures)
                one_row_per_key(job, incoming)

        with sql.dropping_temp_tables(self.job.con):
            delivery = read_delivery(self.job, parts, check)
            reading.forgotten += delivery.rows_forgotten
            self.job.con.execute(f"""
                insert into {reading.given} select {self.slots}, _op, _stamp from {delivery.rows};
                insert into {reading.refused} select {self.slots}, _record from {delivery.bad}""")


def _repeats(job: Extraction, incoming: str) -> str:
    """Returns a relation of the exact repeats: the good rows after a key's first, where all its rows are alike."""
    key, every = sql.listed(job.log.key), sql.listed([*job.log.slots, "_op"])
    return f"""(
        from {incoming} where _reason is null
        qualify row_number() over (partition by {key}) > 1 and count(*) over (partition by {key}) = count(*) over (partition by {every}))"""
