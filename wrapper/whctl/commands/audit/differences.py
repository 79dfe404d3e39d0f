"""Compares two relations row by row, in every column, and says which keys differ and how."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from whctl.commands.audit.accounts import MOST_KEYS, are_close
from whctl.commands.log_queries import among, names, where
from whctl.common import sql
from whctl.common.progress import excerpt
from whctl.engines.sql_runner import SqlRunner

_FLOATS = ("double", "float", "real")
_MOST_ROWS = 100_000


def differing(
    runner: SqlRunner, stored: str, wanted: str, columns: Mapping[str, str], key: Sequence[str]
) -> tuple[int, list[str]]:
    """Returns how many keys differ, and descriptions of the first few. `columns` maps each name to its type."""
    is_key = {name.lower() for name in key}
    others = [name for name in columns if name.lower() not in is_key]
    floats = names(name for name in others if columns[name] in _FLOATS)
    keys, every = sql.listed(names(key)), names([*key, *others])
    both = f"""(
        select {sql.listed(every)}, 1 as _side from {stored} as stored
        union all
        select {sql.listed(every)}, -1 as _side from {wanted} as wanted)"""
    apart = "".join(
        f" or count({name}) not in (0, count(*)) or (max({name}) <> min({name})"
        f" and not max({name}) - min({name}) <= 1e-6 + 1e-9 * least(abs(min({name})), abs(max({name}))))"
        for name in floats
    )
    odd = runner.keep(f"""
        select distinct {keys} from {both} as source
        group by {sql.listed(name for name in every if name not in floats)} having sum(_side) <> 0{apart}""")
    [(count,)] = runner.rows(f"select count(*) from {odd} as odd")
    if not count:
        return 0, []
    first = f"(select * from {odd} as odd order by {keys} limit {MOST_KEYS})"
    sides = defaultdict[str, dict[int, list[Any]]](lambda: {1: [], -1: []})
    query = f"select * from {where(both, among(first, names(key)))} as found order by {keys} limit {_MOST_ROWS}"
    for *row, side in runner.rows(query):
        sides[in_words(key, row)][side].append(row[len(key) :])
    return count, [f"{named}: {_how(others, rows[1], rows[-1])}" for named, rows in sides.items()]


def in_words(columns: Iterable[str], values: Iterable[Any]) -> str:
    return ", ".join(f"{name}={shown(value)}" for name, value in zip(columns, values, strict=False))


def shown(value: Any) -> str:
    return "null" if value is None else excerpt(value) if isinstance(value, str) else str(value)


def _how(columns: Sequence[str], stored: list[Any], wanted: list[Any]) -> str:
    for row in list(stored):
        if row in wanted:
            stored.remove(row)
            wanted.remove(row)
    if not stored or not wanted:
        return "a row is missing" if wanted else "has a row that it should not"
    cells = zip(columns, stored[0], wanted[0], strict=True)
    said = [f"{name} is {shown(one)}, not {shown(other)}" for name, one, other in cells if not are_close(one, other)]
    return "; ".join(said) or "has a row that it should not"
