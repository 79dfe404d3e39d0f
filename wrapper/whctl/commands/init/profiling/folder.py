"""The tables in a folder. Files whose names differ only in dates and numbers, with the same columns, are one table."""

import glob
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from whctl.commands.init.profiling import file_names
from whctl.commands.init.profiling.inventory import (
    ColumnProfile,
    Inventory,
    Reference,
    TableProfile,
    columns_named,
    is_writable,
)
from whctl.common.errors import SourceError
from whctl.config.formats import EXTENSIONS, extension_of
from whctl.config.names import folded, snake_case, unique_name
from whctl.config.tables import PARENT, POSITION
from whctl.sources.files.formats import discover
from whctl.sources.files.found import Found
from whctl.sources.folders.dates import written_date
from whctl.sources.folders.file import Stored
from whctl.sources.folders.partitions import partitions_of
from whctl.sources.folders.patterns import is_skipped
from whctl.sources.folders.source import Folder, in_natural_order

_LONGEST_NAME = 48
_NOT_DATA = {
    "dbt_project.yml": "a dbt project",
    "_delta_log": "a Delta table, whose files include rows that are no longer current. Export it first",
}
_MAY_BE_TEXT = (".xls", ".dat", ".data", "")


@dataclass
class _Member:
    """One file's share of a table."""

    file: Stored
    found: Found


def read_folder(folder: Folder, name: str, url: str, encoding: str | None) -> Inventory:
    inventory = Inventory(name, url)
    files = sorted(_walk(folder, "", inventory), key=lambda file: in_natural_order(file.name))
    groups: dict[tuple[str, str, str], list[_Member]] = defaultdict(list)
    for file in files:
        seen = Counter[str]()  # a file's tables are never merged with each other
        for found in _discover(inventory, file, encoding):
            inventory.left_out |= {f"{file.name}: {what}": why for what, why in found.left_out.items()}
            if found.names:
                found.names += [
                    name for name in partitions_of(file.name) if folded(name) not in map(folded, found.names)
                ]
                seen[found.label] += 1
                place = found.settings.get("records", str(seen[found.label]))
                groups[file_names.shape(file.name), found.label, place].append(_Member(file, found))
    tables = _Tables(inventory, [file.name for file in files])
    for members in groups.values():
        pattern = tables.pattern_for(members) if _is_one_table(members) else None
        for own in [members] if pattern else [[member] for member in members]:
            tables.add(own, pattern)
    return inventory


def _walk(folder: Folder, path: str, inventory: Inventory) -> Iterator[Stored]:
    try:
        entries = folder.storage.list(path)
    except SourceError as error:
        if not path:
            raise
        inventory.left_out[f"{path}/"] = str(error).rstrip(".")
        return
    if reason := next((why for name, why in _NOT_DATA.items() if name in entries and (path or entries[name])), None):
        inventory.left_out[f"{path or '.'}/"] = reason
        return
    for name, is_folder in entries.items():
        if not is_skipped(name):
            inner = posixpath.join(path, name)
            yield from _walk(folder, inner, inventory) if is_folder else folder.find(glob.escape(inner))


