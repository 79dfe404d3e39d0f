"""Runs dbt in this process, on a private copy of the warehouse."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from whctl.build.dbt_compat import inspecting, invoke, rewriting_statements
from whctl.build.dbt_outcome import SampleRows, describe, result_of
from whctl.build.dbt_start import common_options, manifest_of, parse, working_on
from whctl.build.exports import Exports
from whctl.build.manifest import nodes_of
from whctl.build.options import BuildOptions
from whctl.build.selection import Part, Unchanged, digests_of
from whctl.catalog.nodes import Node
from whctl.common.errors import WhctlError
from whctl.common.progress import Progress
from whctl.config.project import Project
from whctl.config.target import DEVELOPMENT


@dataclass(frozen=True)
class Built:
    nodes: list[Node]
    tests_passed: int
    tests_warned: int
    warnings: list[str]
    stale_from: datetime | None
    """When the same landing and code may first give another warehouse."""
    statements: str
    """All the SQL that dbt ran, and the hooks as they are written, since one may run only at times."""
    digests: dict[str, str]
    """Of each node's and test's own code, by its id."""
    varying: list[str]
    has_other_writers: bool
    queries: dict[str, str]
    """The compiled SQL of each node that has any, by its id."""
    hooks: list[str]
    """The SQL of those that ran."""
    earlier_months: dict[str, list[str]] = field(default_factory=dict)
    """For each fact, the months before its last whose figures the publish has changed."""


def build(
    project: Project,
    warehouse: Path,
    progress: Progress,
    options: BuildOptions,
    *,
    is_append_only: bool,
    unchanged: Unchanged | None = None,
    on_parsed: Callable[[list[Node]], None],
    sample_rows: SampleRows,
) -> Built:
    """Builds and tests every node, and raises unless all passed.

    `is_append_only` lets the kit build and test only what is new: see its incremental/append_only.sql. If the options
    select part of the project, it raises unless the rest is `unchanged`.
    """
    progress.step("Starting dbt")
    warnings, statements = list[str](), list[str]()

    def warn(text: str) -> None:
        warnings.append(text)
        progress.warn(text)

    def on_event(event: Any) -> None:
        if event.info.name == "NodeStart":
            node = event.data.node_info
            progress.step(f"{'Testing' if 'test' in node.resource_type else 'Building'} {node.node_name}")
        elif event.info.name == "JinjaLogWarning":
            warn(event.data.msg)
        elif event.info.name == "SQLQuery":
            statements.append(event.data.sql)

    is_private = not options.is_for_production and (
        project.sandbox or (project.is_secondary and project.target.name == DEVELOPMENT)
    )
    with (
        working_on(project, warehouse),
        inspecting(is_append_only=is_append_only, now=options.now) as run,
        rewriting_statements(Exports(project.home / "exports").redirected) if is_private else nullcontext(),
    ):
        from whctl.build import gate

        manifest = manifest_of(project)
        if options.has_tests:
            gate.require_star_tests(manifest)
        on_parsed(nodes_of(manifest))
        part = Part(project, manifest, options.select, unchanged) if options.select else None
        # Naming everything overrules a default selector.
        chosen = part.selection() if part else ["--select", "*", "--indirect-selection", "eager"]
        kinds = ["all"] if options.has_tests else ["model", "seed", "snapshot", "function"]
        flags = [*common_options(project, write_json=options.write_json), *["--full-refresh"] * options.full_refresh]
        outcome = invoke(["build", *flags, *chosen, "--resource-type", *kinds], manifest, on_event)
        digests = digests_of(manifest, run.inspector)
    results = result_of(outcome, WhctlError, "dbt failed.")
    problems = {"warn": list[str](), "fail": list[str]()}
    for result in results:
        if str(result.status) in ("warn", "fail", "error"):
            problems["warn" if str(result.status) == "warn" else "fail"].append(describe(result, sample_rows))
    for warning in problems["warn"]:
        warn(warning)
    if not outcome.success:
        raise WhctlError("\n\n".join(problems["fail"] or ["dbt failed. Run `dbt build` to see why."]))
    if part:
        part.require_consistent(digests)
    if options.has_tests:
        gate.require_all_ran(manifest, results, run.inspector, part.chosen if part else None)
    if run.inspector:
        gate.require_as_tested(run.inspector, sample_rows)
    for node in (result.node for result in results if result.node.resource_type in ("test", "operation")):
        if run.inspector and not gate.is_star_test(node):
            run.inspector.inspect_statements(node.unique_id, node.compiled_code or "")
    nodes = _compiled_nodes(manifest, results)
    queries = {node.id: node.query for node in nodes if node.query}
    for node in nodes:  # only the kit's SQL is recorded, since audit and trace run no other
        node.query = node.query if node.kind else None
        node.macro_query = run.inspector.macro_queries.get(node.id) if run.inspector else None
    if part:
        part.complete(nodes)
    last = unchanged.record if part and unchanged else None  # what it said of the nodes that did not run still holds
    stale_from = [
        run.inspector.stale_from if run.inspector else None,
        datetime.fromisoformat(last.stale_from) if last and last.stale_from else None,
    ]
    return Built(
        nodes,
        tests_passed=sum(str(result.status) == "pass" for result in results),
        tests_warned=len(problems["warn"]),
        warnings=warnings,
        stale_from=min(filter(None, stale_from), default=None),
        statements="\n".join([*statements, *_hooks(manifest)]),
        digests=digests,
        queries=queries,
        hooks=run.inspector.hooks if run.inspector else [],
        varying=sorted({*(run.inspector.varying if run.inspector else ()), *(last.varying if last else ())}),
        has_other_writers=bool(run.inspector and run.inspector.has_other_writers),
    )


def _hooks(manifest: Any) -> list[str]:
    nodes = manifest.nodes.values()
    around = [hook.sql for node in nodes if node.is_refable for hook in (*node.config.pre_hook, *node.config.post_hook)]
    return around + [node.raw_code for node in nodes if node.resource_type == "operation"]


def compile_models(project: Project, warehouse: Path) -> list[Node]:
    """Returns the nodes with their SQL. What it writes goes beside `warehouse`."""
    aside = ["--target-path", str(warehouse.parent / "target")]
    with working_on(project, warehouse):
        manifest = parse(project, *aside, "--no-partial-parse")
        chosen = ["--select", "resource_type:model", "resource_type:snapshot", "--indirect-selection", "empty"]
        compiled = invoke(["compile", *common_options(project), *aside, *chosen, "--no-empty"], manifest)
    results = result_of(compiled, WhctlError, "dbt cannot compile the project.")
    return _compiled_nodes(manifest, results)


def _compiled_nodes(manifest: Any, results: Any) -> list[Node]:
    compiled = {result.node.unique_id: getattr(result.node, "compiled_code", None) for result in results}
    nodes = nodes_of(manifest)
    for node in nodes:
        node.query = compiled.get(node.id) or node.query
    return nodes
