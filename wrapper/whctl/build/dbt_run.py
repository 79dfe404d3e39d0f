"""Runs dbt in this process, on a private copy of the warehouse."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

from whctl.build.dbt_compat import inspecting, invoke, passing_statements
from whctl.build.dbt_outcome import SampleRows, describe, result_of
from whctl.build.dbt_start import common_options, manifest_of, parse, working_on
from whctl.build.exports import Exports
from whctl.build.manifest import nodes_of
from whctl.build.options import BuildOptions
from whctl.build.selection import Part, Selected, Touched, Unchanged, digests_of
from whctl.catalog.nodes import Node
from whctl.catalog.record import Record
from whctl.common.errors import WhctlError
from whctl.common.progress import Progress
from whctl.config.project import Project
from whctl.config.target import DEVELOPMENT
from whctl.landing.batches import utc_now


@dataclass(frozen=True)
class Built:
    nodes: list[Node]
    tests_passed: int
    tests_warned: int
    warnings: list[str]
    warned: list[str]
    stale_from: dict[str, str]
    inspected: dict[str, list[Any]]
    columns: dict[str, dict[str, str]]
    """These four are as in a `Record`."""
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
    on_parsed: Callable[[list[Node]], None] | None,
    sample_rows: SampleRows,
) -> Built:
    """Builds and tests every node, and raises unless all passed.

    `is_append_only` lets the kit build and test only what is new: see its incremental/append_only.sql. With what is
    `unchanged`, only the nodes that are touched then run. If the options select part of the project, it raises unless
    the rest is `unchanged`.
    """
    progress.step("Starting dbt")
    warnings, warned, statements = list[str](), set[str](), list[str]()

    def warn(text: str, node_id: str) -> None:
        warnings.append(text)
        warned.add(node_id)
        progress.warn(text)

    def on_event(event: Any) -> None:
        if event.info.name == "NodeStart":
            node = event.data.node_info
            progress.step(f"{'Testing' if 'test' in node.resource_type else 'Building'} {node.node_name}")
        elif event.info.name == "JinjaLogWarning":
            warn(event.data.msg, event.data.node_info.unique_id)
        elif event.info.name == "SQLQuery":
            statements.append(event.data.sql)

    is_private = not options.is_for_production and (
        project.sandbox or (project.is_secondary and project.target.name == DEVELOPMENT)
    )
    exports = Exports(project.home / "exports") if is_private else None

    def on_statement(text: str) -> str:
        statements.append(text := exports.redirected(text) if exports else text)
        return text

    with (
        working_on(project, warehouse),
        inspecting(is_append_only=is_append_only, now=options.now) as run,
        passing_statements(on_statement),
    ):
        from whctl.build import gate

        manifest = manifest_of(project)
        if options.has_tests:
            gate.require_star_tests(manifest)
        if on_parsed:
            on_parsed(nodes_of(manifest))
        part = _part(project, manifest, options, unchanged)
        # What the last record says of the nodes that do not run still holds.
        last = unchanged.record if part and unchanged else Record()
        run.known = part.kept(last.inspected) if part else None
        lasting = run.earlier_columns = part.lasting_columns() if isinstance(part, Touched) else {}
        # Naming everything overrules a default selector.
        chosen = part.selection() if part else ["--select", "*", "--indirect-selection", "eager"]
        kinds = ["all"] if options.has_tests else ["model", "seed", "snapshot", "function"]
        flags = [*common_options(project, write_json=options.write_json), *["--full-refresh"] * options.full_refresh]
        outcome = invoke(["build", *flags, *chosen, "--resource-type", *kinds], manifest, on_event)
        digests = digests_of(manifest, run.inspector)
    results = result_of(outcome, WhctlError, "dbt failed.")
    for result in (result for result in results if str(result.status) == "warn"):
        warn(describe(result, sample_rows), result.node.unique_id)
    if not outcome.success:
        failures = [describe(result, sample_rows) for result in results if str(result.status) in ("fail", "error")]
        raise WhctlError("\n\n".join(failures or ["dbt failed. Run `dbt build` to see why."]))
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
    inspector, verdicts = run.inspector, [str(result.status) for result in results]
    stale_from = {key: instant.isoformat() for key, instant in inspector.stale_from.items()} if inspector else {}
    inspected = inspector.inspected if inspector and not inspector.has_other_writers else {}
    skipped = part.skipped if part else set()
    kept_columns = {key: each for key, each in lasting.items() if "#" not in key or key.partition("#")[0] in skipped}
    still_passing = sum(key.startswith(("test.", "unit_test.")) for key in skipped) if isinstance(part, Touched) else 0
    return Built(
        nodes,
        tests_passed=verdicts.count("pass") + still_passing,
        tests_warned=verdicts.count("warn"),
        warnings=warnings,
        warned=sorted(warned | skipped.intersection(last.warned)),
        stale_from=(part.kept(last.stale_from) if part else {}) | stale_from,
        inspected={key: list(astuple(found)) for key, found in inspected.items()},
        columns=kept_columns | inspector.columns if inspector and inspected else {},
        statements="\n".join([*statements, *_hooks(manifest)]),
        digests=digests,
        queries=queries,
        hooks=run.inspector.hooks if run.inspector else [],
        varying=sorted({*(run.inspector.varying if run.inspector else ()), *last.varying}),
        has_other_writers=bool(run.inspector and run.inspector.has_other_writers),
    )


def _part(project: Project, manifest: Any, options: BuildOptions, unchanged: Unchanged | None) -> Part | None:
    if options.select:
        return Selected(project, manifest, options.select, unchanged)
    touched = Touched(manifest, unchanged, options.now or utc_now()) if unchanged else None
    # dbt has nothing to tell of a run with no nodes.
    return touched if touched and touched.chosen else None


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
