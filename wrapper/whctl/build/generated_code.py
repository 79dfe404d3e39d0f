"""Keeps the bytecode of the methods that are generated for dbt's hundreds of dataclasses. Compiling it is a third of dbt's import."""

import marshal
from collections.abc import Sequence
from importlib import import_module
from types import CodeType
from typing import Any

from whctl.common.disk_cache import cached

_GENERATORS = ("dataclasses", "mashumaro.core.meta.code.builder")
"""Each gives `exec` the text of a method."""


def import_with_cached_classes(modules: Sequence[str]) -> None:
    """Imports the modules. Bytecode is looked up by its whole source, so an outdated entry is never used."""

    def import_with(known: dict[str, CodeType]) -> dict[str, CodeType]:
        def run(source: str, *scopes: Any) -> None:
            if source not in known:
                known[source] = compile(source, "<string>", "exec", dont_inherit=True)
            exec(known[source], *scopes)

        generators = [vars(import_module(name)) for name in _GENERATORS]
        try:
            for names in generators:
                names["exec"] = run
            for module in modules:
                import_module(module)
        finally:
            for names in generators:
                names.pop("exec", None)
        return known

    import_with(cached(f"generated for {modules}", marshal, lambda: import_with({})))
