"""The job of benchmarks/pipeline.py on Trino, for sizing a cluster.

    scripts/local-trino run python benchmarks/on_trino.py [--lines 2000000 10000000] [--work FOLDER]

A time counts only if the published fact and aggregate have the files' rows and sums.
"""

import argparse
import json
import os
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import trino
from pipeline_parts import measure
from pipeline_parts.data import Data
from pipeline_parts.tools import TOOLS, WHCTL

CATALOG = "warehouse"


def ask(query: str) -> list[list]:
    with trino.dbapi.connect(
        host="127.0.0.1", port=int(os.environ["TRINO_PORT"]), user="benchmark", catalog=CATALOG
    ) as connection:
        return connection.cursor().execute(query).fetchall()


def recent_queries() -> dict[str, dict]:
    request = urllib.request.Request(
        f"http://127.0.0.1:{os.environ['TRINO_PORT']}/v1/query", headers={"X-Trino-User": "benchmark"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return {query["queryId"]: query for query in json.load(response)}


@contextmanager
def statements() -> Iterator[dict[str, dict]]:
    """Collects Trino's own account of each statement that runs in the block. Trino forgets them after a minute."""
    before, seen, is_over = recent_queries(), dict[str, dict](), threading.Event()

    def poll() -> None:
        while True:
            is_last = is_over.wait(15)
            seen.update({key: query for key, query in recent_queries().items() if key not in before})
            if is_last:
                return

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield seen
    finally:
        is_over.set()
        thread.join()


def load(project: Path, data: Data) -> list[str]:
    extract = measure.run([WHCTL, "extract", "--target", "trino"], project)
    with statements() as seen:
        build = measure.run([WHCTL, "refresh", "--no-extract", "--target", "trino"], project)
    rows_read = sum(query["queryStats"]["rawInputPositions"] for query in seen.values())
    lines = duckdb.read_csv(str(data.inbox / "lines_*.csv"), dtype={"amount": "decimal(12, 2)"})
    wanted = [list(lines.aggregate("count(*), sum(amount)").fetchall()[0])]
    for totals in (
        "count(*), sum(amount) from published.fct_lines",
        "sum(row_count), sum(amount) from published.agg_monthly",
    ):
        if ask(f"select {totals}") != wanted:
            sys.exit("No time counts: the warehouse differs from the files.")
    return [
        f"{extract.seconds:.0f} s, {extract.peak_bytes / 1e6:.0f} MB",
        f"{build.seconds:.0f} s, {len(seen)} statements, {rows_read / data.lines:.2f} rows read a line",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lines", type=int, nargs="+", default=[2_000_000, 10_000_000], metavar="N")
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keeps the data")
    options = parser.parse_args()
    print(
        "| Lines | First extract | First build | 1% extract | 1% build | Log, bytes a row | Fact, bytes a row |\n"
        + "|---" * 7
        + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for lines in options.lines:
            for (schema,) in ask("show schemas"):
                if schema not in ("information_schema", "system"):
                    ask(f'drop schema "{schema}" cascade')
            data = Data((options.work or Path(scratch)).resolve(), lines)
            project = TOOLS["whctl"].new_project(data.folder)
            data.rewind()
            cells = load(project, data)
            for files in ('landing_shop."lines$files"', 'main."fct_lines$files"'):
                cells.append(f"{ask(f'select sum(file_size_in_bytes) from {files}')[0][0] / lines:.0f}")
            data.deliver(data.change(lines // 100))
            cells[2:2] = load(project, data)
            print(f"| {lines:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
