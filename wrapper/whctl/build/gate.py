"""Checks that a build tests all that it publishes."""

from contextlib import suppress
from typing import Any

import duckdb

from whctl.build.dbt_outcome import SampleRows
from whctl.build.inspector import Inspector
from whctl.build.manifest import star_of
from whctl.common.errors import ConfigError, WhctlError

# Each of these could keep a failing star test from even warning.
_STAR_SETTINGS = {"where": None, "fail_calc": "count(*)", "warn_if": "!= 0"}


def is_star_test(node: Any) -> bool:
    return getattr(getattr(node, "test_metadata", None), "name", "") == "star"


def require_star_tests(manifest: Any) -> None:
    tests = [node for node in manifest.nodes.values() if is_star_test(node)]
    for test in tests:
        changed = [key for key, usual in _STAR_SETTINGS.items() if getattr(test.config, key) != usual]
        if changed := changed + ["limit"] * (test.config.limit == 0):
            raise ConfigError(
                f"The test {test.name} cannot be given this `{changed[0]}`, which would hide its failures."
            )
    tested = {test.attached_node for test in tests}
    untested = [
        node.name
        for node in manifest.nodes.values()
        if star_of(node).get("kind") not in (None, "log", "history") and node.unique_id not in tested
    ]
    if untested:
        entries = "".join(f"\n  - name: {name}\n    data_tests: [star]" for name in sorted(untested))
        raise ConfigError(
            f"Only what is tested is published. Add this to a YAML file beside the models:\n\nmodels:{entries}"
        )


def require_as_tested(inspector: Inspector, sample_rows: SampleRows) -> None:
    """Refuses a star that a hook changed after its test."""
    for name, (query, checksum) in inspector.tested.items():
        with suppress(duckdb.BinderException, duckdb.CatalogException):  # a hook dropped it, or one of its columns
            if [tuple(row) for row in sample_rows(f"({query}) as checked").rows] == [(checksum,)]:
                continue
        raise WhctlError(
            f"A hook changed {name} after it was tested, and only what is tested is published. "
            "Make that change in the model, or in its own post-hook."
        )


def require_all_ran(manifest: Any, results: Any, inspector: Inspector | None, chosen: set[str] | None) -> None:
    """Refuses a build in which dbt passed over a model or a test, of those `chosen` or else of all, for whatever reason."""
    ran = {result.node.unique_id for result in results if str(result.status) in ("success", "pass", "warn")}
    due = [node for node in manifest.nodes.values() if node.is_refable or node.resource_type == "test"]
    due = [node for node in (*due, *manifest.unit_tests.values()) if node.config.enabled]
    due = [node for node in due if chosen is None or node.unique_id in chosen]
    if missed := [
        node.name for node in due if node.unique_id not in ran and not getattr(node, "is_ephemeral_model", False)
    ]:
        raise WhctlError(f"dbt did not run {missed[0]}, and only what is built and tested is published.")
    for node in due:
        is_model = node.resource_type in ("model", "snapshot") and not node.is_ephemeral_model
        if is_model and not (inspector and node.unique_id in inspector.inspected):
            raise ConfigError(
                f"whctl could not check how {node.name} reads change logs, since its materialization, {node.config.materialized}, "
                "does not call `{{ run_hooks(post_hooks) }}`. Add that call."
            )
