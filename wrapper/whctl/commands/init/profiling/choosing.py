"""Keeps an inventory to the tables that the user has chosen, before any is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from whctl.commands.init.profiling.inventory import Inventory, TableProfile
from whctl.common.errors import ConfigError
from whctl.config.names import suggestion


@dataclass(frozen=True)
class Choice:
    schemas: Sequence[str] = ()
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    """The last two take names, or patterns such as `sales_*`."""

    def apply(self, inventory: Inventory) -> None:
        tables = inventory.tables
        schemas = {table.schema.lower() for table in tables if table.schema}
        for schema in (schema for schema in self.schemas if schema.lower() not in schemas):
            raise ConfigError(
                f"--schema {schema}: the source has no table there. {suggestion(schema, sorted(schemas))}"
            )
        for pattern in (
            each for each in (*self.include, *self.exclude) if not any(_matches(table, each) for table in tables)
        ):
            raise ConfigError(
                f"No table of the source matches {pattern}. {suggestion(pattern, (table.name for table in tables))}"
            )
        inventory.tables = [table for table in tables if self._has(table)]

    def _has(self, table: TableProfile) -> bool:
        is_named = table.schema.lower() in map(str.lower, self.schemas) or any(
            _matches(table, each) for each in self.include
        )
        return (is_named or not (self.schemas or self.include)) and not any(
            _matches(table, each) for each in self.exclude
        )


def _matches(table: TableProfile, pattern: str) -> bool:
    names = (table.name, table.source_name, table.source_name.removeprefix(f"{table.schema}."))
    return any(fnmatchcase(name.lower(), pattern.lower()) or name.lower() == pattern.lower() for name in names)
