"""The tables in a folder. Files whose names differ only in their numbers, with the same columns, are one table."""

import glob
import re
from collections import defaultdict
from pathlib import Path

from whctl.commands.init.profiling.inventory import Inventory, TableProfile, columns_named
from whctl.common.errors import SourceError
from whctl.config.formats import EXTENSIONS
from whctl.config.names import folded, snake_case, unique_name
from whctl.sources.files.folder import DATE_IN_NAME, UNFINISHED
from whctl.sources.files.formats import discover
from whctl.sources.raw import Found


def read_folder(folder: Path, url: str) -> Inventory:
    inventory = Inventory(snake_case(folder.resolve().name) or "source", url)
    undeclared = inventory.declared(TableProfile("", "", []))
    groups: dict[tuple[str, str], list[tuple[Path, Found]]] = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if UNFINISHED.search(path.name):
            continue
        if path.is_dir() or _unpacked(path).suffix.lower() not in EXTENSIONS:
            inventory.left_out[path.name] = (
                "a folder" if path.is_dir() else "not a kind of file that can be read undeclared"
            )
            continue
        try:
            tables = discover(path, undeclared)
        except SourceError as error:
            inventory.left_out[path.name] = str(error).rstrip(".")
            continue
        for found in tables:
            if 2 * sum(map(_is_a_value, found.names)) >= sum(map(bool, found.names)):
                inventory.left_out[path.name] = "it has no header row"
            else:
                groups[
                    re.sub("[0-9]+", "0", path.name), found.settings.get("sheet", "") if len(tables) > 1 else ""
                ].append((path, found))
    for (_, sheet), members in groups.items():
        is_one_table = len({frozenset(map(folded, found.names)) for _, found in members}) == 1
        is_dated = all(DATE_IN_NAME.search(path.name) for path, _ in members)
        for files in [members] if is_one_table or is_dated else [[member] for member in members]:
            inventory.tables.append(_table(inventory, files, sheet, is_dated=is_dated, is_whole_group=files is members))
    return inventory


def _table(
    inventory: Inventory, files: list[tuple[Path, Found]], sheet: str, *, is_dated: bool, is_whole_group: bool
) -> TableProfile:
    path, found = files[-1]
    stem, pattern = _unpacked(path).stem, re.sub(r"\{", "?", glob.escape(path.name))
    if len(files) > 1 or (is_whole_group and re.search("(?<![0-9])(?:19|20)[0-9]{2}", stem)):  # next year's will come
        stem, pattern = re.sub(r"[0-9]+(?:T(?=[0-9]))?", " ", stem), re.sub("[0-9]+", "[0-9]*", pattern)
    name = unique_name(
        snake_case(sheet) or snake_case(stem) or inventory.name, (table.name for table in inventory.tables)
    )
    settings = {
        key: value
        for key, value in found.settings.items()
        if all(other.settings.get(key) == value for _, other in files)
    }
    if "sheet" in settings:
        settings["sheet"] = snake_case(sheet) or sheet
    columns = columns_named(found.names, found.stored_types)
    for column in columns:
        column.is_optional = any(folded(column.source_name) not in map(folded, other.names) for _, other in files)
    settings = {"from": pattern} | {key: value for key, value in settings.items() if value}
    return TableProfile(name, path.name, columns, settings, [path for path, _ in files], is_dated)


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _is_a_value(heading: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9][0-9.,:/ -]*", heading)) and not re.fullmatch("(?:19|20)[0-9]{2}", heading)
