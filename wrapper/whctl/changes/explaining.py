"""Explains the difference between two states of a fact, as steps that each have either the same code or the same data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from whctl.changes import figures
from whctl.changes.figures import Figure
from whctl.changes.pairing import NOW, WAS, Differences, differences
from whctl.changes.states import InJournal, Stars
from whctl.common import sql


@dataclass
class Step:
    """From one state of a fact to another. Either may lack the fact."""

    fact: str
    before: Stars
    after: Stars
    by: Sequence[str]
    cause: str | None = None
    """That of every difference, or None if each row has its own."""

    def figures(self) -> list[Figure]:
        fact, before, after = self.fact, self.before, self.after
        if self.cause:
            return [replace(figure, cause=self.cause) for figure in self._change_in_totals()]
        assert self.differences
        attributes = before.attributes(fact, self.by), after.attributes(fact, self.by)
        return figures.by_cause(after.con, self.differences, before.last_day(fact), *attributes)

    @cached_property
    def differences(self) -> Differences | None:
        """The rows that differ, or whose attributes do. None if those of either state cannot be had."""
        fact, before, after = self.fact, self.before, self.after
        if not any(fact in state.shapes for state in (before, after)):
            return None
        if not all(state.has_rows(fact) or fact not in state.shapes for state in (before, after)):
            return None
        moved = self._moved_members() if fact in before.shapes and fact in after.shapes else {}
        keys = self._keys(moved)
        was, now = (state.side(fact, keys) if fact in state.shapes else None for state in (before, after))
        either = was or now
        assert either
        nothing = replace(either, rows=f"(from {either.rows} limit 0)")
        also = " or ".join(f"{sql.name(NOW + key)} in (from {members})" for key, members in moved.items()) or "false"
        return differences(after.con, was or nothing, now or nothing, also)

    def cause_of_row(self) -> str:
        assert self.differences
        return sql.text(self.cause) if self.cause else self.differences.cause(self.before.last_day(self.fact))

    def _change_in_totals(self) -> list[Figure]:
        states = [state for state in (self.before, self.after) if self.fact in state.shapes]
        # Where only recorded totals are left, what they do not explain belongs to no attribute's value.
        by = self.by if all(state.has_rows(self.fact) for state in states) else ()
        if not states:
            return []
        change = figures.are_different(
            states[-1].shapes[self.fact], self.after.totals(self.fact, by), self.before.totals(self.fact, by)
        )
        return change if by else [replace(figure, attributes=(None,) * len(self.by)) for figure in change]

    def _moved_members(self) -> dict[str, str]:
        """Returns, for each key, a table of the members whose attribute was overwritten. Their facts move with no change of their own."""
        moved: dict[str, list[str]] = {}
        attributes = zip(
            self.before.attributes(self.fact, self.by), self.after.attributes(self.fact, self.by), strict=True
        )
        for was, now in attributes:
            if was.dimension and now.dimension and now.key and now.column:
                found = differences(self.after.con, was.dimension, now.dimension)
                member = sql.name((NOW if found.grain else WAS) + now.dimension.shape.grain[0])
                is_moved = f"_was_there and _is_there and {found.differ([now.column])}" if found.grain else "_was_there"
                moved.setdefault(now.key, []).append(f"select {member} from {found.table} where {is_moved}")
        return {key: sql.temp_table(self.after.con, "moved", " union ".join(parts)) for key, parts in moved.items()}

    def _keys(self, moved: dict[str, str]) -> str | None:
        """Returns a table of the only grains that can differ, if the journal knows them."""
        before, after = self.before, self.after
        if not (
            isinstance(before, InJournal)
            and isinstance(after, InJournal)
            and self.fact in before.shapes.keys() & after.shapes
        ):
            return None
        shape = after.shapes[self.fact]
        keys = after.journal.changed_keys(shape, before.publish, after.publish)
        for key, members in moved.items():
            if keys and sql.count(after.con, members) and (side := after.side(self.fact)):
                grain = sql.listed(map(sql.name, shape.grain))
                after.con.execute(
                    f"insert into {keys} select {grain} from {side.rows} where {sql.name(key)} in (from {members})"
                )
        return keys


def through(fact: str, states: Sequence[Stars], by: Sequence[str]) -> list[Step]:
    """Returns the steps across four states: the first, the same data under other code, later data under that, and the last."""
    first, first_rebuilt, last_rebuilt, last = states
    steps = [
        Step(fact, first, first_rebuilt, by, "code"),
        Step(fact, first_rebuilt, last_rebuilt, by),
        Step(fact, last_rebuilt, last, by, "code"),
    ]
    return [step for step in steps if step.before is not step.after]
