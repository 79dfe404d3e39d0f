"""A plan, as sections of rows and as Markdown."""

import re

from whctl.commands.diff.report import by_cause
from whctl.commands.plan.run import Plan
from whctl.common.progress import counted
from whctl.common.rows import Rows, as_markdown, as_markdown_text

_MOST_MARKDOWN_ROWS = 100
"""A pull request's comment has a limited length."""


def sections(plan: Plan) -> dict[str, Rows]:
    counts = ["added", "removed", "changed", "re_keyed", "split", "merged"]
    counts = counts[:3] + [name for name in counts[3:] if any(getattr(table, name) for table in plan.tables)]
    headings = {"re_keyed": "re-keyed", "split": "versions split", "merged": "versions merged"}
    rows = [
        [table.name, ", ".join(table.grain) or "whole row", *(getattr(table, name) for name in counts)]
        for table in plan.tables
    ]
    return {
        "Models and columns": Rows(["model", "column", "change"], plan.structure),
        "Rows": Rows(["model", "grain", *(headings.get(name, name) for name in counts)], rows),
        "Samples": Rows(
            ["model", "row was", "grain", "values"],
            [[table.name, *row] for table in plan.tables for row in table.samples],
        ),
        "Figures by month": by_cause(plan.figures, []),
    }


def verdict(plan: Plan) -> str:
    read = (
        f" It read {', '.join(plan.extracted)} from the source, as declared now."
        if plan.extracted and plan.is_built
        else ""
    )
    if plan.refusals:
        return f"A refresh would not publish.{read}"
    changes = "" if plan.structure or plan.tables or plan.figures else " No table would change."
    return f"A refresh would publish: {counted(plan.tests_passed, 'test')} passed.{changes}{read}"


def markdown(plan: Plan) -> str:
    parts = [f"## whctl plan\n\n{as_markdown_text(verdict(plan))}\n"]
    for title, texts in (("Refused", plan.refusals), ("Warnings", plan.warnings)):
        if texts:
            fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+|$", " ".join(texts))))
            parts.append(f"### {title}\n\n{fence}text\n" + "\n\n".join(texts) + f"\n{fence}\n")
    for title, table in sections(plan).items():
        if rows := list(table.rows):
            more = f"\n{len(rows) - _MOST_MARKDOWN_ROWS:,} more lines are left out.\n" * (
                len(rows) > _MOST_MARKDOWN_ROWS
            )
            parts.append(f"### {title}\n\n{as_markdown(Rows(table.columns, rows[:_MOST_MARKDOWN_ROWS]))}{more}")
    return "\n".join(parts)
