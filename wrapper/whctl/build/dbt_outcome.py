"""Puts what dbt reports into whctl's words."""

import re
from collections.abc import Callable
from typing import Any

import duckdb

from whctl.common.errors import WhctlError
from whctl.common.progress import counted
from whctl.common.rows import Rows

_SAMPLE_ROWS = 5

SampleRows = Callable[[str], Rows]
"""Reads a relation in the warehouse that was just built, with each cell as text."""


def result_of(outcome: Any, failure: type[WhctlError], what: str) -> Any:
    if isinstance(outcome.exception, KeyboardInterrupt) or type(outcome.exception).__name__ == "Abort":
        raise KeyboardInterrupt
    if outcome.exception:
        raise failure(f"{what} {_tidy(str(outcome.exception))}")
    return outcome.result


def describe(result: Any, sample_rows: SampleRows) -> str:
    """Says why a node failed or warned. For a test, it quotes some of the offending rows."""
    node = result.node
    if node.resource_type != "test" or str(result.status) == "error":
        return f"{node.resource_type.value.replace('_', ' ').capitalize()} {node.name} failed. {_tidy(result.message or '')}"
    verb = "warns of" if str(result.status) == "warn" else "failed on"
    return f"Test {node.name} {verb} {counted(result.failures, 'row')}:\n{_offending_rows(node, sample_rows)}"


def _offending_rows(test: Any, sample_rows: SampleRows) -> str:
    try:
        found = sample_rows(f"(\n{test.compiled_code}\n) limit {_SAMPLE_ROWS}")
    except (duckdb.Error, WhctlError):  # it may need an extension or a database that only dbt's connection has
        return f"  Its query is in {test.compiled_path}."
    return "\n".join(
        "  "
        + ", ".join(
            f"{name}: {'null' if cell is None else str(cell)[:200]}"
            for name, cell in zip(found.columns, row, strict=True)
        )
        for row in found.rows
    )


def _tidy(message: str) -> str:
    """Drops the trail of macro calls, which says nothing to someone who did not write the kit."""
    lines = [line for line in message.splitlines() if not re.match(r"\s*> (in macro|called by) ", line)]
    return re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(lines)).strip()
