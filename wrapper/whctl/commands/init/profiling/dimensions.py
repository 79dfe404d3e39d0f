"""Finds references from a new source to the dimensions that a project makes of its other sources."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from whctl.catalog.nodes import Dimension
from whctl.commands.init.profiling.inventory import ColumnProfile, Inventory, TableProfile, relation
from whctl.common import sql
from whctl.config.names import stem
from whctl.config.types import data_type


@dataclass
class Published:
    warehouse: Path
    dimensions: dict[TableProfile, Dimension] = field(default_factory=dict)

    def offer(self, dimension: Dimension, table: str, key: str) -> None:
        column = ColumnProfile(key, key, key)
        self.dimensions[TableProfile(table, table, [column], key=[column], is_elsewhere=True)] = dimension

    def load_keys(self, con: sql.Connection, inventory: Inventory) -> list[TableProfile]:
        """Returns those that are built, but for any of which the source has a table of its own: its ids may be other ones."""
        if not self.dimensions or not self.warehouse.exists():
            return []
        sql.attach(con, self.warehouse, "published")
        built = con.execute(
            "select schema_name, table_name, lower(column_name), data_type from duckdb_columns() where database_name = 'published'"
        ).fetchall()
        types, taken, loaded = (
            {tuple(row[:3]): row[3] for row in built},
            {stem(each.name) for each in inventory.tables},
            [],
        )
        for table, dimension in self.dimensions.items():
            [key], place = table.key, dimension.relation[1:]
            if stem(table.name) not in taken and (*place, key.name) in types:
                with suppress(ValueError):
                    key.type = data_type(types[*place, key.name])
                    con.execute(
                        f"create table {relation(table)} as select distinct {sql.name(key.name)} as {table.slot(key)} "
                        f"from {sql.name('published', *place)} where {sql.name(dimension.key)} > 0"
                    )
                    taken.add(stem(table.name))
                    loaded.append(table)
        return loaded
