"""Adds a publish to the journal, by comparing the warehouse that is about to be published with the one that it replaces."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from whctl.changes.figures import ROWS, Figure, are_different, by_cause, figure_name, net, totals
from whctl.changes.journal import TABLES, Journal, State
from whctl.changes.pairing import NOW, WAS, Differences, confined, differences
from whctl.changes.shapes import Shape, Side, side_in
from whctl.common import sql

KEPT_FOR = timedelta(days=35)
"""How long earlier rows are kept. An older state is rebuilt from the landing."""


@dataclass(frozen=True)
class Draft:
    """The warehouse that is about to be published, which is the connection's own database."""

    shapes: Mapping[str, Shape]
    made_from: Callable[[str], tuple[str, str]]
    """Gives a star's `State.code` and `State.data`."""
    has_other_writers: bool
    """Hooks may have changed rows that the kit's own records do not mention."""
    at: datetime
    load_id: int
    code: str


def record_publish(
    con: sql.Connection, draft: Draft, replaced: str | None, *, is_untouched: bool
) -> dict[str, list[str]]:
    """Records the publish. Returns, for each fact, the months before its last whose figures have changed.

    `replaced` is the attached warehouse that readers have now, unless it is not as it was last published. `is_untouched`
    says that no program can have written to it.
    """
    con.execute(TABLES)
    with sql.dropping_temp_tables(con):
        recorder = _Recorder(con, draft, replaced, is_untouched)
        for name in {**recorder.states, **draft.shapes}:
            recorder.record(name)
        recorder.finish()
    return recorder.earlier_months


