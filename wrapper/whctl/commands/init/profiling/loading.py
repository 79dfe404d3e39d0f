"""Reads each table with the ordinary readers: as text, to choose its types, and then as those types."""

import re
from collections.abc import Iterator
from contextlib import ExitStack

from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import Inventory, TableProfile
from whctl.commands.init.profiling.types import TypeChooser
from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.common.progress import Progress, counted
from whctl.config.tables import Table
from whctl.config.types import data_type
from whctl.sources.base import Part
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.files import footers
from whctl.sources.files.folder import LocalFile
from whctl.sources.files.totals import drop_totals
from whctl.sources.raw import Raw
from whctl.sources.values.convert import convert
from whctl.sources.values.reading import NOT_TEXT


def relation(table: TableProfile) -> str:
    """Returns the name of the table of typed rows, which has the columns' slots and `_file`."""
    return sql.name(f"typed {table.name}")


def choose_types(con: sql.Connection, inventory: Inventory, progress: Progress) -> None:
    chooser, still_open = TypeChooser(con), []
    for table in list(inventory.tables):
        progress.step(f"Reading {table.source_name}")
        _leave_out_unread(table)
        texts = sql.name(f"texts {table.name}")
        try:
            _read_texts(con, inventory, table, texts)
        except SourceError as error:
            inventory.leave_out(table, str(error).rstrip("."))
            continue
        for column in table.kept:
            cells = f"select {table.slot(column)} from {texts}"
            flags = {
                "is_stored": not table.files or bool(column.stored_type),
                "dots_may_group": table.settings.get("delimiter") == ";",
            }
            if column.type.kind == "blob":
                continue
            if sql.value(con, f"select count(*) from {texts} where {table.slot(column)} = ?", NOT_TEXT):
                column.left_out = "binary data"
            elif not chooser.choose(column, cells, **flags):
                still_open.append((column, cells, flags))
    for column, cells, flags in still_open:
        if not chooser.choose(column, cells, **flags):
            column.remarks.append("kept as text, since nothing settles how its dates or numbers are written")


def load_typed(con: sql.Connection, inventory: Inventory, table: TableProfile) -> None:
    declared, rejected = inventory.declared(table), 0
    slots = sql.listed(column.slot for column in declared.columns)
    for number, raw in enumerate(_read(con, inventory, declared, table)):
        typed = convert(con, declared, declared.columns, raw)
        drop_totals(con, declared.columns, raw, typed)
        rejected += sql.value(con, f"select count(_reason) from {typed}")
        _add(con, relation(table), f"select {slots}, {number} as _file from {typed} where _reason is null", number)
    if rejected:
        table.remarks.append(f"{counted(rejected, 'row')} would be rejected")


def _leave_out_unread(table: TableProfile) -> None:
    """Marks secret and binary columns as left out, so that they are never read."""
    for column in table.columns:
        if words.is_secret(column.name) and not (column in table.linked and words.is_key_like(column.name)):
            column.left_out = "a password or token"
        elif re.search("blob|binary|bytea", column.stored_type) and "text" not in column.stored_type:
            column.type, column.left_out = data_type("blob"), None if column in table.linked else "binary data"


def _read_texts(con: sql.Connection, inventory: Inventory, table: TableProfile, texts: str) -> None:
    declared = inventory.declared(table, as_text=True)
    if not declared.columns:
        raise SourceError("it has only columns that are left out")
    slots = [column.slot for column in declared.columns]
    is_total = (
        f"lower(coalesce({sql.listed(slots)})) in ({', '.join(map(sql.text, footers.TOTALS))})"
        if table.files
        else "false"
    )
    for number, raw in enumerate(_read(con, inventory, declared, table)):
        rows = f"select {sql.listed(slots)} from {raw.relation} where _problem is null and _doubt is null and ({is_total}) is not true"
        _add(con, texts, rows, number)
    if not sql.value(con, f"select count(*) from {texts}"):
        raise SourceError("it has no rows")


def _read(con: sql.Connection, inventory: Inventory, declared: Table, table: TableProfile) -> Iterator[Raw]:
    parts: list[Part] = [LocalFile(declared, path.name, path, None) for path in table.files]
    for part in DatabaseTable(inventory.database, declared).parts() if inventory.database else parts:
        with sql.dropping_temp_tables(con), ExitStack() as cleanup:
            yield part.read(con, declared.columns, cleanup)


def _add(con: sql.Connection, target: str, rows: str, number: int) -> None:
    con.execute(f"insert into {target} {rows}" if number else f"create or replace table {target} as {rows}")
