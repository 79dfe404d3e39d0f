"""`whctl advise`."""

import re
from dataclasses import dataclass
from pathlib import Path

from whctl.commands import workload
from whctl.commands.advise.choosing import FEWEST_ROWS_PER_ROW, advise
from whctl.commands.advise.dbt_files import AggregateFiles
from whctl.common.errors import ConfigError
from whctl.common.progress import Progress, counted
from whctl.common.rows import Rows
from whctl.common.sizes import bytes_in
from whctl.config.project import Project
from whctl.engines import engine_for
from whctl.navigator.workload_log import logged

_COLUMNS = ["aggregate", "status", "rows", "sparsity", "base_rows_per_row", "queries", "estimated_mb", "remark"]


@dataclass
class Advised:
    basis: str
    aggregates: Rows
    files: dict[str, str]
    """Relative to the folder of models."""


def run_advisor(project: Project, log: Path | None, budget: str, progress: Progress) -> Advised:
    with engine_for(project).require("advise").reader() as reader:
        navigator = reader.navigator
        allowed = _bytes(budget, project.warehouse.stat().st_size)
        asked = workload.from_file(navigator, log) if log else logged(project)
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
            ratio = navigator.catalog.by_name[star.fact].rows // max(star.rows, 1)
            remarks = {
                f"summarises under {FEWEST_ROWS_PER_ROW} rows a row": ratio < FEWEST_ROWS_PER_ROW,
                "unused": bool(asked) and not served,
            }
            remark = "; ".join(text for text, holds in remarks.items() if holds) or None
            rows.append([star.name, "exists", star.rows, None, ratio, served, None, remark])
    return Advised(basis, Rows(_COLUMNS, rows), written.files)


def _bytes(budget: str, warehouse_size: int) -> float:
    share = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?%", budget)
    size = float(share[1]) * warehouse_size / 100 if share else bytes_in(budget)
    if size is None:
        raise ConfigError(
            f"--budget {budget} is not a size. Write a share of the warehouse, such as 10%, or a size, such as 500MB."
        )
    return size
