"""`whctl profile`: the inventory of a database or a folder."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from whctl.commands.init.profiling import dependencies, findings, keys, loading, overlaps, sensitive
from whctl.commands.init.profiling.catalog import read_catalog
from whctl.commands.init.profiling.choosing import Choice
from whctl.commands.init.profiling.dimensions import Published
from whctl.commands.init.profiling.folder import read_folder
from whctl.commands.init.profiling.inventory import Inventory
from whctl.commands.init.profiling.types import leave_room_for_fractions
from whctl.common import sql
from whctl.common.errors import ConfigError, SourceError
from whctl.common.progress import Progress
from whctl.config.address import address_of, without_passwords
from whctl.config.names import snake_case
from whctl.config.settings import text_encoding
from whctl.config.tables import expand
from whctl.config.types import data_type
from whctl.sources.databases.source import DatabaseSource
from whctl.sources.folders.source import Folder
from whctl.sources.kinds import open_source


def take_inventory(
    url: str,
    progress: Progress,
    encoding: str | None = None,
    choice: Choice | None = None,
    published: Published | None = None,
) -> Inventory:
    """Profiles the source. `encoding` is that of its text files that are not UTF-8."""
    with ExitStack() as cleanup:
        inventory = _list_tables(url, encoding, cleanup)
        (choice or Choice()).apply(inventory)
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="whctl-"))
        con = cleanup.enter_context(sql.connect(Path(folder, "profile.duckdb")))
        loading.choose_types(con, inventory, progress)
        for table in list(inventory.tables):
            try:
                loading.load_typed(con, inventory, table)
            except SourceError as error:
                inventory.leave_out(table, str(error).rstrip("."))
        progress.step("Checking keys and relationships")
        _drop_broken_links(inventory)
        for table in inventory.tables:
            overlaps.leave_out_what_exports_add(con, table)
            if not table.key:
                keys.propose_key(con, table, inventory.tables)
            (keys.keep_last_states if table.key else overlaps.count_once)(con, table)
        elsewhere = published.load_keys(con, inventory) if published else []
        for table in inventory.tables:
            keys.propose_references(con, table, [*inventory.tables, *elsewhere])
            findings.measure(con, table)
            dependencies.find_determined(con, table)
            dependencies.find_periods(con, table)
            leave_room_for_fractions(table)
        sensitive.classify(con, inventory)
    if not inventory.tables:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in inventory.left_out.items())
        raise SourceError(f"{without_passwords(url)} has no table that can be read.{reasons}")
    _drop_broken_links(inventory)
    _align_linked_types(inventory)
    return inventory


def _list_tables(url: str, encoding: str | None, cleanup: ExitStack) -> Inventory:
    try:
        encoding = encoding and text_encoding(encoding)
    except ValueError as error:
        raise ConfigError(f"--encoding: {error}.") from None
    location = expand(url, "The source")
    source = cleanup.enter_context(open_source(url, Path(), "The source"))
    if isinstance(source, DatabaseSource):
        is_file = location.startswith("sqlite:")
        database = location if is_file else address_of(url, "The source", needs_database=False).database
        name = snake_case(Path(database).stem if "/" in database else database)
        return read_catalog(source.database, name or "source", url)
    if not isinstance(source, Folder) or not ("://" in location or Path(location).expanduser().is_dir()):
        raise ConfigError(
            "The source is not a folder. Give the folder that holds your files, or a database's URL, such as sqlite:///shop.db."
        )
    name = Path(location).expanduser().resolve().name
    if "://" in location:
        address = address_of(url, "The source", needs_database=False)
        name = Path(address.database).name or address.host
    return read_folder(source, snake_case(name) or "source", url, encoding)


def _drop_broken_links(inventory: Inventory) -> None:
    for table in inventory.tables:
        if any(column.left_out for column in table.key):
            table.key, table.key_is_declared = [], False
    for table in inventory.tables:
        table.references = [
            reference
            for reference in table.references
            if (reference.parent in inventory.tables or reference.parent.is_elsewhere)
            and reference.parent.key
            and set(reference.columns) <= set(table.kept)
        ]
        table.unique_references = [
            each
            for each in table.unique_references
            if each.parent in inventory.tables
            and each.parent.key
            and not any(c.left_out or c.secret for c in each.columns + each.parent_columns)
        ]
        table.holder = table.holder if table.holder in inventory.tables else None


def _align_linked_types(inventory: Inventory) -> None:
    """Gives both sides of each reference one type, so that they can be joined: text, unless one side is empty."""
    pairs = [
        (column, key)
        for table in inventory.tables
        for reference in table.references
        for column, key in zip(reference.columns, reference.parent.key, strict=True)
        if not reference.parent.is_elsewhere or column.type.kind != key.type.kind
    ]
    uniques = (unique for table in inventory.tables for unique in table.unique_references)
    pairs += [pair for unique in uniques for pair in zip(unique.columns, unique.parent_columns, strict=True)]
    while unlike := [(column, key) for column, key in pairs if column.type != key.type]:
        for column, key in unlike:
            is_empty = not column.distinct and sum(other is column for other, _ in pairs) == 1
            column.type = key.type = key.type if is_empty else data_type("varchar")
            column.spelling = key.spelling = key.spelling if is_empty else {}
