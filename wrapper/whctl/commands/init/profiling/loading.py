"""Reads each table with the ordinary readers: as text, to choose its types, and then as those types."""

import re
from collections.abc import Iterator
from contextlib import ExitStack

from whctl.commands.init.profiling.inventory import Inventory, TableProfile, relation
from whctl.commands.init.profiling.secret_values import CREDENTIAL
from whctl.commands.init.profiling.sensitive import is_named_as_a_credential
from whctl.commands.init.profiling.types import TypeChooser
from whctl.common import sql
from whctl.common.errors import SourceError, naming
from whctl.common.progress import Progress, counted
from whctl.config.tables import Table
from whctl.config.types import data_type
from whctl.sources.base import Part
from whctl.sources.databases.table import DatabaseTable
from whctl.sources.files import footers
from whctl.sources.files.found import DURATION
from whctl.sources.files.totals import NOT_THE_SUM, drop_totals
from whctl.sources.folders.file import FolderFile
from whctl.sources.raw import Raw
from whctl.sources.values.convert import convert
from whctl.sources.values.reading import NATIVE, NOT_TEXT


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
                "is_stored": not table.files or column.stored_type not in ("", DURATION),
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
    """Reads the table as it will be declared, and lists the rows that would not land."""
    if not table.settings.get("header", True):  # its columns are found by their positions
        for column in table.columns:
            column.left_out = None
    declared, rejected = inventory.declared(table), 0
    slots = sql.listed(column.slot for column in declared.columns)
    for number, raw in enumerate(_read(con, inventory, declared, table)):
        typed = convert(con, declared, declared.columns, raw)
        stated = _stated_totals(con, declared, raw, typed)
        skipped = [*raw.warnings, *drop_totals(con, declared.columns, raw, typed)]
        _refuse_hidden_subtotals(con, declared, typed, stated)
        rejected += sql.value(con, f"select count(_reason) from {typed}")
        _add(con, relation(table), f"select {slots}, {number} as _file from {typed} where _reason is null", number)
        if table.files:
            name = table.files[number].name
            inventory.left_out |= {f"{name}: {what}": why for what, why in _lines_left_out(con, raw, typed, skipped)}
    if rejected:
        table.remarks.append(f"{counted(rejected, 'row')} would be rejected")


def _stated_totals(con: sql.Connection, declared: Table, raw: Raw, typed: str) -> str | None:
    """Returns a table of the rows that may be totals, with their figures."""
    if raw.as_written or not any(column.type.is_number for column in declared.columns):
        return None
    return sql.temp_table(
        con, "stated", f"from {typed} where _row in (select rowid from {raw.relation} where _doubt is not null)"
    )


def _refuse_hidden_subtotals(con: sql.Connection, declared: Table, typed: str, stated: str | None) -> None:
    """Refuses a report whose rows come to more than any of its totals, since some of them must be sums of the others."""
    line = sql.value(con, f"select min(_line) from {typed} where _reason = ?", NOT_THE_SUM)
    if not (stated and line):
        return
    numbers = [column.slot for column in declared.columns if column.type.is_number]
    sums = sql.listed(f"sum({slot}) as {slot}" for slot in numbers)
    agrees = " or ".join(f"stated.{slot} = rows.{slot}" for slot in numbers)
    exceeds = " or ".join(f"bool_and(abs(rows.{slot}) > abs(stated.{slot}))" for slot in numbers)
    if sql.value(
        con,
        f"select ({exceeds}) and not coalesce(bool_or({agrees}), false) from {stated} as stated, (select {sums} from {typed}) as rows",
    ):
        raise SourceError(
            f"its rows come to more than its total on line {line}, so it seems to be a report with subtotals among them. "
            "Export the detail rows, or declare it with `footer: false` and filter it in staging"
        )


def _lines_left_out(con: sql.Connection, raw: Raw, typed: str, warnings: list[str]) -> Iterator[tuple[str, str]]:
    for warning in warnings:
        if found := re.fullmatch(r"skipped (.*), from (line \d+)(.*)\.", warning):
            yield f"from {found[2]}", found[1] + found[3]
    reasons = (
        f"select _reason, _column, count(*), min(_row), min(_line) from {typed} where _reason is not null group by all"
    )
    for reason, column, rows, row, line in con.execute(f"{reasons} order by 4").fetchall():
        if raw.runs and raw.has_lines:
            line = max(first_line + row - first_row for first_row, first_line in raw.runs() if first_row <= row)
        where = f"{counted(rows, 'row')}{f', from line {line}' if line else ''}{f', for {column}' if column else ''}"
        yield where, f"rejected: {reason}"


def _leave_out_unread(table: TableProfile) -> None:
    """Marks secret and binary columns as left out, so that they are never read."""
    for column in table.columns:
        if is_named_as_a_credential(table, column):
            column.left_out = column.secret = CREDENTIAL
        elif re.search("blob|binary|bytea", column.stored_type) and "text" not in column.stored_type:
            column.type, column.left_out = data_type("blob"), None if column in table.linked else "binary data"


def _read_texts(con: sql.Connection, inventory: Inventory, table: TableProfile, texts: str) -> None:
    declared = inventory.declared(table, as_text=True)
    if not declared.columns:
        raise SourceError("it has only columns that are left out")
    slots = [column.slot for column in declared.columns]
    first, problem = f"coalesce({sql.listed(slots)})", None
    captions = sql.listed(map(sql.text, [*footers.TOTALS, *(caption.lower() for caption in table.captions)]))
    is_record = (
        f"coalesce(_doubt, '{footers.POSSIBLE}') = '{footers.POSSIBLE}' and (lower({first}) in ({captions})) is not true"
        if table.files
        else "true"
    )
    for number, raw in enumerate(_read(con, inventory, declared, table)):
        _add(
            con, texts, f"select {sql.listed(slots)} from {raw.relation} where _problem is null and {is_record}", number
        )
        problem = problem or sql.value(
            con, f"select 'line ' || _line || ': ' || _problem from {raw.relation} where _problem is not null"
        )
        if table.files and (name := table.files[number].name) in table.encodings.values():
            table.samples[name] = _sample(con, table, raw)
    if not sql.value(con, f"select count(*) from {texts}"):
        raise SourceError(f"none of its rows can be read. The first is {problem}" if problem else "it has no rows")


def _sample(con: sql.Connection, table: TableProfile, raw: Raw) -> str:
    """Returns a few headings and cells that are not ASCII, by which a person can judge the encoding."""
    cells = sql.listed(table.slot(column) for column in table.kept)
    found = con.execute(f"""
        select left(cell, 24) from (select unnest([{cells}]) as cell from {raw.relation})
        where strlen(cell) > length(cell) and cell < '{NATIVE}' limit 100""").fetchall()
    headings = [column.source_name[:24] for column in table.columns if not column.source_name.isascii()]
    return ", ".join(list(dict.fromkeys([*headings[:2], *(cell for (cell,) in found)]))[:4])


def _read(con: sql.Connection, inventory: Inventory, declared: Table, table: TableProfile) -> Iterator[Raw]:
    parts: list[Part] = [FolderFile(declared, stored) for stored in table.files]
    for part in DatabaseTable(inventory.database, declared).parts() if inventory.database else parts:
        with sql.dropping_temp_tables(con), ExitStack() as cleanup:
            with naming(part.name if isinstance(part, FolderFile) and len(parts) > 1 else None):
                raw = part.read(con, declared.columns, cleanup)
            yield raw


def _add(con: sql.Connection, target: str, rows: str, number: int) -> None:
    con.execute(f"insert into {target} {rows}" if number else f"create or replace table {target} as {rows}")
