"""Changes to the cells of a table's rows, which are the same wherever those rows are kept."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from whctl.common import sql

Cells = Mapping[str, str]
"""The SQL of each cell that a relation has, by its column's declared name."""


@dataclass(frozen=True)
class Edit:
    changes: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each column, the condition under which it changes, and its new value."""
    is_theirs: str = "false"
    """The condition that a row is about a forgotten person."""

    @property
    def where(self) -> str:
        return " or ".join(dict.fromkeys([self.is_theirs, *(when for when, _ in self.changes.values())]))

    def value(self, name: str, old: str) -> str:
        """Returns the SQL of a cell after the edit, in the type that it has."""
        if name not in self.changes:
            return old
        when, new = self.changes[name]
        return f"if({when}, cast_to_type({new}, {old}), {old})"


Editor = Callable[[Cells], Edit]


def apply(con: sql.Connection, relation: str, cells: Cells, edit: Edit) -> Counter[str]:
    """Edits a table, and returns how many cells of each column changed. The `cells` are its columns, under the alias `edited`."""
    if not edit.changes:
        return Counter()
    values = {name: edit.value(name, cells[name]) for name in edit.changes}
    counts = sql.listed(f"count_if({value} is distinct from {cells[name]})" for name, value in values.items())
    [found] = con.execute(f"select {counts} from (from {relation} as edited where {edit.where}) as edited").fetchall()
    changed = +Counter({name: int(count or 0) for name, count in zip(values, found, strict=True)})
    if changed:
        assignments = sql.listed(f"{cells[name].removeprefix('edited.')} = {values[name]}" for name in changed)
        con.execute(f"update {relation} as edited set {assignments} where {edit.where}")
    return changed
