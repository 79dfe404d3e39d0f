"""The capture techniques. Code elsewhere asks for a trait, and never for a technique's name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Technique:
    name: str
    """What `capture:` calls it."""
    module: str
    """In `whctl.extract.techniques`. It has `capture(job)`.

    After an undo, a delivery lands again through its `land(job, part, batch)` if the technique `accumulates`. A full extract goes
    through its `compare`, if it has one in place of `full_extracts.compare`.
    """
    needs: tuple[str, ...] = ()
    """The settings that a table must have."""
    allows: tuple[str, ...] = ()
    """Optional settings that it accepts. A technique that does not list one of these refuses it."""
    is_full_extract: bool = False
    """Each extraction is compared with every key's last change, so those rows must be at hand."""
    is_streamed: bool = False
    """After one full extract, it follows a stream of changes that `whctl capture install` sets up."""
    reads_log: bool = False
    """That stream is the database's own log, and not a table that triggers fill."""
    has_events: bool = False
    """Each row is an event, with its own operation and time."""
    dates_rows_by_file: bool = False
    """A row takes the date in its file's name, even when `from:` names a single file."""
    has_series: bool = True
    """Files with dates in their names are extracts as of those dates, and not parts of one extract."""
    reads_by_stamp: bool = False
    """It fetches only the rows whose `changed_at` has moved."""
    misses: str | None = None
    """The changes in a database that it cannot see, in the words of an audit that finds some."""

    @property
    def accumulates(self) -> bool:
        """Whether each delivery adds to the earlier ones, so that a row's absence from it means nothing."""
        return not (self.is_full_extract or self.is_streamed)


_ALL = (
    Technique("compare", "full_extracts", needs=("key",), is_full_extract=True),
    Technique(
        "timestamp",
        "timestamp",
        needs=("key", "changed_at"),
        is_full_extract=True,
        reads_by_stamp=True,
        misses="rows were changed at the source without their stamps",
    ),
    Technique("append", "append", allows=("overwritten", "overlap", "period"), dates_rows_by_file=True),
    Technique("static", "full_extracts", is_full_extract=True, has_series=False),
    Technique(
        "window",
        "window",
        needs=("period",),
        allows=("period", "window"),
        is_full_extract=True,
        misses="rows from before the window were changed at the source",
    ),
    Technique("feed", "feed", needs=("key", "changed_at", "op"), allows=("op", "sequence"), has_events=True),
    Technique(
        "trigger",
        "stream",
        needs=("key",),
        is_streamed=True,
        misses="rows were changed at the source without firing its triggers",
    ),
    Technique(
        "log",
        "stream",
        needs=("key",),
        is_streamed=True,
        reads_log=True,
        misses="rows were changed at the source without reaching its log",
    ),
)
TECHNIQUES = {technique.name: technique for technique in _ALL}