class _Recorder:
    def __init__(self, con: sql.Connection, draft: Draft, replaced: str | None, is_untouched: bool) -> None:
        self.con, self.draft, self.replaced, self.is_untouched = con, draft, replaced, is_untouched
        self.database = sql.value(con, "select current_database()")
        self.journal = Journal(con, self.database)
        self.number = 1 + next((last.number or 0 for last in self.journal.last_publishes()), 0)
        self.states, self.contents = self.journal.states(self.number), self._contents()
        self.new_states: list[tuple[str, str]] = []
        self.changes: list[Figure] = []
        self.shrunk: list[str] = []
        """The stars that have lost a column, or are gone. What has left the project must not stay in their earlier rows."""
        self.earlier_months: dict[str, list[str]] = {}

    def record(self, name: str) -> None:
        was, shape = self.states.get(name), self.draft.shapes.get(name)
        state = State(shape, *self.draft.made_from(name), self.contents.get(name)) if shape else State(None)
        before = side_in(self.replaced, was.shape) if self.replaced and was and was.shape else None
        if before and not self.is_untouched and not self._is_as_recorded(before):
            before = None
        state.lacks_earlier, found = bool(was and not before), None
        if was and before and state.contents and (was.contents, was.shape) == (state.contents, shape):
            if (was.code, was.data) != (state.code, state.data):
                self.new_states.append((name, replace(state, last_day=was.last_day).stored()))
            return
        if was and was.shape and not was.shape.columns.keys() <= (shape.columns.keys() if shape else set()):
            self.shrunk.append(name)
            state.lacks_earlier = True
        elif before:
            found = self._compare(before, side_in(self.database, shape)) if shape else None
            self._keep_earlier(state, before, found)
        if (shape and shape.is_fact) or (was and was.shape and was.shape.is_fact):
            self._note_figures(name, was, state, found)
        self.new_states.append((name, state.stored()))

    def finish(self) -> None:
        draft, con = self.draft, self.con
        changes = [(each.model, each.name, each.period, str(each.amount)) for each in self.changes]
        for table, rows in (("star_states", self.new_states), ("total_changes", changes)):
            if rows:
                values = sql.listed(
                    f"({self.number}, {sql.listed(sql.text(cell) if cell else 'null' for cell in row)})" for row in rows
                )
                con.execute(f"insert into _whctl.{table} values {values}")
        con.execute(
            f"insert into _whctl.publishes values ({self.number}, '{draft.at}', {draft.load_id}, {sql.text(draft.code)})"
        )
        old = f"select publish from _whctl.publishes where published_at < '{draft.at - KEPT_FOR}' and publish < {self.number}"
        drop_earlier_rows(con, f"publish in ({old}) or model in ({sql.listed(map(sql.text, ['', *self.shrunk]))})")

    def _contents(self) -> dict[str, str]:
        """Returns a checksum of each star's rows. A fact's is the kit's own, since a fact may be large."""
        shapes = self.draft.shapes.values()
        parts = [
            f"select {sql.text(shape.name)}, concat(count(*), ' ', sum(hash(own))) from {side_in(self.database, shape).rows} as own"
            for shape in shapes
            if not shape.is_fact
        ]
        if not self.draft.has_other_writers:
            parts.append(
                "select name, state ->> 'contents' from _whctl.stars join _whctl.progress using (node) where (star ->> 'kind') = 'fact'"
            )
        return dict(self.con.execute(" union all ".join(parts)).fetchall()) if parts else {}

    def _is_as_recorded(self, before: Side) -> bool:
        name, columns = before.shape.name, f"{self.replaced}.{'.'.join(before.shape.relation)}"
        found = "select map_from_entries(list((lower(column_name), lower(data_type)) order by column_index)) from duckdb_columns()"
        if (
            sql.value(
                self.con, f"{found} where lower(concat_ws('.', database_name, schema_name, table_name)) = ?", columns
            )
            != before.shape.columns
        ):
            return False
        return not before.shape.is_fact or not are_different(
            before.shape, totals(self.con, before), self.journal.totals(name, self.number)
        )

    def _compare(self, before: Side, after: Side) -> Differences | None:
        """Returns the rows that differ, or None if those would not be enough to tell the earlier state by."""
        was, now = before.shape, after.shape
        is_continued = was.columns.items() <= now.columns.items() and was.has_inactive_rows == now.has_inactive_rows
        if not (is_continued and was.grain and was.grain == now.grain):
            return None
        if recomputed := self._recomputed(now):
            keys, columns = recomputed
            before, after = confined(self.con, before, keys, columns), confined(self.con, after, keys, columns)
        found = differences(self.con, before, after)
        return found if found.grain else None

    def _recomputed(self, shape: Shape) -> tuple[str, list[str]] | None:
        """Returns the kit's table of the keys that it recomputed, with its columns, if it left all other rows of the fact alone."""
        if not shape.is_fact or self.draft.has_other_writers or not self.is_untouched:
            return None
        found = self.con.execute(
            f"""select now.node, now.star ->> 'by' from _whctl.stars as now join {self.replaced}._whctl.stars as was using (node)
            where now.name = ? and (now.star ->> 'touched_since') = was.stamp""",
            [shape.name],
        ).fetchall()
        if not found:
            return None
        [(node, by)] = found
        columns = [name.lower() for name in json.loads(by)] if by else shape.grain
        return (sql.name("_whctl", f"{node}#changed"), columns) if columns else None

    def _keep_earlier(self, state: State, before: Side, found: Differences | None) -> None:
        shape = before.shape
        if found:
            if not sql.count(self.con, found.table):
                return
            values = (
                f"{f'if(_was_there, {sql.name(WAS + name)}, {sql.name(NOW + name)})' if name in shape.grain else sql.name(WAS + name)}"
                f" as {sql.name(name)}"
                for name in shape.columns
            )
            rows = f"select {sql.listed(values)}, _was_there from {found.table} order by {sql.listed(map(sql.name, shape.grain))}"
        else:
            rows, state.has_all_earlier = (
                f"select {sql.listed(map(sql.name, shape.columns))}, true as _was_there from {before.rows}",
                True,
            )
        layout = hashlib.sha256(repr(shape.columns).encode()).hexdigest()[:8]
        state.earlier = f"earlier.{shape.name}.{layout}"
        table, numbered = (
            sql.name("_whctl", state.earlier),
            f"select *, cast({self.number} as bigint) as _publish from ({rows})",
        )
        self.con.execute(f"create table if not exists {table} as {numbered} limit 0; insert into {table} {numbered}")

    def _note_figures(self, name: str, was: State | None, state: State, found: Differences | None) -> None:
        after = side_in(self.database, state.shape) if state.shape and state.shape.is_fact else None
        reported = was.last_reported if was else None
        last_day = after.last_day(self.con, self.draft.at) if after else None
        state.last_day = last_day.isoformat() if last_day else None
        if found and found.before.summed == found.after.summed:
            changes = by_cause(self.con, found, reported)
            closed, moved = last_day, [figure for figure in changes if figure.cause != "new"]
        else:
            changes = net(totals(self.con, after) if after else [], self.journal.totals(name, self.number))
            kept = {ROWS, *map(figure_name, was.shape.measures if was and was.shape else ())}
            closed, moved = reported if after else None, [figure for figure in changes if figure.name in kept]
        self.changes += net((replace(figure, cause=None) for figure in changes), [])
        if closed and (
            months := sorted({each.period for each in moved if each.period and each.period < f"{closed:%Y-%m}"})
        ):
            self.earlier_months[name] = months


def drop_earlier_rows(con: sql.Connection, which: str = "true") -> None:
    """Deletes the earlier rows that the journal has for the states that meet a condition on `publish` and `model`."""
    expired = con.execute(f"""
        select state ->> 'earlier', max(publish) from _whctl.star_states
        where ({which}) and state not like '%"earlier": null%' group by all""").fetchall()
    for name, last in expired:
        table = sql.name("_whctl", name)
        con.execute(f"""
            delete from {table} where _publish <= {last};
            update _whctl.star_states
            set state = replace(replace(state, {sql.text(json.dumps(name))}, 'null'), '"lacks_earlier": false', '"lacks_earlier": true')
            where publish <= {last} and (state ->> 'earlier') = {sql.text(name)}""")
        if not sql.count(con, table):
            con.execute(f"drop table {table}")
