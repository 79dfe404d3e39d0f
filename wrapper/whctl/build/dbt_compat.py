"""What whctl needs of dbt's internals. tests/build/test_dbt_compat.py fails when dbt changes under this module."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whctl.build.dbt_speed import speed_up
from whctl.build.generated_code import import_with_cached_classes
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.imports import gc_frozen_imports
from whctl.config.target import PRIVATE_COPY
from whctl.config.techniques import TECHNIQUES

if TYPE_CHECKING:
    from whctl.build.inspector import Inspector

_HARMLESS_OPTIONS = re.compile(r"log_|debug|use_colors|printer|target|send_anonymous|warn_error$|fail_fast|sqlparse")
_NEEDED = ("dbt.cli.main", "dbt.task.build", "dbt.adapters.duckdb", "whctl.build.inspector", "sqlglot.dialects.duckdb")


@dataclass
class _Run:
    """The run of dbt that is under way in this process."""

    manifest: Any = None
    inspector: "Inspector | None" = None
    is_append_only: bool = False
    now: datetime | None = None
    known: Mapping[str, Sequence[Any]] | None = None
    earlier_columns: Mapping[str, Mapping[str, str]] | None = None


_run, _starting = _Run(), threading.Lock()
_passes: list[Callable[[str], str]] = []


class _Kit:
    """What the kit's macros get from `adapter.whctl()`."""

    technique = staticmethod(TECHNIQUES.get)

    def __init__(self, config: Any) -> None:
        self._config = config

    @property
    def inspector(self) -> "Inspector":
        from whctl.build.inspector import Inspector

        with _starting:  # dbt's threads must share one
            _run.inspector = _run.inspector or Inspector(
                _run.manifest,
                self._config,
                is_append_only=_run.is_append_only,
                now=_run.now,
                known=_run.known,
                earlier_columns=_run.earlier_columns,
            )
        return _run.inspector

    @property
    def is_refresh(self) -> bool:
        return PRIVATE_COPY in os.environ

    @property
    def graph(self) -> Any:
        """The project's own, which dbt does not give to a unit test."""
        return _run.manifest.flat_graph

    def given(self, test_id: str) -> dict[str, Any]:
        """Returns a unit test's fixtures by the id of the node that each stands for: a list of rows, or SQL."""
        from dbt.parser.unit_tests import UnitTestManifestLoader

        manifest, test = _run.manifest, _run.manifest.unit_tests[test_id]
        loader: Any = UnitTestManifestLoader(manifest, self._config, set())
        tested = manifest.nodes[test.depends_on.nodes[0]]
        return {
            loader._get_original_input_node(each.input, tested, test.name).unique_id: each.rows for each in test.given
        }

    @staticmethod
    def reading_as(relation: Any, query: str) -> Any:
        """Returns a copy of the relation that is written into SQL as this subquery, but keeps its name and columns."""
        kind = type(type(relation).__name__, (type(relation),), {"__str__": lambda _: query})
        return kind(**{field.name: getattr(relation, field.name) for field in fields(relation)})


@cache
def import_dbt() -> None:
    """Imports what a build needs of dbt, and applies whctl's patches."""
    with gc_frozen_imports():
        import_with_cached_classes(_NEEDED)
    speed_up()
    _hook_statements()
    extend_dbt()


def is_imported() -> bool:
    return bool(import_dbt.cache_info().currsize)


def invoke(arguments: Sequence[str], manifest: Any = None, on_event: Callable[[Any], None] | None = None) -> Any:
    """Runs a dbt command in this process, and returns its outcome."""
    from dbt.cli.main import dbtRunner

    return dbtRunner(manifest, [on_event] if on_event else []).invoke(list(arguments))


def close_connections() -> None:
    """Closes the database that dbt-duckdb keeps open from one command to the next."""
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager

    DuckDBConnectionManager.close_all_connections()  # type: ignore[no-untyped-call]


def running_for() -> tuple[Path, str | None]:
    """Returns the project's folder and the target that the running dbt command was given."""
    from dbt.flags import get_flags

    flags = get_flags()  # type: ignore[no-untyped-call]
    return Path(getattr(flags, "PROJECT_DIR", None) or ".").resolve(), getattr(flags, "TARGET", None)


