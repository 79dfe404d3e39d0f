"""Checks that an erasure has changed no total, and has lost no member of a dimension."""

from decimal import Decimal

from whctl.catalog.nodes import Dimension, Fact
from whctl.changes.figures import Figure, are_different
from whctl.changes.journal import Journal
from whctl.changes.shapes import Shape
from whctl.changes.states import InJournal
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.config.project import Project
from whctl.lineage.columns import Lineages
from whctl.privacy.rules import Rules


class Census:
    """The figures of a sandbox's warehouse, as last published."""

    def __init__(self, sandbox: Project, lineages: Lineages, rules: Rules) -> None:
        self.totals: dict[str, tuple[Shape, list[Figure]]] = {}
        self.counts: dict[str, int | Decimal] = {}
        with sql.connect(sandbox.warehouse, read_only=True) as con:
            journal = Journal(con, sandbox.warehouse.stem)
            stars = InJournal(journal, journal.last_publishes()[0].number or 0)
            self.totals = {name: (shape, stars.totals(name)) for name, shape in stars.shapes.items() if shape.is_fact}
            for node in (node for node in lineages.graph.nodes if node.columns):
                table = sql.name(*node.relation[1:])
                if isinstance(node, Dimension) and "is_current" in node.columns:
                    is_real = "is_current" + " and not is_inferred" * ("is_inferred" in node.columns)
                    self.counts[f"the number of members of {node.name}"] = sql.count(con, f"{table} where {is_real}")
                for key in node.dimensions if isinstance(node, Fact) else ():
                    inputs = lineages.step(node, key.lower()).inputs
                    ways = {
                        rules.tables[table_id].treatments[name]
                        for each in inputs
                        for table_id, name in lineages.of(*each).personal
                    }
                    if key.lower() in node.columns and ways.isdisjoint({"blank", "fill"}):
                        unknown = sql.count(con, f"{table} where {sql.name(key)} = -1")
                        self.counts[f"the number of rows of {node.name} whose {key} is unknown"] = unknown

    def require_same_as(self, before: "Census") -> None:
        changed = [
            f"{what} from {count:,} to {self.counts[what]:,}"
            for what, count in before.counts.items()
            if self.counts[what] != count
        ]
        for name, (shape, totals) in before.totals.items():
            for figure in are_different(shape, self.totals[name][1], totals)[:3]:
                changed.append(
                    f"{name}'s {figure.name}{f' for {figure.period}' if figure.period else ''} by {figure.amount:+f}"
                )
        if changed:
            raise WhctlError(
                f"Blanking these values would change {'; '.join(changed)}. A filter, a rule or a join there depends on a personal "
                "column, or a model reads the clock. Let it take a null for that column, as in `email is null or …`."
            )
