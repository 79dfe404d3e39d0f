"""The patches of dbt that only save time. tests/build/test_dbt_compat.py covers what they assume."""

import gc
import marshal
import pickle
import re
from functools import cache
from typing import Any

from whctl.common.disk_cache import cached

_IS_MACRO = re.compile(r"\s*\{%-?\s*(macro|materialization|test)\s")


def speed_up() -> None:
    gc.set_threshold(50_000)  # each node's Jinja context is thousands of objects, which all live until it ends
    _cache_macros()
    _cache_schemas()
    _keep_macro_modules()
    _skip_stack_inspection()


def load_macros(manifest: Any) -> None:
    """Has dbt load the project's own macros now, which it would do at the first call of each."""
    from dbt_common.clients.jinja import template_cache

    for macro in manifest.macros.values():
        if macro.package_name == manifest.metadata.project_name:
            template_cache.get_node_template(macro)


def _skip_stack_inspection() -> None:
    """Names the module that dbt would otherwise look up by reading the source of the whole stack, for each flag at each start."""
    from dbt_common.behavior_flags import BehaviorFlagRendered

    BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt.adapters.base.impl")  # type: ignore[method-assign]


def _cache_macros() -> None:
    """Has dbt's Jinja environment take each macro from `whctl.common.disk_cache`."""
    from dbt_common.clients.jinja import MacroFuzzEnvironment as Environment

    parse, compile_ = Environment.parse, Environment.compile

    def is_plain_macro(environment: Any, source: Any) -> bool:
        return type(environment) is Environment and isinstance(source, str) and bool(_IS_MACRO.match(source))

    def cached_parse(self: Any, source: str, *rest: Any, **more: Any) -> Any:
        if rest or more or not is_plain_macro(self, source):
            return parse(self, source, *rest, **more)
        return cached(source, pickle, lambda: parse(self, source).set_environment(None)).set_environment(self)  # type: ignore[arg-type]

    def cached_compile(self: Any, source: Any, *rest: Any, **more: Any) -> Any:
        if rest or more or not is_plain_macro(self, source):
            return compile_(self, source, *rest, **more)
        return cached(source, marshal, lambda: compile_(self, source))

    Environment.parse, Environment.compile = cached_parse, cached_compile  # type: ignore[method-assign]


def _cache_schemas() -> None:
    """Takes the JSON schemas by which dbt validates a project from the cache too. Other adapters' versions are not in its key."""
    from dbt_common.dataclass_schema import dbtClassMixin

    build = dbtClassMixin.json_schema.__func__  # type: ignore[attr-defined]

    @cache
    def json_schema(kind: type) -> Any:
        if not re.match(r"dbt\.(?!adapters\.(?!base|contracts|duckdb))", kind.__module__):
            return build(kind)
        return cached(f"schema of {kind.__module__}.{kind.__qualname__}", pickle, lambda: build(kind))

    dbtClassMixin.json_schema = classmethod(json_schema)  # type: ignore[method-assign, assignment, arg-type]


def _keep_macro_modules() -> None:
    """Has a node make each macro's Jinja module once, and not at each call. The macro still looks its names up when it runs."""
    from dbt_common.clients.jinja import BaseMacroGenerator

    get_macro = BaseMacroGenerator.get_macro

    def kept_macro(self: Any) -> Any:
        kept = self.__dict__.get("_whctl_macro")
        if not kept or kept[0] is not self.context:
            kept = self._whctl_macro = (self.context, get_macro(self))
        return kept[1]

    BaseMacroGenerator.get_macro = kept_macro  # type: ignore[method-assign]
