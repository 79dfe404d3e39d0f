"""The warehouse's record of its own publishes, from which its earlier states can be told without a rebuild.

For each publish it has the change in every monthly total and, for a while, each row of a star as it was before that
publish changed it. It is in the warehouse file, so it is published, restored and copied together with those rows.
"""

import json
from dataclasses import asdict, dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from typing import Any, Self

from whctl.changes.figures import Figure, net
from whctl.changes.pairing import confined
from whctl.changes.shapes import Shape, Side, side_in
from whctl.common import sql

TABLES = """
create table if not exists _whctl.publishes (publish bigint, published_at timestamp, load_id bigint, code varchar);
create table if not exists _whctl.star_states (publish bigint, model varchar, state varchar);
create table if not exists _whctl.total_changes (publish bigint, model varchar, figure varchar, period varchar, change varchar);
"""


@dataclass(frozen=True)
class Publish:
    number: int | None
    """None for one that only the landing knows of, from before this file's journal began."""
    at: datetime
    load_id: int
    code: str | None = None
    """A digest of all the models' code."""


@dataclass
class State:
    """A star as one publish left it. A publish that changes nothing in a star records no state of it."""

    shape: Shape | None
    """None if the publish dropped it."""
    code: str = ""
    """A digest of the code and declarations that it is made by."""
    data: str = ""
    """A digest of the change logs that it is made from."""
    contents: str | None = None
    """A checksum of its rows, if one was at hand."""
    last_day: str | None = None
    earlier: str | None = None
    """The table, in `_whctl`, that has the rows which this publish changed, as they were before it."""
    has_all_earlier: bool = False
    """That table has every row of the earlier state, whose columns or grain were others."""
    lacks_earlier: bool = False
    """The earlier state cannot be told from this one, as after plain dbt, or once its rows have expired."""

    def stored(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def read(cls, text: str) -> Self:
        fields: dict[str, Any] = json.loads(text)
        return cls(**fields | {"shape": fields["shape"] and Shape(**fields["shape"])})

    @property
    def last_reported(self) -> date | None:
        return date.fromisoformat(self.last_day) if self.last_day else None


class Journal:
    def __init__(self, con: sql.Connection, database: str) -> None:
        self.con, self.database, self.schema = con, database, sql.name(database, "_whctl")
        is_there = "from duckdb_tables() where lower(database_name) = ? and schema_name = '_whctl' and table_name = 'publishes'"
        self.exists = bool(sql.value(con, is_there, database.lower()))

    def last_publishes(self, count: int = 1, at: datetime = datetime.max) -> list[Publish]:
        """Returns the last publishes up to that time, the latest first."""
        query = f"from {self.schema}.publishes where published_at <= ? order by publish desc limit {count}"
        return [Publish(*row) for row in self.con.execute(query, [at]).fetchall()] if self.exists else []

    def first_publish_after(self, time: datetime) -> Publish | None:
        query = f"from {self.schema}.publishes where published_at > ? order by publish limit 1"
        return (
            next((Publish(*row) for row in self.con.execute(query, [time]).fetchall()), None) if self.exists else None
        )

    def states(self, publish: int) -> dict[str, State]:
        """Returns each star that the warehouse had after that publish."""
        query = f"select model, arg_max(state, publish) from {self.schema}.star_states where publish <= ? group by model order by model"
        found = {model: State.read(text) for model, text in self.con.execute(query, [publish]).fetchall()}
        return {model: state for model, state in found.items() if state.shape}

    def later_states(self, model: str, publish: int) -> dict[int, State]:
        query = f"select publish, state from {self.schema}.star_states where model = ? and publish > ? order by publish"
        return {number: State.read(text) for number, text in self.con.execute(query, [model, publish]).fetchall()}

    def totals(self, model: str, publish: int) -> list[Figure]:
        """Returns a fact's monthly totals after that publish."""
        query = f"select figure, period, change from {self.schema}.total_changes where model = ? and publish <= ?"
        changes = self.con.execute(query, [model, publish]).fetchall()
        return net((Figure(model, name, period, None, (), Decimal(change)) for name, period, change in changes), [])

    def can_tell(self, model: str, publish: int) -> bool:
        """Whether `side` has a star's rows as they were after that publish."""
        breaks = (
            state
            for state in self.later_states(model, publish).values()
            if state.lacks_earlier or state.has_all_earlier
        )
        return not any(state.lacks_earlier for state in islice(breaks, 1))

    def changed_keys(self, shape: Shape, since: int, until: int) -> str | None:
        """Returns a table of the grains that changed after one publish and up to another, or None if all may have."""
        states = {number: state for number, state in self.later_states(shape.name, since).items() if number <= until}
        if not shape.grain or any(state.has_all_earlier or state.lacks_earlier for state in states.values()):
            return None
        grain = sql.listed(map(sql.name, shape.grain))
        nulls = sql.listed(f"cast(null as {shape.columns[name]}) as {sql.name(name)}" for name in shape.grain)
        parts = [
            f"select {grain} from {table} where _publish > {since} and _publish <= {until}"
            for table in self._tables(states)
        ]
        return sql.temp_table(self.con, "keys", " union ".join([f"(select {nulls} limit 0)", *parts]))

    def side(self, shape: Shape, publish: int, keys: str | None = None) -> Side | None:
        """Returns a star as it was after that publish, if the journal can tell, with only the rows of these `keys` if given."""
        states: dict[int, State] = {}
        base, present = None, shape
        for number, state in self.later_states(shape.name, publish).items():
            if state.lacks_earlier:
                return None
            if state.has_all_earlier:
                base = f"(from {self.schema}.{sql.name(state.earlier or '')} where _publish = {number})"
                break
            states[number], present = state, state.shape or present
        columns = sql.listed(map(sql.name, shape.columns))
        found = Side(shape, f"(select {columns} from {base or side_in(self.database, present).rows})")
        found = confined(self.con, found, keys, shape.grain) if keys else found
        if not (tables := self._tables(states)):
            return found
        grain = [sql.name(name) for name in shape.grain]
        images = " union all ".join(
            f"select {columns}, _publish, _was_there from {table} where _publish > {publish} and _publish <= {max(states)}"
            for table in tables
        )
        if keys:
            images = f"from ({images}) as images semi join {keys} as keys on {sql.same(grain, 'images', 'keys')}"
        if sum(bool(state.earlier) for state in states.values()) > 1:
            images = f"from ({images}) qualify _publish = min(_publish) over (partition by {sql.listed(grain)})"
        first = sql.temp_table(self.con, "images", images)
        return Side(
            shape,
            f"""(select {columns} from {first} where _was_there
            union all from {found.rows} as later anti join {first} as first on {sql.same(grain, "later", "first")})""",
        )

    def _tables(self, states: dict[int, State]) -> list[str]:
        return [
            f"{self.schema}.{sql.name(name)}"
            for name in dict.fromkeys(state.earlier for state in states.values())
            if name
        ]
