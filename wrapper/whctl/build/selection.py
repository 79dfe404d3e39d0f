"""`refresh --select`: which nodes to run, and whether the others are still right afterwards."""

import io
import json
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from whctl.build.dbt_compat import invoke
from whctl.build.dbt_outcome import result_of
from whctl.build.dbt_start import common_options, manifest_of, working_on
from whctl.catalog.nodes import Node
from whctl.catalog.record import Record
from whctl.common.errors import ConfigError, WhctlError
from whctl.config.project import Project

if TYPE_CHECKING:
    from whctl.build.inspector import Inspector

_MOST_NAMED = 8


@dataclass(frozen=True)
class Unchanged:
    """What is known of the published warehouse."""

    record: Record
    tables: Collection[str]
    """The ids of the source tables whose change logs are as they were then."""


def digests_of(manifest: Any, inspector: "Inspector | None") -> dict[str, str]:
    """Returns a digest of each node's own code. A seed's covers its rows."""
    if not inspector:
        return {}
    nodes = (node for node in manifest.nodes.values() if node.resource_type != "analysis")
    return {
        node.unique_id: inspector.code(node.unique_id).digest[:16]
        + (node.checksum.checksum[:16] if node.resource_type == "seed" else "")
        for node in nodes
    }


def tables_behind(project: Project, select: Sequence[str]) -> set[str]:
    """Returns the ids of the source tables that the selection is made from."""
    with working_on(project, project.draft):
        manifest = manifest_of(project)
        parents = _parents(manifest)
        behind = _reached(_selected(project, manifest, select), parents)
    return {_table_id(source) for key, source in manifest.sources.items() if key in behind}


class Part:
    def __init__(self, project: Project, manifest: Any, select: Sequence[str], unchanged: Unchanged | None) -> None:
        self.manifest, self.unchanged, self.parents = manifest, unchanged, _parents(manifest)
        self.children: dict[str, list[str]] = {}
        for child, parents in self.parents.items():
            for parent in parents:
                self.children.setdefault(parent, []).append(child)
        self.changed_sources = {
            key
            for key, source in manifest.sources.items()
            if not unchanged or _table_id(source) not in unchanged.tables
        }
        self.chosen = _selected(project, manifest, select) - manifest.sources.keys()
        # A view has no rows to build, but its tests, and a source's, must see the new ones.
        fresh = _reached(self.changed_sources | self.chosen, self.children, self._has_no_rows)
        self.chosen |= {
            key
            for key, parents in self.parents.items()
            if key.startswith("test.") and fresh.intersection(parents) and all(map(self._is_at_hand, parents))
        }

    def selection(self) -> list[str]:
        nodes = (self.manifest.nodes.get(key) or self.manifest.unit_tests[key] for key in sorted(self.chosen))
        exact = (f"resource_type:{node.resource_type.value},fqn:{'.'.join(node.fqn)}" for node in nodes)
        return ["--select", *exact, "--indirect-selection", "empty"]

    def require_consistent(self, digests: dict[str, str]) -> None:
        """Refuses to go on if a node that did not run could now give other rows, or another verdict."""
        known = self.unchanged.record.digests if self.unchanged else {}
        edited = {key for key, digest in digests.items() if known.get(key) != digest}
        varying = {key for key in self.chosen if key in (self.unchanged.record.varying if self.unchanged else ())}
        due = _reached(edited | varying | self.changed_sources, self.children)
        behind = [
            node
            for key, node in self.manifest.nodes.items()
            if key in due - self.chosen and (node.is_refable or node.resource_type == "test")
            if not getattr(node, "is_ephemeral_model", False) and (key in edited or not self._has_no_rows(key))
        ]
        if names := sorted(node.name for node in behind if node.is_refable) or sorted(node.name for node in behind):
            more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
            raise WhctlError(
                f"The selection was built and passed its tests, but it leaves {', '.join(names[:_MOST_NAMED])}{more} out of date. "
                "Select those too (`NAME+` takes all that is made from a model), or refresh without --select."
            )

    def complete(self, nodes: Sequence[Node]) -> None:
        """Gives the nodes that did not run the SQL that they were built by."""
        recorded = {node["id"]: node for node in self.unchanged.record.nodes} if self.unchanged else {}
        for node in nodes:
            if node.id not in self.chosen and node.id in recorded:
                node.query, node.macro_query = recorded[node.id]["query"], recorded[node.id]["macro_query"]

    def _has_no_rows(self, key: str) -> bool:
        node = self.manifest.nodes.get(key)
        return bool(node and node.resource_type == "model" and node.config.materialized in ("view", "ephemeral"))

    def _is_at_hand(self, key: str) -> bool:
        return (
            key in self.chosen
            or key in self.manifest.sources
            or bool(self.unchanged and key in self.unchanged.record.digests)
        )


def _selected(project: Project, manifest: Any, select: Sequence[str]) -> set[str]:
    listing = ["ls", *common_options(project), "--select", *select, "--output", "json", "--output-keys", "unique_id"]
    with redirect_stdout(io.StringIO()):
        found = result_of(invoke([*listing, "--indirect-selection", "cautious"], manifest), ConfigError, "--select:")
    known = _parents(manifest).keys() | manifest.sources.keys()
    if not (chosen := {str(json.loads(line)["unique_id"]) for line in found}.intersection(known)):
        raise ConfigError(f"--select {' '.join(select)} matches no model.")
    return chosen


def _parents(manifest: Any) -> dict[str, list[str]]:
    return {key: list(node.depends_on_nodes) for key, node in (*manifest.nodes.items(), *manifest.unit_tests.items())}


def _reached(start: Iterable[str], edges: dict[str, list[str]], through: Callable[[str], bool] = bool) -> set[str]:
    found, waiting = set(start), list(start)
    while waiting:
        new = set(filter(through, edges.get(waiting.pop(), []))) - found
        found |= new
        waiting += new
    return found


def _table_id(source: Any) -> str:
    return f"{source.source_name}.{source.name}".lower()
