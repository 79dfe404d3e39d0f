"""The twenty reports of aggregates.py through `whctl serve`, beside the mirror's base tables and a navigator in this process.

    bash .ci/servers python benchmarks/serving.py [--rows 20000000]

The mirror is a new database on the server that WHCTL_TEST_POSTGRES names. A time counts only if both servers gave the same rows.
"""

import argparse
import os
import re
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from aggregates import REPORTS, build, report_sql, whctl

from whctl.navigator import Navigator

_numbers = count()


def seconds(run: Callable[[], object], times: int) -> float:
    found = []
    for _ in range(times):
        started = time.perf_counter()
        run()
        found.append(time.perf_counter() - started)
    return statistics.median(found)


def rows(con: psycopg.Connection, query: str, *, is_new: bool = False) -> list[tuple[object, ...]]:
    """With `is_new`, the server has not seen the query's text before, and must plan it."""
    return con.execute(
        (query.replace("select", f"select /* {next(_numbers)} */", 1) if is_new else query).encode()
    ).fetchall()


def mirror_to(project: Path, url: str) -> None:
    at, settings = urlsplit(url), project / "dbt_project.yml"
    os.environ["MIRROR_PASSWORD"] = at.password or ""
    hidden = f"postgresql://{at.username}:${{MIRROR_PASSWORD}}@{at.hostname}:{at.port}{at.path}"
    settings.write_text(settings.read_text().replace("\nvars:\n", f"\nvars:\n  mirror: {hidden}\n"))
    print(f"A refresh that fills the mirror: {seconds(partial(whctl, project, 'refresh'), 1):.0f} s.")


def compare(project: Path, served: psycopg.Connection, mirror: psycopg.Connection, queries: list[str]) -> None:
    gains, delays, first_delays = [], [], []
    with Navigator(project / "warehouse.duckdb") as navigator:
        for number, query in enumerate(queries, 1):
            if rows(served, query) != rows(mirror, query):
                sys.exit(f"Report {number} differs.")
            base, own = seconds(partial(rows, mirror, query), 1), seconds(partial(navigator.query, query), 9)
            again, first = (seconds(partial(rows, served, query, is_new=is_new), 9) for is_new in (False, True))
            gains.append(base / first)
            delays.append(again - own)
            first_delays.append(first - own)
            print(f"{number:2} mirror {base:7.3f} s, in process {own:.4f}, served {first:.4f}, again {again:.4f}")
    print(f"Median gain over the mirror: {statistics.median(gains):.0f}x, least {min(gains):.1f}x.")
    for what, found in (("a new query", first_delays), ("a repeated query", delays)):
        print(
            f"Slower than in process, for {what}: median {statistics.median(found) * 1000:+.1f} ms, most {max(found) * 1000:+.1f} ms."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000_000)
    options, name, password = parser.parse_args(), f"whctl_benchmark_{secrets.token_hex(4)}", secrets.token_hex(8)
    queries = [
        report_sql(*report).replace("median(amount)", "percentile_disc(0.5) within group (order by amount)")
        for report in REPORTS
    ]
    server, command = os.environ["WHCTL_TEST_POSTGRES"], [sys.executable, "-m", "whctl"]
    url = urlsplit(server)._replace(path=f"/{name}").geturl()
    with tempfile.TemporaryDirectory() as scratch, psycopg.connect(server, autocommit=True) as admin:
        build(Path(scratch), options.rows, queries)
        project = Path(scratch, "wh")
        admin.execute(f"create database {name} template template0 encoding utf8 locale 'C.UTF-8'")
        add = [*command, "user", "add", "reader", "--password-stdin", "--sees-personal"]
        subprocess.run(add, cwd=project, input=password.encode(), check=True, stdout=sys.stderr)
        with subprocess.Popen(
            [*command, "serve", "--port", "0"], cwd=project, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                port = re.findall(r":(\d+)/", process.stdout.readline())[0]
                mirror_to(project, url)
                tuned = "-c search_path=main -c datestyle=ISO -c work_mem=256MB"
                with (
                    psycopg.connect(
                        host="127.0.0.1", port=port, user="reader", password=password, autocommit=True
                    ) as served,
                    psycopg.connect(url, options=tuned, autocommit=True) as mirror,
                ):
                    mirror.execute("vacuum analyze")
                    compare(project, served, mirror, queries)
            finally:
                process.terminate()
                admin.execute(f"drop database {name} with (force)")


if __name__ == "__main__":
    main()
