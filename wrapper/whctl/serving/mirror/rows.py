"""Works out which of a table's rows differ from those that the mirror has, and sends them."""

from dataclasses import dataclass
from pathlib import Path

from whctl.common import sql
from whctl.serving.mirror.structure import Structure
from whctl.serving.tables import SCHEMA, Table
from whctl.serving.texts import readable

_BLOCK = 1 << 20


@dataclass(frozen=True)
class Changes:
    """Two relations of the connection. An updated row is in both."""

    removed: str | None
    """None stands for all that the mirror has."""
    added: str


def rows_of(table: Table, database: str) -> str:
    return f"(select {sql.listed(sql.name(each.name) for each in table.columns)} from {sql.name(database, SCHEMA, table.name)})"


def checksum(con: sql.Connection, table: Table, database: str) -> str:
    """It changes with the table's columns, its rows, and how often each is there."""
    shape = sql.text(repr([(column.name, column.type.in_postgres) for column in table.columns]))
    return str(
        sql.value(
            con, f"select concat_ws(' ', md5({shape}), count(*), sum({_hash(table)})) from {rows_of(table, database)}"
        )
    )


def changes_of(con: sql.Connection, table: Table, new: str, old: str) -> Changes:
    """Equal rows cannot be told apart, so if their number has changed, all of them are replaced."""
    before, after, digest = rows_of(table, old), rows_of(table, new), _hash(table)
    differing = sql.temp_table(
        con,
        "differing",
        f"""select digest from (select {digest} as digest, 1 as sign from {after} union all select {digest}, -1 from {before})
        group by digest having sum(sign) <> 0""",
    )
    removed, added = (
        sql.temp_table(con, "rows", f"from {rows} where {digest} in (from {differing})") for rows in (before, after)
    )
    return (
        Changes(None, after) if 2 * sql.count(con, removed) > sql.count(con, before) + 1000 else Changes(removed, added)
    )


def send(con: sql.Connection, there: Structure, changes: Changes, whole: str, scratch: Path) -> int:
    """Returns how many rows it sent. If the mirror lacks a row that it should have, it gets the `whole` table anew."""
    table, sent = there.table, 0
    if changes.removed and (sent := sql.count(con, changes.removed)):
        names = table.key or [column.name for column in table.columns]
        own, theirs = (f"row({sql.listed(map(sql.name, names), of)})" for of in ("mirrored", "removed"))
        there.run(
            f"create temp table whctl_removed as select {sql.listed(map(sql.name, names))} from {there.name} limit 0"
        )
        _copy(con, there, "whctl_removed", names, changes.removed, scratch)
        there.run("analyze whctl_removed")
        is_same = f"{own} = {theirs}" if table.key else f"{own}::text = {theirs}::text"  # as text, a null equals a null
        deleted = there.run(
            f"delete from {there.name} as mirrored where exists (select from whctl_removed as removed where {is_same})"
        )
        there.run("drop table whctl_removed")
        changes = changes if deleted == sent else Changes(None, whole)
    if not changes.removed:
        there.run(f"delete from {there.name}")  # after TRUNCATE, a transaction that had begun would see no rows
    return sent + _copy(con, there, there.name, [column.name for column in table.columns], changes.added, scratch)


def _copy(con: sql.Connection, there: Structure, target: str, names: list[str], rows: str, scratch: Path) -> int:
    columns = {column.name: column for column in there.table.columns}
    texts = (
        (
            sql.name(name)
            if each.type.name == "numeric"
            else readable(each.conversion.replace("{}", sql.name(name)), each.type)
        )
        + f" as c{n}"
        for n, name in enumerate(names)
        for each in [columns[name]]
    )
    file = scratch / "rows.csv"
    count = sql.value(
        con, f"copy (select {sql.listed(texts)} from {rows}) to {sql.text(str(file))} (header false, force_quote *)"
    )
    with (
        file.open("rb") as content,
        there.server.cursor().copy(
            f"copy {target} ({sql.listed(map(sql.name, names))}) from stdin (format csv)".encode()
        ) as copy,
    ):
        while block := content.read(_BLOCK):
            copy.write(block)
    file.unlink()
    return int(count)


def _hash(table: Table) -> str:
    """DuckDB's hash takes some different values for equal: a month and 30 days, or `a` and `A` under a collation."""
    exact = ("int2", "int4", "int8", "numeric", "bool", "date", "timestamp")
    cells = [
        sql.name(each.name) if each.type.name in exact else f"encode(cast({sql.name(each.name)} as varchar))"
        for each in table.columns
    ]
    return f"hash(hash({sql.listed(f'{cell}, {cell} is null' for cell in cells)}))"
