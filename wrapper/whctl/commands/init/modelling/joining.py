"""Works out which columns of other tables join a dimension or a fact, and under what names."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from whctl.commands.init.modelling import traits
from whctl.commands.init.modelling.classify import is_header
from whctl.commands.init.modelling.proposal import Joined, Proposal
from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import Reference, TableProfile
from whctl.config.names import unique_name

RESERVED = ("valid_from", "valid_to", "is_current", "dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


def alone(table: TableProfile) -> Joined:
    links = [([column.name for column in reference.columns], reference) for reference in table.references]
    overwritten = [
        each.name for each in table.kept if each not in table.referring and traits.is_overwritten(table, each)
    ]
    return Joined(table, {column.name: column for column in table.kept}, links, overwritten=overwritten)


@dataclass(frozen=True)
class _Step:
    """A reference that is yet to be followed."""

    on: list[str]
    reference: Reference
    depth: int
    """How many lookups away its parent is. Tables that share a key are equally far."""
    below: list[list[str]]
    """The levels of the hierarchy so far."""
    is_only_named: bool = False
    shares_key: bool = False


def flattened(
    proposal: Proposal, table: TableProfile, facts: Collection[TableProfile], skipped: Collection[TableProfile] = ()
) -> Joined:
    """Joins into a table its parts and its chains of lookups, nearest first, so that the nearest keep their column names.

    A table met again further on is not followed, which ends cycles. A self-reference adds only its row's name, and so does a
    far table that has a dimension of its own.
    """
    log, depths = alone(table), {table: 0}
    of_facts = {reference.parent for fact in facts for reference in fact.references}
    waiting = deque(_Step(on, reference, int(reference.columns != table.key), []) for on, reference in log.links)
    waiting += _with_parts(proposal, log, table, [column.name for column in table.key], 0)
    while waiting:
        step = min(waiting, key=lambda each: each.depth)
        waiting.remove(step)
        on, reference, parent = step.on, step.reference, step.reference.parent
        if (
            parent.is_elsewhere
            or parent in (*facts, *skipped)
            or (depths.setdefault(parent, step.depth) < step.depth and reference not in table.references)
        ):
            continue
        is_far = step.depth > 1 or (step.depth > 0 and bool(traits.names_of(table)) and _is_a_person(parent))
        is_only_named = step.is_only_named or parent is table or (is_far and parent in of_facts)
        wanted = [each for each in parent.kept if each not in parent.key and not traits.is_private_to(parent, each)]
        wanted = [each for each in wanted if each in traits.names_of(parent)] if is_only_named else wanted
        is_one_of_several = parent is table or sum(other.parent is parent for _, other in log.links) > 1
        prefix = (words.without_key_word(on[0]) if is_one_of_several else "") or parent.name
        names = [column.name for column in wanted]
        links = _join(log, on, alone(parent), proposal.staging(parent), names, prefix)
        if parent is table:
            continue
        chain = step.below
        if names and step.depth and not step.shares_key:
            renamed = log.lookups[-1].get("rename", {})
            chain = [
                *chain,
                [*on, *(renamed.get(c.name, c.name) for c in traits.labels(parent)[:1] if c.name in names)],
            ]
            log.hierarchies = {name: levels for name, levels in log.hierarchies.items() if levels != step.below}
            log.hierarchies[unique_name(parent.name, log.hierarchies)] = chain
        shares_key = [each for each in traits.outward(parent) if each.columns == parent.key]
        waiting += (_Step(on, each, step.depth, chain, is_only_named, shares_key=True) for each in shares_key)
        if not is_only_named:
            waiting += (
                _Step(columns, link, step.depth + 1, chain) for columns, link in links if link not in shares_key
            )
            waiting += _with_parts(proposal, log, parent, on, step.depth)
    log.lookups = _dated_last(log.lookups)
    return log


def _dated_last(lookups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A dated lookup takes a new member back in time, and by then that must have all its other columns."""
    late, their_columns = [], set[str]()
    for lookup in lookups:
        if lookup.get("dated") or their_columns.intersection(lookup["on"]):
            late.append(lookup)
            their_columns |= {lookup.get("rename", {}).get(name, name) for name in lookup["columns"]}
    return [lookup for lookup in lookups if lookup not in late] + late


