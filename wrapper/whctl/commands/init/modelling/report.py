"""A proposed warehouse, as rows."""

from whctl.commands.init.modelling.capturing import capture_of
from whctl.commands.init.modelling.proposal import Proposal
from whctl.commands.init.profiling.report import decodings
from whctl.commands.init.profiling.sensitive import personal_columns
from whctl.common.rows import Rows

_PARTS = {"columns": "more columns", "details": "the latest of each member's", "history": "versions"}


def sections(proposal: Proposal, width: int) -> dict[str, Rows]:
    """A bus matrix that would be over `width` characters wide is given as a list."""
    captures: dict[tuple[str, str], list[str]] = {}
    for table in (table for table in proposal.inventory.tables if table not in proposal.existing.declared):
        settings, reason = capture_of(proposal, table)
        captures.setdefault((str(settings["capture"]), reason), []).append(f"{table.name} ({table.rows:,})")
    doubts = [
        [f"{table.name}.{column.name}", remark]
        for table in proposal.inventory.tables
        for column in table.kept
        for remark in column.remarks
        if remark.startswith(("kept as text", "would be"))
    ]
    matrix = _bus_matrix(proposal)
    parts = [
        [
            table.name,
            ", ".join(each.name for each in proposal.dimensions.values() if table in each.log.joined),
            _PARTS[part.kind],
        ]
        for table, part in proposal.parts.items()
        if table in proposal.inventory.tables
    ]
    return {
        "Bus matrix": matrix if _width_of(matrix) <= width else _stars(matrix),
        "Joined into dimensions": Rows(["table", "into", "as"], parts),
        "Capture": Rows(
            ["technique", "because", "tables (rows)"], [[*way, ", ".join(names)] for way, names in captures.items()]
        ),
        "Text": decodings(proposal.inventory),
        "Left out": Rows(["what", "why"], [list(item) for item in proposal.left_out().items()]),
        "Personal data": personal_columns(proposal.inventory),
        "Worth a look": Rows(["column", "what"], doubts),
    }


def _width_of(matrix: Rows) -> int:
    return sum(max(len(cell) for cell in column) + 3 for column in zip(matrix.columns, *matrix.rows, strict=True))


def _stars(matrix: Rows) -> Rows:
    rows = []
    for place, fact in enumerate(matrix.columns[1:], 1):
        used = (
            row[0].rpartition(" ")[2] + f" ({len(row[place])} roles)" * (len(row[place]) > 1)
            for row in matrix.rows
            if row[place]
        )
        rows.append([fact, ", ".join(used)])
    others = [row[0] for row in matrix.rows if not any(row[1:])]
    return Rows(["fact", "dimensions"], rows + [["none", ", ".join(others)]] * bool(others))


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