@contextmanager
def as_dbt_errors(prefix: str = "") -> Iterator[None]:
    """Turns whctl's errors into dbt's own, which it prints without a traceback."""
    from dbt_common.exceptions import DbtRuntimeError

    try:
        yield
    except WhctlError as error:
        raise DbtRuntimeError(f"{prefix}{error}") from None


def read_output(output: Mapping[str, Any], where: str) -> tuple[Any, Any]:
    """Renders an output of profiles.yml. Returns its adapter's credentials, and what stands under its key `whctl`."""
    from dbt.config.renderer import ProfileRenderer
    from dbt_common.context import set_invocation_context
    from dbt_common.dataclass_schema import ValidationError
    from dbt_common.exceptions import DbtBaseException

    set_invocation_context(dict(os.environ))
    try:
        rendered = ProfileRenderer({}).render_data(dict(output))
        credentials = import_module(f"dbt.adapters.{rendered['type']}").Plugin.credentials
        rendered = credentials.translate_aliases(rendered)
        own = rendered.pop("whctl", None)
        credentials.validate(rendered)
    except ValidationError as error:  # its message quotes the value
        cause = error.message if error.validator == "required" else f"`{'.'.join(map(str, error.path))}` is not valid"
        raise ConfigError(f"{where}: {cause}.") from None
    except DbtBaseException as error:
        raise ConfigError(f"{where}: {' '.join(str(error).split())}") from None
    return credentials.from_dict(rendered), own


def extend_adapter(
    name: str,
    *,
    before_opening: Callable[[], None],
    around_query: Callable[[str], AbstractContextManager[Any]],
    run_task: Callable[[Mapping[str, Any]], None],
) -> None:
    """Gives hooks to an adapter that has no plugins. The kit calls `run_task` as `adapter.whctl_task`."""
    adapter = import_module(f"dbt.adapters.{name}").Plugin.adapter
    connections = adapter.ConnectionManager
    add_query, open_connection = connections.add_query, connections.open

    def hooked_query(self: Any, sql: str, *rest: Any, **more: Any) -> Any:
        with around_query(sql):
            return add_query(self, sql, *rest, **more)

    def hooked_open(connection: Any) -> Any:
        before_opening()
        return open_connection(connection)

    connections.add_query, connections.open = hooked_query, staticmethod(hooked_open)
    adapter.whctl_task = lambda _, call: run_task(call)
    adapter._available_ |= {"whctl_task"}


@contextmanager
def passing_statements(through: Callable[[str], str]) -> Iterator[None]:
    """Passes each statement that dbt sends to DuckDB in the block through the function.

    Unless it is to log them, dbt then makes no events of them, which take it longer than most statements do.
    """
    _passes.append(through)
    try:
        yield
    finally:
        _passes.remove(through)


def _hook_statements() -> None:
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager
    from dbt.flags import get_flags

    add_query = DuckDBConnectionManager.add_query

    def hooked_query(
        self: Any, sql: str, auto_begin: bool = True, bindings: Any = None, *rest: Any, **more: Any
    ) -> Any:
        sql = _passes[-1](sql) if _passes else sql
        if not _passes or get_flags().LOG_LEVEL_FILE.lower() == "debug":  # type: ignore[no-untyped-call]
            return add_query(self, sql, auto_begin, bindings, *rest, **more)
        connection = self.get_thread_connection()
        if auto_begin and not (self.disable_transactions or connection.transaction_open):
            self.begin()
        with self.exception_handler(sql):
            cursor = connection.handle.cursor()
            cursor.execute(sql, bindings)
        return connection, cursor

    DuckDBConnectionManager.add_query = hooked_query  # type: ignore[method-assign]


