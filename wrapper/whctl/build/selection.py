"""Builds part of a project: what new batches have touched, or what `refresh --select` names."""

import io
import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from whctl.build.dbt_compat import invoke
from whctl.build.dbt_outcome import result_of
from whctl.build.dbt_start import common_options, manifest_of, working_on
from whctl.build.graph import calendar_users, parents_in, reached, reversed_edges, table_id
from whctl.build.manifest import star_of
from whctl.build.node_code import is_plain_sql
from whctl.catalog.nodes import Node
from whctl.catalog.record import Record
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import some_of
from whctl.config.project import Project

if TYPE_CHECKING:
    from whctl.build.inspector import Inspector

_MOST_NAMED = 8
T = TypeVar("T")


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
        parents = parents_in(manifest)
        behind = reached(_selected(project, manifest, select), parents)
    return {table_id(source) for key, source in manifest.sources.items() if key in behind}


class Part:
    """The nodes to run. The others stay as they were published."""

    def __init__(self, manifest: Any, unchanged: Unchanged | None) -> None:
        self.manifest, self.unchanged, self.parents = manifest, unchanged, parents_in(manifest)
        self.children, self.chosen = reversed_edges(self.parents), set[str]()
        self.changed_sources = {
            key for key, source in manifest.sources.items() if not unchanged or table_id(source) not in unchanged.tables
        }

    def selection(self) -> list[str]:
        nodes = (self.manifest.nodes.get(key) or self.manifest.unit_tests[key] for key in sorted(self.chosen))
        exact = (f"resource_type:{node.resource_type.value},fqn:{'.'.join(node.fqn)}" for node in nodes)
        return ["--select", *exact, "--indirect-selection", "empty"]

    def require_consistent(self, digests: dict[str, str]) -> None:
        """Refuses to go on if a node that did not run could now give other rows, or another verdict."""

    @property
    def skipped(self) -> set[str]:
        """The ids of the nodes that do not run."""
        return self.parents.keys() - self.chosen

    def kept(self, known: Mapping[str, T]) -> dict[str, T]:
        """Returns what the last publish knew of the nodes that do not run."""
        skipped = self.skipped
        return {key: value for key, value in known.items() if key in skipped}

    def complete(self, nodes: Sequence[Node]) -> None:
        """Gives the nodes that did not run the SQL that they were built by."""
        recorded = self.kept({node["id"]: node for node in self.unchanged.record.nodes} if self.unchanged else {})
        for node in (node for node in nodes if node.id in recorded):
            node.query, node.macro_query = recorded[node.id]["query"], recorded[node.id]["macro_query"]


class Touched(Part):
    """All that can give other rows or another verdict, when the code is the same and the landing has only gained batches."""

    def __init__(self, manifest: Any, unchanged: Unchanged, now: datetime) -> None:
        super().__init__(manifest, unchanged)
        last, (facts, readers) = unchanged.record, calendar_users(manifest)
        again = last.stale_nodes(now) | set(last.warned)
        edges = self.children | {fact: [*self.children.get(fact, []), *readers] for fact in facts}
        # An incremental model of the user's reads its own rows too, and those may have changed at its last run.
        incremental = {key for key, node in manifest.nodes.items() if node.config.materialized == "incremental"}
        due = reached(self.changed_sources | again | incremental, edges) & self.parents.keys()
        # The kit notes, at each model that such a one is made from, how far its logs were read.
        needed = reached(incremental, self.parents) | again
        self.chosen = {key for key in due if key in needed or not self._has_nothing_to_build(key)}
        # The user's own SQL may make columns of its data, as a pivot does. A view of that must be made again to list them.
        own = {key for key in self.chosen & manifest.nodes.keys() if not self._is_the_kits_alone(key)}
        self._may_gain_columns = reached(own | again, self.children)
        self.chosen |= {key for key in due & self._may_gain_columns if not key.startswith("analysis.")}

    def lasting_columns(self) -> dict[str, dict[str, str]]:
        """Returns the recorded columns that this run cannot change."""
        known = self.unchanged.record.columns if self.unchanged else {}
        return {key: columns for key, columns in known.items() if key.partition("#")[0] not in self._may_gain_columns}

    def _is_the_kits_alone(self, key: str) -> bool:
        """Whether it is one call of a kit macro, or a `change_log` snapshot of one relation."""
        node = self.manifest.nodes[key]
        pattern = (
            r"(?i)select \* from \{\{[^{}]*\}\}" if node.resource_type == "snapshot" else r"\{\{[^{](?:(?!\{\{).)*\}\}"
        )
        code = re.sub(r"(?m)^\s*--.*$", "", node.raw_code).strip()
        return bool(star_of(node) and re.fullmatch(pattern, code, re.DOTALL))

    def _has_nothing_to_build(self, key: str) -> bool:
        """A view's rows follow its inputs, unless a macro can make other SQL of it."""
        node = self.manifest.nodes.get(key)
        if not node or node.resource_type != "model":
            return bool(node and node.resource_type == "analysis")
        return node.config.materialized == "view" and not star_of(node) and is_plain_sql(node)


class Selected(Part):
    def __init__(self, project: Project, manifest: Any, select: Sequence[str], unchanged: Unchanged | None) -> None:
        super().__init__(manifest, unchanged)
        self.chosen = _selected(project, manifest, select) - manifest.sources.keys()
        # A view has no rows to build, but its tests, and a source's, must see the new ones.
        fresh = reached(self.changed_sources | self.chosen, self.children, self._has_no_rows)
        self.chosen |= {
            key
            for key, parents in self.parents.items()
            if key.startswith("test.") and fresh.intersection(parents) and all(map(self._is_at_hand, parents))
        }

    def require_consistent(self, digests: dict[str, str]) -> None:
        known = self.unchanged.record.digests if self.unchanged else {}
        edited = {key for key, digest in digests.items() if known.get(key) != digest}
        varying = {key for key in self.chosen if key in (self.unchanged.record.varying if self.unchanged else ())}
        due = reached(edited | varying | self.changed_sources, self.children)
        behind = [
            node
            for key, node in self.manifest.nodes.items()
            if key in due - self.chosen and (node.is_refable or node.resource_type == "test")
            if not getattr(node, "is_ephemeral_model", False) and (key in edited or not self._has_no_rows(key))
        ]
        if names := sorted(node.name for node in behind if node.is_refable) or sorted(node.name for node in behind):
            raise WhctlError(
                f"The selection was built and passed its tests, but it leaves {some_of(names, _MOST_NAMED)} out of date. "
                "Select those too (`NAME+` takes all that is made from a model), or refresh without --select."
            )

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
    known = parents_in(manifest).keys() | manifest.sources.keys()
    if not (chosen := {str(json.loads(line)["unique_id"]) for line in found}.intersection(known)):
        raise ConfigError(f"--select {' '.join(select)} matches no model.")
    return chosen