def _is_a_person(table: TableProfile, seen: tuple[TableProfile, ...] = ()) -> bool:
    sharing = (each.parent for each in traits.outward(table) if each.columns == table.key and each.parent not in seen)
    return traits.is_party(table) or any(_is_a_person(parent, (*seen, table)) for parent in sharing)


def _with_parts(proposal: Proposal, log: Joined, table: TableProfile, on: list[str], depth: int) -> list[_Step]:
    """Joins the table's parts, and returns their references. Its dated states go only into its own dimension.

    A column of which those have the history is then today's value.
    """
    steps = []
    for part in (each for each in proposal.parts.values() if each.reference.parent is table):
        columns = [
            each
            for each in part.columns
            if part.kind == "history" or not (depth and traits.is_private_to(part.table, each))
        ]
        if depth > (part.kind != "history") or not columns:
            continue
        other, names = alone(part.table), [column.name for column in columns]
        if part.kind == "history":
            other.overwritten = []
            log.overwritten += [
                name for name in names if log.columns.get(name) in table.kept and name not in log.overwritten
            ]
        key = [column.name for column in part.reference.columns]
        links = _join(log, on, other, proposal.by_member(part), names, part.table.name, key)
        log.lookups[-1] |= {"dated" if part.kind == "history" else "optional": True}
        steps += [_Step(names, link, depth + 1, []) for names, link in links if link is not part.reference]
    return steps


def with_parent_event(proposal: Proposal, table: TableProfile, facts: Collection[TableProfile]) -> Joined:
    """Joins to a fact the keys and dates of the event that it belongs to, but never that event's measures."""
    log = alone(table)
    events = [
        (on, link)
        for on, link in log.links
        if link.parent in facts and link.parent is not table and not _leads_to(link.parent, table, facts)
    ]
    if events:
        on, reference = min(events, key=lambda found: (not is_header(table, found[1]), found[1].columns[0].nulls))
        parent = with_parent_event(proposal, reference.parent, facts)
        linking = {name for names, _ in parent.links for name in names}
        names = [
            name
            for name, column in parent.columns.items()
            if column not in reference.parent.key
            and (name in linking or (column.type.is_moment and column is not traits.stamp(reference.parent)))
        ]
        _join(log, on, parent, proposal.model_of(parent, "fct"), names, reference.parent.name)
        log.is_header = is_header(table, reference)
    return log


def _leads_to(start: TableProfile, goal: TableProfile, facts: Collection[TableProfile]) -> bool:
    """Returns whether references among facts lead from `start` to `goal`. In a cycle, neither fact is the parent."""
    reached, waiting = set[TableProfile](), [start]
    while waiting:
        parents = {reference.parent for reference in waiting.pop().references if reference.parent in facts} - reached
        reached |= parents
        waiting += parents
    return goal in reached


def _join(
    log: Joined, on: list[str], other: Joined, model: str, names: list[str], prefix: str, key: list[str] | None = None
) -> list[tuple[list[str], Reference]]:
    """Adds these columns of `other` to the log. Returns the references that came with them. `key` is by default its table's."""
    if not names:
        return []
    key = key or [column.name for column in other.table.key]
    renamed = dict(zip(key, on, strict=True))
    for name in names:
        is_taken = name in log.columns or name in (f"{log.table.name}_key", *RESERVED)
        renamed[name] = unique_name(f"{prefix}_{name}", log.columns) if is_taken else name
        log.columns[renamed[name]] = other.columns[name]
    log.overwritten += [renamed[name] for name in names if name in other.overwritten]
    log.joined.append(other.table)
    lookup = {
        "to": model,
        "on": on,
        "key": key,
        "columns": names,
        "rename": {n: renamed[n] for n in names if renamed[n] != n},
    }
    log.lookups.append({name: value for name, value in lookup.items() if value and not (name == "key" and key == on)})
    links = [([renamed[n] for n in columns], link) for columns, link in other.links if set(columns) <= renamed.keys()]
    log.links += links
    return links
