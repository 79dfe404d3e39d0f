"""Finds where in the binlog a snapshot stands on Oracle's MySQL, which cannot say unless it is locked.

Transactions commit in the order in which they are logged, so the snapshot has all up to some point. Only the last few can be in
doubt: those logged while it was taken, and before them one for each session, logged but perhaps not yet committed. So whctl reads
the rows that those changed, and takes the point after which the log gives the same rows.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

from whctl.common import sql
from whctl.common.errors import DroppedError
from whctl.sources.databases.logs import Image
from whctl.sources.databases.mysql.binlog_events import Segment
from whctl.sources.databases.mysql.binlog_values import cell
from whctl.sources.databases.mysql.database import BINARY, Server, in_hex
from whctl.sources.databases.mysql.session import Bounds, Position
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.values.reading import FAULTY

_KEYS_PER_TRANSACTION = 100
_APPLIERS = 1024
"""The most threads with which a replica commits. They are not among its connections."""

Cells = tuple[object, ...]


def first_in_doubt(ends: Sequence[Position], bounds: Bounds, *, is_replica: bool) -> int:
    """Returns the index of the first transaction that the snapshot may lack."""
    return max(0, _logged_before(ends, bounds) - bounds.sessions - _APPLIERS * is_replica)


def transactions_seen(segment: Segment, table: DatabaseTable, bounds: Bounds, *, is_replica: bool) -> int:
    """Returns how many of the segment's transactions the snapshot has, as far as this table can tell."""
    name, total = table.relation.name, len(segment.ends)
    # DDL waits for the table's open transactions, so all before it have committed.
    barrier = max(segment.barriers.get(each, -1) for each in (name, None))
    if barrier >= _logged_before(segment.ends, bounds):
        raise DroppedError("it was altered as the snapshot was taken.")
    first = max(first_in_doubt(segment.ends, bounds, is_replica=is_replica), barrier + 1)
    types = {each: table.stored[each] for each in table.names.values()}
    key = [list(types).index(each) for each in table.key_names]

    def steps() -> Iterator[tuple[int, Cells, Cells | None, Cells | None]]:
        """Yields each change in doubt as its transaction, and a key with its row before and after."""
        for change in segment.of(name):
            if change.transaction >= first:
                before, after = (None if row is None else _logged(row, types) for row in (change.before, change.after))
                old, new = (row and tuple(row[index] for index in key) for row in (before, after))
                if old and old != new:
                    yield change.transaction, old, before, None
                if new and before != after:
                    yield change.transaction, new, before if old == new else None, after

    sampled, keys = Counter[int](), set()
    for transaction, changed, _, _ in steps():
        sampled[transaction] += 1
        if sampled[transaction] <= _KEYS_PER_TRANSACTION:
            keys.add(changed)
    if not keys:
        return total
    seen = {tuple(row[index] for index in key): row for row in _in_snapshot(segment.database, table, types, keys)}
    drift = Counter[int]()
    for transaction, changed, before, after in steps():
        if changed in keys:
            drift[transaction] += _differences(after, seen.get(changed)) - _differences(before, seen.get(changed))
    differences = list(accumulate((drift[transaction] for transaction in range(first, total)), initial=0))
    return total - differences[::-1].index(min(differences))


def _logged_before(ends: Sequence[Position], bounds: Bounds) -> int:
    return bisect_right(ends, bounds.before.order, key=lambda end: end.order)


def _comparable(value: object, stored: str) -> object:
    """Returns a cell in a form that is the same from the log and from a query."""
    if isinstance(value, bytes):
        return in_hex(value)
    return float(str(value)) if value is not None and stored.startswith(("float", "double")) else value


def _logged(row: Image, types: dict[str, str]) -> Cells:
    return tuple(
        None if row.get(name) is None else _comparable(cell(row[name], stored), stored)
        for name, stored in types.items()
    )


def _differences(logged: Cells | None, seen: Cells | None) -> int:
    """Counts the cells in which a logged row is not the snapshot's. A row that only one of them has differs in all."""
    if logged is None or seen is None:
        return len(logged or seen or ())
    return sum(one != other and not str(one).startswith(FAULTY) for one, other in zip(logged, seen, strict=True))


def _in_snapshot(database: Server, table: DatabaseTable, types: dict[str, str], keys: Collection[Cells]) -> list[Cells]:
    def literal(value: object, name: str) -> str:
        stored, text = types[name], str(value)
        if value is None or text.startswith(FAULTY):
            return "null"
        if BINARY.match(stored):
            return f"x'{text}'"
        is_number = "int" in stored or stored.startswith(("decimal", "float", "double", "bit", "year"))
        return (
            text if is_number else database.text(text.removesuffix("+00") if stored.startswith("timestamp") else text)
        )

    wanted = (f"({sql.listed(map(literal, key, table.key_names))})" for key in keys)
    found = database.rows(f"""
        select {sql.listed(database.as_text(database.name(name), stored) for name, stored in types.items())}
        from {table.relation.quoted} where ({sql.listed(map(database.name, table.key_names))}) in ({sql.listed(wanted)})""")
    database.session.require_same(table.relation.name)
    return [tuple(map(_comparable, row, types.values())) for row in found]
