"""What `whctl forget` says before it erases, and afterwards."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from whctl.common.progress import counted
from whctl.common.rows import Rows
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.privacy.erasing import REJECTS
from whctl.privacy.following import Follower
from whctl.privacy.rules import Rules

_BECOMES = {
    "blank": "blank",
    "fill": "a stand-in, since it is required",
    "pseudonym": "a pseudonym",
    "reference": "a pseudonym",
}


@dataclass
class Erasure:
    """What is erased, and what is not. It has no personal value."""

    people: int = 0
    missing_lines: list[int] = field(default_factory=list)
    changed: dict[str, Counter[str]] = field(default_factory=dict)
    """For each source table, and each model that cannot be rebuilt, how many cells of each column."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each of those tables has rows of theirs."""
    rules: Rules = field(default_factory=Rules)
    left: list[tuple[str, str]] = field(default_factory=list)
    """Personal data that stays, and why."""
    has_pending_changes: bool = False
    deleted: list[Path] = field(default_factory=list)
    still_in: list[tuple[str, str, int]] = field(default_factory=list)
    """The tables and columns where one of their values was found afterwards, with the number of rows."""
    other_targets: list[str] = field(default_factory=list)


def explain(erasure: Erasure, follower: Follower, named: Table) -> None:
    """Notes why each table has rows of theirs, or why its personal columns are left."""
    forgotten, rules = follower.forgotten, follower.rules
    for table_id, table in rules.tables.items():
        owners = [link for link in forgotten.links_in_use(table_id) if link.belongs_to_parent]
        users = [
            link
            for link in rules.links
            if link.parent == table_id and link.owns_parent and forgotten.identifying(link.table)
        ]
        others = [
            link for link in rules.links_from(table_id) if link.parent in forgotten.identities and link not in owners
        ]
        if table_id == named.id:
            erasure.reasons[table.label] = "named"
        elif refers := owners or forgotten.links_in_use(table_id):
            erasure.reasons[table.label] = ", ".join(
                f"{'+'.join(link.columns)} refers to {rules.tables[link.parent].label}" for link in refers
            )
        else:
            erasure.reasons[table.label] = (
                f"only theirs in {rules.tables[users[0].table].label}" if users else "matched"
            )
        if not table.treatments or table_id not in follower.kept:
            continue
        is_reached = bool(owners) or table_id in forgotten.identities
        if is_reached and (kept := [name for name, way in table.treatments.items() if way == "keep"]):
            erasure.left.append((f"{table.label}: {', '.join(kept)}", "a fact's totals are made from it"))
        if shared := sum(follower.shared(link) for link in users):
            erasure.left.append((table.label, f"{counted(shared, 'row')} that others have too"))
        elif table.erased and others and not is_reached:
            why = f"{others[0].columns[0]} refers to {rules.tables[others[0].parent].label}, but the row seems to be about another"
            erasure.left.append((table.label, f"{why} (see `belongs_to:`)"))
        elif table.erased and not is_reached and not users:
            erasure.left.append((table.label, "nothing links it to them (see `references:`)"))


def sections(erasure: Erasure, project: Project, *, is_done: bool) -> dict[str, Rows]:
    tables, rows = {table.label: table for table in erasure.rules.tables.values()}, []
    for name, counts in erasure.changed.items():
        for column, count in counts.items():
            way = (
                _BECOMES.get(tables[name].treatments.get(column, ""), "blank")
                if name in tables
                else "as in the landing"
            )
            reason = erasure.reasons.get(name, "it cannot be rebuilt")
            rows.append([name, column, count, "redacted" if column == REJECTS else way, reason])
    deleted = [
        [str(path.relative_to(project.root) if path.is_relative_to(project.root) else path)] for path in erasure.deleted
    ]
    return {
        "Erased" if is_done else "To be erased": Rows(["table", "column", "values", "becomes", "why"], rows),
        "Deleted" if is_done else "To be deleted": Rows(["copy"], deleted),
        "Left as it is": Rows(["personal data", "why"], [list(each) for each in erasure.left]),
        "Still has one of their values": Rows(["table", "column", "rows"], [list(each) for each in erasure.still_in]),
    }


def remarks(erasure: Erasure) -> list[str]:
    """Returns what to know before agreeing."""
    lines = [
        f"{counted(erasure.people, 'person').replace('persons', 'people')} will be forgotten. This cannot be undone."
    ]
    if erasure.missing_lines:
        numbers = ", ".join(map(str, erasure.missing_lines[:20])) + (" and more" if erasure.missing_lines[20:] else "")
        lines.append(f"These lines name nobody, and are skipped: {numbers}.")
    if not erasure.changed:
        lines.append("The landing has no personal value of theirs now. None will be landed later.")
    if erasure.has_pending_changes:
        lines.append("The code or the landing has changed since the last refresh, and that will be published too.")
    return lines


def receipt(erasure: Erasure, project: Project, table: Table, at: str) -> list[str]:
    lines = [
        f"Forgot {counted(erasure.people, 'person').replace('persons', 'people')} of {table.label} at {at} UTC. "
        f"Rewrote {project.landing.name} and {project.warehouse.name}. No total changed.",
        "Beyond whctl's reach: the sources and their files, backups, exports, logs outside this project, and readers that still "
        "have the old warehouse open. After restoring an older backup of the landing, forget them again.",
    ]
    if project.mirror:
        lines.append("The mirror has the new load. Its files keep the old rows until you run VACUUM FULL there.")
    if erasure.still_in:
        lines.append(
            "If a column above is about them, declare its source `personal: true`, or link its table, and run this again."
        )
    lines += [
        f"The target {name} has a landing of its own. Run this there too, with --target {name}."
        for name in erasure.other_targets
    ]
    return lines
