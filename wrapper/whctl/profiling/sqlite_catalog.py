"""A SQLite database's tables, keys and relationships, as its catalog has them."""

import re
import sqlite3
from itertools import groupby
from pathlib import Path

from whctl.config.names import folded, snake_case
from whctl.profiling.inventory import Inventory, Reference, TableProfile, columns_named, is_writable, unique_name
from whctl.readers.sqlite import opened

_SHADOW = re.compile("_(data|idx|content|docsize|config|segments|segdir|stat|node|parent|rowid)$")


def read_catalog(path: Path, url: str) -> Inventory:
    inventory = Inventory(snake_case(path.stem) or "source", url)
    with opened(path, url) as source:
        entries = source.execute("""
            select name, type, sql from sqlite_master
            where type in ('table', 'view') and name not like 'sqlite\\_%' escape '\\' order by name""").fetchall()
        virtual = tuple(f"{name}_" for name, _, text in entries if re.match(r"(?i)create\s+virtual", text))
        for name, kind, _ in entries:
            if kind == "view" or f"{name}_" in virtual or (name.startswith(virtual) and _SHADOW.search(name)):
                inventory.left_out[name] = "a view" if kind == "view" else "a virtual table, or part of one"
            elif not is_writable(name) and sum(folded(other) == folded(name) for other, *_ in entries) > bool(
                snake_case(name)
            ):
                inventory.left_out[name] = (
                    "dbt would take its name for a template, and no other spelling tells it apart"
                )
            else:
                taken = (table.name for table in inventory.tables)
                inventory.tables.append(_table(source, name, unique_name(snake_case(name) or "table", taken)))
        by_name = {table.source_name.lower(): table for table in inventory.tables}
        for table in inventory.tables:
            table.references = _references(source, table, by_name)
    return inventory


def _table(source: sqlite3.Connection, source_name: str, name: str) -> TableProfile:
    described = source.execute(
        "select name, type, pk from pragma_table_xinfo(?) where hidden <> 1", [source_name]
    ).fetchall()
    columns = columns_named([row[0] for row in described], [row[1] for row in described])
    table = TableProfile(
        name, source_name, columns, {"from": source_name if is_writable(source_name) else snake_case(source_name)}
    )
    primary = [column_name for column_name, _, place in sorted(described, key=lambda row: row[2]) if place]
    table.key = [column for column in map(table.column, primary) if column]
    table.key_is_declared = bool(table.key)
    triggers = source.execute("select sql from sqlite_master where type = 'trigger' and tbl_name = ?", [source_name])
    table.update_triggers = [text.lower() for (text,) in triggers if re.search(r"(?i)\bupdate\s+on\b", text)]
    return table


def _references(source: sqlite3.Connection, table: TableProfile, by_name: dict[str, TableProfile]) -> list[Reference]:
    references = []
    rows = source.execute(
        'select id, "table", "from", "to" from pragma_foreign_key_list(?) order by id, seq', [table.source_name]
    )
    for _, group in groupby(rows.fetchall(), key=lambda row: row[0]):
        parts = list(group)
        parent = by_name.get(parts[0][1].lower())
        if not parent or len(parts) != len(parent.key):
            continue
        # A foreign key that names no columns points to the primary key, in its order.
        own = {
            parent.column(to) if to else key: table.column(name)
            for (*_, name, to), key in zip(parts, parent.key, strict=True)
        }
        columns = [column for key in parent.key if (column := own.get(key))]
        if len(columns) == len(parent.key):
            references.append(Reference(columns, parent, is_declared=True))
        elif column := table.column(parts[0][2]):
            column.remarks.append(f"refers to {parent.name}, but not by its primary key, so it is not followed")
    return sorted(references, key=lambda reference: table.columns.index(reference.columns[0]))