def _discover(inventory: Inventory, file: Stored, encoding: str | None) -> list[Found]:
    """Returns what is in the file or, having noted why it cannot be read, nothing."""
    extension = extension_of(file.name)
    try:
        with ExitStack() as cleanup:
            settings: dict[str, Any] = {"encoding": encoding}
            if extension in _MAY_BE_TEXT and _is_delimited(file):
                settings["format"] = "csv"
            elif extension not in EXTENSIONS and not file.problem:
                raise SourceError(
                    "whctl does not read this kind of workbook. Save it as xlsx or CSV"
                    if extension in (".xlsb", ".ods", ".numbers")
                    else "its extension is not that of a known format. If it is data, declare it with `format:`"
                )
            found = discover(file.unpacked(cleanup), inventory.declared(TableProfile("", "", [], settings)))
    except (SourceError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
        inventory.left_out[file.name] = (
            str(cause).replace("`encoding:`", "`--encoding`").replace("`encoding: ", "`--encoding ")
        )
        return []
    for each in found:
        each.settings |= {name: value for name, value in settings.items() if value and each.encoding}
    return found


def _is_delimited(file: Stored) -> bool:
    """Whether a file of no telling extension starts as delimited text does. Banks name such files .xls."""
    start = next(file.blocks(), b"")[:4096]
    is_binary = start.startswith((b"PK", b"\xd0\xcf")) or (b"\0" in start and not start.startswith(b"\xff\xfe"))
    lines = start.splitlines()
    return not is_binary and (
        extension_of(file.name) == ".xls"
        or any(2 * sum(mark in line for line in lines) > len(lines) > 1 for mark in b",;\t|")
    )


def _is_one_table(members: list[_Member]) -> bool:
    """Whether the files have the same columns or, as deliveries over time, mostly the same."""
    names = [set(map(folded, filter(None, member.found.names))) for member in members]
    shared = set.intersection(*names)
    if all(member.found.settings.get("header") is False for member in members):
        return all(own == shared for own in names)
    is_series = all(
        file_names.tells_a_time(member.file.name) or "records" in member.found.settings for member in members
    )
    return all(own == shared or (is_series and 2 * len(shared) >= min(map(len, names))) for own in names)


class _Tables:
    def __init__(self, inventory: Inventory, paths: list[str]) -> None:
        self.inventory, self.paths = inventory, paths
        self.of: dict[int, TableProfile] = {}
        """The table of each `Found`, by its id."""

    def pattern_for(self, members: list[_Member]) -> str | None:
        """Returns the loosest glob that matches these files, and none of another kind."""
        own = [member.file.name for member in members]
        others = [path for path in self.paths if file_names.shape(path) != file_names.shape(own[0])]

        def is_match(path: str, pattern: str) -> bool:
            return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)

        return next(
            (
                pattern
                for pattern in file_names.patterns(own)
                if all(is_match(path, pattern) for path in own) and not any(is_match(path, pattern) for path in others)
            ),
            None,
        )

    def add(self, members: list[_Member], pattern: str | None) -> None:
        paths = [member.file.name for member in members]
        is_series = bool(pattern) and (len(paths) > 1 or file_names.will_change(paths[0]))
        form = file_names.date_form(paths) if is_series else None
        dates = {path: written_date(path, form) if form is not None else None for path in paths}
        members = sorted(members, key=lambda member: dates[member.file.name] or datetime.max)
        last = members[-1]
        parent = self.of.get(id(last.found.parent))
        settings = {"from": pattern if is_series else file_names.literal(paths[0])} | _settings(members)
        table = TableProfile(
            self._name(last, parent, is_series), last.file.name, [], settings, [member.file for member in members]
        )
        table.pattern, table.is_series, table.date_form = pattern, is_series, form
        table.dates_in_names = len(set(filter(None, dates.values())))
        table.captions = {caption for member in members for caption in member.found.captions}
        table.encodings = {member.found.encoding: member.file.name for member in members if member.found.encoding}
        _add_columns(table, members, parent)
        self.of |= {id(member.found): table for member in members}
        self.inventory.tables.append(table)

    def _name(self, member: _Member, parent: TableProfile | None, is_series: bool) -> str:
        label, words = snake_case(member.found.label), file_names.table_name(member.file.name, is_series=is_series)
        if parent:
            choices = [f"{parent.name}_{label}"]
        else:
            words += [label] * bool(label)
            is_numbered = label.rstrip("0123456789_") in ("sheet", "tabelle", "feuil", "hoja", "blad")
            is_shared = sum(file_names.table_name(path, is_series=True)[-1:] == words[-1:] for path in self._shapes) > 1
            choices = ["_".join(words[-count:]) for count in range(1 + (is_numbered or is_shared), len(words) + 2)]
        taken = [table.name for table in self.inventory.tables]
        choices = [name[:_LONGEST_NAME].rstrip("_") or self.inventory.name for name in choices or ["_".join(words)]]
        return next((name for name in choices if name not in taken), None) or unique_name(choices[-1], taken)

    @cached_property
    def _shapes(self) -> list[str]:
        """One path of each shape, among the files that are in folders."""
        return list({file_names.shape(path): path for path in self.paths if "/" in path}.values())


def _settings(members: list[_Member]) -> dict[str, Any]:
    settings = {name: value for member in members for name, value in member.found.settings.items()}
    if any(member.found.settings.get("delimiter") != settings.get("delimiter") for member in members):
        del settings["delimiter"]
    if "sheet" in settings and not is_writable(settings["sheet"]):
        settings["sheet"] = snake_case(settings["sheet"])
    return settings


def _add_columns(table: TableProfile, members: list[_Member], parent: TableProfile | None) -> None:
    """Gives the table the columns of its last file, and then any that only earlier ones have."""
    last = members[-1].found
    names, known = list(last.names), set(map(folded, last.names))
    for name in (name for member in members for name in member.found.names):
        names += [name] * (bool(name) and folded(name) not in known)
        known.add(folded(name))
    outer = (
        {PARENT + name: column for name, column in zip(last.parent.key, parent.key, strict=True)}
        if parent and last.parent
        else {}
    )
    spelled = {POSITION: "position"} | {
        name: column.name if name.count(PARENT) > 1 or column.name != "id" else f"{parent and parent.name}_id"
        for name, column in outer.items()
    }
    own = [name for name in names if name not in spelled]
    table.columns = columns_named(own, [*last.stored_types, *[""] * len(own)])
    for name in reversed([name for name in names if name in spelled]):
        found_by = name if is_writable(name) else PARENT * name.count(PARENT) + snake_case(name)
        table.columns.insert(
            0, ColumnProfile(unique_name(spelled[name], (c.name for c in table.columns)), found_by, name)
        )
    for column in table.columns:
        is_unnamed = re.fullmatch(r"column_\d+", column.source_name) and table.settings.get("header", True)
        column.is_optional = column.source_name not in last.key and (
            bool(is_unnamed)
            or any(
                column.source_name in member.found.optional
                or folded(column.source_name) not in map(folded, member.found.names)
                for member in members
            )
        )
    table.key = [column for name in last.key for column in table.columns if column.source_name == name]
    table.key_is_declared, table.holder = bool(table.key), parent
    if parent:
        table.references.append(Reference(table.key[: len(outer)], parent, is_declared=True))
