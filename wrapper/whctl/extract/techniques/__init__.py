"""One module for each way of finding changes. `whctl.config.techniques` lists them."""

from importlib import import_module
from types import ModuleType

from whctl.config.tables import Table


def technique_module(table: Table) -> ModuleType:
    return import_module(f"{__name__}.{table.technique.module}")
