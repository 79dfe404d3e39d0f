"""Reads and appends to one table's change log, naming its columns by their slots (c0, c1, …)."""

from collections.abc import Iterable

from whctl.common import sql
from whctl.config.tables import Column, Table

CHANGE_COLUMNS = {"_op": "varchar", "_changed_at": "timestamp", "_batch_id": "bigint", "_seq": "bigint"}


def stamp_instant(stamp: Column, value: str, project_timezone: str) -> str:
    """Returns the SQL of a `changed_at` value as an instant. A date means the start of its day."""
    return sql.rezone(f"cast({value} as timestamp)", project_timezone, "UTC") if stamp.type.kind == "date" else value


def key_text(columns: Iterable[str], of: str) -> str:
    """Returns the SQL of a key of any columns as one text, as the kit's `whctl_key_text` writes it."""
    return f"cast(to_json([{', '.join(f'cast({of}.{column} as varchar)' for column in columns)}]) as varchar)"


class Log:
    def __init__(self, con: sql.Connection, table: Table) -> None:
        self.con = con
        self.relation = sql.name("landing", table.source, table.name)
        self.names = {column.slot: sql.name(column.name) for column in table.columns}
        if not table.key:
            self.names["_row_id"] = "_row_id"
        self.slots = list(self.names)
        self.key = [column.slot for column in table.key] or ["_row_id"]
        renamed = ", ".join(f"{name} as {slot}" for slot, name in self.names.items())
        self.rows = f"(select {renamed}, {sql.listed(CHANGE_COLUMNS)} from {self.relation})"

    def latest(self, rows: str) -> str:
        """Returns a relation of each key's last change among `rows`."""
        order = f"partition by {sql.listed(self.key)} order by _changed_at desc, _seq desc"
        return f"(select * from {rows} qualify row_number() over ({order}) = 1)"

    def key_text(self, of: str) -> str:
        return key_text(self.key, of)

    def next_seq(self) -> int:
        return int(sql.value(self.con, f"select coalesce(max(_seq), 0) + 1 from {self.relation}"))

    def append(self, changes: str, batch_id: int) -> int:
        """Lands a query's rows, which have the slots, `_op`, `_changed_at` and `_seq`. Returns how many."""
        return int(
            sql.value(
                self.con,
                f"""insert into {self.relation} ({sql.listed([*self.names.values(), *CHANGE_COLUMNS])})
                select {sql.listed(self.slots)}, _op, _changed_at, {batch_id}, _seq from ({changes})""",
            )
        )
