"""Lays out an audit's accounts, as tables for a person or as rows for a program."""

from collections.abc import Iterator, Sequence
from typing import Any

from whctl.commands.audit.accounts import Account, Figures
from whctl.commands.audit.run import Audit
from whctl.common.progress import counted
from whctl.common.rows import Rows

_KEYS_SHOWN = 20


def every_line(audit: Audit) -> Rows:
    rows: list[Sequence[Any]] = []
    for account in audit.accounts:
        for line in account.lines:
            figures = [line.figures.rows, _sums(line.figures)] if line.figures is not None else [None, None]
            rows.append([account.name, line.kind, line.stage or None, line.what, *figures, None, None])
        rows += [[account.name, "problem", p.stage, p.what, p.count, None, p.keys, p.way_out] for p in account.problems]
    return Rows(["account", "kind", "stage", "what", "rows", "sums", "keys", "way_out"], rows)


def sections(audit: Audit) -> dict[str, Rows]:
    """Returns the report's tables by title. An account gets a table of its own only if its stages differ."""
    shown = {
        "Tables": _side_by_side(audit.tables, "table", ["source", "landing"]),
        "Stars": _side_by_side(audit.models, "model", ["source", "landing", "warehouse", "aggregate"]),
    }
    for account in audit.accounts:
        if any(line.kind in ("explained", "unexplained") for line in account.lines):
            shown[account.name] = _spelled_out(account)
    notes = [(account.name, line.what) for account in audit.accounts for line in account.lines if line.kind == "note"]
    return shown | {"Notes": Rows(["of", "note"], notes)}


def problems(audit: Audit) -> Iterator[str]:
    for account in audit.accounts:
        for problem in account.problems:
            keys = problem.keys[:_KEYS_SHOWN]
            if problem.count > len(keys):
                keys.append(f"and {counted(problem.count - len(keys), 'more key')}")
            heading = f"{problem.stage.capitalize()} {account.name}: {problem.what.removesuffix('.')}."
            yield "\n".join([heading, *(f"  {key}" for key in keys), problem.way_out])


def failure(audit: Audit) -> str | None:
    failed = dict.fromkeys(f"{p.stage} {account.name}" for account in audit.accounts for p in account.problems)
    return f"The audit failed at: {', '.join(failed)}." if failed else None


def _side_by_side(accounts: Sequence[Account], heading: str, stages: Sequence[str]) -> Rows:
    stages = [stage for stage in stages if any(stage in account.stage_totals for account in accounts)]
    rows = []
    for account in accounts:
        found = [account.stage_totals.get(stage) for stage in stages]
        rows.append([account.name, "rows", *(None if each is None else each.rows for each in found), account.verdict])
        sums = [{} if each is None else _sums(each) for each in found]
        for name in dict.fromkeys(name for each in reversed(sums) for name in each):
            rows.append([None, name, *(each.get(name) for each in sums), None])
    return Rows([heading, "figure", *stages, "verdict"], rows)


def _spelled_out(account: Account) -> Rows:
    lines = [(line, line.figures) for line in account.lines if line.figures is not None]
    measures = list(dict.fromkeys(name for _, figures in lines for name in figures.sums))
    rows = [
        [line.stage, line.what if line.stage else f"  {line.what}", figures.rows, *map(_sums(figures).get, measures)]
        for line, figures in lines
    ]
    return Rows(["stage", "what", "rows", *measures], rows)


def _sums(figures: Figures) -> dict[str, Any]:
    return {name: float(f"{total:.12g}") if isinstance(total, float) else total for name, total in figures.sums.items()}
