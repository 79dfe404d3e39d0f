"""A source's inventory, as rows."""

from whctl.commands.init.profiling.inventory import ColumnProfile, Inventory, TableProfile
from whctl.commands.init.profiling.sensitive import personal_columns
from whctl.common.rows import Rows

_COLUMNS = [
    "table",
    "rows",
    "column",
    "type",
    "key",
    "references",
    "nulls",
    "distinct",
    "min",
    "max",
    "settings",
    "remarks",
]


def by_column(inventory: Inventory) -> Rows:
    """Returns the whole inventory, in one row per column."""
    rows = [
        [
            table.name,
            table.rows,
            *_described(table, column),
            _settings(table.settings | column.spelling),
            "; ".join(_sensitivity(column) + _remarks(column)),
        ]
        for table in inventory.tables
        for column in table.columns
    ]
    return Rows(_COLUMNS, rows)


def sections(inventory: Inventory) -> dict[str, Rows]:
    tables = [[table.name, table.rows, _key(table), _settings(table.settings)] for table in inventory.tables]
    links = [
        [
            table.name,
            _names(found.columns),
            found.parent.name,
            "declared" if found.is_declared else "proposed",
            found.orphans,
        ]
        for table in inventory.tables
        for found in table.references
    ]
    columns = [
        [
            table.name,
            c.name,
            c.type.sql,
            c.nulls,
            c.distinct,
            _short(c.least),
            _short(c.greatest),
            _settings(c.spelling),
        ]
        for table in inventory.tables
        for c in table.kept
    ]
    remarks = [[name, f"left out: {reason}"] for name, reason in inventory.left_out.items()]
    for table in inventory.tables:
        remarks += [[table.name, remark] for remark in table.remarks]
        remarks += [[f"{table.name}.{column.name}", remark] for column in table.columns for remark in _remarks(column)]
    return {
        "Tables": Rows(["table", "rows", "key", "settings"], tables),
        "Relationships": Rows(["table", "columns", "references", "basis", "orphans"], links),
        "Columns": Rows(["table", "column", "type", "nulls", "distinct", "min", "max", "settings"], columns),
        "Text": decodings(inventory),
        "Personal data": personal_columns(inventory),
        "Worth a look": Rows(["where", "what"], remarks),
    }


def decodings(inventory: Inventory) -> Rows:
    """Returns the encoding chosen for each file where it matters, with a sample of the text that it gives."""
    found = {
        file: [file, encoding, table.samples[file]]
        for table in inventory.tables
        for encoding, file in table.encodings.items()
        if table.samples.get(file) or encoding != "utf-8"
    }
    return Rows(["file", "encoding", "sample (if it is garbled, pass --encoding)"], list(found.values()))


def _described(table: TableProfile, column: ColumnProfile) -> list[object]:
    parents = ", ".join(found.parent.name for found in table.references if column in found.columns) or None
    figures: list[object] = (
        [None] * 4 if column.left_out else [column.nulls, column.distinct, column.least, column.greatest]
    )
    return [column.name, None if column.left_out else column.type.sql, column in table.key, parents, *figures]


def _remarks(column: ColumnProfile) -> list[str]:
    return [f"left out: {column.left_out}"] if column.left_out else column.remarks


def _sensitivity(column: ColumnProfile) -> list[str]:
    if column.left_out or not (column.secret or column.personal):
        return []
    return [f"masked: {column.secret}" if column.secret else f"personal: {column.personal}"]


def _key(table: TableProfile) -> str:
    return "none" if not table.key else _names(table.key) + ("" if table.key_is_declared else " (proposed)")


def _names(columns: list[ColumnProfile]) -> str:
    return ", ".join(column.name for column in columns)


def _settings(settings: dict[str, str]) -> str:
    return ", ".join(f"{name}: {value!r}" for name, value in settings.items())


def _short(text: str | None) -> str | None:
    return text and " ".join((text if len(text) < 25 else text[:23] + "…").split())
