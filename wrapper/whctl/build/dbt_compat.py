"""Extends dbt where it has no hook. tests/build/test_dbt_compat.py fails when dbt changes under this module."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache
from typing import TYPE_CHECKING, Any

from whctl.build.record import star_of
from whctl.config.target import PRIVATE_COPY

if TYPE_CHECKING:
    from whctl.build.inspector import Inspector

_HARMLESS_OPTIONS = re.compile(r"log_|debug|use_colors|printer|target|send_anonymous|warn_error$|fail_fast|sqlparse")


@dataclass
class _Run:
    """The run of dbt that is under way in this process."""

    manifest: Any = None
    inspector: "Inspector | None" = None
    is_append_only: bool = False


_run = _Run()


class _Kit:
    """What the kit's macros get from `adapter.whctl()`."""

    def __init__(self, config: Any) -> None:
        self._config = config

    @property
    def inspector(self) -> "Inspector":
        from whctl.build.inspector import Inspector

        _run.inspector = _run.inspector or Inspector(_run.manifest, self._config, is_append_only=_run.is_append_only)
        return _run.inspector

    @property
    def is_refresh(self) -> bool:
        return PRIVATE_COPY in os.environ

    @property
    def graph(self) -> Any:
        """The project's own, which dbt does not give to a unit test."""
        return _run.manifest.flat_graph

    def given(self, test_id: str) -> dict[str, Any]:
        """A unit test's fixtures by the id of the node that each stands for: a list of rows, or SQL."""
        from dbt.parser.unit_tests import UnitTestManifestLoader

        manifest, test = _run.manifest, _run.manifest.unit_tests[test_id]
        loader: Any = UnitTestManifestLoader(manifest, self._config, set())
        tested = manifest.nodes[test.depends_on.nodes[0]]
        return {
            loader._get_original_input_node(each.input, tested, test.name).unique_id: each.rows for each in test.given
        }

    @staticmethod
    def reading_as(relation: Any, query: str) -> Any:
        """The same relation to a macro that asks for its name or columns, but this subquery where it is written into SQL."""
        kind = type(type(relation).__name__, (type(relation),), {"__str__": lambda _: query})
        return kind(**{field.name: getattr(relation, field.name) for field in fields(relation)})


@cache
def extend_dbt() -> None:
    """Gives every adapter the method `whctl`, and has the calendar's readers wait for the facts."""
    from dbt.adapters.factory import FACTORY
    from dbt.compilation import Linker
    from dbt.contracts.graph.nodes import ModelNode

    link_graph, enforces_constraints = Linker.link_graph, ModelNode.materialization_enforces_constraints

    def link_for_whctl(linker: Any, manifest: Any) -> None:
        link_graph(linker, manifest)
        _order_calendar_readers(linker.graph, manifest)
        _run.manifest, _run.inspector = manifest, None
        for adapter in FACTORY.adapters.values():
            kind: Any = type(adapter)
            kind.whctl = lambda self: _Kit(self.config)
            kind._available_ |= {"whctl"}

    Linker.link_graph = link_for_whctl  # type: ignore[method-assign, assignment]
    ModelNode.materialization_enforces_constraints = property(  # type: ignore[method-assign, assignment]
        lambda node: node.config.materialized.startswith("whctl_") or enforces_constraints.fget(node)  # type: ignore[attr-defined]
    )


def _order_calendar_readers(graph: Any, manifest: Any) -> None:
    """The calendar covers the years that the facts reach, so a model that reads it runs after each fact that does not need it."""
    import networkx

    stars = {key: star_of(node) for key, node in manifest.nodes.items() if node.is_refable}
    calendar = {key for key, star in stars.items() if "periods" in star or star.get("models") == ["dim_date"]}
    facts = sorted(key for key, star in stars.items() if star.get("dates"))
    for reader in sorted(key for key, star in stars.items() if not star):
        if calendar.intersection(manifest.nodes[reader].depends_on_nodes):
            later = networkx.descendants(graph, reader)
            graph.add_edges_from((fact, reader) for fact in facts if fact not in later)


@contextmanager
def inspecting(*, is_append_only: bool) -> Iterator[_Run]:
    """For a refresh, which alone can tell the kit that the landing has only gained batches."""
    _run.is_append_only = is_append_only
    try:
        yield _run
    finally:
        _run.is_append_only = False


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
