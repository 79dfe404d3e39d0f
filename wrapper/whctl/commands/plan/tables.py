"""What differs between the published tables and the planned ones, row by row."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from whctl.changes.pairing import NOW, WAS, Differences, differences
from whctl.changes.states import InFile
from whctl.common import sql
from whctl.common.progress import excerpt

_SAMPLES = 3
_MOST_COLUMNS_SHOWN = 6


@dataclass
class TableChange:
    name: str
    grain: list[str]
    added: int = 0
    removed: int = 0
    changed: int = 0
    re_keyed: int = 0
    """Of a fact's changed rows, those that point to other members."""
    split: int = 0
    """How many more versions a dimension's members have."""
    merged: int = 0
    samples: list[tuple[str, str, str]] = field(default_factory=list)
    """For a few rows: what happened, the grain, and the values."""


def model_changes(before: InFile, after: InFile) -> list[list[str]]:
    """Lists the models that are added or dropped, and the columns of the marts that are added, dropped or retyped."""
    was, now = _models(before), _models(after)
    found = [[name, "", "added" if name in now else "dropped"] for name in sorted(was ^ now)]
    for name in sorted(before.shapes.keys() & after.shapes):
        old, new = before.shapes[name], after.shapes[name]
        for column in {**new.columns, **old.columns}:
            types = old.columns.get(column), new.columns.get(column)
            if types[0] != types[1]:
                found.append(
                    [
                        name,
                        column,
                        f"retyped from {types[0]} to {types[1]}"
                        if all(types)
                        else f"added, {types[1]}"
                        if types[1]
                        else "dropped",
                    ]
                )
        if old.grain != new.grain:
            found.append(
                [name, "", f"its grain was {', '.join(old.grain) or 'none'}, and is {', '.join(new.grain) or 'none'}"]
            )
    return found


def table_changes(before: InFile, after: InFile) -> list[TableChange]:
    con, changes = after.con, []
    for name in sorted(before.shapes.keys() | after.shapes):
        if name not in before.shapes.keys() & after.shapes:
            side = (after if name in after.shapes else before).side(name)
            rows = sql.count(con, side.rows)
            changes.append(TableChange(name, side.shape.grain, *((rows, 0) if name in after.shapes else (0, rows))))
            continue
        was, now = before.side(name), after.side(name)
        if (
            len({sql.value(con, f"select (count(*), sum(hash(own))) from {side.rows} as own") for side in (was, now)})
            == 1
        ):
            continue
        with sql.dropping_temp_tables(con):
            found = differences(con, was, now)
            counts = con.execute(f"""
                select count(*) filter (not _was_there), count(*) filter (not _is_there), count(*) filter (_was_there and _is_there),
                    count(*) filter (_was_there and _is_there and {found.differ(found.after.member_keys)})
                from {found.table}""").fetchall()[0]
            if any(counts):
                change = TableChange(name, found.grain, *counts)
                change.samples, (change.split, change.merged) = (
                    list(_samples(con, found)),
                    _versions(before, after, name),
                )
                changes.append(change)
    return changes


def _models(state: InFile) -> set[str]:
    has_list = "from duckdb_tables() where database_name = ? and schema_name = '_whctl' and table_name = 'published'"
    if not sql.value(state.con, has_list, state.database):
        return set()
    return {
        name
        for (name,) in state.con.execute(
            f"select name from {state.database}._whctl.published where node <> 'hook'"
        ).fetchall()
    }


def _versions(before: InFile, after: InFile, name: str) -> tuple[int, int]:
    """Returns how many versions the members of a dimension gain and lose, among those that both states have."""
    stored = sql.value(
        after.con,
        f"""select state ->> 'key' from {after.database}._whctl.stars as stars, {after.database}._whctl.progress as progress
        where name = ? and (star ->> 'kind') = 'dimension' and progress.node like 'snapshot.%'
            and split_part(progress.node, '.', 3) = (star ->> 'snapshot')""",
        name,
    )
    key = [column.lower() for column in json.loads(stored or "[]")]
    if not key or not all(set(key) <= state.shapes[name].columns.keys() for state in (before, after)):
        return 0, 0
    member = f"[{sql.listed(f'cast({sql.name(column)} as varchar)' for column in key)}]"
    was, now = (
        f"(select {member} as member, count(*) as versions from {state.side(name).rows} group by 1)"
        for state in (before, after)
    )
    [(split, merged)] = after.con.execute(f"""
        select coalesce(sum(greatest(now.versions - was.versions, 0)), 0), coalesce(sum(greatest(was.versions - now.versions, 0)), 0)
        from {was} as was join {now} as now using (member)""").fetchall()
    return split, merged


def _samples(con: sql.Connection, found: Differences) -> Iterator[tuple[str, str, str]]:
    for what, condition, prefix, shape in (
        ("added", "not _was_there", NOW, found.after),
        ("removed", "not _is_there", WAS, found.before),
        ("changed", "_was_there and _is_there", NOW, found.after),
    ):
        order = sql.listed(sql.name(prefix + name) for name in found.grain) or "all"
        differing = sql.listed(f"if({found.differ([name])}, {sql.text(name)}, null)" for name in found.shared)
        result = con.execute(f"""
            select cast(columns(*) as varchar), [{differing}]
            from (from {found.table} where {condition} order by {order} limit {_SAMPLES})""")
        headings = [column[0] for column in result.description]
        for *cells, changed in result.fetchall():
            row = {
                heading: "null" if cell is None else excerpt(cell, 40)[1:-1]
                for heading, cell in zip(headings, cells, strict=False)
            }
            if what == "changed":
                values = [f"{name}: {row[WAS + name]} → {row[NOW + name]}" for name in filter(None, changed)]
            else:
                shown = dict.fromkeys(
                    [*filter(None, [shape.day]), *shape.measures] if shape.measures else shape.columns
                )
                values = [f"{name}: {row[prefix + name]}" for name in shown if name not in found.grain]
            more = [f"and {len(values) - _MOST_COLUMNS_SHOWN} more"] * (len(values) > _MOST_COLUMNS_SHOWN)
            yield (
                what,
                ", ".join(f"{name}={row[prefix + name]}" for name in found.grain),
                ", ".join(values[:_MOST_COLUMNS_SHOWN] + more),
            )
