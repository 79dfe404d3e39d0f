"""Rewrites a change log once, with every renamed, retyped, added and restored column."""

from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.names import folded
from whctl.config.tables import Column, Table
from whctl.landing.journal import rename_fills
from whctl.landing.key_change import KeyChange
from whctl.landing.landed_schema import LandedSchema
from whctl.landing.log import CHANGE_COLUMNS, Log


class Alteration:
    def __init__(self, con: sql.Connection, table: Table, landed: LandedSchema, declared: LandedSchema) -> None:
        self.con, self.table, self.landed, self.declared = con, table, landed, declared
        self.relation = Log(con, table).relation
        self.origins = {column.name: self._origin(column) for column in table.columns}

    def apply(self) -> None:
        landed, declared = self.landed, self.declared
        if {self.origins[name] for name in declared.key} != set(landed.key):
            self._change_key()
        declared.revision += 1
        declared.with_offsets = [name for name, origin in self.origins.items() if origin in landed.with_offsets]
        declared.without_offsets = [name for name, origin in self.origins.items() if origin in landed.without_offsets]
        renamed = {origin.lower(): name.lower() for name, origin in self.origins.items() if origin}
        declared.masked = [renamed.get(name, name) for name in landed.masked]
        declared.unfilled = {}
        for name in landed.types.keys() - set(self.origins.values()):
            self._retire(name)
        rename_fills(self.con, self.table.id, {origin: name for name, origin in self.origins.items() if origin})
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

    def _change_key(self) -> None:
        """Also moves the dropped columns' values, which are kept by each row's key."""
        old_position = self._position(self.landed.key)
        KeyChange(
            self.con, self.table, self.landed, self.relation, [self.origins[name] for name in self.declared.key]
        ).apply()
        for archive_table in map(self._archive_table, self.landed.retired):
            self.con.execute(f"""
                update {archive_table} as kept set position = {self._position()} from {self.relation} as log
                where kept.position = {old_position}""")

    def _origin(self, column: Column) -> str | None:
        """Returns the landed column that this one continues: the same name or, after a rename, the same source."""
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
        """Returns the SQL of a column's values in the rewritten log, and the join that they need, if any."""
        if origin := self.origins[column.name]:
            if origin in self.landed.unfilled:
                self.declared.unfilled[column.name] = self.landed.unfilled[origin]
            self._check_fits(self.relation, sql.name(origin), column)
            return f"log.{sql.name(origin)}", ""
        self.declared.unfilled[column.name] = self.declared.retired.pop(column.name.lower(), 0)
        if not self.declared.unfilled[column.name]:
            return "null", ""
        archive_table, alias = self._archive_table(column.name), column.slot
        self._check_fits(archive_table, "value", column)
        return f"{alias}.value", f"left join {archive_table} as {alias} on {alias}.position = {self._position()}"

    def _check_fits(self, relation: str, value: str, column: Column) -> None:
        """Refuses a new type that would change any landed value."""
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
        """Copies a dropped column to an archive table, so that declaring it again brings its history back."""
        self.declared.retired[name.lower()] = sql.value(self.con, f"select max(_batch_id) from {self.relation}")
        self.con.execute(f"""
            create or replace table {self._archive_table(name)} as
            select {self._position()} as position, log.{sql.name(name)} as value from {self.relation} as log""")

    def _archive_table(self, name: str) -> str:
        return sql.name("landing", "_whctl", f"retired.{self.declared.history_id}.{name.lower()}")

    def _position(self, key: list[str] | None = None) -> str:
        """Returns the SQL that identifies a row of the log in a dropped column's archive table."""
        key = [self.origins[name] or name for name in self.declared.key] if key is None else key
        parts = [f"cast(log.{sql.name(name)} as varchar)" for name in [*key, "_changed_at", "_batch_id", "_seq"]]
        return f"[{', '.join(parts)}]"
