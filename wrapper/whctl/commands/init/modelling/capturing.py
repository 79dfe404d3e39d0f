"""Decides how each table is captured."""

from datetime import datetime, timedelta

from whctl.commands.init.modelling import traits
from whctl.commands.init.modelling.classify import is_header
from whctl.commands.init.modelling.proposal import Proposal
from whctl.commands.init.profiling import file_names
from whctl.commands.init.profiling.inventory import ColumnProfile, TableProfile
from whctl.config.techniques import TECHNIQUES

_LARGE = 1_000_000
_LONGEST_EXPORT = timedelta(days=400)
_LARGEST_EXPORT = 100_000

Capture = tuple[dict[str, object], str]
"""Settings, and the reason for them."""


def capture_of(proposal: Proposal, table: TableProfile) -> Capture:
    settings, reason = (table.files and _of_deliveries(proposal, table)) or _of_whole_table(table)
    stamp = traits.stamp(table)
    keyed: dict[str, object] = {"key": [column.name for column in table.key]} if table.key else {}
    return {"capture": settings["capture"]} | keyed | (
        {"changed_at": stamp.name} if stamp and table.key else {}
    ) | settings, reason


def _of_whole_table(table: TableProfile) -> Capture:
    stamp = traits.stamp(table)
    if not table.key:
        capture, reason = "static", "it has no sure key, so its rows are replaced when they change"
    elif stamp and any(stamp.source_name.lower() in trigger for trigger in table.update_triggers):
        capture, reason = "timestamp", f"a trigger keeps {stamp.name} up to date"
    elif stamp and not table.files and table.rows > _LARGE:
        capture, reason = "timestamp", f"it is large, and {stamp.name} says which rows changed"
    elif stamp:
        capture, reason = "compare", f"it is small, and comparing it whole also finds changes that skip {stamp.name}"
    else:
        capture, reason = "compare", "it has a key, and nothing that says which rows changed"
    settings: dict[str, object] = {"from": file_names.literal(table.source_name)} if table.files else {}
    return settings | {"capture": capture}, reason


def _of_deliveries(proposal: Proposal, table: TableProfile) -> Capture | None:
    """Returns the capture of a table that comes in many files, or None if it is one file that holds the whole table."""
    if table.holder:
        return _of_array(proposal, table.holder)
    period = traits.event_date(table) if table in proposal.facts else None
    has_one_name = len(table.files) == 1 and not file_names.tells_a_time(table.source_name)
    if not table.pattern or (
        has_one_name and not (period and (table.is_series or _may_be_recent_rows(proposal, table, period)))
    ):
        return None
    settings: dict[str, object] = {"capture": "append", "from": table.pattern}
    if period and not table.shares_days:
        is_reused = not any(file_names.tells_a_time(file.name) or "=" in file.name for file in table.files)
        settings |= {"overlap": True, "period": period.name} | ({"overwritten": True} if is_reused else {})
        return settings, "each file brings new rows, and may repeat those of the days before, which count once"
    settings |= {"date_in_name": table.date_form} if table.date_form else {}
    is_part_of_events = any(reference.parent in proposal.facts for reference in traits.outward(table))
    if not period and not table.shares_days and traits.has_unread_date(table):
        return settings | {"overlap": True}, "each file brings new rows, and may repeat earlier ones, which count once"
    if table.key and table.is_dated and not is_part_of_events and table.repeats_rows:
        return settings | {"capture": "compare"}, "each dated file is the whole table again"
    if table.key and table.is_dated and not is_part_of_events and len(table.files) == 1:
        return settings | {
            "capture": "compare"
        }, "its one dated file is taken for the whole table (if each brings new rows, use append)"
    if table.repeats_rows or any(is_header(table, reference) for reference in traits.outward(table)):
        return settings | {"overlap": True}, "each file brings new rows, and may repeat earlier ones, which count once"
    return settings, "each file brings new rows" + ", even for days that another has too" * table.shares_days


def _of_array(proposal: Proposal, holder: TableProfile) -> Capture:
    given, _ = capture_of(proposal, holder)
    settings = {name: given[name] for name in ("capture", "from", "overwritten", "date_in_name") if name in given}
    if TECHNIQUES[str(given["capture"])].accumulates:
        settings["overlap"] = True
    return settings, f"its rows are inside those of {holder.name}"


def _may_be_recent_rows(proposal: Proposal, table: TableProfile, period: ColumnProfile) -> bool:
    """Whether a file with a fixed name may be a statement of the last days, which the next download will replace.

    One that is linked to other tables is taken for part of a database's dump.
    """
    is_linked = any(
        reference.parent is table or other is table
        for other in proposal.inventory.tables
        if not other.holder
        for reference in other.references
    )
    first, last = (datetime.fromisoformat((day or "")[:10]) for day in (period.least, period.greatest))
    has_amounts = bool(traits.measures(table)) or any(other.holder is table for other in proposal.inventory.tables)
    return has_amounts and not is_linked and table.rows <= _LARGEST_EXPORT and last - first <= _LONGEST_EXPORT
