"""Works out which columns of other tables join a dimension or a fact, and under what names."""

from collections import deque
from collections.abc import Collection

from whctl.commands.init.modelling import traits
from whctl.commands.init.modelling.classify import is_header
from whctl.commands.init.modelling.proposal import Joined, Proposal
from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import Reference, TableProfile
from whctl.config.names import unique_name

RESERVED = ("valid_from", "valid_to", "is_current", "dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


def alone(table: TableProfile) -> Joined:
    links = [([column.name for column in reference.columns], reference) for reference in table.references]
    return Joined(table, {column.name: column for column in table.kept}, links)


def flattened(proposal: Proposal, table: TableProfile, facts: Collection[TableProfile]) -> Joined:
    """Joins a table's chains of lookups into it, nearest first, so that the nearest keep their column names.

    A table met again further on is not followed, which ends cycles. A self-reference adds only its row's name.
    """
    log, depths = alone(table), {table: 0}
    waiting = deque((on, reference, 1, list[list[str]]()) for on, reference in log.links)
    while waiting:
        on, reference, depth, below = waiting.popleft()
        parent = reference.parent
        if parent in facts or (depths.setdefault(parent, depth) < depth and reference not in table.references):
            continue
        wanted = traits.labels(parent) if parent is table else [c for c in parent.kept if c is not traits.stamp(parent)]
        is_one_of_several = parent is table or sum(other.parent is parent for _, other in log.links) > 1
        prefix = (words.without_key_word(on[0]) if is_one_of_several else "") or parent.name
        names = [column.name for column in wanted if column not in parent.key]
        links = _join(log, on, alone(parent), proposal.staging(parent), names, prefix)
        if names and parent is not table:
            renamed = log.lookups[-1].get("rename", {})
            chain = [
                *below,
                [*on, *(renamed.get(c.name, c.name) for c in traits.labels(parent)[:1] if c.name in names)],
            ]
            log.hierarchies = {name: levels for name, levels in log.hierarchies.items() if levels != below}
            log.hierarchies[unique_name(parent.name, log.hierarchies)] = chain
            waiting.extend((columns, link, depth + 1, chain) for columns, link in links)
    return log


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
    log: Joined, on: list[str], other: Joined, model: str, names: list[str], prefix: str
) -> list[tuple[list[str], Reference]]:
    """Adds these columns of `other` to the log. Returns the references that came with them."""
    if not names:
        return []
    key = [column.name for column in other.table.key]
    renamed = dict(zip(key, on, strict=True))
    for name in names:
        is_taken = name in log.columns or name in (f"{log.table.name}_key", *RESERVED)
        renamed[name] = unique_name(f"{prefix}_{name}", log.columns) if is_taken else name
        log.columns[renamed[name]] = other.columns[name]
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
