"""Lays out a trace, as tables for a person or as rows for a program."""

from collections.abc import Sequence
from dataclasses import astuple, fields
from typing import Any

from whctl.commands.audit.differences import in_words
from whctl.commands.trace.following import Step
from whctl.common.rows import Rows


def every_step(steps: Sequence[Step]) -> Rows:
    return Rows([each.name for each in fields(Step)], map(astuple, steps))


def sections(steps: Sequence[Step]) -> dict[str, Rows]:
    def of(kind: str) -> list[Step]:
        return [step for step in steps if step.kind == kind]

    def listed(kind: str) -> Rows:
        rows = [[step.table, _words(step.key), _words(step.values), step.note] for step in of(kind)]
        return _without_blanks(["model", "key", "values", "note"], rows)

    records = [[step.key["source"], step.key["source_key"], step.values["score"], step.note] for step in of("record")]
    return {
        "Rows": listed("row"),
        "They point to": listed("points to"),
        "They sum these rows, which can be traced in turn": listed("summed"),
        "Matched records": _without_blanks(["source", "key", "score", "note"], records),
        "Changes": _changes(of("change")),
    }


def _changes(steps: Sequence[Step]) -> Rows:
    """Lists the changes. After a key's first, only the values that differ are shown."""
    rows = list[list[Any]]()
    for before, step in zip([None, *steps], steps, strict=False):
        known = before.values if before and (before.table, before.key) == (step.table, step.key) else None
        values = {name: value for name, value in step.values.items() if known is None or known[name] != value}
        named: list[str | None] = [step.table, _words(step.key)] if known is None else [None, None]
        rows.append(
            [*named, step.op, step.changed_at, step.batch, step.load, step.file, step.line, _words(values), step.note]
        )
    return _without_blanks(
        ["table", "key", "op", "changed at", "batch", "load", "file", "line", "values", "note"], rows
    )


def _without_blanks(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> Rows:
    filled = [index for index in range(len(columns)) if any(row[index] is not None for row in rows)]
    return Rows([columns[index] for index in filled], [[row[index] for index in filled] for row in rows])


def _words(values: dict[str, Any]) -> str:
    return in_words(values, values.values())
