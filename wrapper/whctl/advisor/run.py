"""`whctl advise`."""

import re
from dataclasses import dataclass
from pathlib import Path

from whctl.advisor import workload
from whctl.advisor.choosing import FEWEST_ROWS_PER_ROW, advise
from whctl.advisor.dbt_files import AggregateFiles
from whctl.config.project import Project
from whctl.errors import ConfigError
from whctl.navigator import Navigator
from whctl.progress import Progress, counted
from whctl.reports.rows import Rows

_UNITS = {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12}
_COLUMNS = ["aggregate", "status", "rows", "sparsity", "base_rows_per_row", "queries", "estimated_mb", "remark"]


@dataclass
class Advised:
    basis: str
    aggregates: Rows
    files: dict[str, str]
    """Relative to the folder of models."""


def run_advisor(project: Project, log: Path | None, budget: str, progress: Progress) -> Advised:
    with Navigator(project.warehouse) as navigator:
        allowed = _bytes(budget, project.warehouse.stat().st_size)
        asked = workload.from_file(navigator, log) if log else workload.logged(project)
        basis = f"Based on the log, where facts were summarised {counted(sum(times for _, times in asked), 'time')}."
        if not asked:
            basis = "No logged query summarises a fact, so this is based on the hierarchies."
        advice = advise(navigator, asked or workload.from_hierarchies(navigator.catalog), allowed, progress)
        written = AggregateFiles(navigator.catalog, advice.chosen, (path.stem for path in project.code_files()))
        rows: list[list[object]] = [
            [
                written.names[c],
                "proposed",
                c.rows,
                round(1 - c.rows / c.possible_rows, 3),
                c.fact.rows // c.rows,
                c.served,
                round(c.bytes / 1e6, 2),
                None,
            ]
            for c in advice.chosen
        ]
        for aggregate, served in advice.existing.items():
            star = aggregate.star
            ratio = navigator.catalog.stars[star.declared["fact"]].rows // max(star.rows, 1)
            remarks = {
                f"summarises under {FEWEST_ROWS_PER_ROW} rows a row": ratio < FEWEST_ROWS_PER_ROW,
                "unused": bool(asked) and not served,
            }
            remark = "; ".join(text for text, holds in remarks.items() if holds) or None
            rows.append([star.name, "exists", star.rows, None, ratio, served, None, remark])
    return Advised(basis, Rows(_COLUMNS, rows), written.files)


def _bytes(budget: str, warehouse_size: int) -> float:
    given = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(%|kb|mb|gb|tb)", budget.lower())
    if not given:
        raise ConfigError(
            f"--budget {budget} is not a size. Write a share of the warehouse, such as 10%, or a size, such as 500MB."
        )
    return float(given[1]) * _UNITS.get(given[2], warehouse_size / 100)
