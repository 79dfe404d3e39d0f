"""A proposed warehouse, as rows."""

from whctl.commands.init.modelling.capturing import capture_of
from whctl.commands.init.modelling.proposal import Proposal
from whctl.commands.init.profiling.report import decodings
from whctl.commands.init.profiling.sensitive import personal_columns
from whctl.common.rows import Rows


def sections(proposal: Proposal) -> dict[str, Rows]:
    captures = [
        [table.name, table.rows, settings["capture"], reason]
        for table in proposal.inventory.tables
        for settings, reason in [capture_of(proposal, table)]
    ]
    doubts = [
        [f"{table.name}.{column.name}", remark]
        for table in proposal.inventory.tables
        for column in table.kept
        for remark in column.remarks
        if remark.startswith(("kept as text", "would be", "refers to"))
    ]
    return {
        "Bus matrix": _bus_matrix(proposal),
        "Capture": Rows(["table", "rows", "technique", "because"], captures),
        "Text": decodings(proposal.inventory),
        "Left out": Rows(["what", "why"], [list(item) for item in proposal.left_out().items()]),
        "Personal data": personal_columns(proposal.inventory),
        "Worth a look": Rows(["column", "what"], doubts),
    }


def _bus_matrix(proposal: Proposal) -> Rows:
    """Returns the bus matrix, with an x in a cell for each role in which the fact uses the dimension."""
    facts = list(proposal.facts.values())
    rows = [["dim_date", *("x" * len(fact.dates) for fact in facts)]]
    names = {dimension.name: dimension.name for dimension in proposal.dimensions.values()}
    for bridge in proposal.bridges:
        names[bridge.name] = f"{proposal.dimensions[bridge.member.parent].name}, through {bridge.name}"
    for model, shown in names.items():
        rows.append([shown, *("x" * sum(role["to"] == model for role in fact.roles.values()) for fact in facts)])
    bridged = {proposal.dimensions[bridge.member.parent].name for bridge in proposal.bridges}
    return Rows(
        ["dimension", *(fact.name for fact in facts)], [row for row in rows if any(row[1:]) or row[0] not in bridged]
    )
