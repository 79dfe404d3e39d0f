"""Keeps a change log's columns in step with its declaration, without losing what was landed."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime

from whctl import sql
from whctl.config.names import folded
from whctl.config.tables import Column, Table
from whctl.errors import ConfigError
from whctl.landing.log import CHANGE_COLUMNS, Log


@dataclass
class Layout:
    key: list[str]
    types: dict[str, str]
    source_names: dict[str, list[str]]
    revision: int = 0
    retired: dict[str, int] = field(default_factory=dict)
    """Columns no longer declared, each with the last batch that had it."""
    unfilled: dict[str, int] = field(default_factory=dict)
    """Newly declared columns, each with the batch after which its values are missing."""


def extracted_with(con: sql.Connection) -> dict[str, str]:
    """The fingerprint of each table's declaration at its last whole extraction."""
    return dict(con.execute("select table_id, read_with from _whctl.tables where read_with is not null").fetchall())


def mark_extracted(con: sql.Connection, table: Table, layout: Layout, now: datetime) -> None:
    layout.unfilled = {}
    con.execute(
        "update _whctl.tables set layout = ?, read_with = ?, checked_at = ? where table_id = ?",
        [json.dumps(asdict(layout)), table.fingerprint(), now, table.id],
    )


def conform(con: sql.Connection, table: Table) -> Layout:
    """Creates the log, or alters it to match the declaration."""
    declared = Layout(
        key=[column.name for column in table.key],
        types={column.name: column.type.sql for column in table.columns},
        source_names={column.name: list(column.source_names) for column in table.columns},
    )
    stored = sql.value(con, "select layout from _whctl.tables where table_id = ?", table.id)
    landed = Layout(**json.loads(stored)) if stored else None
    if landed and (landed.key, landed.types, landed.source_names) == (
        declared.key,
        declared.types,
        declared.source_names,
    ):
        return landed
    with sql.transaction(con):
        if landed and sql.value(con, f"select exists (from {Log(con, table).relation})"):
            _Alteration(con, table, landed, declared).apply()
        else:
            _create(con, table)
        con.execute("delete from _whctl.tables where table_id = ?", [table.id])
        con.execute(
            "insert into _whctl.tables (table_id, layout) values (?, ?)", [table.id, json.dumps(asdict(declared))]
        )
    return declared


def _create(con: sql.Connection, table: Table) -> None:
    columns = {sql.name(column.name): column.type.sql for column in table.columns}
    columns |= ({} if table.key else {"_row_id": "uuid"}) | CHANGE_COLUMNS
    con.execute(f"create schema if not exists {sql.name('landing', table.source)}")
    con.execute(f"create or replace table {Log(con, table).relation} ({', '.join(map(' '.join, columns.items()))})")


class _Alteration:
    """Rewrites the log once, with every renamed, retyped, added and restored column."""

    def __init__(self, con: sql.Connection, table: Table, landed: Layout, declared: Layout) -> None:
        self.con, self.table, self.landed, self.declared = con, table, landed, declared
        self.relation = Log(con, table).relation
        self.origins = {column.name: self._origin(column) for column in table.columns}

    def apply(self) -> None:
        landed, declared = self.landed, self.declared
        if {self.origins[name] for name in declared.key} != set(landed.key):
            raise ConfigError(
                f"{self.table.label} was landed with the key [{', '.join(landed.key)}], and its history cannot be "
                f"read by [{', '.join(declared.key)}]. Put the key back, or declare the table again under a new name "
                "(with `from:`) to start a new history."
            )
        declared.revision = landed.revision + 1
        declared.retired = dict(landed.retired)
        for name in landed.types.keys() - set(self.origins.values()):
            self._retire(name)
        values, joins = [], []
        for column in self.table.columns:
            value, join = self._value(column)
            values.append(f"cast({value} as {column.type.sql}) as {sql.name(column.name)}")
            joins.append(join)
        kept = sql.listed([*([] if declared.key else ["_row_id"]), *CHANGE_COLUMNS], "log")
        self.con.execute(f"""
            create or replace table {self.relation} as
            select {", ".join(values)}, {kept} from {self.relation} as log {" ".join(joins)}
            order by log._batch_id, log._seq""")

    def _origin(self, column: Column) -> str | None:
        """The landed column that this one continues: the same name or, after a rename, the same source."""
        still_declared = {other.name.lower() for other in self.table.columns}
        sources = set(map(folded, column.source_names))
        same_name = [name for name in self.landed.types if name.lower() == column.name.lower()]
        renamed = [
            name
            for name, names in self.landed.source_names.items()
            if name.lower() not in still_declared and sources.intersection(map(folded, names))
        ]
        return next(iter(same_name + renamed), None)

    def _value(self, column: Column) -> tuple[str, str]:
        if origin := self.origins[column.name]:
            if origin in self.landed.unfilled:
                self.declared.unfilled[column.name] = self.landed.unfilled[origin]
            self._check_fits(self.relation, sql.name(origin), column)
            return f"log.{sql.name(origin)}", ""
        self.declared.unfilled[column.name] = self.declared.retired.pop(column.name.lower(), 0)
        if not self.declared.unfilled[column.name]:
            return "null", ""
        shelf, alias = self._shelf(column.name), column.slot
        self._check_fits(shelf, "value", column)
        return f"{alias}.value", f"left join {shelf} as {alias} on {alias}.position = {self._position()}"

    def _check_fits(self, relation: str, value: str, column: Column) -> None:
        there_and_back = f"cast_to_type(try_cast({value} as {column.type.sql}), {value})"
        misfit = sql.value(
            self.con,
            f"select cast({value} as varchar) from {relation} where try({there_and_back}) is distinct from {value} limit 1",
        )
        if misfit is not None:
            raise ConfigError(
                f"{self.table.label}.{column.name} cannot become {column.type.sql}: its history holds {misfit!r}. "
                "Put the type back and cast in staging, or choose a type that holds every value."
            )

    def _retire(self, name: str) -> None:
        """Shelves the values, so that declaring the column again brings its history back."""
        self.declared.retired[name.lower()] = sql.value(self.con, f"select max(_batch_id) from {self.relation}")
        self.con.execute(f"""
            create or replace table {self._shelf(name)} as
            select {self._position()} as position, log.{sql.name(name)} as value from {self.relation} as log""")

    def _shelf(self, name: str) -> str:
        return sql.name("landing", "_whctl", f"retired.{self.table.id}.{name.lower()}")

    def _position(self) -> str:
        key = [sql.name(self.origins[name] or name) for name in self.declared.key]
        parts = [f"cast(log.{name} as varchar)" for name in [*key, "_changed_at", "_batch_id", "_seq"]]
        return f"[{', '.join(parts)}]"