@cache
def extend_dbt() -> None:
    """Gives every adapter the method `whctl`, has the calendar's readers wait for the facts, and gives tests live rows."""
    from dbt.adapters.base.relation import BaseRelation
    from dbt.clients import jinja
    from dbt.compilation import Compiler, Linker
    from dbt.contracts.graph.nodes import ModelNode

    link_graph, enforces_constraints = Linker.link_graph, ModelNode.materialization_enforces_constraints

    def link_for_whctl(linker: Any, manifest: Any) -> None:
        link_graph(linker, manifest)
        _order_calendar_readers(linker.graph, manifest)
        _begin_run(manifest)

    compile_node = Compiler.compile_node

    def compile_for_whctl(compiler: Any, node: Any, manifest: Any, *rest: Any, **more: Any) -> Any:
        if _run.manifest is None:  # a tool such as sqlfluff compiles models without linking the graph
            _begin_run(manifest)
        return compile_node(compiler, node, manifest, *rest, **more)

    render_arguments = jinja.add_rendered_test_kwargs

    def render_for_whctl(context: dict[str, Any], node: Any, capture_macros: bool = False) -> None:
        def as_tested(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(as_tested, value))
            return context["whctl_as_tested"](value) if isinstance(value, BaseRelation) else value

        render_arguments(context, node, capture_macros)
        if context["execute"] and "whctl_as_tested" in context:  # the kit's get_where_subquery has seen to `model`
            given = context[jinja.GENERIC_TEST_KWARGS_NAME]
            given.update({name: as_tested(value) for name, value in given.items() if name != "model"})

    _take_turns()
    jinja.add_rendered_test_kwargs = render_for_whctl
    Compiler.compile_node = compile_for_whctl  # type: ignore[method-assign, assignment]
    Linker.link_graph = link_for_whctl  # type: ignore[method-assign, assignment]
    ModelNode.materialization_enforces_constraints = property(  # type: ignore[method-assign, assignment]
        lambda node: node.config.materialized.startswith("whctl_") or enforces_constraints.fget(node)  # type: ignore[attr-defined]
    )


def _take_turns() -> None:
    """Keeps dbt's threads from building two nodes at once if they write the same records."""
    from dbt.task.base import BaseRunner

    from whctl.build.graph import shared_records

    run, locks = BaseRunner.safe_run, dict[str, Any]()

    def run_in_turn(runner: Any, manifest: Any) -> Any:
        shared = shared_records(runner.node, is_append_only=_run.is_append_only)
        with locks.setdefault(shared, threading.Lock()) if shared else nullcontext():
            return run(runner, manifest)

    BaseRunner.safe_run = run_in_turn  # type: ignore[method-assign, assignment]


def _begin_run(manifest: Any) -> None:
    from dbt.adapters.factory import FACTORY

    _run.manifest, _run.inspector = manifest, None
    for adapter in FACTORY.adapters.values():
        kind: Any = type(adapter)
        if not hasattr(kind, "whctl"):
            kind.whctl, kind.execute = lambda self: _Kit(self.config), _noting_queries(kind.execute)
            kind._available_ |= {"whctl"}


def _noting_queries(execute: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps an adapter's `execute`, to tell the inspector of each query that a node runs while it is being compiled."""
    from dbt_common.events.contextvars import get_node_info

    def noting(adapter: Any, sql: str, *rest: Any, **more: Any) -> Any:
        node = get_node_info()
        if node.get("node_status") == "compiling" and more.get("fetch"):
            adapter.whctl().inspector.compile_time_queries.setdefault(node["unique_id"], []).append(sql)
        return execute(adapter, sql, *rest, **more)

    return noting


def _order_calendar_readers(graph: Any, manifest: Any) -> None:
    """Runs each model that reads the calendar after the facts that do not need it, since the calendar covers their years."""
    import networkx

    from whctl.build.graph import calendar_users

    facts, readers = calendar_users(manifest)
    for reader in (key for key in readers if manifest.nodes[key].is_refable):
        later = networkx.descendants(graph, reader) | {reader}
        graph.add_edges_from((fact, reader) for fact in facts if fact not in later)


@contextmanager
def inspecting(*, is_append_only: bool, now: datetime | None = None) -> Iterator[_Run]:
    """Tells the kit, for the block, whether the landing has only gained batches. Only a refresh can know that."""
    _run.is_append_only, _run.now = is_append_only, now
    try:
        yield _run
    finally:
        _run.is_append_only, _run.now, _run.known, _run.earlier_columns = False, None, None, None


@contextmanager
def ignoring_option_variables() -> Iterator[None]:
    """Hides the environment variables by which dbt would build or test less, such as DBT_EXCLUDE_RESOURCE_TYPES."""
    from dbt.cli.main import cli

    options = [*cli.params, *cli.commands["build"].params]
    names = [option.envvar for option in options if option.envvar and not _HARMLESS_OPTIONS.match(option.name or "")]
    hidden = {
        name: os.environ.pop(name)
        for given in names
        for name in ([given] if isinstance(given, str) else given)
        if name in os.environ
    }
    try:
        yield
    finally:
        os.environ.update(hidden)
