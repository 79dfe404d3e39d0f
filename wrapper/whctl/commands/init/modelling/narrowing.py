"""Narrows a proposal to some tables and all that they need. Each model stays as the whole proposal has it."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from whctl.commands.init.modelling.proposal import Proposal
from whctl.commands.init.profiling.inventory import TableProfile

Piece = tuple[str, TableProfile]
"""A table's `model`, which is its fact, dimension or bridge, or only its `log`."""


def narrowed(proposal: Proposal, tables: Collection[TableProfile]) -> Proposal:
    found, waiting = set[Piece](), [("model", table) for table in tables]
    while waiting:
        if (piece := waiting.pop()) not in found:
            found.add(piece)
            waiting += _needs(proposal, *piece)
    landed, modelled = {table for _, table in found}, {table for kind, table in found if kind == "model"}
    inventory = replace(
        proposal.inventory, tables=[table for table in proposal.inventory.tables if table in landed], left_out={}
    )
    return replace(
        proposal,
        inventory=inventory,
        facts={table: fact for table, fact in proposal.facts.items() if table in modelled},
        dimensions={table: dimension for table, dimension in proposal.dimensions.items() if table in modelled},
        bridges=[bridge for bridge in proposal.bridges if bridge.table in modelled],
    )


def _needs(proposal: Proposal, kind: str, table: TableProfile) -> Iterator[Piece]:
    """A fact needs its header's fact, whose staging it reads."""
    yield from (("log", unique.parent) for unique in table.unique_references)
    if kind == "log":
        return
    by_name = {each.name: own for own, each in proposal.dimensions.items()} | {
        each.name: each.table for each in proposal.bridges
    }
    if fact := proposal.facts.get(table):
        yield from (("model", other) for other in fact.log.joined)
        yield from (("model", by_name[role["to"]]) for role in fact.roles.values())
    if (dimension := proposal.dimensions.get(table)) and not dimension.is_there:
        yield from (("log", other) for other in dimension.log.joined)
        yield from (("model", by_name[role["to"]]) for role in dimension.outriggers.values())
    for bridge in (bridge for bridge in proposal.bridges if bridge.table is table):
        yield from (("model", side.parent) for side in (bridge.group, bridge.member))
